"""Finds where a pendulum hangs. Friction stops a released one up to 17° from there."""

import math
from collections.abc import Sequence

import numpy as np

REACH_RAD = math.radians(25)
PASS_S = 1.5

_WINDOW_RAD = math.radians(15)  # the part of a pass run at a steady speed
_LEAST_DUTY_PER_RAD = 0.03  # a lighter pendulum says nothing about where down is
_FURTHEST_RAD = math.radians(25)

Pass = Sequence[tuple[float, float]]  # position in rad, duty


def find_hanging_angle(rising: Pass, falling: Pass) -> float | None:
    """The angle where gravity asks for no duty, or None if the passes do not show one.

    Friction and back-EMF change sign between the passes, so their mean is gravity alone:
    duty = a · sin(angle - zero).
    """
    angles = np.linspace(-_WINDOW_RAD, _WINDOW_RAD, 61)
    duty = np.zeros_like(angles)
    for samples in (rising, falling):
        if len(samples) < 5:
            return None
        positions, duties = np.array(sorted(samples)).T
        duty += np.interp(angles, positions, duties) / 2
    basis = np.column_stack([np.sin(angles), np.cos(angles)])
    (sine, cosine), *_ = np.linalg.lstsq(basis, duty, rcond=None)
    zero_rad = math.atan2(-cosine, sine)
    return zero_rad if sine > _LEAST_DUTY_PER_RAD and abs(zero_rad) < _FURTHEST_RAD else None
