"""Lets a loop end at a place of its own choosing, however often Ctrl-C is pressed."""

import contextlib
import signal
from collections.abc import Callable, Iterator, Sequence

_ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextlib.contextmanager
def deferred_interrupts(numbers: Sequence[int] = _ENDING) -> Iterator[Callable[[], bool]]:
    """Yields a function that says whether a signal has asked to stop. Main thread only."""
    # Not an Event: a second signal could interrupt the first one's handler while it has the lock.
    received: list[int] = []
    previous = [signal.signal(number, lambda got, _: received.append(got)) for number in numbers]
    try:
        yield lambda: bool(received)
    finally:
        for number, handler in zip(numbers, previous, strict=True):
            signal.signal(number, handler)
