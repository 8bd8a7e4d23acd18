"""The symlink by which clients find the virtual rig, or the tap."""

import fcntl
import os
from pathlib import Path
from typing import Self

from so_bench.bus.source import is_pseudo_terminal
from so_bench.errors import BenchError


class Link:
    """Reserves a path for as long as it is entered, whether or not the link is there just now.

    A link's target cannot tell a live rig from a killed one, as terminal numbers are reused. A
    lock on a hidden file beside the link can.
    """

    def __init__(self, path: Path, owner: str = "virtual rig") -> None:
        self._owner = owner
        self._path = path = path.absolute()
        self._lock_path = path.parent / f".{path.name}.lock"
        self._target: str | None = None

    def __enter__(self) -> Self:
        path = self._path
        if os.path.lexists(path) and not (path.is_symlink() and is_pseudo_terminal(path)):
            raise BenchError(
                f"{path} exists and is not a {self._owner}'s link; choose another path"
            )
        was_a_rig = os.path.lexists(self._lock_path)
        try:
            self._lock = os.open(self._lock_path, os.O_CREAT | os.O_RDWR | os.O_NOFOLLOW, 0o644)
        except OSError as error:
            raise BenchError(f"cannot make the link {path}: {error.strerror}") from None
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            os.close(self._lock)
            raise BenchError(
                f"{path} belongs to a virtual rig or a tap that is still running; stop it, or "
                "choose another path"
            ) from None
        if path.exists() and not was_a_rig:
            self.__exit__()
            raise BenchError(f"{path} leads to another program's terminal; choose another path")
        path.unlink(missing_ok=True)
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()
        self._lock_path.unlink(missing_ok=True)
        os.close(self._lock)

    def point_at(self, target: str) -> None:
        """Make the link, or turn it in one step, so that no client finds it missing."""
        try:
            if self._is_ours():
                spare = self._lock_path.with_suffix(".next")
                spare.unlink(missing_ok=True)
                spare.symlink_to(target)
                spare.replace(self._path)
            else:
                self._path.symlink_to(target)
        except OSError as error:
            raise BenchError(f"cannot make the link {self._path}: {error.strerror}") from None
        self._target = target

    def remove(self) -> None:
        """Remove the link, unless someone has put something else in its place."""
        if self._is_ours():
            self._path.unlink(missing_ok=True)
        self._target = None

    def _is_ours(self) -> bool:
        return self._path.is_symlink() and str(self._path.readlink()) == self._target
