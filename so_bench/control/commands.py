"""Goals from outside: the latest target, or a trajectory in progress."""

import numpy as np

from so_bench.arrays import Floats, Ints
from so_bench.control.guard import RefusedError


class Commands:
    """Each new command replaces the last. Joints it leaves out stay where they were sent."""

    def __init__(self, goal: Floats) -> None:
        self._goal = goal.copy()
        self._trajectory: tuple[Ints, Floats, Floats, Floats | None] | None = None

    def set_target(self, joints: Ints, positions: Floats) -> None:
        self._trajectory = None
        self._goal[joints] = positions

    def set_trajectory(
        self,
        joints: Ints,
        start_s: float,
        offsets_s: Floats,
        positions: Floats,
        velocities: Floats | None = None,
    ) -> None:
        """Follow rows of `positions` in rad: cubic with `velocities` in rad/s, else linear."""
        if offsets_s[0] < 0 or (np.diff(offsets_s) <= 0).any():
            raise RefusedError("time_from_start must rise from each point to the next")
        if velocities is not None and (
            velocities.shape != positions.shape or not np.isfinite(velocities).all()
        ):
            raise RefusedError("give one finite velocity per joint in every point, or none")
        if offsets_s[0] > 0:
            offsets_s = np.r_[0.0, offsets_s]
            positions = np.vstack([self._goal[joints], positions])
            if velocities is not None:
                velocities = np.vstack([np.zeros(len(joints)), velocities])
        self._trajectory = (joints, start_s + offsets_s, positions, velocities)

    def goal(self, now_s: float) -> Floats:
        if self._trajectory is not None:
            joints, times_s, positions, velocities = self._trajectory
            k = int(np.searchsorted(times_s, now_s, side="right")) - 1
            if k == len(times_s) - 1:
                self.set_target(joints, positions[k])
            elif k >= 0:
                span_s = times_s[k + 1] - times_s[k]
                u = (now_s - times_s[k]) / span_s
                rise = positions[k + 1] - positions[k]
                self._goal[joints] = positions[k] + u * rise
                if velocities is not None:  # the cubic Hermite's departure from the straight line
                    leaving, arriving = velocities[k : k + 2] * span_s - rise
                    self._goal[joints] += u * (1 - u) * ((1 - u) * leaving - u * arriving)
        return self._goal
