"""Named locks for the whole machine. The kernel frees one when its holder ends, even if killed."""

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
def holding(name: str, *, refusal: str = "") -> Iterator[None]:
    """Hold the lock. If another holds it, raise `refusal`, or without one, wait."""
    folder = next((each for each in _FOLDERS if os.access(each, os.W_OK)), _FOLDERS[-1])
    path = folder / _file_name(name)
    try:
        with contextlib.suppress(FileExistsError):
            path.touch(exist_ok=False)
            path.chmod(0o444)  # for other users, whatever our umask
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW)
    except OSError as error:
        raise BenchError(f"cannot take the lock {path}: {error.strerror}") from None
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (fcntl.LOCK_NB if refusal else 0))
    except BlockingIOError:
        raise BenchError(refusal) from None
    else:
        yield
    finally:
        os.close(descriptor)


def is_held(name: str) -> bool:
    for folder in _FOLDERS:  # the holder may be a user who can write to another one
        try:
            with (folder / _file_name(name)).open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except OSError:
            continue
    return False


def _file_name(name: str) -> str:
    return f"so_bench_{hashlib.sha256(os.fsencode(name)).hexdigest()[:16]}.lock"
