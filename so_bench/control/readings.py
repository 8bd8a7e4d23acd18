"""From the servos' replies to SI arrays. What is missing or impossible is NaN, never a guess."""

import statistics
from collections import deque
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from so_bench.arrays import Bools, Floats, Ints
from so_bench.bus.telemetry import Telemetry
from so_bench.rig.joint_map import RAD_PER_COUNT, JointMap
from so_bench.rig.rig import Rig
from so_bench.state import NS_PER_S

# Twice what a falling pendulum reaches, plus room for a reading that was taken late.
_FASTEST_COUNTS_S = 14.0 / RAD_PER_COUNT
_JUMP_MARGIN_COUNTS = 0.1 / RAD_PER_COUNT
_SUPPLY_SAMPLES = 51
_ABSENT = (np.nan,) * len(Telemetry._fields)


class Readings(NamedTuple):
    """The measured fields of a `State`."""

    position: Floats
    velocity: Floats
    load: Floats
    current: Floats
    voltage: Floats
    temperature: Floats
    setpoint: Floats
    status: Ints
    valid: Bools
    supply_v: float


class Reader:
    """Converts each tick's replies, remembering enough to recognise an impossible jump."""

    def __init__(self, rig: Rig, supply_v: float) -> None:
        self.ids = [joint.servo_id for joint in rig.joints]
        self._last_counts = np.full(len(self.ids), np.nan)
        self._last_valid_ns = np.zeros(len(self.ids), dtype=np.int64)
        # Pre-filled, so that a glitch in the first readings is outvoted too.
        self._voltages = deque([supply_v] * _SUPPLY_SAMPLES, maxlen=_SUPPLY_SAMPLES)

    def seed(self, counts: Ints, time_ns: int) -> None:
        self._last_counts = counts.astype(np.float64)
        self._last_valid_ns[:] = time_ns

    def silence_s(self, time_ns: int) -> Floats:
        """How long ago each joint last gave a valid reading."""
        return np.asarray((time_ns - self._last_valid_ns) / NS_PER_S)

    def convert(
        self, replies: Mapping[int, Telemetry], time_ns: int, joint_map: JointMap
    ) -> Readings:
        table = np.array([replies.get(each, _ABSENT) for each in self.ids], dtype=np.float64)
        reach = _JUMP_MARGIN_COUNTS + _FASTEST_COUNTS_S * self.silence_s(time_ns)
        valid = np.abs(table[:, 0] - self._last_counts) <= reach
        table[~valid] = np.nan
        counts, velocity, duty, voltage, temperature, status, _, setpoint, current = table.T.copy()
        self._last_counts[valid] = counts[valid]
        self._last_valid_ns[valid] = time_ns
        if valid.any():
            self._voltages.append(statistics.median_low(voltage[valid].tolist()))
        return Readings(
            position=joint_map.to_radians(counts),
            velocity=velocity * joint_map.sign * RAD_PER_COUNT,
            load=duty * joint_map.sign,
            current=current,
            voltage=voltage,
            temperature=temperature,
            setpoint=joint_map.to_radians(setpoint),
            status=np.where(valid, status, 0).astype(np.int64),
            valid=valid,
            supply_v=statistics.median_low(self._voltages),
        )
