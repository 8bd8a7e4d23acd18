"""What a rig's servos can bear, by their data sheets."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from so_bench.arrays import Floats
from so_bench.bus.servo_type import ServoType

# No thermal figures are published. These assume that the continuous torque just reaches the
# firmware's 70 °C, at a pace on the fast side for a 55 g servo.
IDLE_C = 30.0
_CONTINUOUS_RISE_C = 40.0
THERMAL_TIME_S = 300.0


class Rating(NamedTuple):
    """At each joint's output shaft, in N m."""

    stall_nm: Floats
    continuous_nm: Floats

    def warmed(self, temperature_c: Floats, torque_nm: Floats, duration_s: float) -> Floats:
        """The temperature after holding `torque_nm` for `duration_s`: I²R against cooling."""
        settled_c = IDLE_C + _CONTINUOUS_RISE_C * (torque_nm / self.continuous_nm) ** 2
        return np.asarray(
            settled_c + (temperature_c - settled_c) * np.exp(-duration_s / THERMAL_TIME_S)
        )


def rating(types: Sequence[ServoType], supply_v: float) -> Rating:
    return Rating(
        np.array([each.stall_torque_at(supply_v) for each in types]),
        np.array([each.continuous_torque_nm for each in types]),
    )
