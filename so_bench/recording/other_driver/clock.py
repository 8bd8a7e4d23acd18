"""One time line for the stamps of another driver and for the arrivals of unstamped messages."""

from collections import deque

from so_bench.state import NS_PER_S

_LATENCY_NS = 20_000_000  # readings that arrive within this of their stamps are on our own clock
_RECENT_READINGS = 100


class Clock:
    """The driver's clock may be another host's, a simulator's, or that of a bag being played.

    The time line keeps the intervals of its stamps, and starts at the first reading's arrival.
    """

    def __init__(self) -> None:
        self._lags_ns = deque[int](maxlen=_RECENT_READINGS)
        self._stamp_ns = self._skew_ns = self._shift_ns = 0

    def has_jumped_back(self, stamp_ns: int) -> bool:
        """As when a bag is played in a loop."""
        return 0 < stamp_ns < self._stamp_ns - NS_PER_S

    def of_reading(self, stamp_ns: int, arrival_ns: int) -> int:
        if stamp_ns in (0, self._stamp_ns):
            return self.of_arrival(arrival_ns)
        if self.has_jumped_back(stamp_ns):
            self._lags_ns.clear()
        self._stamp_ns = stamp_ns
        self._lags_ns.append(arrival_ns - stamp_ns)
        least_ns = min(self._lags_ns)
        self._skew_ns = 0 if 0 <= least_ns < _LATENCY_NS else least_ns
        if len(self._lags_ns) == 1:
            self._shift_ns = self._skew_ns
        return self.of_stamp(stamp_ns)

    def of_stamp(self, stamp_ns: int) -> int:
        return stamp_ns + self._shift_ns

    def of_arrival(self, arrival_ns: int) -> int:
        return self.of_stamp(arrival_ns - self._skew_ns)
