"""Decides which of an arm's joints lean on something, so that the shadow is not blamed for it.

A joint that lifts against an obstacle looks like one with a payload, and is not flagged. In the
real SO-101 motions published with SAGE, these thresholds flag the shoulder and elbow only when the
jaw is down on the bench, and the wrist only where it leans on an obstacle.
"""

import math

import numpy as np

from so_bench.arrays import Bools, Floats
from so_bench.bus.registers import DUTY_PER_RAD
from so_bench.control.stops import STILL_RAD_S
from so_bench.rig.gravity import Gravity
from so_bench.rig.rig import Rig
from so_bench.state import State

GRASP_ERROR_RAD = math.radians(3)

_HOLDING_NM_PER_V = 0.4  # of drive, at a standstill, where friction helps the motor
_STOP_MARGIN_RAD = math.radians(2)
_PRESSING_V = 2.0  # of drive beyond what weight explains; friction alone leaves under 1
_HEAVIEST_PAYLOAD_KG = 1.0
_GRASP_NS = 100_000_000
_PRESSING_NS = 200_000_000  # longer than any joint takes to get going
_HOLD_OFF_NS = 200_000_000  # keeps a joint that bounces from re-seeding the shadow every tick


class ContactDetector:
    """Finds joints on the end of their travel, jaws that grasp, and joints that press.

    Attributes:
        pressing: joints that stand still and push in a way that no payload would explain.
    """

    def __init__(self, rig: Rig) -> None:
        self._can_touch = rig.pendulum is None  # a pendulum swings free
        self._is_gripper = [joint.is_gripper for joint in rig.joints]
        self._gravity = Gravity(rig)
        self._free_ns = [0] * len(rig.joints)
        self._until_ns = [0] * len(rig.joints)
        self.pressing = np.zeros(len(rig.joints), dtype=bool)

    def update(self, state: State, lower_rad: Floats, upper_rad: Floats) -> Bools:
        now_ns = state.time_ns
        rows = zip(state.position.tolist(), lower_rad.tolist(), upper_rad.tolist(), strict=True)
        for k, (position, lower, upper) in enumerate(rows):
            if not self._is_blocked(state, k):
                self._free_ns[k] = now_ns
            blocked_ns = now_ns - self._free_ns[k]
            grasps = self._is_gripper[k] and blocked_ns >= _GRASP_NS
            self.pressing[k] = presses = not self._is_gripper[k] and blocked_ns >= _PRESSING_NS
            is_on_stop = position - lower < _STOP_MARGIN_RAD or upper - position < _STOP_MARGIN_RAD
            # A sweep is planned to touch nothing. What holds it back is a fault, and is scored.
            if is_on_stop or grasps or (presses and state.phase != "sweeping"):
                self._until_ns[k] = now_ns + _HOLD_OFF_NS
        return np.array([self._can_touch and now_ns < until_ns for until_ns in self._until_ns])

    def sag_rad(self, state: State, pose_rad: Floats) -> Floats:
        """How far the rig's own weight pulls each joint from its goal."""
        return self._gravity.holding_torque(pose_rad) / _HOLDING_NM_PER_V / _volts_per_rad(state)

    def carrying_lead_rad(self, state: State, pose_rad: Floats, goal_rad: Floats) -> Floats:
        """As much of each goal's lead over its joint as may be holding up a weight."""
        lowest_rad, highest_rad = self._weight_v(pose_rad) / _volts_per_rad(state)
        return np.asarray((goal_rad - pose_rad).clip(lowest_rad, highest_rad))

    def _is_blocked(self, state: State, k: int) -> bool:
        if not (state.torque_enabled[k] and abs(state.velocity[k]) < STILL_RAD_S):
            return False
        if self._is_gripper[k]:
            return bool(state.position[k] - state.goal[k] > GRASP_ERROR_RAD)
        drive_v = state.load[k] * state.supply_v
        if not (abs(drive_v) > _PRESSING_V and state.valid.all()):
            return False
        lowest_v, highest_v = self._weight_v(state.position)[:, k]
        return not lowest_v - _PRESSING_V < drive_v < highest_v + _PRESSING_V

    def _weight_v(self, pose_rad: Floats) -> Floats:
        """The least and the most drive that holds each joint, whatever the payload."""
        torques_nm = [
            self._gravity.holding_torque(pose_rad, kg) for kg in (0, _HEAVIEST_PAYLOAD_KG)
        ]
        return np.sort(torques_nm, axis=0) / _HOLDING_NM_PER_V


def _volts_per_rad(state: State) -> Floats:
    return DUTY_PER_RAD * np.maximum(state.settings.p, 1) * state.supply_v
