"""The virtual rig in this process, on a simulated clock: repeatable, and faster than real time."""

from collections.abc import Sequence

from so_bench.bus.bus import Bus
from so_bench.bus.port import PortLostError, PortMissingError
from so_bench.bus.source import Source
from so_bench.rig.rig import Rig
from so_bench.virtual.faults import Fault, parse_fault
from so_bench.virtual.servos import VirtualServos
from so_bench.virtual.wire import Wire

_START_NS = 10_000_000_000  # like a monotonic clock, it does not start at zero


class SimulatedPort:
    """A `Port` on which waiting takes no time: it moves the clock instead."""

    source: Source = "virtual"

    def __init__(self, wire: Wire, baud: int) -> None:
        self.wire = wire
        self.baud = baud
        self._now_ns = wire.servos.now_ns
        self._is_open = True

    def now_ns(self) -> int:
        return self._now_ns

    def sleep_until(self, time_ns: int) -> None:
        self._now_ns = max(self._now_ns, time_ns)
        self.wire.servos.advance(self._now_ns)
        self._is_open &= not self.wire.is_unplugged

    def write(self, data: bytes) -> None:
        self._check_open()
        self.wire.send(data, self._now_ns, self.baud)

    def read(self, timeout_ns: int) -> bytes:
        self._check_open()
        deadline_ns = self._now_ns + max(timeout_ns, 0)
        due_ns = self.wire.next_due_ns
        self._now_ns = (
            deadline_ns if due_ns is None else min(max(due_ns, self._now_ns), deadline_ns)
        )
        return self.wire.deliver(self._now_ns)

    def close(self) -> None:
        self._is_open = False

    def reopen(self) -> None:
        self.sleep_until(self._now_ns)
        if self.wire.is_unplugged:
            raise PortMissingError("the simulated adapter is unplugged")
        self.wire.clear()
        self._is_open = True

    def _check_open(self) -> None:
        self._is_open &= not self.wire.is_unplugged
        if not self._is_open:
            raise PortLostError("the simulated port is gone")


class SimulatedBus:
    """A real `Bus`, the virtual servos it talks to, and their clock."""

    def __init__(self, port: SimulatedPort) -> None:
        self.port = port
        self.bus = Bus.over(port)
        self.servos = port.wire.servos

    def now_ns(self) -> int:
        return self.port.now_ns()

    def sleep_until(self, time_ns: int) -> None:
        self.port.sleep_until(time_ns)

    def sleep(self, duration_s: float) -> None:
        self.sleep_until(self.now_ns() + round(duration_s * 1e9))

    def inject(self, fault: Fault | str) -> None:
        """Add a fault whose `at` counts from now."""
        self.sleep(0)
        self.servos.inject(_parsed(fault))


def simulated_bus(
    rig: Rig, faults: Sequence[Fault | str] = (), seed: int = 0, *, latency_s: float = 0.001
) -> SimulatedBus:
    """The same servos, wire and faults as `serve`, without the pseudo-terminal."""
    servos = VirtualServos(rig, [_parsed(each) for each in faults], seed=seed, now_ns=_START_NS)
    return SimulatedBus(SimulatedPort(Wire(servos, seed=seed, latency_s=latency_s), rig.baud))


def _parsed(fault: Fault | str) -> Fault:
    return parse_fault(fault) if isinstance(fault, str) else fault
