"""The estimators on real recordings, as benchmarks/measurements.py runs them."""

import runpy

import numpy as np
import pytest

from so_bench.model.parameters import load_model


@pytest.fixture(scope="module")
def found(request, data_dir):
    script = request.config.rootpath / "benchmarks" / "measurements.py"
    if not script.exists():
        pytest.skip("the benchmarks are not installed")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(script.parent)  # it imports a neighbour
        return runpy.run_path(str(script))["real_figures"](data_dir)


def test_a_real_rotor_has_about_the_published_inertia(found):
    published = load_model("sts3215-12v").servo.armature
    assert np.median(found["reflected_inertia_kg_m2"]) == pytest.approx(published, rel=0.15)


def test_a_real_servo_is_quicker_and_closer_at_a_higher_gain(found):
    for name in ("step_delay_ms", "step_rise_ms", "step_final_error_deg"):
        medians = [np.median(found[f"{name} at P {p}"]) for p in (4, 8, 16, 32)]
        assert medians == sorted(medians, reverse=True)


def test_a_real_dead_band_is_the_gap_between_its_resting_counts(found):
    # Sent to 2047, that servo rests at 2042 from below and at 2053 from above.
    assert found["dead_band_deg"] == [pytest.approx(11 * 360 / 4096, abs=0.15)]
