"""Finds joints that are commanded and never move, as with a jam or a dead motor."""

import math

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
        self._joints = rig.joints
        no_span = (math.inf, -math.inf)
        # The spans of position and of goal, in rad, for the joints that have yet to move.
        self._spans = dict.fromkeys(range(len(rig.joints)), (no_span, no_span))
        self._asked: set[int] = set()
        self._timers = Timers(len(rig.joints), [_ASKED_S])

    @property
    def unmoved(self) -> tuple[str, ...]:
        """The joints that were commanded, and have never moved."""
        return tuple(self._joints[k].name for k in self._spans if k in self._asked)

    def update(self, state: State) -> list[bool]:
        """For each joint, whether it is commanded now, and has never moved."""
        ignores = [k in self._spans and self._ignores(state, k) for k in range(len(self._joints))]
        self._asked.update(k for _, k in self._timers.update(state, zip(ignores)))
        return ignores

    def _ignores(self, state: State, k: int) -> bool:
        if not (state.torque_enabled[k] and state.valid[k]):
            return False
        position, goal = float(state.position[k]), float(state.goal[k])
        positions, goals = self._spans[k]
        positions, goals = self._spans[k] = _widened(positions, position), _widened(goals, goal)
        if positions[1] - positions[0] > _UNMOVED_RAD:
            del self._spans[k]
            return False
        # A jaw that will not close may be holding something. An error alone may be sag.
        error_rad = goal - position if self._joints[k].is_gripper else abs(goal - position)
        asked_rad = min(error_rad, goals[1] - goals[0])
        return DUTY_PER_RAD * state.settings.p[k] * asked_rad * state.supply_v > _ASKED_V


def _widened(span: tuple[float, float], value: float) -> tuple[float, float]:
    return min(span[0], value), max(span[1], value)  # in this order, a NaN changes neither
