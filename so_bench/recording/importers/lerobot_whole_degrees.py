"""Until March 2025 LeRobot cut each goal to whole degrees, and stored it uncut.

A data set does not say which release recorded it, but the joints move in the steps they were sent.

This has been tested on simulated motion only.
"""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from so_bench.arrays import Floats

_HISTORY_FRAMES = 6
_SLOW_DEG = 10  # over those frames; this also leaves out the jumps between episodes
_LEAST_STEPS = 100
# Of the two misfits. Real uncut goals give 1.06 or more, and simulated cut ones 0.88 or less.
_MOST_RATIO = 0.95


def were_cut(action: Floats, state: Floats) -> bool:
    """Whether most joints follow whole degrees better. Both are (frames, joints), in degrees."""
    if len(action) < _LEAST_STEPS:
        return False
    joints = zip(action.T, state.T, strict=True)
    ratios = [_misfit(np.trunc(goal), angle) / _misfit(goal, angle) for goal, angle in joints]
    known = [ratio for ratio in ratios if math.isfinite(ratio)]
    return bool(known and np.median(known) < _MOST_RATIO)


def _misfit(goal: Floats, angle: Floats) -> float:
    """What a linear servo with friction leaves unexplained of a joint's slow steps, or NaN."""
    goals, angles = (sliding_window_view(each, _HISTORY_FRAMES) for each in (goal, angle))
    before, step = angles[:, -2:-1], angles[:, -1] - angles[:, -2]
    terms = np.column_stack(
        [goals - before, angles[:, :-2] - before, np.sign(step), np.ones_like(step)]
    )
    rows = np.isfinite(terms).all(axis=1) & (step != 0) & (np.ptp(angles, axis=1) < _SLOW_DEG)
    if rows.sum() < _LEAST_STEPS:
        return math.nan
    weights = np.linalg.lstsq(terms[rows], step[rows])[0]
    return float(np.abs(step[rows] - terms[rows] @ weights).mean()) or math.nan
