"""Finds joints that are commanded and never move, as with a jam or a dead motor."""

import math

import numpy as np

from so_bench.arrays import Bools
from so_bench.bus.registers import DUTY_PER_RAD
from so_bench.control.stops import Timers
from so_bench.rig.rig import Rig
from so_bench.state import State

_UNMOVED_RAD = math.radians(1.5)
_ASKED_V = 2.5  # of drive; friction holds a real, loaded joint against nearly as much
_ASKED_S = 0.3


class MotionCheck:
    """Keeps the lowest and highest position and goal that each joint has had under torque."""

    def __init__(self, rig: Rig) -> None:
        self._names = np.array(rig.joint_names)
        self._is_gripper = np.array([joint.is_gripper for joint in rig.joints])
        self._lowest_rad = np.full((2, len(rig.joints)), np.inf)
        self._highest_rad = -self._lowest_rad
        self._has_moved = np.zeros(len(rig.joints), dtype=bool)
        self._was_asked = self._has_moved.copy()
        self._timers = Timers(len(rig.joints), [_ASKED_S])

    @property
    def unmoved(self) -> tuple[str, ...]:
        """The joints that were commanded, and have never moved."""
        return tuple(self._names[self._was_asked & ~self._has_moved].tolist())

    def update(self, state: State) -> Bools:
        """Returns the joints that are commanded now, and have never moved."""
        if self._has_moved.all():
            return ~self._has_moved
        is_driven = state.torque_enabled & state.valid
        angles_rad = np.where(is_driven, [state.position, state.goal], np.nan)
        self._lowest_rad = np.fmin(self._lowest_rad, angles_rad)
        self._highest_rad = np.fmax(self._highest_rad, angles_rad)
        travel_rad, goal_travel_rad = self._highest_rad - self._lowest_rad
        self._has_moved = travel_rad > _UNMOVED_RAD
        # A jaw that will not close may be holding something. An error alone may be sag.
        error_rad = state.goal - state.position
        asked_rad = np.where(self._is_gripper, error_rad, np.abs(error_rad))
        asked_rad = np.minimum(asked_rad, goal_travel_rad).clip(min=0)
        asked_v = DUTY_PER_RAD * np.array(state.settings.p) * asked_rad * state.supply_v
        ignores = is_driven & (asked_v > _ASKED_V) & ~self._has_moved
        for _, joint in self._timers.update(state, ignores[:, None].tolist()):
            self._was_asked[joint] = True
        return np.asarray(ignores)
