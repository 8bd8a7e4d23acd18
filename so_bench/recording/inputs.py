"""Finds recordings in files and folders, telling formats apart by content."""

import importlib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from so_bench.errors import FileError
from so_bench.files import MAX_JSON_LOG_BYTES, read_json, read_text
from so_bench.recording.arms import of_arm
from so_bench.recording.importers import lerobot
from so_bench.recording.importers.samples import suffix_of
from so_bench.recording.recording import Recording

# One line a format: its module under so_bench.recording. The first to recognise a path reads it.
_FORMATS = (
    "importers.ros_bag",  # Keep it before our own reader, which takes any bag.
    "bag.reader",
    "importers.lerobot",
    "importers.sage",
    "importers.bam_log",
    "importers.csv_table",  # Keep it last: it takes any table with fitting headings.
)

MAX_FOLDER_DEPTH = 8
MAX_FOLDER_ENTRIES = 20_000

# A file with one of these endings is named in a note if no importer recognises it.
_RECORDING_SUFFIXES = (".csv", ".tsv", ".json", ".mcap", ".parquet", ".db3", ".xlsx")


class Importer(Protocol):
    """What a format's module defines."""

    DESCRIPTION: str  # completes "found no recording; give ..."

    def recognises(self, path: Path) -> bool:
        """Asked of every file and folder. Say yes to a damaged one too, and refuse it in `read`."""

    def read(self, path: Path) -> Iterator[Recording]:
        """Build each with `samples.from_samples`. Raise FileError for what cannot be read."""


IMPORTERS: list[Importer] = [
    importlib.import_module(f"so_bench.recording.{name}") for name in _FORMATS
]


class Input(NamedTuple):
    """A file or folder of one format. `notes` say what the search passed over beside it."""

    path: Path
    importer: Importer
    notes: tuple[str, ...] = ()

    def read(self, arm: str = "") -> Iterator[Recording]:
        """`arm` picks one arm of a data set that holds several."""
        for recording in of_arm(self.importer.read(self.path), arm):
            recording.notes += self.notes
            yield recording


def find_inputs(paths: Sequence[Path]) -> list[Input]:
    """Everything readable in `paths`, each once. A path that holds nothing is an error."""
    inputs: dict[Path, Input] = {}
    for path in paths:
        search = _Search(path)
        try:
            if not path.exists():
                raise FileError(f"{path}: no such file or folder")
            found = list(search.visit(path, MAX_FOLDER_DEPTH))
        except OSError as error:
            raise FileError(f"{error.filename or path}: {error.strerror}") from None
        if not found:
            lerobot.refuse_bare_files(path / name for name in search.passed_over)
            formats = ", ".join(each.DESCRIPTION for each in IMPORTERS)
            raise FileError(f"{path}: found no recording; give {formats}, or a folder of them")
        for each in found:
            inputs.setdefault(each.path.resolve(), each._replace(notes=search.notes()))
    return list(inputs.values())


def number_namesakes(recordings: Sequence[Recording]) -> None:
    """Add its place in the list to the name of each recording that shares its name."""
    names = Counter(each.name for each in recordings)
    for number, recording in enumerate(recordings, 1):
        if names[recording.name] > 1:
            recording.name += f" ({number})"


class _Search:
    """One walk down from a path that the user gave."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._visited: set[Path] = set()
        self.passed_over: list[str] = []

    def visit(self, path: Path, depth: int) -> Iterator[Input]:
        if path.exists():
            if path.resolve() in self._visited:
                return
            self._visited.add(path.resolve())
        if depth < 0 or len(self._visited) > MAX_FOLDER_ENTRIES:
            raise FileError(
                f"{self._root}: holds more than {MAX_FOLDER_DEPTH} levels of folders or "
                f"{MAX_FOLDER_ENTRIES:,} files; give the recordings' own folder"
            )
        if importer := next((each for each in IMPORTERS if each.recognises(path)), None):
            yield Input(path, importer)
        elif path.is_dir():
            for child in sorted(path.iterdir()):
                if not child.name.startswith((".", "~$")):  # hidden, or a spreadsheet's lock
                    yield from self.visit(child, depth - 1)
        elif suffix_of(path) in _RECORDING_SUFFIXES and path.name != "gate.json":
            _refuse_if_damaged(path)
            self.passed_over.append(str(path.relative_to(self._root)))

    def notes(self) -> tuple[str, ...]:
        names = self.passed_over
        more = f" and {len(names) - 5} more" if len(names) > 5 else ""
        return (f"found no recording in {', '.join(names[:5])}{more}",) if names else ()


def _refuse_if_damaged(file: Path) -> None:
    """A recording may be too damaged to recognise. That must not pass as some other file."""
    suffix, head = suffix_of(file), read_text(file, 2**12, head=True)
    if not head.strip("\0 \n"):
        problem = "is empty"
    elif head.startswith("version https://git-lfs"):
        problem = "is a Git LFS pointer, not the data (run git lfs pull)"
    elif suffix == ".mcap":
        problem = "does not start like an MCAP file (unpack it, if it is gzipped)"
    elif suffix in (".csv", ".tsv") and re.fullmatch(r"[-+\d.,;eE\s\0]+", head.partition("\n")[0]):
        problem = "has no heading row, like time_s, goal_deg, position_deg"
    else:
        if suffix == ".json":
            read_json(file, MAX_JSON_LOG_BYTES)
        return
    raise FileError(f"{file}: {problem}; mend it or leave it out")
