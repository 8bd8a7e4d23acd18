"""What a watcher has seen of the latest run in a namespace. Imports no ROS."""

import math
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

HISTORY_SLOTS = 12
SLOT_S = 0.5
SILENT_AFTER_S = 2.0

_MOST_EVENTS = 50


class Slot(NamedTuple):
    """One joint over SLOT_S. `worst_rad` is NaN if it gave no reading."""

    worst_rad: float = math.nan
    left_band: bool = False


class Health(NamedTuple):
    """One part's entry in /diagnostics."""

    level: int
    summary: str
    values: Mapping[str, float]
    heard_s: float


@dataclass
class Snapshot:
    """The latest messages, and each joint's recent errors. Times are the watcher's own."""

    state: Any = None
    divergence: Any = None
    state_heard_s: float = -math.inf
    health: dict[str, Health] = field(default_factory=dict)
    history: dict[str, deque[Slot]] = field(default_factory=dict)
    _events: deque[Any] = field(default_factory=lambda: deque(maxlen=_MOST_EVENTS))
    _slot: int = 0

    @property
    def event(self) -> Any:
        """By tick, since latched events from several nodes arrive in any order."""
        run_id = self.state.run_id if self.state else None
        events = [each for each in reversed(self._events) if run_id in (None, each.run_id)]
        return max(events, key=lambda each: each.tick, default=None)

    def add_event(self, message: Any) -> None:
        self._events.append(message)

    def add_state(self, message: Any, now_s: float) -> None:
        if self.state is not None and message.run_id != self.state.run_id:
            self.divergence = None
            self.history.clear()
            self.health.clear()
        self.state, self.state_heard_s = message, now_s

    def add_divergence(self, message: Any) -> None:
        if self.state is None or message.run_id != self.state.run_id:
            return
        self.divergence = message
        stamp = message.header.stamp
        slot = int((stamp.sec + stamp.nanosec / 1e9) / SLOT_S)
        passed, self._slot = min(slot - self._slot, HISTORY_SLOTS), slot
        for k, name in enumerate(message.name):
            if name not in self.history:
                self.history[name] = deque([Slot()] * HISTORY_SLOTS, maxlen=HISTORY_SLOTS)
            slots = self.history[name]
            slots.extend([Slot()] * passed)
            if not math.isnan(size_rad := abs(message.error[k])):
                worst_rad, left_band = slots[-1]
                slots[-1] = Slot(
                    max(size_rad, worst_rad),
                    left_band or is_outside_band(message, k),
                )


def is_outside_band(divergence: Any, k: int) -> bool:
    """Never without a band, or for a sample that is not scored."""
    error_rad = divergence.error[k]
    is_outside = error_rad < divergence.band_low[k] or error_rad > divergence.band_high[k]
    return bool(divergence.scored[k] and is_outside)
