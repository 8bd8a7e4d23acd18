"""Checks where a page is to be written."""

from pathlib import Path

from so_bench.errors import FileError
from so_bench.saving import can_save


def check_page_path(out: Path, inputs: list[Path]) -> None:
    """Call it before the work. An older page may be replaced, but no other kind of file."""
    try:
        if not can_save(out):
            raise FileError(f"cannot write a file at {out}; give --out a name like report.html")
        if not out.is_file():
            return
        with out.open("rb") as stream:
            head = stream.read(64)
        is_input = any(out.resolve().is_relative_to(each.expanduser().resolve()) for each in inputs)
    except OSError as error:
        raise FileError(f"cannot write {out}: {error.strerror}") from None
    is_page = head.lower().startswith(b"<!doctype html")
    if is_input and not is_page:
        raise FileError(f"{out} is part of the input; choose another --out")
    if head and not is_page and out.suffix.lower() not in (".html", ".htm"):
        raise FileError(f"{out} exists and is not a page; choose another --out")
