"""Absolute deadlines on the monotonic clock."""

import time
from typing import Protocol

from so_bench.errors import BenchError
from so_bench.state import NS_PER_S

DEFAULT_RATE_HZ = 100.0
MIN_RATE_HZ = 10.0
MAX_RATE_HZ = 1000.0


class Clock(Protocol):
    """Monotonic time, real or simulated."""

    def now_ns(self) -> int: ...

    def sleep_until(self, time_ns: int, /) -> None: ...


class SystemClock:
    """The machine's monotonic clock."""

    def now_ns(self) -> int:
        return time.monotonic_ns()

    def sleep_until(self, time_ns: int, /) -> None:
        time.sleep(max(time_ns - time.monotonic_ns(), 0) / NS_PER_S)


def check_rate(rate_hz: float) -> float:
    if not MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ:
        raise BenchError(f"the rate must be {MIN_RATE_HZ:g} to {MAX_RATE_HZ:g} Hz, got {rate_hz:g}")
    return rate_hz


class Schedule:
    """Deadlines on a fixed grid, so that lateness never accumulates.

    Deadlines that have wholly passed are skipped. Catching up would replay goals faster than the
    speed limit allows.
    """

    def __init__(self, rate_hz: float, clock: Clock) -> None:
        self.period_ns = round(NS_PER_S / check_rate(rate_hz))
        self.skipped = 0
        self._clock = clock
        self._next_ns: int | None = None

    @property
    def time_left_s(self) -> float:
        """Until the next deadline."""
        return 0.0 if self._next_ns is None else (self._next_ns - self._clock.now_ns()) / NS_PER_S

    def wait(self) -> int:
        """Sleep until the next deadline, and return it."""
        deadline_ns = self._clock.now_ns() if self._next_ns is None else self._next_ns
        self._clock.sleep_until(deadline_ns)
        passed = (self._clock.now_ns() - deadline_ns) // self.period_ns
        self.skipped += passed
        self._next_ns = deadline_ns + (passed + 1) * self.period_ns
        return deadline_ns
