"""The `effort` of the joint states: each motor's torque, estimated from its duty."""

import numpy as np

from so_bench.arrays import Floats
from so_bench.bus.registers import MAX_DUTY
from so_bench.model.parameters import ServoModel
from so_bench.state import State

_STEP_NM = 2**-10  # finer than a step of duty, and a power of two, so that a bag compresses well


class Motors:
    """torque = kt · (duty · supply - kt · speed) / resistance, before the gears' friction."""

    def __init__(self, model: ServoModel, joint_names: tuple[str, ...]) -> None:
        servos = [model.for_joint(name) for name in joint_names]
        self._kt = np.array([each.kt for each in servos])
        self._nm_per_v = self._kt / [each.resistance for each in servos]
        if model.law == "pd":  # it has no motor
            self._nm_per_v[:] = np.nan

    def effort_nm(self, state: State, duty: Floats, speed_rad_s: Floats) -> Floats:
        """For the rig's readings or the shadow's. 0 with torque off, and NaN without a reading."""
        net_v = duty.clip(-MAX_DUTY, MAX_DUTY) * state.supply_v - self._kt * speed_rad_s
        return np.asarray(
            np.rint(self._nm_per_v * net_v * state.torque_enabled / _STEP_NM) * _STEP_NM
        )
