"""Checks commanded goals for the table and for the arm itself, as a sweep is checked."""

import math
from collections.abc import Iterable

import numpy as np

from so_bench.arrays import Floats
from so_bench.control.contact import ContactDetector
from so_bench.control.maneuvers import Maneuvers
from so_bench.rig.clearance import Clearance
from so_bench.state import NS_PER_S, Level

_QUIET_NS = 2 * NS_PER_S  # a collision that is back sooner is the same collision


class CollisionCheck:
    """Warns of every collision. `avoid` says whether goals are held short of one."""

    def __init__(self, maneuvers: Maneuvers, contacts: ContactDetector, *, avoid: bool) -> None:
        self._maneuvers, self._contacts, self.avoids = maneuvers, contacts, avoid
        self._found_ns = -math.inf

    def check_path(self, start_rad: Floats, goals_rad: Iterable[Floats]) -> None:
        """Warn ahead of a motion."""
        start = self._clearance(start_rad)
        for goal_rad in goals_rad:
            if problems := self._clearance(goal_rad).problems(before=start):
                self._warn(problems)
                return

    def check_step(self, start_rad: Floats, goal_rad: Floats) -> Floats:
        """Warn of one tick's step, and return what is safe of it. Backing off always is."""
        if np.array_equal(start_rad, goal_rad):
            return goal_rad
        clearance = self._clearance(goal_rad)
        if not clearance.problems():
            return goal_rad
        start = self._clearance(start_rad)
        if not (problems := clearance.problems(before=start)):
            return goal_rad
        self._warn(problems)
        jaw_only = np.where(self._maneuvers.is_gripper, goal_rad, start_rad)
        return start_rad if self._clearance(jaw_only).problems(before=start) else jaw_only

    def _clearance(self, goal_rad: Floats) -> Clearance:
        """The worse of the goal, where a stiff arm would be, and of the pose that sags from it."""
        check = self._maneuvers.clearance.check
        sag_rad = self._contacts.sag_rad(self._maneuvers.state, goal_rad)
        return check(goal_rad).worst(check(goal_rad - sag_rad))

    def _warn(self, problems: dict[str, str]) -> None:
        now_ns = self._maneuvers.state.time_ns
        if now_ns - self._found_ns > _QUIET_NS:
            remedy = (
                "the arm stops short of that"
                if self.avoids
                else "with --avoid-collisions the arm would stop short of that"
            )
            text = f"a command takes {next(iter(problems.values()))}; {remedy}"
            self._maneuvers.say("collision", text, Level.WARNING, avoided=self.avoids)
        self._found_ns = now_ns
