"""Timed points for some joints, and whether the joints can follow them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from so_bench.arrays import Floats, Ints
from so_bench.control.guard import TRACKING_LAG_S, Guard, RefusedError

_SAMPLES_A_SEGMENT = 8
_SPEED_TOLERANCE = 1.05
_LIMIT_TOLERANCE_RAD = math.radians(2)  # a planner's limits differ a little from a calibration's


class Points(NamedTuple):
    """A trajectory as it was sent: a row for each point, and a column for each name."""

    names: Sequence[str]
    offsets_s: Floats
    positions_rad: Floats
    velocities_rad_s: Floats | None


@dataclass(frozen=True)
class Trajectory:
    """A row for each point: cubic between them where there are velocities, else linear."""

    joints: Ints
    times_s: Floats
    positions_rad: Floats
    velocities_rad_s: Floats | None

    def at(self, times_s: Floats) -> Floats:
        """A row of positions for each time. Outside the points, the nearest one."""
        knots_s, positions = self.times_s, self.positions_rad
        k = np.searchsorted(knots_s[1:-1], times_s, side="right")
        span_s = (knots_s[k + 1] - knots_s[k])[:, None]
        u = ((times_s - knots_s[k])[:, None] / span_s).clip(0, 1)
        rise = positions[k + 1] - positions[k]
        line = positions[k] + u * rise
        if self.velocities_rad_s is None:
            return np.asarray(line)
        # The cubic Hermite's departure from the straight line.
        leaving, arriving = (self.velocities_rad_s[end] * span_s - rise for end in (k, k + 1))
        return np.asarray(line + u * (1 - u) * ((1 - u) * leaving - u * arriving))


def plan_trajectory(guard: Guard, joints: Ints, start_s: float, points: Points) -> Trajectory:
    """Lead from the present goal into the points. Refuses what the guard would have to distort."""
    _, offsets_s, positions_rad, velocities_rad_s = points
    knots_s = start_s + np.r_[0.0 if offsets_s[0] else -1e-3, offsets_s]
    if (np.diff(knots_s) <= 0).any():
        raise RefusedError("time_from_start must rise from each point to the next")
    if velocities_rad_s is not None:
        if velocities_rad_s.shape != positions_rad.shape or not np.isfinite(velocities_rad_s).all():
            raise RefusedError("give one finite velocity per joint in every point, or none")
        _check_speed(
            guard, joints, velocities_rad_s, "its velocities, which are in rad/s, would move"
        )
        velocities_rad_s = np.vstack([np.zeros(len(joints)), velocities_rad_s])
    trajectory = Trajectory(
        joints,
        knots_s,
        np.vstack([guard.exact_goal[joints], positions_rad]),
        velocities_rad_s,
    )
    knots = np.arange(len(trajectory.times_s))
    fine = np.linspace(0, knots[-1], _SAMPLES_A_SEGMENT * knots[-1] + 1)
    times_s = np.interp(fine, knots, trajectory.times_s - start_s)
    path_rad = trajectory.at(start_s + times_s)
    speeds_rad_s = np.diff(path_rad, axis=0) / np.diff(times_s)[:, None]
    # Senders start from the measured position, which trails the goal, so the lead-in has slack.
    lead_in_s = times_s[_SAMPLES_A_SEGMENT] - times_s[0]
    trailing_s = (np.abs(guard.goal - guard.measured) / guard.max_speed_rad_s)[joints]
    speeds_rad_s[:_SAMPLES_A_SEGMENT] *= lead_in_s / (lead_in_s + TRACKING_LAG_S + trailing_s)
    _check_speed(guard, joints, speeds_rad_s, "its points are too close in time, and would move")
    _check_limits(guard, joints, path_rad)
    return trajectory


def _check_speed(guard: Guard, joints: Ints, speeds_rad_s: Floats, reason: str) -> None:
    for k, speed in zip(joints.tolist(), np.abs(speeds_rad_s).max(axis=0), strict=True):
        if speed > guard.max_speed_rad_s[k] * _SPEED_TOLERANCE:
            raise RefusedError(
                f"the trajectory is too fast: {reason} {guard.names[k]} at {speed:.3g} rad/s, "
                f"over its limit of {guard.max_speed_rad_s[k]:g} rad/s"
            )


def _check_limits(guard: Guard, joints: Ints, path_rad: Floats) -> None:
    for k, angles_rad in zip(joints.tolist(), path_rad.T, strict=True):
        beyond_rad = np.maximum(guard.lower[k] - angles_rad, angles_rad - guard.upper[k])
        if beyond_rad.max() > _LIMIT_TOLERANCE_RAD:
            reach, lower, upper = np.degrees(
                [angles_rad[beyond_rad.argmax()], guard.lower[k], guard.upper[k]]
            )
            raise RefusedError(
                f"the trajectory takes {guard.names[k]} to {reach:.0f}°, outside its limits of "
                f"{lower:.0f}° to {upper:.0f}°"
            )
