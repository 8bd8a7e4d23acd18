"""Faults that could pass a gate, hide in a baseline or be called unknown."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from gate_runs import ARM, altered, baseline, judge, named, run
from simulated_run import simulate_sweep

from so_bench.errors import BenchError
from so_bench.gate.derive import derive_baseline
from so_bench.gate.limits import Bound
from so_bench.gate.trial import Trial
from so_bench.model.parameters import load_model
from so_bench.state import Event
from so_bench.sweep.plan import load_sweep

pytestmark = pytest.mark.xdist_group("gate")

STORED = Path(__file__).parents[1] / "released" / "1"


def derive(*cases):
    return derive_baseline([Trial(case) for case in cases], lambda _: None)


def good_runs():
    return [run("pendulum", f"friction,scale={s}", seed=k) for k, s in ((1, 0.95), (2, 1.05))]


@pytest.mark.parametrize(
    ("fault", "signal"),
    [
        ("friction,scale=2", "friction_ratio"),
        ("payload,kg=0.1", "payload_change_g"),
        ("supply,volts=6.4", "supply_v"),
    ],
)
def test_a_baseline_names_the_run_that_disagrees(fault, signal):
    with pytest.raises(BenchError, match=f"short_8 disagrees with the other runs: its {signal}"):
        derive(run("pendulum", fault, seed=8), *good_runs())


def test_two_runs_that_disagree_are_both_named():
    with pytest.raises(BenchError, match=r"short_[18] and short_[18] disagree: friction_ratio"):
        derive(good_runs()[0], run("pendulum", "friction,scale=2", seed=8))


def test_runs_at_opposite_ends_of_the_everyday_make_a_baseline():
    low = run("pendulum", "friction,scale=0.9", "supply,volts=7.6", seed=6)
    high = run("pendulum", "friction,scale=1.1", "supply,volts=7.2", seed=7)
    assert len(derive(low, high).runs) == 2


def first_cause(kind, case):
    found = judge(case, against=baseline(kind))
    assert found.word == "fail"
    return found.causes[0]


@pytest.mark.parametrize(
    ("kind", "fault", "cause", "joint", "size"),
    [
        ("pendulum", "payload,kg=0.1,at=2.5", "payload", None, 100),
        ("pendulum", "supply,volts=6.6,at=3.5", "supply", None, -0.8),
        pytest.param(
            "so101",
            "backlash,joint=shoulder_pan,deg=8",
            "backlash",
            "shoulder_pan",
            7.5,
            marks=pytest.mark.slow,
        ),
    ],
)
def test_a_late_or_large_change_leads_with_its_size(kind, fault, cause, joint, size):
    first = first_cause(kind, run(kind, fault, seed=8))
    assert (first.kind, first.joint) == (cause, joint)
    assert first.size == pytest.approx(size, rel=0.25)


@pytest.mark.slow
def test_a_link_that_rattles_is_backlash_of_a_rough_size():
    first = first_cause("so101", run("so101", "backlash,joint=shoulder_pan,deg=14", seed=8))
    assert (first.kind, first.joint) == ("backlash", "shoulder_pan")
    assert first.size == pytest.approx(13.5, rel=0.15)
    assert "rough figure" in first.text


@pytest.mark.slow
def test_friction_that_makes_a_joint_stick_is_the_only_cause_on_that_joint():
    found = judge(
        run("so101", "friction,joint=elbow_flex,scale=5", seed=8), against=baseline("so101")
    )
    (cause,) = (each for each in found.causes if each.joint == "elbow_flex")
    assert (cause, cause.kind) == (found.causes[0], "friction")
    assert cause.size == pytest.approx(5, rel=0.2)


@pytest.mark.slow
def test_a_jam_no_larger_than_the_shadows_usual_error_fails():
    jams = {"elbow_flex": 8, "wrist_flex": 10, "shoulder_lift": 13}
    faults = [f"blocked,joint={joint},at={at_s},for=0.5" for joint, at_s in jams.items()]
    sweep, rough = load_sweep("gate", ARM), load_model("sts3215-7v4")  # whose error hides a jam
    good, jammed = (
        simulate_sweep(ARM, sweep, each, rate_hz=50).with_model(rough) for each in ([], faults)
    )
    found = judge(jammed, against=derive(good))
    assert {("unexplained_peak_deg", joint) for joint in jams} <= named(found, "fail")
    assert {each.joint for each in found.causes} == set(jams), found.causes
    assert not {("error_peak_deg", joint) for joint in jams} <= named(found, "fail")


def test_without_a_baseline_no_friction_is_blamed_for_a_supply_that_sags():
    case = run("pendulum", "supply,volts=7.4,ohms=6", "friction,scale=0.4")
    found = judge(case, {"all_joints": {"voltage_sag_v": 0.2, "error_mean_deg": 3}})
    assert named(found, "fail") == {("voltage_sag_v", "pendulum")}
    assert [cause.kind for cause in found.causes] == ["supply"]


def test_recordings_with_the_same_goals_are_taken_for_repeats(caplog):
    cases = [*good_runs(), run("pendulum", "friction,scale=2", seed=8)]
    derive(*(altered(case, info=None, sweep_tick=None) for case in cases))
    assert "short_8 disagrees with the other runs" in caplog.text


@pytest.mark.slow
def test_a_weak_supply_is_named_with_its_sag():
    case = run("so101", "supply,volts=7.4,ohms=2", seed=8)
    first = first_cause("so101", case)
    lowest_v = np.nanmin(case.recording.voltage[case.recording.sweep_tick >= 0])
    assert first.kind == "supply"
    assert first.size == pytest.approx(lowest_v - 7.4, abs=0.6)


@pytest.mark.parametrize(
    ("fault", "joint"),
    [
        ("blocked,joint=gripper,at=4", "gripper"),
        ("blocked,joint=wrist_roll,at=4,for=0.6", "wrist_roll"),
        ("blocked,joint=wrist_roll,at=4,for=2.5", "wrist_roll"),
    ],
)
@pytest.mark.slow
def test_a_jam_is_named_even_if_it_is_flagged_as_contact(fault, joint):
    case = run("so101", fault, seed=8)
    recording = case.recording
    is_short = np.abs(recording.goal - recording.position) > math.radians(2)
    for each in (case, altered(case, contact=recording.contact | is_short)):
        first = first_cause("so101", each)
        assert (first.kind, first.joint) == ("blocked", joint)


@pytest.mark.parametrize("cause", ["overload", "no_motion"])
def test_a_stop_that_is_the_rigs_fault_is_its_own_cause(cause):
    case = run("pendulum")
    stop = Event("stop", "stopped", data={"cause": cause, "joints": ["pendulum"]})
    first = first_cause("pendulum", altered(case, events=(*case.recording.events, (100, stop))))
    assert (first.kind, first.joint) == (cause, "pendulum")


@pytest.mark.parametrize("value", [math.nan, math.inf])
def test_what_is_no_number_is_within_no_bound(value):
    assert Bound(min=0).judge(value) == "error"


@pytest.mark.parametrize("column", ["position", "voltage", "temperature"])
def test_nan_in_readings_marked_valid_never_passes(column):
    case = run("pendulum")
    values = getattr(case.recording, column).copy()
    values[len(values) // 2 :] = math.nan
    found = judge(altered(case, **{column: values}))
    assert found.word == "error"
    assert all(check.value is None or math.isfinite(check.value) for check in found.checks)


@pytest.mark.parametrize("name", ["", "limits", "baseline"])
def test_every_output_says_which_limits_were_used(cli, tmp_path, name):
    given = [f"--{name}={STORED / name}.yaml"] if name else []
    said = f"{name}.yaml" if name else "the defaults"
    _, out, _ = cli("gate", "--bag", STORED / "bag", *given, "--out", tmp_path)
    (used,) = json.loads((tmp_path / "gate.json").read_text())["limits_used"]
    assert said in used
    assert f"limits   {used}" in out
    for file in ("junit.xml", "summary.md", "report.html"):
        assert said in (tmp_path / file).read_text()
