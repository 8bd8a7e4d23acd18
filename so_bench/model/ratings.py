"""What an STS3215 can bear. Torques are from Feetech's data sheets."""

from typing import NamedTuple

import numpy as np

from so_bench.arrays import Floats
from so_bench.model.parameters import VARIANT_THRESHOLD_V

# No thermal figures are published. These assume that the continuous torque just reaches the
# firmware's 70 °C, at a pace on the fast side for a 55 g servo.
IDLE_C = 30.0
_CONTINUOUS_RISE_C = 40.0
THERMAL_TIME_S = 300.0


class Rating(NamedTuple):
    """At the output shaft, in N m."""

    stall_nm: float
    continuous_nm: float

    def warmed(self, temperature_c: Floats, torque_nm: Floats, duration_s: float) -> Floats:
        """The temperature after holding `torque_nm` for `duration_s`: I²R against cooling."""
        settled_c = IDLE_C + _CONTINUOUS_RISE_C * (torque_nm / self.continuous_nm) ** 2
        return np.asarray(
            settled_c + (temperature_c - settled_c) * np.exp(-duration_s / THERMAL_TIME_S)
        )


def rating(rated_v: float, supply_v: float) -> Rating:
    """For the variant that accepts up to `rated_v`. Stall torque falls with the supply."""
    if rated_v > VARIANT_THRESHOLD_V:
        return Rating(2.94 * min(supply_v / 12, 1), 0.98)
    return Rating(1.91 * min(supply_v / 7.4, 1), 0.49)
