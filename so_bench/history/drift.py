"""Decides whether a series drifts towards a limit, and how soon it will get there.

A straight line is fitted to the last 6 values, to the last 8, and so on in steps of about 30 %, so
that a year of steady nights cannot hide a drift that began last week. The clearest line that meets
all of these conditions is the drift:

- Its slope is significant at p < 0.00005, by a one-sided t-test. That is 5 % shared among a
  thousand tests, because someone looks at dozens of signals every night. Up to three outliers may
  be left out, and p is then multiplied by the number of ways to choose them.
- It has come a quarter of the way to the limit. So it is never extended by more than three times
  its length, and a change that is certain but tiny is not named.
- It fits better than one step does, such as that of a repair or a knock.
- The last three values keep up with it, so a drift that has stopped is no longer named.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from so_bench.arrays import Floats

LEAST_RUNS = 6

_SIGNIFICANCE = 0.05 / 1000
_WINDOW_GROWTH = 1.3
_MOST_OUTLIERS, _RUNS_PER_OUTLIER = 3, 15
_LEAST_PROGRESS = 0.25  # of the way to the limit
_RECENT_RUNS = 3
_MOST_LAG_SCATTERS, _MOST_LAG_SHARE = 2.0, 0.1  # of the scatter, and of the line's whole rise


class Drift(NamedTuple):
    """A line that leads to `limit`. It was fitted from run `first` on, and is `value` at `last`."""

    first: int
    last: int
    value: float
    per_run: float
    limit: float

    @property
    def runs_left(self) -> int:
        """How many more runs the line stays within the limit."""
        return max(math.floor((self.limit - self.value) / self.per_run), 0)

    def at(self, run: float) -> float:
        return self.value + self.per_run * (run - self.last)


class _Line(NamedTuple):
    """A least-squares line through the points that were kept. `end` is its value at x = 0."""

    x: Floats
    y: Floats
    slope: float
    end: float
    residuals: Floats

    @property
    def t(self) -> float:
        """The slope's size, in standard errors."""
        variance = self.residuals @ self.residuals / (len(self.x) - 2)
        error = math.sqrt(variance / (len(self.x) * self.x.var()))
        return abs(self.slope) / error if error else math.inf


def find_drift(values: Floats, low: float | None, high: float | None) -> Drift | None:
    """`values` has one for each run, and NaN where it is missing. `low` and `high` are limits."""
    known, last = np.flatnonzero(np.isfinite(values)), len(values) - 1
    if len(known) < LEAST_RUNS or known[-1] <= last - _RECENT_RUNS:
        return None
    found = []
    for length in _window_lengths(len(known)):
        runs = known[-length:]
        x, y = (runs - last).astype(float), values[runs]
        if (line := _significant_line(x, y)) is None:
            continue
        limit = high if line.slope > 0 else low
        if limit is None or not _beats_a_step(line) or not _goes_on(line, x, y):
            continue
        # Between two limits, the way back to the middle is an improvement.
        sign, start = math.copysign(1, line.slope), line.end + line.slope * line.x[0]
        if low is not None and high is not None:
            start = sign * max(sign * start, sign * (low + high) / 2)
        if sign * (line.end - start) >= max(_LEAST_PROGRESS * sign * (limit - start), 0):
            found.append((line.t, Drift(int(runs[0]), last, line.end, line.slope, limit)))
    return max(found)[1] if found else None


def _window_lengths(most: int) -> Iterator[int]:
    length = LEAST_RUNS
    while length < most:
        yield length
        length = round(length * _WINDOW_GROWTH)
    yield most


def _significant_line(x: Floats, y: Floats) -> _Line | None:
    """The clearest line with no outlier left out, with the worst one left out, and so on."""
    total, best, least_p = len(x), None, _SIGNIFICANCE
    most_outliers = min(1 + total // _RUNS_PER_OUTLIER, _MOST_OUTLIERS, total - LEAST_RUNS)
    for outliers in range(most_outliers + 1):
        if y.min() == y.max():
            break
        slope = float((x - x.mean()) @ (y - y.mean()) / (len(x) * x.var()))
        end = float(y.mean() - slope * x.mean())
        line = _Line(x, y, slope, end, y - end - slope * x)
        if (p := stdtr(len(x) - 2, -line.t) * math.comb(total, outliers)) < least_p:
            best, least_p = line, p
        worst = np.abs(line.residuals).argmax()
        x, y = np.delete(x, worst), np.delete(y, worst)
    return best


def _beats_a_step(line: _Line) -> bool:
    away, total = line.y - line.y.mean(), len(line.y)
    before = np.arange(1, total)
    explained = np.cumsum(away)[:-1] ** 2 * total / (before * (total - before))
    return bool(line.residuals @ line.residuals < away @ away - explained.max())


def _goes_on(line: _Line, x: Floats, y: Floats) -> bool:
    """`x` and `y` include the outliers, since the first runs after a repair look like those."""
    ahead = math.copysign(1, line.slope) * (y - line.end - line.slope * x)
    scatter = np.diff(line.residuals).std() / math.sqrt(2)  # a bend adds little to this
    rise = abs(line.slope * line.x[0])
    lag = -np.median(ahead[-_RECENT_RUNS:])
    return bool(lag <= max(_MOST_LAG_SCATTERS * scatter, _MOST_LAG_SHARE * rise))
