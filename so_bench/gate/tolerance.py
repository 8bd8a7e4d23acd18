"""Turns the values of a few good runs into limits."""

import math
from typing import NamedTuple

import numpy as np

from so_bench.arrays import Floats
from so_bench.gate.limits import Bound
from so_bench.gate.signals import SIGNALS, Key, Signal

_MARGINAL_SHARE = 0.8  # of the way from the mean to the limit
_LOG_DEVIATIONS = 3.0


class _Margin(NamedTuple):
    """A limit's distance from the mean: in standard deviations, or by the furthest run."""

    deviations: float
    times_the_furthest: float

    def width(self, away: Floats, furthest: float) -> float:
        return max(self.deviations * scatter(away), self.times_the_furthest * furthest)


_OF_REPEATS = _Margin(3.0, 1.25)
_OF_VARIED = _Margin(5.0, 2.0)


def bounds_of_repeats(series: dict[Key, Floats]) -> dict[Key, Bound]:
    return {
        key: _bound(values, *_widths(SIGNALS[key.name], values, _OF_REPEATS))
        for key, values in series.items()
    }


def bounds_of_varied_motions(series: dict[Key, Floats]) -> dict[Key, Bound]:
    """Wider than for repeats of one sweep, since the next motion may be unlike any so far."""
    widths = {key: _widths(SIGNALS[key.name], values, _OF_VARIED) for key, values in series.items()}
    bounds = {}
    for key, values in series.items():
        signal, (below, above) = SIGNALS[key.name], widths[key]
        if below is not None and signal.is_fitted_change:
            # A motion that barely moves a joint misleads its fit, and that can hit any joint.
            alike = [own for other, own in widths.items() if other.name == key.name]
            below, above = max(own[0] or 0.0 for own in alike), max(own[1] for own in alike)
            below = min(below, 0.99 * values.mean()) if signal.unit == "×" else below
        elif below is None and signal.least_share:  # such a signal is about log-normal
            logs = np.log(np.maximum(values, 0) + signal.least_change / 10)
            above = max(
                above, math.exp(logs.mean() + _LOG_DEVIATIONS * scatter(logs)) - values.mean()
            )
        bounds[key] = _bound(values, below, above)
    return bounds


def scatter(values: Floats) -> float:
    return float(values.std(ddof=1)) if len(values) > 1 else 0.0


def rounded(value: float) -> float:
    return float(f"{value:.4g}")


def _widths(signal: Signal, values: Floats, margin: _Margin) -> tuple[float | None, float]:
    """How far below and above the mean the limits lie. Most signals have none below."""
    mean = float(values.mean())
    least = signal.floor(mean)
    if signal.unit == "×":  # halving is as far from 1 as doubling
        away = np.log(values / mean)
        factor = math.exp(margin.width(away, np.abs(away).max()))
        return mean * max(least, 1 - 1 / factor), mean * max(least, factor - 1)
    away = np.abs(values - mean) if signal.is_two_sided else values - mean
    # The floor is for change from day to day, which comes on top of the scatter between these runs.
    width = math.hypot(least, margin.width(values, float(away.max())))
    return width if signal.is_two_sided else None, width


def _bound(values: Floats, below: float | None, above: float) -> Bound:
    def at(away: float) -> float:
        return rounded(values.mean() + away)

    if below is None:
        return Bound(max=at(above), marginal_max=at(_MARGINAL_SHARE * above))
    return Bound(
        min=at(-below),
        max=at(above),
        marginal_min=at(-_MARGINAL_SHARE * below),
        marginal_max=at(_MARGINAL_SHARE * above),
    )
