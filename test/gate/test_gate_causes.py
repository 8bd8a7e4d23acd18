"""A few of benchmarks/gate.py's cases, on a short sweep."""

import math
from dataclasses import replace

import numpy as np
import pytest
from gate_runs import ARM, PENDULUM, SWEEPS, altered, baseline, judge, named, run
from simulated_run import simulate_sweep

from so_bench.errors import BenchError
from so_bench.gate.derive import derive_baseline
from so_bench.gate.trial import Trial
from so_bench.recording.case import CaseMaker
from so_bench.recording.inputs import find_inputs
from so_bench.sweep.plan import parse_sweep

pytestmark = pytest.mark.xdist_group("gate")


@pytest.mark.parametrize("kind", ["so101", "pendulum"])
def test_everyday_friction_and_supply_pass(kind):
    case = run(kind, "friction,scale=1.1", "supply,volts=7.2", seed=7)
    found = judge(case, against=baseline(kind))
    assert (found.word, found.causes) == ("pass", [])
    assert "slip" in found.not_tested[0]


@pytest.mark.parametrize(
    ("kind", "fault", "cause", "joint", "size"),
    [
        ("so101", "friction,joint=wrist_roll,scale=1.5", "friction", "wrist_roll", 1.5),
        ("so101", "backlash,joint=shoulder_pan,deg=2.5", "backlash", "shoulder_pan", 2.0),
        ("so101", "payload,kg=0.05", "payload", None, 50),
        ("pendulum", "payload,kg=0.1", "payload", None, 100),
        ("pendulum", "supply,volts=6.4", "supply", None, -1.0),
        ("pendulum", "gain,p=16", "gain", "pendulum", 0.5),
        ("pendulum", "gain,p=16,at=0.7", "gain", "pendulum", 0.5),  # behind the driver's back
        ("pendulum", "blocked,deg=10", "blocked", "pendulum", 10),
    ],
)
def test_the_first_cause_is_the_fault_with_its_size(kind, fault, cause, joint, size):
    found = judge(run(kind, fault, seed=8), against=baseline(kind))
    first = found.causes[0]
    assert (found.word, first.kind, first.joint) == ("fail", cause, joint)
    assert first.size == pytest.approx(size, rel=0.2)
    assert all(check.time_s is not None for check in found.with_status("fail"))


def test_a_gross_fault_is_named_without_a_baseline():
    assert judge(run("so101", "friction,scale=0.95", seed=1)).word == "pass"
    found = judge(run("so101", "payload,kg=0.25"))
    assert (found.word, found.causes[0].kind) == ("fail", "payload")
    assert found.causes[0].size == pytest.approx(250, rel=0.25)


def test_a_jump_in_the_readings_is_unknown_and_names_its_joint():
    case = run("so101", "friction,scale=0.95", seed=1)
    position = case.recording.position.copy()
    middle = int(np.median(np.flatnonzero(case.recording.sweep_tick >= 0)))
    position[middle:, 3] += math.radians(2)
    found = judge(altered(case, position=position), against=baseline("so101"))
    assert (found.causes[0].kind, found.causes[0].joint) == ("unknown", "wrist_flex")
    (shift,) = (check for check in found.with_status("fail") if check.name == "shift_deg")
    assert shift.value == pytest.approx(2, abs=0.2)
    assert shift.time_s == pytest.approx(case.recording.time_s[middle], abs=0.1)


def test_the_smallest_fault_that_a_baseline_states_is_caught():
    stated = {each.kind: each.size for each in baseline("pendulum").detects}
    assert 1.2 < stated["friction"] < 1.5
    for fault, name in {
        f"friction,scale={stated['friction']}": "friction_ratio",
        f"payload,kg={stated['payload'] / 1000}": "payload_change_g",
        f"supply,volts={7.4 + stated['supply'] - 0.05}": "supply_v",  # it reads in steps of 0.1 V
    }.items():
        found = judge(run("pendulum", fault), against=baseline("pendulum"))
        assert name in {name for name, _ in named(found, "fail")}


def test_a_fault_that_the_runs_hide_is_said_to_be_unseen():
    still = parse_sweep({"segments": [{"kind": "hold", "duration_s": 2.5}]}, "still")
    case = simulate_sweep(PENDULUM, still, rate_hz=50)
    stated = {each.kind: each.size for each in derive_baseline([Trial(case)], print).detects}
    assert stated["friction"] is None
    assert stated["supply"] is not None


@pytest.mark.slow
def test_a_slipped_horn_shows_only_in_a_touch():
    touch = {"kind": "touch", "joints": ["shoulder_pan"], "amplitude_deg": 12}
    sweep = parse_sweep({"segments": [touch]}, "touch")
    datum, slip = "blocked,joint=shoulder_pan,deg=6", "slip,joint=shoulder_pan,deg=2"
    good, bad = (simulate_sweep(ARM, sweep, f, rate_hz=50) for f in ([datum], [datum, slip]))
    limits = {"joints": {"shoulder_pan": {"touch_deg": {"min": 5.5, "max": 7}}}}
    before, after = judge(good, limits), judge(bad, limits)
    assert before.word == "pass"
    assert "elbow_flex" in before.not_tested[0]
    assert "shoulder_pan" not in before.not_tested[0]
    assert (after.causes[0].kind, after.causes[0].joint) == ("slip", "shoulder_pan")
    assert abs(after.causes[0].size) == pytest.approx(2, abs=0.4)
    missed = simulate_sweep(ARM, sweep, rate_hz=50)
    with pytest.raises(BenchError, match="has no touch_deg of shoulder_pan"):
        derive_baseline([Trial(good), Trial(missed)], print)


def test_a_load_that_a_joint_can_hardly_lift_is_not_a_block():
    steps = {"kind": "steps", "together": True, "levels_deg": [10, 0, -10], "dwell_s": 0.6}
    sweep = parse_sweep({"segments": [steps, *SWEEPS["so101"]["segments"]]}, "steps")
    case = simulate_sweep(ARM, sweep, ["payload,kg=0.15", "supply,volts=5"], rate_hz=25)
    kinds = [cause.kind for cause in judge(case).causes]
    assert "payload" in kinds
    assert "blocked" not in kinds


@pytest.mark.slow
def test_real_runs_give_limits_only_on_the_signals_they_hold(data_dir):
    maker, folder = CaseMaker("so101"), data_dir / "so101" / "train"
    inputs = find_inputs([folder / name for name in ("wave_motion", "staircase_motion")])
    cases = [maker.make(each) for found in inputs for each in found.read()]
    made = derive_baseline([Trial(case) for case in cases], lambda _: None)
    assert {"current_peak_a", "error_mean_deg"} <= made.limits.signals()
    assert not {"supply_v", "temperature_rise_c", "late_percent"} & made.limits.signals()
    assert judge(cases[0], against=made).word == "pass"
    position = cases[0].recording.position.copy()
    position[len(position) // 2 :, 1] -= math.radians(2)
    shifted = replace(cases[0], recording=replace(cases[0].recording, position=position))
    assert judge(shifted, against=made).causes[0].joint == "shoulder_lift"
