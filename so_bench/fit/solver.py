"""One robust least-squares problem: some unknowns against some joints' tracks."""

import itertools
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import least_squares

from so_bench.arrays import Floats, Ints
from so_bench.fit.tracks import Track
from so_bench.fit.unknowns import spec_of
from so_bench.rig.encoder import RAD_PER_COUNT

# Errors this far apart in time count as independent evidence against the priors.
CORRELATION_S = 2.0

_STEP = 0.1  # prior widths. Friction makes the error a staircase, which a tiny step cannot see
_INSIDE = 0.01  # prior widths; the solver cannot start on a bound
_DUTY_WEIGHT = 0.2  # of the position's: the load is mostly the same information again
_LEAST_ERROR = (RAD_PER_COUNT / 4, 0.002)  # rad and duty: what quantisation alone leaves
_MOST_ROWS_PER_S = 25
_TOGETHER = 8  # candidates in one simulation; more are no quicker

Values = dict[str, float]
Simulate = Callable[[Track, Values], Floats]
SimulateMany = Callable[[Track, Sequence[Values]], Iterable[Floats]]


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Solution:
    """The best values found, with each one's 90 % interval and how much of its prior is left."""

    values: Values
    error_rad: float  # mean absolute
    intervals: dict[str, tuple[float, float]]
    prior_share: dict[str, float]  # posterior over prior width; 1 means the data said nothing


class Problem:
    """Minimises the absolute error, which spikes and collisions cannot pull far, plus the priors.

    Args:
        simulate_many: what `simulate` gives for each of several values, where that is quicker.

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
        simulate_many: SimulateMany | None = None,
    ) -> None:
        self._tracks, self._on_step = tracks, on_step
        self._simulate = simulate_many or (lambda track, many: (simulate(track, v) for v in many))
        self._priors = dict(priors)
        self._specs = [spec_of(name) for name in priors]
        self.best = dict(start)
        self._best_cost, self._error_rad = np.inf, np.inf
        self._improvements = 0
        self._rows = [_rows(track) for track in tracks]
        self._scales = [
            np.maximum(_mean_errors(t, simulate(t, start)), _LEAST_ERROR) for t in tracks
        ]
        self._latest: tuple[bytes, Floats] | None = None

    def solve(self, most_steps: int, *, intervals: bool = False) -> Solution:
        centres = self._priors.values()
        lowest = np.array([s.steps(c, s.lowest) for s, c in zip(self._specs, centres, strict=True)])
        highest = np.array(
            [s.steps(c, s.highest) for s, c in zip(self._specs, centres, strict=True)]
        )
        self._highest = highest
        self._calls_left, self._needs_last_jacobian = most_steps, intervals
        with ThreadPoolExecutor(core_count()) as self._pool:
            result = least_squares(
                self._tracked_residuals,
                np.clip(self._steps(self.best), lowest + _INSIDE, highest - _INSIDE),
                self._jacobian,
                (lowest, highest),
                ftol=2e-4,
                xtol=1e-4,
                max_nfev=most_steps,
                tr_solver="exact",
            )
            if not intervals:
                return Solution(self.best, self._error_rad, {}, {})
            deviations = self._deviations(result.x, result.jac[: -len(result.x)], lowest)
        low, high = (
            self._values(np.clip(result.x + sign * 1.645 * deviations, lowest, highest))
            for sign in (-1, 1)
        )
        return Solution(
            self.best,
            self._error_rad,
            {name: (low[name], high[name]) for name in self._priors},
            dict(zip(self._priors, deviations.tolist(), strict=True)),
        )

    def _deviations(self, steps: Floats, jacobian: Floats, lowest: Floats) -> Floats:
        """Posterior widths, in prior widths.

        Stick-slip makes finite differences noisy, and J'J would count that noise as information.
        The product of two independent estimates of J does not.
        """
        gain = np.sqrt(self._weights) * _softened_slope(self._errors(steps))
        above, below = (
            np.clip(steps + nudge * np.eye(len(steps)), lowest, self._highest)
            for nudge in (0.25, -0.25)
        )

        def rows(some: slice) -> Floats:
            change = self._errors_of(above[some]) - self._errors_of(below[some])
            return np.asarray((gain * change) @ jacobian)

        information = np.concatenate(list(self._pool.map(rows, _batches(len(steps)))))
        information /= np.diag(above - below)[:, None]
        values, vectors = np.linalg.eigh((information + information.T) / 2)
        return np.asarray(np.sqrt(vectors**2 @ (1 / (1 + np.maximum(values, 0)))))

    def is_better_than(self, values: Values) -> bool:
        has_stepped = self._improvements > 1  # the first is the start itself
        return has_stepped and self._error_rad < self._position_error(
            self._errors(self._steps(values))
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

    def _errors(self, steps: Floats) -> Floats:
        return np.asarray(self._errors_of(steps[None])[0])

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
        if not np.isfinite(errors).all():
            np.nan_to_num(errors, copy=False, nan=0.0, posinf=1e6, neginf=-1e6)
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

    def _tracked_residuals(self, steps: Floats) -> Floats:
        errors = self._errors(steps)
        self._calls_left -= 1
        self._latest = (steps.tobytes(), errors)
        residuals = np.concatenate([np.sqrt(self._weights) * _softened(errors), steps])
        if (cost := float(residuals @ residuals)) < self._best_cost:
            self.best, self._best_cost = self._values(steps), cost
            self._error_rad = self._position_error(errors)
            self._improvements += 1
        self._on_step(self._error_rad)
        return residuals

    def _position_error(self, errors: Floats) -> float:
        means, first = [], 0
        for (position, duty), scales in zip(self._rows, self._scales, strict=True):
            if len(position):
                means.append(np.abs(errors[first : first + len(position)]).mean() * scales[0])
            first += len(position) + len(duty)
        return float(np.mean(means))

    def _jacobian(self, steps: Floats) -> Floats:
        is_cached = self._latest is not None and self._latest[0] == steps.tobytes()
        errors = self._latest[1] if self._latest and is_cached else self._errors(steps)
        gain = np.sqrt(self._weights) * _softened_slope(errors)
        jacobian = np.zeros((len(errors) + len(steps), len(steps)), order="F")
        jacobian[len(errors) :] = np.eye(len(steps))
        if self._calls_left <= 0 and not self._needs_last_jacobian:
            return jacobian  # SciPy asks for one after its last step too

        nudges = np.where(steps + _STEP <= self._highest, _STEP, -_STEP)

        def fill(some: slice) -> None:
            changed = self._errors_of(steps + np.diag(nudges)[some])
            jacobian[: len(errors), some] = (gain * (changed - errors) / nudges[some, None]).T

        list(self._pool.map(fill, _batches(len(steps))))
        return jacobian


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


def _rows(track: Track) -> tuple[Ints, Ints]:
    """The samples whose position, and whose duty, count. Neighbours add only cost."""
    counted = np.flatnonzero(track.weight)
    if len(counted):
        counted = counted[:: max(round(1 / (track.weight[counted].mean() * _MOST_ROWS_PER_S)), 1)]
    return counted, counted[~np.isnan(track.duty[counted])]


def _mean_errors(track: Track, result: Floats) -> list[float]:
    errors = np.abs(result[:, :2] - np.column_stack([track.position, track.duty]))[track.weight > 0]
    return [float(np.nanmean(each)) if np.isfinite(each).any() else 0.0 for each in errors.T]
