"""One gate to a rig at a time, whichever user or CI job starts it."""

import contextlib
import os
from collections.abc import Iterator

from so_bench import locks
from so_bench.errors import BenchError


@contextlib.contextmanager
def locked(port: str) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(locks.holding(os.path.realpath(port)))
        except BlockingIOError:
            raise BenchError(f"another gate is using {port}; wait for it to end") from None
        yield
