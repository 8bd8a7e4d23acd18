"""The folder of an unfinished setup. A step is done once its file or bag is there."""

import contextlib
import hashlib
import time
from collections.abc import Iterator
from pathlib import Path

from so_bench.errors import FileError
from so_bench.rig.rig import Rig
from so_bench.rig.stored import RIG_FILE, StoredRig, rigs_folder
from so_bench.saving import save


class Draft:
    """Its folder is named after all that shapes the runs, so no other arm's can join them."""

    def __init__(self, rig: Rig, conditions: object) -> None:
        self._content = StoredRig(rig=rig).model_dump_json(indent=1) + "\n"
        digest = hashlib.sha256(f"{self._content}{conditions!r}".encode()).hexdigest()[:12]
        self._stored = rigs_folder() / rig.name
        self.folder = rigs_folder() / ".unfinished" / rig.name / digest

    @property
    def has_siblings(self) -> bool:
        """Whether the name has unfinished setups of another arm, or with other options."""
        return any(each != self.folder for each in self.folder.parent.glob("*"))

    def has(self, step: str) -> bool:
        return (self.folder / step).exists()

    def new_attempt(self, step: str) -> Path:
        """A free path for a run's bag. It stays there unless `keep` makes it the step."""
        return _dated(self.folder / "attempts" / step)

    def keep(self, attempt: Path, step: str) -> None:
        with self._writing():
            attempt.rename(self.folder / step)
            if not any(attempt.parent.iterdir()):
                attempt.parent.rmdir()

    def set_aside(self, *steps: str) -> None:
        """So that they are done again."""
        with self._writing():
            for step in filter(self.has, steps):
                (self.folder / "attempts").mkdir(exist_ok=True)
                (self.folder / step).rename(self.new_attempt(step))

    def store(self) -> tuple[Path, Path | None]:
        """Make it the stored rig. Returns its folder, and where the one it replaces has gone."""
        save(self.folder / RIG_FILE, self._content)
        earlier = _dated(self._stored) if self._stored.exists() else None
        with self._writing():
            if earlier:
                self._stored.rename(earlier)
            self.folder.rename(self._stored)
            # A later setup must not resume the others, since they are older than this one.
            for other in list(self.folder.parent.iterdir()):
                (self._stored / "attempts").mkdir(exist_ok=True)
                other.rename(self._stored / "attempts" / other.name)
            self.folder.parent.rmdir()
        return self._stored, earlier

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise FileError(f"cannot move {error.filename}: {error.strerror}") from None


def _dated(path: Path) -> Path:
    """`path` with the date added, and a number too if that is taken."""
    name = f"{path.name}.{time.strftime('%Y%m%d-%H%M%S')}"
    taken = len(list(path.parent.glob(f"{name}*")))
    return path.with_name(f"{name}-{taken + 1}" if taken else name)
