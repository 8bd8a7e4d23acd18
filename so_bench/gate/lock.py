"""One gate to a rig at a time, whichever user or CI job starts it."""

import contextlib
import fcntl
import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from so_bench.errors import BenchError

# Not $TMPDIR, which CI jobs set for themselves.
_FOLDERS = (Path("/run/lock"), Path("/tmp"))


@contextlib.contextmanager
def locked(port: str) -> Iterator[None]:
    """The kernel gives the lock up when we end, so a killed gate leaves none behind."""
    name = hashlib.sha256(os.fsencode(os.path.realpath(port))).hexdigest()[:16]
    folder = next((each for each in _FOLDERS if os.access(each, os.W_OK)), _FOLDERS[-1])
    path = folder / f"so_bench_{name}.lock"
    try:
        with contextlib.suppress(FileExistsError):
            path.touch(exist_ok=False)
            path.chmod(0o444)  # for other users, whatever our umask
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW)
    except OSError as error:
        raise BenchError(f"cannot lock the rig with {path}: {error.strerror}") from None
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BenchError(f"another gate is using {port}; wait for it to end") from None
        yield
    finally:
        os.close(descriptor)
