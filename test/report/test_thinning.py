import numpy as np
import pytest

from so_bench.report.thinning import Thinning

TIME_S = np.arange(100_003) / 100


def test_a_short_series_is_left_alone():
    values = np.array([1.0, np.nan, 3.0])
    np.testing.assert_array_equal(Thinning(TIME_S[:3], 3).extremes(values), values)


@pytest.mark.parametrize("sample", [0, 31_337, len(TIME_S) - 1])
@pytest.mark.parametrize("height", [-9.0, 9.0])
def test_a_spike_of_one_sample_survives_near_its_time(sample, height):
    thinning, values = Thinning(TIME_S, 1000), np.sin(TIME_S)
    values[sample] = height
    (place,) = np.flatnonzero(thinning.extremes(values) == height)
    assert abs(thinning.time_s[place] - TIME_S[sample]) < thinning.bin_samples / 100


@pytest.mark.parametrize("slope", [-1, 1])
def test_a_slope_gets_no_teeth(slope):
    thinning = Thinning(TIME_S, 1000)
    np.testing.assert_array_equal(thinning.extremes(slope * TIME_S), slope * thinning.time_s)


def test_a_gap_stays_a_gap_and_hides_no_neighbour():
    thinning, values = Thinning(TIME_S, 1000), np.ones(len(TIME_S))
    values[50_000:60_000], values[49_999] = np.nan, 5
    thinned = thinning.extremes(values)
    assert np.isnan(thinned[(thinning.time_s > 505) & (thinning.time_s < 595)]).all()
    assert set(thinned[~np.isnan(thinned)]) == {1, 5}


def test_every_sample_near_a_moment_is_kept_within_the_budget():
    thinning = Thinning(TIME_S, 4000, [500.0, *range(0, 1000, 10)])
    values = np.random.default_rng(0).normal(size=len(TIME_S))
    near = abs(thinning.time_s - 500) < 1.5
    kept = dict(zip(thinning.time_s[near], thinning.extremes(values)[near], strict=True))
    assert list(kept.values()) == values[abs(TIME_S - 500) < 1.5].tolist()
    assert len(thinning.time_s) <= 4000


def test_one_flagged_sample_has_a_span_and_many_have_few():
    thinning, flags = Thinning(TIME_S, 1000), np.zeros(len(TIME_S), bool)
    flags[700], flags[50_000::3] = True, True
    assert thinning.spans(flags) == [[6.995, 7.005], [499.995, 1000.015]]
