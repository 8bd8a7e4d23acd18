"""From the servos' replies to SI arrays. What is missing or impossible is NaN, never a guess."""

import math
from collections import deque
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from so_bench.arrays import Bools, Floats, Ints
from so_bench.bus.telemetry import Telemetry
from so_bench.rig.joint_map import RAD_PER_COUNT, JointMap
from so_bench.rig.rig import Rig
from so_bench.state import NS_PER_S, SIGNALS

# Twice what a falling pendulum reaches, plus room for a reading that was taken late.
_FASTEST_COUNTS_NS = 14.0 / RAD_PER_COUNT / NS_PER_S
_JUMP_MARGIN_COUNTS = 0.1 / RAD_PER_COUNT
_SUPPLY_SAMPLES = 51
_ABSENT = (math.nan,) * len(SIGNALS)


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
        self._last_counts = [math.nan] * len(self.ids)
        self._last_valid_ns = [0] * len(self.ids)
        # Pre-filled, so that a glitch in the first readings is outvoted too.
        self._voltages = deque([supply_v] * _SUPPLY_SAMPLES, maxlen=_SUPPLY_SAMPLES)

    def seed(self, counts: Ints, time_ns: int) -> None:
        self._last_counts = counts.tolist()
        self._last_valid_ns = [time_ns] * len(self.ids)

    def silence_s(self, time_ns: int) -> Floats:
        """How long ago each joint last gave a valid reading."""
        return np.asarray((time_ns - np.array(self._last_valid_ns)) / NS_PER_S)

    def convert(
        self, replies: Mapping[int, Telemetry], time_ns: int, joint_map: JointMap
    ) -> Readings:
        # Joint by joint, since NumPy takes several times as long over so few numbers.
        values: list[float] = []
        status, valid, voltages = [0] * len(self.ids), [False] * len(self.ids), []
        last_counts, last_valid_ns = self._last_counts, self._last_valid_ns
        joints = zip(self.ids, joint_map.zero_count, joint_map.direction, strict=True)
        for k, (servo_id, zero, sign) in enumerate(joints):
            reach = _JUMP_MARGIN_COUNTS + _FASTEST_COUNTS_NS * (time_ns - last_valid_ns[k])
            reply = replies.get(servo_id)
            if reply is None or not -reach <= reply.position - last_counts[k] <= reach:
                values += _ABSENT
                continue
            counts, counts_s, duty, voltage_v, temperature_c, status[k], _, ramped, amps = reply
            last_counts[k], last_valid_ns[k], valid[k] = counts, time_ns, True
            voltages.append(voltage_v)
            step_rad = sign * RAD_PER_COUNT
            values += (
                (counts - zero) * step_rad,
                counts_s * step_rad,
                duty * sign,
                amps,
                voltage_v,
                temperature_c,
                (ramped - zero) * step_rad,
            )
        if voltages:
            self._voltages.append(_low_median(voltages))
        signals = np.array(values, dtype=np.float64).reshape(-1, len(SIGNALS)).T.copy()
        flags = np.array(status, dtype=np.int64)
        return Readings._make((*signals, flags, np.array(valid), _low_median(self._voltages)))


def _low_median(values: Collection[float]) -> float:
    return sorted(values)[(len(values) - 1) // 2]
