"""Where a joint does not follow its commands: at the end of its travel, or anywhere.

A servo clamps a goal to the limits that its calibration stored in it, and a leader arm often asks
for more. Without a calibration, a limit is inferred from a plateau: the joint rests at its furthest
angle, and falls shorter of its goal there than friction and gravity explain elsewhere. An obstacle
that the joint never gets past looks the same.
"""

import math
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from so_bench.arrays import Floats
from so_bench.recording.recording import Recording
from so_bench.rig.joint_map import expected_joint_map
from so_bench.rig.rig import Rig

# A healthy joint on 5 V rests up to 10° short of its goal.
_STUCK_ERROR_RAD = math.radians(15)
_STUCK_MOTION_SHARE = 0.15  # of that error

_SETTLING_S = 0.3
_AT_REST_RAD = math.radians(0.5)  # the most that a resting joint moves in that time
_PLATEAU_WIDTH_RAD = math.radians(2)  # a stop gives, and an arm folds a little differently
_PLATEAU_EXCESS_RAD = math.radians(1.5)  # over what friction and gravity leave elsewhere
_PLATEAU_S = 1.5  # in all; a push on the table is mostly shorter
_APPROACH_RAD = math.radians(15)
_FAST_RAD_S = math.radians(10)
_STOP_WIDTH_RAD = math.radians(0.3)


def is_stuck(goal: Floats, position: Floats) -> bool:
    """Whether one joint stays where it is, while its commands are often far from there."""
    error = np.abs(goal - position)
    if not (is_known := np.isfinite(error)).any():
        return False
    error_rad = np.percentile(error[is_known], 90)
    low, high = np.percentile(position[is_known], [2, 98])
    return bool(error_rad > _STUCK_ERROR_RAD and high - low < _STUCK_MOTION_SHARE * error_rad)


def stuck_joints(recording: Recording) -> tuple[str, ...]:
    goal = np.where(recording.torque_enabled, recording.goal, np.nan)
    columns = zip(recording.joint_names, goal.T, recording.position.T, strict=True)
    return tuple(name for name, *joint in columns if is_stuck(*joint))


def find_limits(goal: Floats, position: Floats, interval_s: float) -> tuple[float, float]:
    """One joint's lower and upper limit in rad, from plateaus. Infinite where there is none."""
    if is_stuck(goal, position):
        return -math.inf, math.inf
    return -_upper_limit(-goal, -position, interval_s), _upper_limit(goal, position, interval_s)


def end_stop(goal: Floats, position: Floats, interval_s: float) -> float:
    """The highest reading in rad, if the joint lies there while it is asked to go on. Else inf.

    Only for a joint that folds onto a stop: any other may be held there by friction.
    """
    highest_rad = float(np.nanmax(position))
    is_held_back = (position > highest_rad - _STOP_WIDTH_RAD) & (goal > highest_rad)
    return highest_rad if is_held_back.sum() * interval_s >= _PLATEAU_S else math.inf


def _upper_limit(goal: Floats, position: Floats, interval_s: float) -> float:
    """Where the joint rests at its highest, if it falls much shorter of its goal there."""
    samples = max(round(_SETTLING_S / interval_s), 2) + 1
    if len(goal) < samples:
        return math.inf
    goals, positions = (sliding_window_view(each, samples) for each in (goal, position))
    shortfall = goals.min(axis=1) - positions[:, -1]
    rests = (np.ptp(positions, axis=1) < _AT_REST_RAD) & np.isfinite(shortfall)
    if not rests.any():
        return math.inf
    shortfall, angle = shortfall[rests], positions[rests, -1]
    is_asked_beyond = angle + shortfall > angle.max() + _PLATEAU_EXCESS_RAD
    level_rad = np.median(angle[is_asked_beyond]) if is_asked_beyond.any() else -math.inf
    if angle.max() - level_rad > 2 * _PLATEAU_WIDTH_RAD:  # an obstacle, since it does get further
        return math.inf
    is_on_plateau = angle > level_rad - _PLATEAU_WIDTH_RAD
    elsewhere = shortfall[~is_on_plateau & (shortfall > 0)]
    usual_rad = np.percentile(elsewhere, 90) if elsewhere.size else _PLATEAU_EXCESS_RAD
    sag_rad = _sag_below(level_rad, goal, position, interval_s)
    least_rad = max(usual_rad, sag_rad + usual_rad / 2) + _PLATEAU_EXCESS_RAD
    is_held_back = is_on_plateau & (shortfall > least_rad)
    if is_held_back.sum() * interval_s < _PLATEAU_S:
        return math.inf
    return float(np.median(angle[is_held_back])) + sag_rad


def _sag_below(highest_rad: float, goal: Floats, position: Floats, interval_s: float) -> float:
    """How far gravity keeps the joint below its goal, on its way to `highest_rad` and back."""
    error, velocity = goal - position, np.gradient(position, interval_s)
    depth, is_known = highest_rad - position, np.isfinite(error + velocity)
    is_fast = is_known & (np.abs(velocity) > _FAST_RAD_S)
    lag_s = np.median(error[is_fast] / velocity[is_fast]) if is_fast.any() else 0.0
    is_near = is_known & (depth > _PLATEAU_WIDTH_RAD) & (depth < _APPROACH_RAD)
    ways = (is_near & (velocity > 0), is_near & (velocity < 0))  # friction cancels between them
    offsets = [np.median((error - lag_s * velocity)[way]) for way in ways if way.any()]
    return max(float(np.mean(offsets)), 0.0) if offsets else 0.0


def servo_limits(rig: Rig) -> Floats:
    """Lower and upper in rad, by joint. A rig file's narrower range binds only our own driver."""
    unlimited = np.outer([-np.inf, np.inf], np.ones(len(rig.joints)))
    if rig.calibration is None or rig.calibration.is_old_format:
        return unlimited
    joint_map = expected_joint_map(rig)
    assert joint_map is not None
    counts = np.array([(each.range_min, each.range_max) for each in rig.calibration.joints]).T
    limits_rad = np.sort(joint_map.to_radians(counts), axis=0)
    return np.where(np.isin(rig.joint_names, rig.unscored), unlimited, limits_rad)


def clamp_goals(recording: Recording, lower_rad: Floats, upper_rad: Floats) -> Recording:
    """The goals as servos with these limits take them."""
    sent = np.clip(recording.commands.goal, lower_rad, upper_rad)
    return replace(
        recording,
        goal=np.clip(recording.goal, lower_rad, upper_rad),
        commands=recording.commands._replace(goal=sent),
    )
