"""Goals from outside: the latest targets, and the trajectories in progress."""

import numpy as np

from so_bench.arrays import Floats, Ints
from so_bench.control.trajectory import Trajectory


class Commands:
    """A command ends each trajectory that shares a joint with it. Other joints carry on."""

    def __init__(self, goal: Floats) -> None:
        self._goal = goal.copy()
        self._trajectories: list[Trajectory] = []

    def set_target(self, joints: Ints, positions: Floats) -> None:
        self._trajectories = [t for t in self._trajectories if not np.isin(t.joints, joints).any()]
        self._goal[joints] = positions

    def set_trajectory(self, trajectory: Trajectory) -> None:
        self.set_target(trajectory.joints, trajectory.positions_rad[0])
        self._trajectories.append(trajectory)

    def preview(self, times_s: Floats) -> Floats:
        """A row of goals in rad for each time, if no other command comes."""
        goals = np.tile(self._goal, (len(times_s), 1))
        for trajectory in self._trajectories:
            goals[:, trajectory.joints] = trajectory.at(times_s)
        return goals

    def goal(self, now_s: float) -> Floats:
        if self._trajectories:
            self._goal = self.preview(np.array([now_s]))[0]
            self._trajectories = [t for t in self._trajectories if now_s < t.times_s[-1]]
        return self._goal
