"""Picks the stretches of a joint's recordings that a fit simulates, and how much each counts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from so_bench.fit.tracks import Track
from so_bench.rig.encoder import RAD_PER_COUNT

_STRETCH_S = 4.0
_LEAD_IN_S = 0.5  # for the simulation to forget that it started from a measurement
_STILL_RAD = 4 * RAD_PER_COUNT
_STILL_SHARE = 0.15  # how much a stretch at rest says, against one in motion
_MOST_WEIGHT = 3.0  # of a short recording's samples, against the average


def sample(tracks: Sequence[Track], most_s: float, random: np.random.Generator) -> Track:
    """About `most_s` of one joint's `tracks`, evenly spread, and weighted to stand for them all.

    Each recording counts the same, as it does in `mae_deg`. The weights add up to the time in
    motion, since a joint at rest only repeats its last error.
    """
    tracks = [track for track in tracks if track.weight.any()]
    usual_s = np.mean([track.weight.sum() for track in tracks])
    stretches, rows = [], []
    for track in tracks:
        factor = min(usual_s / track.weight.sum(), _MOST_WEIGHT)
        piece = np.where(track.weight > 0, track.time_s // _STRETCH_S, -1)
        order = np.flatnonzero(piece >= 0)
        for some in np.split(order, np.flatnonzero(np.diff(piece[order])) + 1):
            worth = 1 if np.ptp(track.position[some]) > _STILL_RAD else _STILL_SHARE
            stretches.append((track, some))
            rows.append((track.weight[some].sum(), factor, worth))
    seconds, factors, worths = np.transpose(rows)
    chances = factors * worths if seconds.sum() > most_s else np.ones_like(seconds)
    for _ in range(10):  # what one stretch cannot take goes to the others
        chances = np.minimum(chances * most_s / (chances @ seconds), 1)
    is_chosen = np.diff(np.floor(np.r_[0, chances.cumsum()] + random.uniform())) > 0
    factors *= (seconds @ worths) / (seconds @ factors)
    weights = {id(track): np.zeros_like(track.weight) for track in tracks}
    for k in np.flatnonzero(is_chosen):
        track, some = stretches[k]
        weights[id(track)][some] = track.weight[some] * factors[k] / chances[k]
    return Track.join(
        [
            part
            for track in tracks
            for part in _counted_parts(replace(track, weight=weights[id(track)]))
        ]
    )


def _counted_parts(track: Track) -> list[Track]:
    """Each run of samples that have weight, after its lead-in."""
    counted = np.flatnonzero(track.weight)
    breaks = np.flatnonzero(np.diff(track.time_s[counted]) > 2 * _LEAD_IN_S) + 1
    return [
        track.between(
            int(np.searchsorted(track.time_s, track.time_s[run[0]] - _LEAD_IN_S)), run[-1] + 1
        )
        for run in np.split(counted, breaks)
        if len(run)
    ]
