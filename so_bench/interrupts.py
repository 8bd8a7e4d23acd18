"""Lets a loop end at a place of its own choosing, however often Ctrl-C is pressed."""

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence

from so_bench.errors import BenchError

_ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)

# Ctrl-Z is among them: it would hand the prompt back with the arm still moving.
ENDING_SIGNALS = (*_ENDING, signal.SIGTSTP)


class InterruptedStartError(BenchError):
    """The run was told to stop before its first tick."""

    def __init__(self) -> None:
        super().__init__("interrupted before the run started; nothing was moved")


class Interrupts:
    """Counts the signals that end a run instead of raising, so that the rig can park."""

    def __init__(self, numbers: Sequence[int] = ENDING_SIGNALS) -> None:
        self.count = 0
        self._last_s = -1.0
        for number in numbers:
            signal.signal(number, self.handle)

    def ignore(self) -> None:
        """Python drops its handlers while it exits, and a late signal would look like a crash."""
        for number in ENDING_SIGNALS:
            signal.signal(number, signal.SIG_IGN)

    def handle(self, number: int, _: object) -> None:
        if number == signal.SIGHUP and self.count:
            return  # a lost terminal or parent hangs up several times, and nobody asks to hold
        # One Ctrl-C can arrive twice: from the terminal, and passed on by `ros2 launch`.
        if time.monotonic() - self._last_s > 0.3:
            self.count += 1
            self._last_s = time.monotonic()


@contextlib.contextmanager
def _handled(numbers: Sequence[int], handler: Callable[[int, object], None]) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():  # which alone gets signals
        numbers = []
    if signal.getsignal(signal.SIGHUP) is signal.SIG_IGN:  # under nohup
        numbers = [number for number in numbers if number != signal.SIGHUP]
    previous = [signal.signal(number, handler) for number in numbers]
    try:
        yield
    finally:
        for number, usual in zip(numbers, previous, strict=True):
            signal.signal(number, usual)


@contextlib.contextmanager
def counted_interrupts() -> Iterator[Interrupts]:
    """`Interrupts` for a while, after which the program's own handlers are back."""
    interrupts = Interrupts(numbers=())
    with _handled(ENDING_SIGNALS, interrupts.handle):
        yield interrupts


@contextlib.contextmanager
def deferred_interrupts(numbers: Sequence[int] = _ENDING) -> Iterator[Callable[[], bool]]:
    """Yields a function that says whether a signal has asked to stop."""
    # Not an Event: a second signal could interrupt the first one's handler while it has the lock.
    received: list[int] = []
    with _handled(numbers, lambda number, _: received.append(number)):
        yield lambda: bool(received)


@contextlib.contextmanager
def interruptible() -> Iterator[None]:
    """The first signal raises KeyboardInterrupt. Later ones would only lose what can be saved."""
    received: list[int] = []

    def interrupt(number: int, _: object) -> None:
        received.append(number)
        if len(received) == 1:
            raise KeyboardInterrupt

    with _handled(_ENDING, interrupt):
        yield


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """For imports before a rig moves. Python drops a Ctrl-C that lands in some parts of one."""
    with deferred_interrupts((signal.SIGINT,)) as is_interrupted:
        yield
    if is_interrupted():
        raise InterruptedStartError
