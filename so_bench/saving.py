"""Writes results to files."""

import contextlib
import os
from pathlib import Path

from so_bench.errors import FileError


def save(path: Path, content: str | bytes) -> None:
    """Write a result whole or not at all, so that a failure leaves an older file as it was."""
    data = content.encode(errors="surrogateescape") if isinstance(content, str) else content
    draft = path.with_name(f".{path.name}.new")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() and not path.is_file():  # such as /dev/stdout
            with contextlib.suppress(BrokenPipeError):  # its reader has seen enough
                path.write_bytes(data)
            return
        draft.write_bytes(data)
        draft.replace(path)
    except OSError as error:
        raise FileError(f"cannot write {path}: {error.strerror}") from None


def can_save(path: Path) -> bool:
    """Whether `save` is likely to succeed. Ask before work that takes minutes."""
    if os.path.exists(path) and not os.path.isfile(path):  # noqa: PTH110, PTH113 (never raise)
        return not path.is_dir()
    folder = next(filter(os.path.exists, path.absolute().parents))
    return folder.is_dir() and os.access(folder, os.W_OK)
