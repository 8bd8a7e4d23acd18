"""How well the bus carries a tick's traffic: its losses, its delay and the rate it holds.

That rate is the limit of the bus alone. A run's own work comes on top.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from so_bench.bus import registers as reg
from so_bench.bus import requests
from so_bench.bus.bus import Bus
from so_bench.bus.port import Port
from so_bench.bus.timing import ask_raw, slot_bytes, wire_ns

SYSFS_USB_SERIAL = Path("/sys/bus/usb-serial/devices")

_MOST_READS = 200
_FEWEST_READS = 30
_BUDGET_NS = 700_000_000
_ROUND_TRIPS = 20
_ROUND_TRIP_BYTES = 15  # a request for one byte, and its reply
_HELD_PERCENTILE = 95


@dataclass(frozen=True)
class Quality:
    """The figures of `reads` sync reads of every servo's telemetry, back to back."""

    reads: int
    lost: dict[int, int]  # replies missing or damaged, by servo ID
    read_ms: float  # median
    max_rate_hz: int  # at which 95 % of the reads, each after a goal write, fit their period
    latency_ms: float | None  # what the adapter and the host add to one round trip
    echoes: bool

    @property
    def loss_rate(self) -> float:
        return sum(self.lost.values()) / (self.reads * len(self.lost))


def measure_quality(port: Port, bus: Bus, ids: Sequence[int]) -> Quality:
    lost = dict.fromkeys(ids, 0)
    durations_ns: list[int] = []
    while len(durations_ns) < (_MOST_READS if sum(durations_ns) < _BUDGET_NS else _FEWEST_READS):
        start_ns = port.now_ns()
        readings = bus.read_telemetry(ids)
        durations_ns.append(port.now_ns() - start_ns)
        for servo_id in lost.keys() - readings.keys():
            lost[servo_id] += 1
    goal_write_ns = wire_ns(8 + len(ids) * (1 + reg.GOAL_POSITION.size), port.baud)
    tick_ns = float(np.percentile(durations_ns, _HELD_PERCENTILE)) + goal_write_ns
    trip_ns = round_trip_ns(port, bus, min(ids, key=lost.__getitem__))
    on_wire_ns = wire_ns(_ROUND_TRIP_BYTES, port.baud)
    # The reply to this is shorter than the request, so it cannot be taken for the echo.
    request = requests.read(ids[0], reg.ID.address, 1)
    return Quality(
        reads=len(durations_ns),
        lost=lost,
        read_ms=float(np.median(durations_ns)) / 1e6,
        max_rate_hz=math.floor(1e9 / tick_ns),
        latency_ms=None if trip_ns is None else (trip_ns - on_wire_ns) / 1e6,
        echoes=request in ask_raw(port, request, slot_bytes(1)),
    )


def round_trip_ns(port: Port, bus: Bus, servo_id: int, count: int = _ROUND_TRIPS) -> float | None:
    """The lower quartile of short reads: a timer slows them all, a busy host only some."""
    durations_ns = []
    for _ in range(count):
        start_ns = port.now_ns()
        if bus.read(servo_id, reg.ID.address, 1) is not None:
            durations_ns.append(port.now_ns() - start_ns)
    return float(np.percentile(durations_ns, 25)) if durations_ns else None


def latency_timer_ms(device: str) -> int | None:
    """How long the adapter holds back a short reply, where its driver says."""
    try:
        return int((SYSFS_USB_SERIAL / Path(device).resolve().name / "latency_timer").read_text())
    except (OSError, ValueError):
        return None
