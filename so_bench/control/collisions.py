"""Checks commanded goals for the table and for the arm itself, as a sweep is checked."""

import math
from collections.abc import Callable, Iterable

import numpy as np

from so_bench.arrays import Floats
from so_bench.control.contact import ContactDetector
from so_bench.rig.clearance import Clearance, ClearanceChecker
from so_bench.rig.rig import Rig
from so_bench.state import NS_PER_S, Event, Level, State

_QUIET_NS = 2 * NS_PER_S  # a collision that is back sooner is the same collision


class CollisionCheck:
    """Warns of every collision. With `avoid`, it also holds the goal short of it."""

    def __init__(
        self, rig: Rig, contacts: ContactDetector, emit: Callable[[Event], None], *, avoid: bool
    ) -> None:
        self._checker, self._contacts = ClearanceChecker(rig), contacts
        self._is_gripper = np.array([joint.is_gripper for joint in rig.joints])
        self._emit, self._avoids = emit, avoid
        self._found_ns = -math.inf

    def check_path(self, state: State, start_rad: Floats, goals_rad: Iterable[Floats]) -> None:
        """Warn ahead of a motion."""
        start = self._clearance(state, start_rad)
        for goal_rad in goals_rad:
            if problem := self._clearance(state, goal_rad).problem(before=start):
                self._warn(state, problem)
                return

    def check_step(self, state: State, start_rad: Floats, goal_rad: Floats) -> Floats:
        """The goal to send for one tick. A step away from an obstacle is always let through."""
        if np.array_equal(start_rad, goal_rad):
            return goal_rad
        clearance = self._clearance(state, goal_rad)
        if not clearance.problem():
            return goal_rad
        start = self._clearance(state, start_rad)
        if not (problem := clearance.problem(before=start)):
            return goal_rad
        self._warn(state, problem)
        if not self._avoids:
            return goal_rad
        jaw_only = np.where(self._is_gripper, goal_rad, start_rad)
        return start_rad if self._clearance(state, jaw_only).problem(before=start) else jaw_only

    def _clearance(self, state: State, goal_rad: Floats) -> Clearance:
        """The worse of the goal, where a stiff arm would be, and of the pose that sags from it."""
        sag_rad = self._contacts.sag_rad(state, goal_rad)
        return self._checker.check(goal_rad).worst(self._checker.check(goal_rad - sag_rad))

    def _warn(self, state: State, problem: str) -> None:
        if state.time_ns - self._found_ns > _QUIET_NS:
            outcome = (
                "the arm stops short" if self._avoids else "--avoid-collisions would stop short"
            )
            text = f"a command takes {problem}; {outcome}"
            self._emit(Event("collision", text, Level.WARNING, data={"avoided": self._avoids}))
        self._found_ns = state.time_ns
