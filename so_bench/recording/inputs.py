"""Finds recordings in files and folders, telling formats apart by content."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from so_bench.errors import FileError
from so_bench.files import MAX_JSON_LOG_BYTES, read_json, read_text
from so_bench.recording.bag import reader as bag_reader
from so_bench.recording.importers import bam_log, csv_table, lerobot, sage
from so_bench.recording.importers.samples import suffix_of
from so_bench.recording.recording import Recording

MAX_FOLDER_DEPTH = 8
MAX_FOLDER_ENTRIES = 20_000

_FORMATS_TEXT = (
    "a so_bench bag, a LeRobot data set's folder, a SAGE motion's folder, a BAM log, a table "
    "headed like time_s, goal_deg, position_deg"
)
# Never what decides the format: only which unrecognised files deserve a word.
_RECORDING_SUFFIXES = (".csv", ".tsv", ".json", ".mcap", ".parquet", ".db3", ".xlsx")


class Importer(Protocol):
    """A module that reads one format. It recognises a damaged file too, and `read` refuses it."""

    def recognises(self, path: Path) -> bool: ...

    def read(self, path: Path) -> Iterator[Recording]: ...


_IMPORTERS: tuple[Importer, ...] = (bag_reader, lerobot, sage, bam_log, csv_table)


class Input(NamedTuple):
    """A file or folder of one format. `notes` say what the search passed over beside it."""

    path: Path
    importer: Importer
    notes: tuple[str, ...] = ()

    def read(self) -> Iterator[Recording]:
        for recording in self.importer.read(self.path):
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
            raise FileError(
                f"{path}: found no recording; give {_FORMATS_TEXT}, or a folder of them"
            )
        for each in found:
            inputs.setdefault(each.path.resolve(), each._replace(notes=search.notes()))
    return list(inputs.values())


def number_namesakes(recordings: Sequence[Recording]) -> None:
    """Rename those that share a name after their place in the list."""
    names = Counter(each.name for each in recordings)
    for number, recording in enumerate(recordings, 1):
        if names[recording.name] > 1:
            recording.name += f" ({number})"


class _Search:
    """One walk down from a path that the user gave."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._visited: set[Path] = set()
        self._passed_over: list[str] = []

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
        if importer := next((each for each in _IMPORTERS if each.recognises(path)), None):
            yield Input(path, importer)
        elif path.is_dir():
            for child in sorted(path.iterdir()):
                if not child.name.startswith((".", "~$")):  # hidden, or a spreadsheet's lock
                    yield from self.visit(child, depth - 1)
        elif suffix_of(path) in _RECORDING_SUFFIXES:
            _refuse_if_damaged(path)
            self._passed_over.append(str(path.relative_to(self._root)))

    def notes(self) -> tuple[str, ...]:
        names = self._passed_over
        more = f" and {len(names) - 5} more" if len(names) > 5 else ""
        return (f"found no recording in {', '.join(names[:5])}{more}",) if names else ()


def _refuse_if_damaged(file: Path) -> None:
    """Raise for what may have been a recording, before it lost the part that says so."""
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
