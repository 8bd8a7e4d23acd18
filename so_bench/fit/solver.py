"""One robust least-squares problem: some unknowns against some joints' tracks."""

import itertools
import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.optimize import lsq_linear

from so_bench.arrays import Bools, Floats, Ints
from so_bench.fit.tracks import Track
from so_bench.fit.unknowns import spec_of
from so_bench.model.plant import UnstableError
from so_bench.rig.encoder import RAD_PER_COUNT

# Errors this far apart in time count as independent evidence against the priors.
CORRELATION_S = 2.0

_STEP = 0.1  # prior widths. Friction makes the error a staircase, which a tiny step cannot see
_INSIDE = 0.01  # prior widths; on its bound of zero, a term hides those that shape it
_DUTY_WEIGHT = 0.2  # of the position's: the load is mostly the same information again
_LEAST_ERROR = (RAD_PER_COUNT / 4, 0.002)  # rad and duty: what quantisation alone leaves
_MOST_ERROR = (np.pi, 2.0)  # rad and duty; a wild start must not make every later error seem small
_BLOWN_UP = 1e6  # typical errors: what a sample counts as where the simulation gave no number
_MOST_ROWS_PER_S = 25
_TOGETHER = 8  # candidates in one simulation; more are no quicker
_LEAST_GAIN = 2e-4  # of the cost; a step that gains less is the last
# Each step tries all of these dampings and lengths, which costs less than one more Jacobian. A
# trust region would instead shrink at each stair of the error, and stall there.
_TRIALS = ((0, 1), (0, 2), (0, 0.4), (5, 1), (5, 2.5), (50, 1), (50, 3), (500, 1.5))
_SHORTENINGS = (1, 0.1)  # of all those lengths, until one of them gains

Values = dict[str, float]
# Position, duty and current for each set of values, as (sets, samples, 3).
Simulate = Callable[[Track, Sequence[Values]], Floats]


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Solution:
    """The best values found, with each one's 90 % interval and how much of its prior is left."""

    values: Values
    error_rad: float  # mean absolute
    intervals: dict[str, tuple[float, float]]
    prior_share: dict[str, float]  # posterior over prior width; 1 means the data said nothing


class _Point(NamedTuple):
    steps: Floats  # of each unknown from its prior's centre, in prior widths
    errors: Floats
    cost: float

    @property
    def has_blown_up(self) -> bool:
        return bool(_has_blown_up(self.errors))


class Problem:
    """Minimises the absolute error, which spikes and collisions cannot pull far, plus the priors.

    Attributes:
        best: the best values so far, also after an interrupt.
    """

    def __init__(
        self,
        tracks: Sequence[Track],
        simulate: Simulate,
        priors: Mapping[str, float],
        start: Values,
        on_step: Callable[[float], None],
    ) -> None:
        self._tracks, self._simulate, self._on_step = tracks, simulate, on_step
        self._priors = dict(priors)
        self._specs = [spec_of(name) for name in priors]
        self.best = dict(start)
        self._error_rad, self._has_stepped = np.inf, False
        rows = list(zip(self._specs, priors.values(), strict=True))
        self._lowest = np.array([spec.steps(centre, spec.lowest) for spec, centre in rows])
        self._highest = np.array([spec.steps(centre, spec.highest) for spec, centre in rows])
        self._rows, self._scales = [], []
        for track in tracks:
            result = simulate(track, [start])[0]
            self._rows.append(_rows(track, result))
            self._scales.append(np.clip(_mean_errors(track, result), _LEAST_ERROR, _MOST_ERROR))

    def solve(self, most_steps: int, *, intervals: bool = False) -> Solution:
        """Damped Gauss-Newton within the bounds. The start counts as the first step.

        Raises `UnstableError` if the simulation blows up even with the best values.
        """
        steps = np.clip(self._steps(self.best), self._lowest + _INSIDE, self._highest - _INSIDE)
        point = self._best_of(steps[None])
        self._keep(point)
        with ThreadPoolExecutor(core_count()) as self._pool:
            for _ in range(max(most_steps - 1, 1)):
                slopes, cost = self._slopes(point), point.cost
                point = self._step(point, slopes)
                self._has_stepped |= point.cost < cost
                self._keep(point)
                if point.cost > (1 - _LEAST_GAIN) * cost:
                    break
            if point.has_blown_up:
                raise UnstableError(", ".join(dict.fromkeys(t.joint for t in self._tracks)))
            if not intervals:
                return Solution(self.best, self._error_rad, {}, {})
            deviations = self._deviations(point, slopes)
        low, high = (
            self._values(self._bounded(point.steps + sign * 1.645 * deviations)) for sign in (-1, 1)
        )
        return Solution(
            self.best,
            self._error_rad,
            {name: (low[name], high[name]) for name in self._priors},
            dict(zip(self._priors, deviations.tolist(), strict=True)),
        )

    def _keep(self, point: _Point) -> None:
        self.best, self._error_rad = self._values(point.steps), self._position_error(point.errors)
        self._on_step(self._error_rad)

    def _slopes(self, point: _Point) -> Floats:
        """(unknowns, errors), by finite differences."""
        nudges = np.where(point.steps + _STEP <= self._highest, _STEP, -_STEP)
        slopes = np.zeros((len(nudges), len(point.errors)))
        if point.has_blown_up:  # only the priors can lead out of here
            return slopes

        def fill(some: slice) -> None:
            moves = np.diag(nudges)[some]
            changed = self._errors_of(point.steps + moves)
            if (failed := _has_blown_up(changed)).any():  # a cliff is no slope: try the other side
                moves[failed] *= -1
                changed[failed] = self._errors_of(point.steps + moves[failed])
                changed[_has_blown_up(changed)] = point.errors
            slopes[some] = (changed - point.errors) / moves.sum(axis=1, keepdims=True)

        list(self._pool.map(fill, _batches(len(nudges))))
        return slopes

    def _step(self, point: _Point, slopes: Floats) -> _Point:
        """The best of the trials, or `point` if none is better."""
        root_weights, identity = np.sqrt(self._weights), np.eye(len(slopes))
        jacobian = slopes * (root_weights * _softened_slope(point.errors))
        gradient = jacobian @ (root_weights * _softened(point.errors)) + point.steps
        curvatures, axes = np.linalg.eigh(jacobian @ jacobian.T + identity)
        room = (self._lowest - point.steps, self._highest - point.steps)

        def trial(damping: float, length: float) -> Floats:
            roots = np.sqrt(np.maximum(curvatures, 1) + damping)
            target = -length * (gradient @ axes) / roots
            change = lsq_linear((axes * roots).T, target, room, method="bvls").x
            return self._bounded(point.steps + change)

        for shortening in _SHORTENINGS:
            trials = np.array([trial(damping, length * shortening) for damping, length in _TRIALS])
            found = self._pool.map(self._best_of, np.array_split(trials, 2))
            if (best := min(found, key=lambda each: each.cost)).cost < point.cost:
                return best
        return point

    def _best_of(self, candidates: Floats) -> _Point:
        errors = self._errors_of(candidates)
        costs = _softened(errors) ** 2 @ self._weights + (candidates**2).sum(axis=1)
        best = costs.argmin()
        return _Point(candidates[best], errors[best].copy(), float(costs[best]))

    def _bounded(self, steps: Floats) -> Floats:
        return np.asarray(np.clip(steps, self._lowest, self._highest))

    def _deviations(self, point: _Point, slopes: Floats) -> Floats:
        """Posterior widths, in prior widths.

        Stick-slip makes finite differences noisy, and J'J would count that noise as information.
        The product of two independent estimates of J does not.
        """
        gain, identity = self._weights * _softened_slope(point.errors) ** 2, np.eye(len(slopes))
        above, below = (self._bounded(point.steps + nudge * identity) for nudge in (0.25, -0.25))

        def rows(some: slice) -> Floats:
            high, low = self._errors_of(above[some]), self._errors_of(below[some])
            for errors in (high, low):  # a blow-up would pass for certainty
                errors[_has_blown_up(errors)] = point.errors
            return np.asarray((gain * (high - low)) @ slopes.T)

        information = np.concatenate(list(self._pool.map(rows, _batches(len(slopes)))))
        information /= np.diag(above - below)[:, None]
        values, vectors = np.linalg.eigh((information + information.T) / 2)
        return np.asarray(np.sqrt(vectors**2 @ (1 / (1 + np.maximum(values, 0)))))

    def is_better_than(self, values: Values) -> bool:
        if not self._has_stepped:
            return False
        return self._error_rad < self._position_error(
            self._best_of(self._steps(values)[None]).errors
        )

    def _steps(self, values: Values) -> Floats:
        rows = zip(self._specs, self._priors.items(), strict=True)
        return np.array([spec.steps(centre, values[name]) for spec, (name, centre) in rows])

    def _values(self, steps: Floats) -> Values:
        rows = zip(self._specs, self._priors.items(), steps.tolist(), strict=True)
        found = {
            name: min(max(s.value(centre, x), s.lowest), s.highest) for s, (name, centre), x in rows
        }
        return self.best | found

    def _errors_of(self, candidates: Floats) -> Floats:
        """For each row of steps every counted error, in units of its track's typical one."""
        values = [self._values(steps) for steps in candidates]
        errors, first = np.empty((len(values), len(self._weights))), 0
        for track, (position, duty), scales in zip(
            self._tracks, self._rows, self._scales, strict=True
        ):
            middle, last = first + len(position), first + len(position) + len(duty)
            measured = track.position[position], track.duty[duty]
            for row, result in zip(errors, self._simulate(track, values), strict=True):
                row[first:middle] = (result[:, 0][position] - measured[0]) / scales[0]
                row[middle:last] = (result[:, 1][duty] - measured[1]) / scales[1]
            first = last
        errors[~(np.abs(errors) < _BLOWN_UP)] = _BLOWN_UP
        return errors

    @cached_property
    def _weights(self) -> Floats:
        parts = []
        for track, (position, duty) in zip(self._tracks, self._rows, strict=True):
            thinning = track.weight.sum() / max(track.weight[position].sum(), 1e-12)
            parts += [
                track.weight[position] * thinning,
                track.weight[duty] * thinning * _DUTY_WEIGHT,
            ]
        return np.asarray(np.concatenate(parts) / CORRELATION_S)

    def _position_error(self, errors: Floats) -> float:
        if _has_blown_up(errors):
            return np.inf
        means, first = [], 0
        for (position, duty), scales in zip(self._rows, self._scales, strict=True):
            if len(position):
                means.append(np.abs(errors[first : first + len(position)]).mean() * scales[0])
            first += len(position) + len(duty)
        return float(np.mean(means))


def _batches(count: int) -> list[slice]:
    """Of about equal size, and the same however many cores there are."""
    edges = np.linspace(0, count, -(-count // _TOGETHER) + 1).round().astype(int)
    return [slice(*pair) for pair in itertools.pairwise(edges)]


_KNEE = 0.5  # typical errors; the loss is quadratic below it and absolute above


def _softened(errors: Floats) -> Floats:
    """Residuals whose squares are twice a smoothed absolute error."""
    return np.asarray(errors * np.sqrt(2 / (np.hypot(errors, _KNEE) + _KNEE)))


def _softened_slope(errors: Floats) -> Floats:
    length = np.hypot(errors, _KNEE)
    return np.asarray(np.sqrt((length + _KNEE) / 2) / length)


def _has_blown_up(errors: Floats) -> Bools:
    """For each row."""
    return np.asarray(errors.max(axis=-1, initial=0) >= _BLOWN_UP)


def _rows(track: Track, result: Floats) -> tuple[Ints, Ints]:
    """The samples whose position, and whose duty, count. Neighbours add only cost."""
    counted = np.flatnonzero(track.weight)
    if len(counted):
        counted = counted[:: max(round(1 / (track.weight[counted].mean() * _MOST_ROWS_PER_S)), 1)]
    if (np.isfinite(result[:, 0]) & np.isnan(result[:, 1])).any():  # a PD law has no duty
        return counted, counted[:0]
    return counted, counted[~np.isnan(track.duty[counted])]


def _mean_errors(track: Track, result: Floats) -> list[float]:
    errors = np.abs(result[:, :2] - np.column_stack([track.position, track.duty]))[track.weight > 0]
    return [float(np.nanmean(each)) if np.isfinite(each).any() else 0.0 for each in errors.T]
