"""A JointTrajectory as ros2_control's trajectory controller interpolates it."""

from bisect import bisect_right
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from so_bench.arrays import Floats
from so_bench.state import NS_PER_S


class Point(NamedTuple):
    """In rad and s. A derivative that was not given is empty."""

    time_ns: int
    position: Floats
    velocity: Floats
    acceleration: Floats


def sample(points: Sequence[Point], time_ns: int) -> Floats:
    """Linear, cubic or quintic between two points, by the derivatives that both of them give."""
    k = bisect_right(points, time_ns, key=attrgetter("time_ns"))
    if k in (0, len(points)):
        return points[max(k - 1, 0)].position
    start, end = points[k - 1 : k + 1]
    span_s = (end.time_ns - start.time_ns) / NS_PER_S
    u = (time_ns - start.time_ns) / (end.time_ns - start.time_ns)
    rise = end.position - start.position
    position = start.position + u * rise
    if len(start.velocity) == len(end.velocity) == len(rise):
        # Each term corrects one derivative at both ends, and leaves the lower ones as they are.
        leaving, arriving = start.velocity * span_s - rise, end.velocity * span_s - rise
        position += u * (1 - u) * ((1 - u) * leaving - u * arriving)
        if len(start.acceleration) == len(end.acceleration) == len(rise):
            first = start.acceleration * span_s**2 / 2 + 2 * leaving + arriving
            last = end.acceleration * span_s**2 / 2 - leaving - 2 * arriving
            position += (u * (1 - u)) ** 2 * ((1 - u) * first + u * last)
    return np.asarray(position)
