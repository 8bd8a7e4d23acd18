"""Finds recordings in files and folders, telling formats apart by content."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from so_bench.errors import FileError
from so_bench.recording import bag_reader, bam_log, sage
from so_bench.recording.recording import Recording

MAX_FOLDER_DEPTH = 8
_FORMATS_TEXT = "a so_bench bag, a SAGE motion folder or a BAM log"


class Importer(Protocol):
    def recognises(self, path: Path) -> bool: ...

    def read(self, path: Path) -> Iterator[Recording]: ...


_IMPORTERS: tuple[Importer, ...] = (bag_reader, sage, bam_log)


class Input(NamedTuple):
    path: Path
    importer: Importer

    def read(self) -> Iterator[Recording]:
        return self.importer.read(self.path)


def find_inputs(paths: Sequence[Path]) -> list[Input]:
    """Everything readable in `paths`, each once. A path that holds nothing is an error."""
    inputs: dict[Path, Input] = {}
    for path in paths:
        try:
            if not path.exists():
                raise FileError(f"{path}: no such file or folder")
            found = list(_search(path, MAX_FOLDER_DEPTH))
        except OSError as error:
            raise FileError(f"{error.filename or path}: {error.strerror}") from None
        if not found:
            raise FileError(
                f"{path}: found no recording; give {_FORMATS_TEXT}, or a folder of them"
            )
        for each in found:
            inputs.setdefault(each.path.resolve(), each)
    return list(inputs.values())


def _search(path: Path, depth: int) -> Iterator[Input]:
    for importer in _IMPORTERS:
        if importer.recognises(path):
            yield Input(path, importer)
            return
    if path.is_dir() and depth > 0:
        for child in sorted(path.iterdir()):
            if not child.name.startswith(".") and (child.is_file() or child.is_dir()):
                yield from _search(child, depth - 1)
