"""The rule that tells a drift from noise, a step and an outlier."""

import numpy as np
import pytest

from so_bench.history.drift import find_drift

LIMITS = (0.78, 1.22)


def noisy(*parts, scatter=0.005, seed=0):
    values = np.concatenate(parts).astype(float)
    return values + np.random.default_rng(seed).normal(0, scatter, len(values))


def ramp(runs, start=1.0, per_run=0.02):
    return start + per_run * np.arange(runs)


def looks(values, limits=LIMITS):
    """The nights after which a drift is named."""
    return [night for night in range(1, len(values) + 1) if find_drift(values[:night], *limits)]


@pytest.mark.parametrize("sign", [1, -1])
def test_a_drift_is_named_from_six_runs_on_with_the_runs_left(sign):
    values = ramp(20, per_run=sign * 0.021)  # the twelfth is beyond the limit
    assert looks(values) == list(range(6, 21))
    drift = find_drift(values[:8], *LIMITS)
    assert (drift.runs_left, drift.limit) == (3, LIMITS[sign > 0])
    assert find_drift(values, *LIMITS).runs_left == 0


def test_a_steady_year_does_not_hide_a_new_drift():
    drift = find_drift(noisy(np.ones(365), ramp(8)), *LIMITS)
    assert drift.per_run == pytest.approx(0.02, rel=0.2)
    assert drift.first > 360


@pytest.mark.parametrize("odd", [1.6, 0.5, np.nan])
@pytest.mark.parametrize("night", [0, 4, 8])
def test_one_odd_night_does_not_hide_a_drift(odd, night):
    values = noisy(ramp(9))
    values[night] = odd
    assert find_drift(values, *LIMITS).per_run == pytest.approx(0.02, rel=0.15)


@pytest.mark.parametrize(
    "values",
    [
        pytest.param(np.ones(30), id="constant"),
        pytest.param(np.full(30, np.nan), id="missing"),
        pytest.param(noisy(np.ones(15), np.full(25, 1.15)), id="step"),
        pytest.param(np.repeat([1.0, 1.1], 20), id="quantised step"),
        pytest.param(noisy(np.ones(10), [1.2], np.ones(10)), id="outlier"),
        pytest.param(ramp(30, per_run=0.001), id="certain but tiny"),
        pytest.param(ramp(11, 1.2, -0.02), id="back to the middle"),
    ],
)
def test_these_are_never_a_drift(values):
    assert looks(values) == []


def test_a_signal_with_one_limit_may_fall_freely():
    assert looks(ramp(20, 0.39, -0.02), (None, 0.4)) == []


def test_a_signal_in_whole_degrees_can_drift():
    assert looks(np.floor(ramp(24, 1, 0.2)), (None, 8))[-1] == 24


def test_a_drift_is_forgotten_once_repaired_stopped_or_unmeasured():
    worn = ramp(30, per_run=0.005)
    assert find_drift(noisy(worn), *LIMITS)
    for since in (np.ones(2), np.full(15, worn[-1]), np.full(3, np.nan)):
        assert find_drift(noisy(worn, since), *LIMITS) is None


def test_looking_every_night_at_noisy_signals_raises_few_alarms():
    alarms = [looks(noisy(np.ones(20), scatter=0.06, seed=seed)) for seed in range(100)]
    assert sum(map(bool, alarms)) <= 1
