"""Recordings laid out for training: at even steps, from which short windows are drawn."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from so_bench.arrays import Floats
from so_bench.fit.tracks import Track

STEP_S = 0.005

_WINDOW_STEPS = 400
_LEAD_IN_STEPS = 40  # for the simulation to forget that it started from a measurement
_MOST_WEIGHT = 3.0  # of a short recording's samples, against the average


class Windows(NamedTuple):
    """Each array is (steps, joints, windows)."""

    goal: Floats  # rad, the mean over the step
    position: Floats  # rad, as measured
    velocity: Floats  # rad/s, to start from
    load: Floats  # N m on the link, at `position`
    load_slope: Floats  # N m/rad
    inertia: Floats  # kg m^2, of the links
    wanted: Floats  # rad
    weight: Floats  # 0 where nothing counts
    is_seeded: Floats  # 1 where the simulation takes the measurement


class Timeline:
    """All recordings end to end.

    Args:
        tracks: by recording, then by joint.
        body: the amounts of the tracks' body terms.
        shadows: a model's positions in each recording. With them, what is wanted is the
            measurement's distance from those, and else the measurement itself.
    """

    def __init__(
        self, tracks: Sequence[Sequence[Track]], body: Floats, shadows: Sequence[Floats] = ()
    ) -> None:
        self.is_relative, parts = bool(shadows), []
        for k, row in enumerate(tracks):
            origins = shadows[k].T if shadows else np.zeros(len(row))
            parts.append(np.stack(list(map(_resampled, row, [body] * len(row), origins)), axis=1))
        self._steps = np.concatenate(parts)  # (steps, joints, fields)
        # Each recording counts about the same, as it does in `mae_deg`.
        weights = [part[..., Windows._fields.index("weight")].astype(float) for part in parts]
        totals = np.maximum([each.sum(axis=0) for each in weights], 1)
        factors = np.minimum(totals.mean(axis=0) / totals, _MOST_WEIGHT)
        chances = np.concatenate(list(map(np.multiply, weights, factors)))
        self._cumulative = np.ascontiguousarray(chances.cumsum(axis=0).T)

    def draw(self, count: int, random: np.random.Generator) -> Windows:
        """For each joint, `count` windows about samples that count, spread over the recordings."""
        shares = (np.arange(count) + random.uniform(size=count)) / count
        centres = np.array([np.searchsorted(each, shares * each[-1]) for each in self._cumulative])
        rows = centres + np.arange(_WINDOW_STEPS)[:, None, None] - _WINDOW_STEPS // 2
        steps = self._steps[rows % len(self._steps), np.arange(len(centres))[:, None]]
        windows = Windows(*np.moveaxis(steps, -1, 0))
        windows.is_seeded[0], windows.weight[:_LEAD_IN_STEPS] = 1, 0
        return windows


def _resampled(track: Track, body: Floats, origin_rad: Floats) -> NDArray[np.float32]:
    """A row for each step, with the fields of `Windows`."""
    time_s = np.arange(0, track.time_s[-1], STEP_S)
    is_read = ~np.isnan(track.position)
    if not is_read.any() or not len(track.commands):
        unused = np.zeros((len(time_s), len(Windows._fields)), dtype=np.float32)
        unused[:, -1] = 1
        return unused

    def at_steps(values: Floats) -> Floats:
        return np.asarray(np.interp(time_s, track.time_s[is_read], values[is_read]))

    position, following = at_steps(track.position), np.searchsorted(track.time_s, time_s)
    sent_s, goals = track.commands[np.argsort(track.commands[:, 0], kind="stable")].T
    within_s = time_s[:, None] + STEP_S * np.linspace(0.1, 0.9, 5)
    goal = np.r_[np.nan, goals][np.searchsorted(sent_s, within_s)].mean(axis=1)
    is_seeded = np.isnan(goal) | ~np.isnan(track.seeds[following, 0])  # a NaN goal is torque off
    loads = track.loads[:, :3] + body @ track.load_changes
    (torque, slope, inertia), turn = loads[following].T, position - track.loads[following, 3]
    smooth_s = 4 * STEP_S
    ahead, behind = (np.interp(time_s + s, time_s, position) for s in (smooth_s, -smooth_s))
    steps = Windows(
        goal=np.where(np.isnan(goal), position, goal),
        position=position,
        velocity=(ahead - behind) / (2 * smooth_s),
        load=torque * np.cos(turn) + slope * np.sin(turn),
        load_slope=slope * np.cos(turn) - torque * np.sin(turn),
        inertia=inertia,
        wanted=at_steps(track.position - origin_rad),
        weight=(track.weight[following] > 0) & ~is_seeded,
        is_seeded=is_seeded,
    )
    return np.stack(steps, axis=-1, dtype=np.float32)
