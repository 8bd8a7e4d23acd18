"""What must outlive a killed run: the servos' own settings, the rest pose, a pendulum's zero."""

import contextlib
import hashlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from pydantic import Field

from so_bench.errors import FileError
from so_bench.files import Schema, parse, read_json


class Entry(Schema):
    """One rig's record. A run that ends cleanly leaves at most `zero_count` in it."""

    format: Literal[1] = 1
    original: dict[str, tuple[int, ...]] = Field(default_factory=dict)  # by register name
    written: tuple[dict[str, tuple[int, ...]], ...] = ()  # ours; two of them during a change
    rest_counts: tuple[int, ...] | None = None
    zero_count: int | None = None


def state_dir() -> Path:
    root = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state"
    return Path(root) / "so_bench"


def stable_port_name(port: str) -> str:
    """The adapter's /dev/serial/by-id name if it has one, which survives replugging."""
    aliases = Path("/dev/serial/by-id").glob("*")
    return next((str(each) for each in aliases if each.resolve() == Path(port).resolve()), port)


class Journal:
    """The entry of the servos `identity` on `port`. Without a port it lives in memory only."""

    def __init__(self, port: str | None = None, identity: Sequence[object] = ()) -> None:
        self.entry = Entry()
        self._path: Path | None = None
        if port is None:
            return
        key = repr((stable_port_name(str(Path(port).absolute())), *identity))
        self._path = state_dir() / f"{hashlib.sha256(key.encode()).hexdigest()[:16]}.json"
        if self._path.is_file():
            try:
                self.entry = parse(Entry, read_json(self._path), self._path)
            except FileError as error:
                raise FileError(f"{error}. Delete that file and power-cycle the servos") from None

    def forget_overwritten(
        self, found: Mapping[str, Sequence[int]], restarted: Sequence[bool]
    ) -> None:
        """Keep only the originals of registers that still hold what the killed run wrote.

        An entry without `written` cannot tell, so all of it is kept.
        """
        if not self.entry.written:
            return
        original = {}
        for name, own in self.entry.original.items():
            ours = [row.get(name, (1,) * len(own)) for row in self.entry.written]  # Lock is 1
            values = tuple(
                own[k] if not restarted[k] and any(row[k] == now for row in ours) else now
                for k, now in enumerate(found[name])
            )
            if values != tuple(found[name]):
                original[name] = values
        with contextlib.suppress(FileError):  # the run says so, when it has something to store
            self.update(original=original, written=self.entry.written if original else ())

    def update(self, **changes: object) -> None:
        """Change fields, atomically on disk. Raises FileError if they could not be stored."""
        entry = self.entry.model_copy(update=changes)
        if entry == self.entry:
            return
        self.entry = entry
        if self._path is None:
            return
        try:
            if entry == Entry():
                self._path.unlink(missing_ok=True)
                return
            self._path.parent.mkdir(parents=True, exist_ok=True)
            draft = self._path.with_suffix(".new")
            draft.write_text(entry.model_dump_json(), encoding="utf-8")
            draft.replace(self._path)
        except OSError as error:
            raise FileError(f"cannot write {self._path}: {error.strerror}") from None
