"""Decides which of an arm's joints lean on something, so that the shadow is not blamed for it."""

import math

import numpy as np

from so_bench.arrays import Bools, Floats
from so_bench.control.stops import STILL_RAD_S
from so_bench.rig.rig import Rig
from so_bench.state import State

_STOP_MARGIN_RAD = math.radians(2)
_GRASP_ERROR_RAD = math.radians(3)
_GRASP_NS = 100_000_000
_HOLD_OFF_NS = 200_000_000  # keeps a joint that bounces from re-seeding the shadow every tick


class ContactDetector:
    """A joint at the end of its travel is on a stop. A jaw that stays short of its goal grasps."""

    def __init__(self, rig: Rig) -> None:
        self._is_arm = rig.is_arm
        self._is_gripper = [joint.is_gripper for joint in rig.joints]
        self._unblocked_ns = [0] * len(rig.joints)
        self._until_ns = [0] * len(rig.joints)

    def update(self, state: State, lower_rad: Floats, upper_rad: Floats) -> Bools:
        now_ns = state.time_ns
        rows = zip(state.position.tolist(), lower_rad.tolist(), upper_rad.tolist(), strict=True)
        for k, (position, lower, upper) in enumerate(rows):
            is_blocked = (
                self._is_gripper[k]
                and state.torque_enabled[k]
                and position - state.goal[k] > _GRASP_ERROR_RAD
                and abs(state.velocity[k]) < STILL_RAD_S
            )
            if not is_blocked:
                self._unblocked_ns[k] = now_ns
            is_on_stop = position - lower < _STOP_MARGIN_RAD or upper - position < _STOP_MARGIN_RAD
            if is_on_stop or now_ns - self._unblocked_ns[k] >= _GRASP_NS:
                self._until_ns[k] = now_ns + _HOLD_OFF_NS
        return np.array([self._is_arm and now_ns < until_ns for until_ns in self._until_ns])
