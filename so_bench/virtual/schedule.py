"""Which faults are in force at a given time."""

import math
from collections.abc import Iterable, Set
from dataclasses import dataclass

from so_bench.rig.rig import Rig
from so_bench.virtual.faults import Fault

# These wait for the request that starts the clock, since they would keep the rig from hearing it.
_WAITS_FOR_A_CLIENT = ("unplug", "brownout")


@dataclass(eq=False)
class Scheduled:
    """A fault, the joints it hits, and when its `at` counts from (inf until a client speaks)."""

    fault: Fault
    joints: list[int]
    origin_ns: float = math.inf

    @property
    def start_ns(self) -> float:
        if self.fault.at_s == 0 and self.fault.kind not in _WAITS_FOR_A_CLIENT:
            return -math.inf
        return self.origin_ns + self.fault.at_s * 1e9

    @property
    def end_ns(self) -> float:
        return self.origin_ns + (self.fault.at_s + self.fault.for_s) * 1e9


class Schedule:
    """The faults yet to come and those in force, in the order they began.

    Attributes:
        kinds: the kinds of the faults in force.
    """

    def __init__(self, rig: Rig, faults: Iterable[Fault]) -> None:
        self._rig = rig
        self._waiting = [Scheduled(fault, fault.joints(rig)) for fault in faults]
        self._active: list[Scheduled] = []
        self.kinds: Set[str] = frozenset()

    def start_clock(self, now_ns: int) -> None:
        """Note a client's request. Only the first one matters."""
        for entry in (*self._waiting, *self._active):
            entry.origin_ns = min(entry.origin_ns, now_ns)

    def add(self, fault: Fault, now_ns: int) -> None:
        self._waiting.append(Scheduled(fault, fault.joints(self._rig), now_ns))

    def update(self, now_ns: int) -> tuple[list[Scheduled], list[Scheduled]]:
        """Returns the faults that have just begun, and those that have just ended."""
        ended = [entry for entry in self._active if now_ns >= entry.end_ns]
        begun = [entry for entry in self._waiting if now_ns >= entry.start_ns]
        if begun or ended:
            self._waiting = [entry for entry in self._waiting if entry not in begun]
            self._active = [entry for entry in self._active if entry not in ended] + begun
            self.kinds = {entry.fault.kind for entry in self._active}
        return begun, ended

    def entries(self, kind: str) -> list[Scheduled]:
        return [entry for entry in self._active if entry.fault.kind == kind]

    def active(self, kind: str, joint: int | None = None) -> list[Fault]:
        """The faults of `kind` in force, on `joint` if that is given."""
        return [each.fault for each in self.entries(kind) if joint is None or joint in each.joints]
