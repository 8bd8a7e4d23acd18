"""Sleeping through the first USB packets of a long reply, since each wake-up costs CPU."""

from collections.abc import Callable

_EARLIEST_NS = -2_000_000
_LATEST_NS = 4_000_000  # a slower adapter holds its bytes back, and sends them in one go
_LATER_NS, _EARLIER_NS = 10_000, 30_000


class Doze:
    """Learns when to wake, so that three times in four the last packet has yet to come."""

    def __init__(self, sleep_until: Callable[[int], None]) -> None:
        self._sleep_until = sleep_until
        self._beyond_ns = 0

    def until_nearly(self, due_ns: int) -> None:
        """`due_ns` is when the reply leaves the wire, before any delay in the adapter."""
        self._sleep_until(due_ns + self._beyond_ns)

    def learn(self, *, has_overslept: bool) -> None:
        step_ns = -_EARLIER_NS if has_overslept else _LATER_NS
        self._beyond_ns = min(max(self._beyond_ns + step_ns, _EARLIEST_NS), _LATEST_NS)
