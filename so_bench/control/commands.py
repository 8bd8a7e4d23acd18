"""Goals from outside: the latest targets, and the trajectories in progress."""

from collections.abc import Sequence

import numpy as np

from so_bench.arrays import Floats, Ints
from so_bench.control.collisions import CollisionCheck
from so_bench.control.guard import MAX_COMMAND_AGE_S
from so_bench.control.maneuvers import Maneuvers, Program
from so_bench.control.trajectory import Trajectory, plan_trajectory
from so_bench.state import NS_PER_S, Level

_PREVIEW_FROM_S = 0.5  # a shorter trajectory is soon warned of anyway, step by step
_PREVIEW_POSES = 20


class Commands:
    """A command ends each trajectory that shares a joint with it. Other joints carry on."""

    def __init__(self, maneuvers: Maneuvers, collisions: CollisionCheck) -> None:
        self._maneuvers, self._guard, self._collisions = maneuvers, maneuvers.guard, collisions
        self._goal = self._guard.exact_goal.copy()
        self._trajectories: list[Trajectory] = []

    def command(self, names: Sequence[str], positions: Floats, age_s: float) -> None:
        self._set_target(self._guard.admit(names, positions, age_s), positions)

    def trajectory(
        self,
        names: Sequence[str],
        offsets_s: Floats,
        positions: Floats,
        velocities: Floats | None,
        age_s: float,
    ) -> None:
        """Follow points from now, or from a stamp in the future. No points means hold here."""
        guard, wait_s = self._guard, max(-age_s, 0)
        if not len(offsets_s):
            self._set_target(np.arange(len(guard.goal)), guard.goal)
            return
        joints = guard.admit(names, positions, age_s)
        if offsets_s.tolist() == [0] and not wait_s:  # one untimed point is a plain command
            self._set_target(joints, positions[0])
            return
        start_s = self._now_s() + wait_s
        trajectory = plan_trajectory(guard, joints, start_s, offsets_s, positions, velocities)
        self._set_target(joints, trajectory.positions_rad[0])
        self._trajectories.append(trajectory)
        if wait_s > MAX_COMMAND_AGE_S:
            text = f"a trajectory will start in {wait_s:.1f} s, by its stamp"
            self._maneuvers.say("warning", text, Level.WARNING)
        if offsets_s[-1] + wait_s > _PREVIEW_FROM_S:
            path = self._goals_at(start_s + np.linspace(0, offsets_s[-1], _PREVIEW_POSES))
            self._collisions.check_path(guard.exact_goal, path)

    def follow(self) -> Program[None]:
        self._maneuvers.phase = "following"
        self._maneuvers.say("following", "taking commands")
        while True:
            before_rad = self._guard.exact_goal
            yield self._step
            if not self._collisions.avoids:  # a mere warning need not delay the write
                self._collisions.check_step(before_rad, self._guard.exact_goal)

    def _step(self) -> None:
        if self._trajectories:
            due_s = self._now_s() + 1 / self._maneuvers.rate_hz
            self._goal = self._goals_at(np.array([due_s]))[0]
            self._trajectories = [t for t in self._trajectories if due_s < t.times_s[-1]]
        check = self._collisions.check_step if self._collisions.avoids else None
        self._guard.move(self._goal, check)

    def _set_target(self, joints: Ints, positions: Floats) -> None:
        self._trajectories = [t for t in self._trajectories if not np.isin(t.joints, joints).any()]
        self._goal[joints] = positions

    def _goals_at(self, times_s: Floats) -> Floats:
        """A row of goals in rad for each time, if no other command comes."""
        goals = np.tile(self._goal, (len(times_s), 1))
        for trajectory in self._trajectories:
            goals[:, trajectory.joints] = trajectory.at(times_s)
        return goals

    def _now_s(self) -> float:
        return self._maneuvers.state.time_ns / NS_PER_S
