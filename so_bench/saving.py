"""Writes results to files."""

import contextlib
import os
from pathlib import Path

from so_bench.errors import FileError


def save(path: Path, text: str) -> None:
    """Write a result whole or not at all, so that a failure leaves an older file as it was."""
    draft = path.with_name(f".{path.name}.new")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() and not path.is_file():  # such as /dev/stdout
            with contextlib.suppress(BrokenPipeError):  # its reader has seen enough
                path.write_text(text, encoding="utf-8", errors="surrogateescape")
            return
        draft.write_text(text, encoding="utf-8", errors="surrogateescape")
        draft.replace(path)
    except OSError as error:
        raise FileError(f"cannot write {path}: {error.strerror}") from None


def can_save(path: Path) -> bool:
    """Whether `save` is likely to succeed. Ask before work that takes minutes."""
    if os.path.exists(path) and not os.path.isfile(path):  # noqa: PTH110, PTH113 (never raise)
        return not path.is_dir()
    folder = next(filter(os.path.exists, path.absolute().parents))
    return folder.is_dir() and os.access(folder, os.W_OK)
