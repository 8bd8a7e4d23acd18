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
_FASTEST_COUNTS_S = 14.0 / RAD_PER_COUNT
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
        rows: list[tuple[float, ...]] = []
        status, valid, voltages = [0] * len(self.ids), [False] * len(self.ids), []
        for k, servo_id in enumerate(self.ids):
            reply = replies.get(servo_id)
            silence_s = (time_ns - self._last_valid_ns[k]) / NS_PER_S
            reach = _JUMP_MARGIN_COUNTS + _FASTEST_COUNTS_S * silence_s
            if reply is None or not abs(reply.position - self._last_counts[k]) <= reach:
                rows.append(_ABSENT)
                continue
            counts, counts_s, duty, voltage_v, temperature_c, flags, _, ramped, current_a = reply
            self._last_counts[k], self._last_valid_ns[k] = counts, time_ns
            status[k], valid[k] = int(flags), True
            voltages.append(voltage_v)
            zero, sign = joint_map.zero_count[k], float(joint_map.direction[k])
            rows.append(
                (
                    (counts - zero) * sign * RAD_PER_COUNT,
                    counts_s * sign * RAD_PER_COUNT,
                    duty * sign,
                    current_a,
                    voltage_v,
                    temperature_c,
                    (ramped - zero) * sign * RAD_PER_COUNT,
                )
            )
        if voltages:
            self._voltages.append(_low_median(voltages))
        position, velocity, load, current, voltage, temperature, setpoint = np.array(
            list(zip(*rows, strict=True)), dtype=np.float64
        )
        return Readings(
            position=position,
            velocity=velocity,
            load=load,
            current=current,
            voltage=voltage,
            temperature=temperature,
            setpoint=setpoint,
            status=np.array(status, dtype=np.int64),
            valid=np.array(valid),
            supply_v=_low_median(self._voltages),
        )


def _low_median(values: Collection[float]) -> float:
    return sorted(values)[(len(values) - 1) // 2]
