"""Our bags, read without ROS. A bag cut off by a crash opens as it is."""

import contextlib
import re
import struct
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import zstandard
from mcap.exceptions import McapError
from rosbags.serde import SerdeError
from rosbags.typesys import TypesysError

from so_bench.errors import FileError
from so_bench.recording.bag.cdr_columns import decode_columns
from so_bench.recording.bag.columns import BagColumns
from so_bench.recording.bag.mcap_file import MAGIC, McapFile
from so_bench.recording.bag.messages import event_from_message
from so_bench.recording.recording import Recording
from so_bench.recording.run_info import RunInfo, parse_run_info
from so_bench.state import Event

STATE_TYPE = "so_bench/msg/BenchState"
DIVERGENCE_TYPE = "so_bench/msg/Divergence"
EVENT_TYPE = "so_bench/msg/Event"
RUN_INFO_TYPE = "so_bench/msg/RunInfo"

_DAMAGE = (McapError, SerdeError, TypesysError, zstandard.ZstdError, struct.error, ValueError)
_BATCH_MESSAGES = 4096


class BagReader:
    """Decodes a bag with the message definitions stored in it.

    Attributes:
        damage: after reading, one line for each file that did not end properly.
    """

    def __init__(self, path: Path) -> None:
        self._files = _mcap_files(path)
        self.damage: list[str] = []

    def messages(self, types: Collection[str] | None = None) -> Iterator[tuple[str, str, Any]]:
        """Yield (topic, type, message) in the order recorded, for `types` or for all."""
        for path in self._files:
            with _noting_damage(path, self.damage):
                file = McapFile(path, types)
                for channel, payload in file.messages():
                    yield *channel, file.store.deserialize_cdr(payload, channel.type)


def recognises(path: Path) -> bool:
    return bool(_mcap_files(path)) or (path / "metadata.yaml").is_file()


def read(path: Path) -> Iterator[Recording]:
    if not (files := _mcap_files(path)):
        raise FileError(f"{path}: this bag has no MCAP file; so_bench reads MCAP storage only")
    run, damage = _Run(path), list[str]()
    for file in files:
        with _noting_damage(file, damage):
            run.read(McapFile(file, (STATE_TYPE, DIVERGENCE_TYPE, RUN_INFO_TYPE, EVENT_TYPE)))
    if run.skipped:
        damage.append(f"skipped {run.skipped} damaged messages of events or divergence")
    if not len(run.columns):
        reason = "; ".join(damage) or "it is not a so_bench bag, or the run never started"
        raise FileError(f"{path}: holds no {STATE_TYPE} messages: {reason}")
    yield run.columns.build(
        path.resolve().name if path.is_dir() else path.stem,
        path,
        info=run.info,
        events=tuple(sorted(run.events, key=lambda each: each[0])),
        notes=damage,
    )


class _Run:
    """What a bag's files hold, so far."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._run_id: str | None = None
        self.info: RunInfo | None = None
        self.events: list[tuple[int, Event]] = []
        self.columns = BagColumns()
        self.skipped = 0  # damage outside `state` must not cost the states behind it

    def read(self, file: McapFile) -> None:
        waiting: dict[str, list[bytes]] = {STATE_TYPE: [], DIVERGENCE_TYPE: []}
        try:
            for (_, kind), payload in file.messages():
                if (batch := waiting.get(kind)) is None:
                    self._add_one(kind, payload, file)
                    continue
                batch.append(payload)
                if len(batch) == _BATCH_MESSAGES:
                    waiting[kind] = []
                    self._add_batch(kind, batch, file)
        finally:
            for kind, batch in waiting.items():
                if batch:
                    self._add_batch(kind, batch, file)

    def _add_one(self, kind: str, payload: bytes, file: McapFile) -> None:
        if kind == EVENT_TYPE:
            try:
                message: Any = file.store.deserialize_cdr(payload, kind)
                self.events.append((int(message.tick), event_from_message(message)))
            except _DAMAGE:
                self.skipped += 1
        else:
            message = file.store.deserialize_cdr(payload, kind)
            self._check_run(message.run_id)
            self.info = parse_run_info(message.json, self._path)

    def _add_batch(self, kind: str, payloads: list[bytes], file: McapFile) -> None:
        try:
            batch = list(decode_columns(payloads, kind, file.store))
            if kind == DIVERGENCE_TYPE:
                self.columns.add_divergence(batch)
                return
            for _, fields in batch:
                self._check_run(fields.run_id)
            self.columns.add_states(batch)
        except ValueError:
            if (half := len(payloads) // 2) == 0:
                if kind != DIVERGENCE_TYPE:
                    raise
                self.skipped += 1
                return
            # Halving keeps every message before the damaged one.
            self._add_batch(kind, payloads[:half], file)
            self._add_batch(kind, payloads[half:], file)

    def _check_run(self, run_id: str) -> None:
        if self._run_id not in (None, run_id):
            raise FileError(
                f"{self._path}: holds more than one run; record each in a bag of its own"
            )
        self._run_id = run_id


@contextlib.contextmanager
def _noting_damage(file: Path, damage: list[str]) -> Iterator[None]:
    try:
        yield
    except _DAMAGE:
        damage.append(f"{file.name} is cut off or damaged; read it up to that point")
    except OSError as error:
        raise FileError(f"{file}: {error.strerror}") from None


def _mcap_files(path: Path) -> list[Path]:
    def is_mcap(file: Path) -> bool:
        with file.open("rb") as stream:
            return stream.read(len(MAGIC)) == MAGIC

    if path.is_file():
        return [path] if is_mcap(path) else []
    # rosbag2 splits a bag into <name>_0.mcap, <name>_1.mcap and so on.
    parts = [re.fullmatch(r"(.*)_(\d+)", file.stem) for file in path.glob("*.mcap")]
    numbered = sorted((int(part[2]), part[1], part[0]) for part in parts if part)
    if len(numbered) != len(parts) or len({name for _, name, _ in numbered}) > 1:
        return []  # a folder of separate bags
    return [path / f"{stem}.mcap" for _, _, stem in numbered]
