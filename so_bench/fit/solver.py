"""One robust least-squares problem: some unknowns against some joints' tracks."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import lsq_linear

from so_bench.arrays import Bools, Floats, Ints
from so_bench.fit.tracks import Track
from so_bench.fit.unknowns import of_joint, spec_of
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
_LEAST_CURVATURE = 0.01  # rounding may leave less than the widest prior gives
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
    """The best values found, and what the data says about them."""

    values: Values
    error_rad: float  # mean absolute
    # (unknowns, unknowns), in 1 / prior widths²; None unless intervals were asked for
    information: Floats | None = None


class _Point(NamedTuple):
    steps: Floats  # of each unknown from its prior's centre, in prior widths
    errors: list[Floats]  # by target
    cost: float

    @property
    def has_blown_up(self) -> bool:
        return any(map(_has_blown_up, self.errors))


class _Target:
    """One track's part of the cost. `unknowns` are the indices of those that act on its joint."""

    def __init__(self, track: Track, result: Floats, unknowns: Ints) -> None:
        self.track, self.unknowns = track, unknowns
        self._position, self._duty = position, duty = _rows(track, result)
        self._measured = np.r_[track.position[position], track.duty[duty]]
        scales = np.clip(_mean_errors(track, result), _LEAST_ERROR, _MOST_ERROR)
        self._scales = np.repeat(scales, (len(position), len(duty)))
        thinning = track.weight.sum() / max(track.weight[position].sum(), 1e-12)
        seconds = np.r_[track.weight[position], track.weight[duty] * _DUTY_WEIGHT]
        self.weights = seconds * thinning / CORRELATION_S

    def errors(self, results: Floats) -> Floats:
        """For each simulation every counted error, in units of the track's typical one."""
        simulated = np.hstack([results[:, self._position, 0], results[:, self._duty, 1]])
        errors = (simulated - self._measured) / self._scales
        errors[~(np.abs(errors) < _BLOWN_UP)] = _BLOWN_UP
        return np.asarray(errors)

    def error_rad(self, errors: Floats) -> float:
        rows = slice(len(self._position))
        return float(np.average(np.abs(errors * self._scales)[rows], weights=self.weights[rows]))


class Problem:
    """Minimises the absolute error, which spikes and collisions cannot pull far, plus the priors.

    `simulate` gets the values that act on its track's joint, as `unknowns.of_joint` picks them.

    Args:
        priors: the unknowns, each with its prior's centre.
        covariance: of the priors, in prior widths². By default they are independent.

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
        covariance: Floats | None = None,
    ) -> None:
        self._simulate, self._on_step = simulate, on_step
        self._priors = dict(priors)
        self._specs = [spec_of(name) for name in priors]
        self._precision = np.eye(len(priors)) if covariance is None else np.linalg.inv(covariance)
        self.best = dict(start)
        self._error_rad = np.inf
        rows = list(zip(self._specs, priors.values(), strict=True))
        self._lowest = np.array([spec.steps(centre, spec.lowest) for spec, centre in rows])
        self._highest = np.array([spec.steps(centre, spec.highest) for spec, centre in rows])
        index = {name: k for k, name in enumerate(priors)}
        self._targets = [
            _Target(
                track,
                simulate(track, [of_joint(start, track.joint)])[0],
                np.array(list(of_joint(index, track.joint).values())),
            )
            for track in tracks
            if track.weight.any()
        ]

    def solve(self, most_steps: int, *, intervals: bool = False) -> Solution:
        """Damped Gauss-Newton within the bounds. The start counts as the first step.

        Raises `UnstableError` if the simulation blows up even with the best values.
        """
        rows = zip(self._specs, self._priors.items(), strict=True)
        steps = np.array([spec.steps(centre, self.best[name]) for spec, (name, centre) in rows])
        steps = np.clip(steps, self._lowest + _INSIDE, self._highest - _INSIDE)
        with ThreadPoolExecutor(core_count()) as self._pool:
            point = self._best_of(steps[None])
            self._keep(point)
            for _ in range(max(most_steps - 1, 1)):
                slopes, cost = self._slopes(point), point.cost
                point = self._step(point, slopes)
                self._keep(point)
                if point.cost > (1 - _LEAST_GAIN) * cost:
                    break
            if point.has_blown_up:
                raise UnstableError(", ".join(dict.fromkeys(t.track.joint for t in self._targets)))
            information = self._information(point, slopes) if intervals else None
        return Solution(self.best, self._error_rad, information)

    def _keep(self, point: _Point) -> None:
        means = list(map(_Target.error_rad, self._targets, point.errors))
        self._error_rad = np.inf if point.has_blown_up else float(np.mean(means))
        self.best = self._values(point.steps)
        self._on_step(self._error_rad)

    def _slopes(self, point: _Point) -> list[Floats]:
        """For each target, (its unknowns, errors), by finite differences."""
        nudges = np.diag(np.where(point.steps + _STEP <= self._highest, _STEP, -_STEP))

        def rows(k: int, unknowns: Ints) -> Floats:
            moves, errors = nudges[unknowns], point.errors[k]
            if point.has_blown_up:  # only the priors can lead out of here
                return np.zeros((len(moves), len(errors)))
            changed = self._errors_of(k, point.steps + moves)
            if (failed := _has_blown_up(changed)).any():  # a cliff is no slope: try the other side
                moves[failed] *= -1
                changed[failed] = self._errors_of(k, point.steps + moves[failed])
                changed[_has_blown_up(changed)] = errors
            return np.asarray((changed - errors) / moves.sum(axis=1, keepdims=True))

        return self._in_batches(rows, [each.unknowns for each in self._targets])

    def _step(self, point: _Point, slopes: list[Floats]) -> _Point:
        """The best of the trials, or `point` if none is better."""
        gradient, curvature = self._precision @ point.steps, self._precision.copy()
        for target, errors, own in zip(self._targets, point.errors, slopes, strict=True):
            root_weights = np.sqrt(target.weights)
            jacobian = own * (root_weights * _softened_slope(errors))
            gradient[target.unknowns] += jacobian @ (root_weights * _softened(errors))
            curvature[np.ix_(target.unknowns, target.unknowns)] += jacobian @ jacobian.T
        curvatures, axes = np.linalg.eigh(curvature)
        room = (self._lowest - point.steps, self._highest - point.steps)

        def trial(damping: float, length: float) -> Floats:
            roots = np.sqrt(np.maximum(curvatures, _LEAST_CURVATURE) + damping)
            target = -length * (gradient @ axes) / roots
            change = lsq_linear((axes * roots).T, target, room, method="bvls").x
            return self._bounded(point.steps + change)

        for shortening in _SHORTENINGS:
            trials = np.array([trial(damping, length * shortening) for damping, length in _TRIALS])
            if (best := self._best_of(trials)).cost < point.cost:
                return best
        return point

    def _best_of(self, candidates: Floats) -> _Point:
        errors = self._in_batches(self._errors_of, [candidates] * len(self._targets))
        costs = ((candidates @ self._precision) * candidates).sum(axis=1)
        for target, own in zip(self._targets, errors, strict=True):
            costs += _softened(own) ** 2 @ target.weights
        best = costs.argmin()
        return _Point(candidates[best], [own[best].copy() for own in errors], float(costs[best]))

    def _bounded(self, steps: Floats) -> Floats:
        return np.asarray(np.clip(steps, self._lowest, self._highest))

    def _information(self, point: _Point, slopes: list[Floats]) -> Floats:
        """The curvature that the data gives the cost.

        Stick-slip makes finite differences noisy, and J'J would count that noise as information.
        The product of two independent estimates of J does not.
        """
        identity = np.eye(len(point.steps))
        above, below = (self._bounded(point.steps + nudge * identity) for nudge in (0.25, -0.25))

        def rows(k: int, unknowns: Ints) -> Floats:
            high, low = self._errors_of(k, above[unknowns]), self._errors_of(k, below[unknowns])
            for errors in (high, low):  # a blow-up would pass for certainty
                errors[_has_blown_up(errors)] = point.errors[k]
            gain = self._targets[k].weights * _softened_slope(point.errors[k]) ** 2
            spans = np.diag(above - below)[unknowns, None]
            return np.asarray((gain * (high - low)) @ slopes[k].T / spans)

        information, unknowns = np.zeros_like(identity), [each.unknowns for each in self._targets]
        for own, block in zip(unknowns, self._in_batches(rows, unknowns), strict=True):
            values, vectors = np.linalg.eigh((block + block.T) / 2)
            values += min(values[0], 0)  # only noise is negative, and as much of it is positive
            information[np.ix_(own, own)] += (vectors * np.maximum(values, 0)) @ vectors.T
        return information

    def _in_batches(
        self, work: Callable[[int, Any], Floats], rows: Sequence[Floats | Ints]
    ) -> list[Floats]:
        """`work` for each target's `rows`, in the same batches however many cores share them."""
        futures = [
            [
                self._pool.submit(work, k, some)
                for some in np.array_split(own, math.ceil(len(own) / _TOGETHER))
            ]
            for k, own in enumerate(rows)
        ]
        return [np.concatenate([each.result() for each in own]) for own in futures]

    def _values(self, steps: Floats) -> Values:
        rows = zip(self._specs, self._priors.items(), steps.tolist(), strict=True)
        return self.best | {name: spec.value(centre, x) for spec, (name, centre), x in rows}

    def _errors_of(self, k: int, candidates: Floats) -> Floats:
        target = self._targets[k]
        values = [of_joint(self._values(steps), target.track.joint) for steps in candidates]
        return target.errors(self._simulate(target.track, values))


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
