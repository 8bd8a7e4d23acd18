"""How well the bus carries a tick's traffic: its losses, its delay and the rate it holds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from so_bench.bus import registers as reg
from so_bench.bus import requests
from so_bench.bus.bus import Bus
from so_bench.bus.port import Port
from so_bench.bus.timing import TIMEOUT_NS
from so_bench.doctor.listening import listen, now_s, wire_s

_MOST_READS = 200
_FEWEST_READS = 30
_BUDGET_S = 0.7
_ROUND_TRIPS = 20
_ROUND_TRIP_BYTES = 15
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
    durations_s: list[float] = []
    while len(durations_s) < (_MOST_READS if sum(durations_s) < _BUDGET_S else _FEWEST_READS):
        start_s = now_s(port)
        readings = bus.read_telemetry(ids)
        durations_s.append(now_s(port) - start_s)
        for servo_id in lost.keys() - readings.keys():
            lost[servo_id] += 1
    goal_write_bytes = 8 + len(ids) * (1 + reg.GOAL_POSITION.size)
    tick_s = float(np.percentile(durations_s, _HELD_PERCENTILE)) + wire_s(port, goal_write_bytes)
    trip_s = round_trip_s(port, bus, min(ids, key=lost.__getitem__))
    return Quality(
        reads=len(durations_s),
        lost=lost,
        read_ms=1000 * float(np.median(durations_s)),
        max_rate_hz=math.floor(1 / tick_s),
        latency_ms=None if trip_s is None else 1000 * (trip_s - wire_s(port, _ROUND_TRIP_BYTES)),
        echoes=_echoes(port, ids[0]),
    )


def round_trip_s(port: Port, bus: Bus, servo_id: int, count: int = _ROUND_TRIPS) -> float | None:
    """The lower quartile of short reads: a timer slows them all, a busy host only some."""
    durations_s = []
    for _ in range(count):
        start_s = now_s(port)
        if bus.read(servo_id, reg.ID.address, 1) is not None:
            durations_s.append(now_s(port) - start_s)
    return float(np.percentile(durations_s, 25)) if durations_s else None


def _echoes(port: Port, servo_id: int) -> bool:
    # A reply to this is shorter than the request, so it cannot be taken for the echo.
    request = requests.read(servo_id, reg.ID.address, 1)
    port.write(request)
    return request in listen(port, wire_s(port, _ROUND_TRIP_BYTES) + TIMEOUT_NS / 1e9)
