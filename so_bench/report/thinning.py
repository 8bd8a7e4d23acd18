"""Fewer points for a plot, without losing a spike."""

import math
from collections.abc import Sequence

import numpy as np

from so_bench.arrays import Bools, Floats

_KEPT_SAMPLES = 200  # either side of a moment of interest
_KEPT_SHARE = 0.25  # of all points


class Thinning:
    """Cuts a time axis into bins, and keeps each bin's least and greatest value, in their order.

    Every series shares the result's times, which are each bin's first and last. Around the first
    few of `moments_s` the bins hold two samples, so nothing is dropped there.
    """

    def __init__(self, time_s: Floats, most_points: int, moments_s: Sequence[float] = ()) -> None:
        total = len(time_s)
        self._time_s, self.bin_samples = time_s, 1
        if total <= most_points:
            return
        moments_s = moments_s[: int(_KEPT_SHARE * most_points) // (2 * _KEPT_SAMPLES)]
        self.bin_samples = math.ceil(2 * total / (most_points * (1 - _KEPT_SHARE)))
        edges = [np.arange(0, total, self.bin_samples)]
        for sample in np.searchsorted(time_s, moments_s):
            first = max(sample - _KEPT_SAMPLES, 0) // 2 * 2
            edges.append(np.arange(first, min(first + 2 * _KEPT_SAMPLES, total), 2))
        self._first = np.unique(np.concatenate(edges))
        self._sizes = np.diff(self._first, append=total)

    @property
    def time_s(self) -> Floats:
        if self.bin_samples == 1:
            return self._time_s
        return self._time_s[np.column_stack([self._first, self._first + self._sizes - 1]).ravel()]

    def extremes(self, values: Floats) -> Floats:
        """The least and greatest of each bin, in their order. NaN if the bin holds only NaN."""
        if self.bin_samples == 1:
            return values
        least, greatest = (pick.reduceat(values, self._first) for pick in (np.fmin, np.fmax))
        pairs = np.column_stack([least, greatest])
        is_falling = self._first_at(values, greatest) < self._first_at(values, least)
        pairs[is_falling] = pairs[is_falling, ::-1]
        ends = values[np.column_stack([self._first, self._first + self._sizes - 1])]
        return np.where(self._sizes[:, None] <= 2, ends, pairs).ravel()

    def spans(self, flags: Bools) -> list[list[float]]:
        """From and to, in s, wherever `flags` is set. Spans within a bin of each other merge."""
        samples = np.flatnonzero(flags)
        if not len(samples):
            return []
        breaks = np.flatnonzero(np.diff(samples) > self.bin_samples)
        first, last = samples[np.r_[0, breaks + 1]], samples[np.r_[breaks, -1]]
        time_s = self._time_s
        before, after = np.maximum(first - 1, 0), np.minimum(last + 1, len(time_s) - 1)
        edges = [(time_s[before] + time_s[first]) / 2, (time_s[last] + time_s[after]) / 2]
        return list(np.column_stack(edges).round(4).tolist())

    def _first_at(self, values: Floats, per_bin: Floats) -> Floats:
        is_it = values == np.repeat(per_bin, self._sizes)
        return np.minimum.reduceat(np.where(is_it, np.arange(len(values)), np.inf), self._first)
