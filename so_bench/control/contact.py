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
        self._is_gripper = np.array([joint.is_gripper for joint in rig.joints])
        self._unblocked_ns = np.zeros(len(rig.joints), dtype=np.int64)
        self._until_ns = np.zeros(len(rig.joints), dtype=np.int64)

    def update(self, state: State, lower_rad: Floats, upper_rad: Floats) -> Bools:
        position = state.position
        blocked = (
            self._is_gripper
            & state.torque_enabled
            & (position - state.goal > _GRASP_ERROR_RAD)
            & (np.abs(state.velocity) < STILL_RAD_S)
        )
        self._unblocked_ns[~blocked] = state.time_ns
        touching = state.time_ns - self._unblocked_ns >= _GRASP_NS
        touching |= np.minimum(position - lower_rad, upper_rad - position) < _STOP_MARGIN_RAD
        self._until_ns[touching] = state.time_ns + _HOLD_OFF_NS
        return np.asarray((state.time_ns < self._until_ns) & self._is_arm)
