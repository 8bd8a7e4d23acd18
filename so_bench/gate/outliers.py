"""Finds a baseline run that disagrees with the others, since it would widen the limits."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from so_bench.arrays import Floats
from so_bench.gate.signals import SIGNALS, Key, Role
from so_bench.gate.verdict import quantity

# Healthy runs may differ by this many times a signal's floor: one may be high and another low.
_FLOORS = 1.5
_MEDIAN_DEVIATIONS = 4.0
_RUNS_TO_SHOW_SCATTER = 5


class _Disagreement(NamedTuple):
    excess: float  # the distance from the others, over what is allowed
    run: int
    key: Key
    others: float  # the other runs' median


def find_outlier(names: Sequence[str], series: dict[Key, Floats]) -> str | None:
    """A message, if there is one. `series` has a value for each of the runs in `names`."""
    found = [
        each
        for key, values in series.items()
        if SIGNALS[key.name].role == Role.RIG and len(values) == len(names) > 1
        for each in _disagreements(key, values)
    ]
    if not found:
        return None
    run = max(found, key=lambda each: each.excess).run
    own = [each for each in found if each.run == run]
    # A fitted change says what is wrong, and the other signals only that something is.
    told = max(own, key=lambda each: (SIGNALS[each.key.name].is_fitted_change, each.excess))
    signal = SIGNALS[told.key.name]
    value, usual = (quantity(each, signal.unit) for each in (series[told.key][run], told.others))
    what = f"{told.key.name} of {told.key.joint or 'the rig'} is {value} against {usual}"
    if len(names) == 2:
        return (
            f"{names[run]} and {names[1 - run]} disagree: {what}; record a third run to tell "
            "which is the good one"
        )
    return (
        f"{names[run]} disagrees with the other runs: its {what}; leave it out, or the gate would "
        "pass a rig in that state"
    )


def _disagreements(key: Key, values: Floats) -> Iterator[_Disagreement]:
    """Compares each run with the median of the others, which a second bad run hardly moves."""
    signal = SIGNALS[key.name]
    is_ratio = signal.unit == "×"
    scaled = np.log(values) if is_ratio else values
    spread = float(np.median(np.abs(scaled - np.median(scaled))))
    for run in range(len(values)):
        others = float(np.median(np.delete(values, run)))
        allowed = _FLOORS * signal.floor(others)
        away = float(values[run] - others)
        if is_ratio:
            allowed, away = math.log1p(allowed), math.log(values[run] / others)
        if len(values) >= _RUNS_TO_SHOW_SCATTER:
            allowed = max(allowed, _MEDIAN_DEVIATIONS * spread)
        if (excess := (abs(away) if signal.is_two_sided else away) / allowed) > 1:
            yield _Disagreement(excess, run, key, others)
