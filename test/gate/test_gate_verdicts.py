"""Pass, marginal, fail, and everything that must be "could not test"."""

from dataclasses import replace

import numpy as np
import pytest
from gate_runs import ARM, PENDULUM, SWEEPS, altered, baseline, judge, named, run
from simulated_run import simulate_sweep

from so_bench.errors import BenchError
from so_bench.gate.derive import derive_baseline
from so_bench.gate.judge import judge_start
from so_bench.gate.rules import Rules
from so_bench.gate.trial import Trial
from so_bench.model.parameters import load_model
from so_bench.recording.case import CaseMaker
from so_bench.recording.inputs import find_inputs
from so_bench.sweep.plan import parse_sweep

pytestmark = pytest.mark.xdist_group("gate")

LOOSE = {"all_joints": {"error_mean_deg": 5}}


@pytest.fixture
def good():
    return run("pendulum")


def with_info(case, **fields):
    return altered(case, info=case.recording.info.model_copy(update=fields))


def test_a_value_passes_is_marginal_and_fails_by_where_its_limit_is(good):
    def check_at(limit):
        found = judge(good, {"joints": {"pendulum": {"error_peak_deg": limit}}})
        return found.word, next(each for each in found.checks if each.name == "error_peak_deg")

    value = check_at(90)[1].value
    outcomes = [check_at(share * value) for share in (1.3, 1.2, 0.99)]
    assert [(word, check.status) for word, check in outcomes] == [
        ("pass", "pass"),
        ("pass", "marginal"),
        ("fail", "fail"),
    ]
    failed = outcomes[-1][1]
    for part in ("pendulum", f"{value:.3g}°", f"{failed.max:.3g}°", f"{failed.time_s:.2f} s"):
        assert part in failed.text
    assert check_at({"max": 90, "marginal_max": value / 2})[1].status == "marginal"


def test_signals_have_the_size_that_was_put_in(good):
    recording = good.recording
    later = np.flatnonzero(recording.sweep_tick >= 120)
    columns = {key: getattr(recording, key).copy() for key in ("voltage", "temperature", "current")}
    columns["voltage"][:] = 7.4
    columns["voltage"][later[:10]], columns["voltage"][later[30]] = 6.6, 0  # a sag, and a glitch
    columns["temperature"][:] = 30
    columns["temperature"][later], columns["temperature"][later[30]] = 34, 150
    columns["current"][later[:10]] = 1.9
    names = ("voltage_sag_v", "temperature_rise_c", "current_peak_a")
    found = judge(altered(good, **columns), {"all_joints": dict.fromkeys(names, 99)})
    checks = {check.name: check for check in found.checks}
    assert [checks[name].value for name in names] == pytest.approx([0.8, 4, 1.9])
    assert checks["voltage_sag_v"].time_s == pytest.approx(recording.time_s[later[0]], abs=0.05)


def test_arrival_is_the_tips_distance_from_a_datum(good):
    tip_mm = 1000 * Trial(good).tool_tips_m(np.zeros((1, 1)))[0]

    def arrival(datum_mm, at_s=4.5):
        found = judge(good, {"arrivals": [{"at_s": at_s, "datum_mm": datum_mm, "within_mm": 4}]})
        return found.word, found.checks[-1].value

    assert arrival(tip_mm.tolist())[0] == "pass"
    word, distance_mm = arrival((tip_mm + np.array([0, 0, 30])).tolist())
    assert (word, distance_mm) == ("fail", pytest.approx(30, abs=1))
    assert arrival(tip_mm.tolist(), at_s=5) == ("error", None)


@pytest.mark.parametrize(
    ("limits", "said"),
    [
        ({"joints": {"elbow_flex": {"error_mean_deg": 1}}}, "unknown joint 'elbow_flex'"),
        ({"all_joints": {"step_rise_ms": 100}}, "was not measured"),
        ({"all_joints": {"friction_ratio": 2}}, "give --baseline"),
        ({"rig": {"late_peak_ms": 0.1}}, "worst lateness"),
        ({"all_joints": {"start_temperature_c": 20}}, "temperature at the start"),
    ],
)
def test_a_limit_that_cannot_be_met_or_measured_could_not_test(good, limits, said):
    found = judge(good, limits)
    assert found.word == "error"
    assert said in found.problems[0]


def test_a_limit_on_a_signal_that_was_not_recorded_never_passes(good):
    blind = altered(good, current=good.recording.current * np.nan)
    assert judge(blind, {"all_joints": {"current_peak_a": 3}}).word == "error"
    assert judge(blind).word == "pass"  # the shipped limits bind only what is there


def test_loss_and_lateness_are_checked_whatever_the_limits_say(good):
    lossy = judge(run("pendulum", "lost,rate=0.3"), LOOSE)
    assert ("lost_percent", "pendulum") in named(lossy, "error")
    assert judge(run("pendulum", "lost,rate=0.02"), LOOSE).word == "pass"
    late = altered(good, late=np.arange(len(good.recording)) % 3 == 0)
    assert named(judge(late, LOOSE), "error") == {("late_percent", None)}
    holed = altered(good, tick=good.recording.tick + 40 * (np.arange(len(good.recording)) > 100))
    assert named(judge(holed, LOOSE), "error") == {("lost_percent", "pendulum")}


def test_a_cut_short_sweep_could_not_test(good):
    assert "cut short" in judge(run("pendulum", "unplug,at=2"), LOOSE).problems[0]
    assert "cut short" in judge(run("pendulum", "unplug,at=0.3"), LOOSE).problems[0]
    unfinished = altered(good, events=good.recording.events[:-1])
    assert judge(unfinished, LOOSE).problems == ["the bag stops before its run did"]


def test_a_sweep_that_the_guard_ends_for_the_rigs_sake_is_a_failed_rig():
    found = judge(run("pendulum", "supply,volts=5,at=2"), LOOSE)
    assert (found.word, found.causes[0].kind) == ("fail", "supply")
    assert ("stop", "pendulum") in named(found, "fail")


def test_a_baseline_of_another_rig_model_or_sweep_could_not_test(good):
    arm = run("so101", "friction,scale=0.95", seed=1)
    calibration = arm.recording.info.calibration
    moved = calibration.model_copy(update={"zero_count": (9, *calibration.zero_count[1:])})
    other_sweep = {"segments": SWEEPS["pendulum"]["segments"][:1]}
    for kind, case, said in [
        ("so101", good, "another rig"),
        ("so101", with_info(arm, calibration=moved), "calibrated again"),
        ("pendulum", replace(good, rig=good.rig.with_pendulum(0.2, 0.1, 0.03)), "another rig"),
        ("pendulum", altered(good, source="hardware"), "it is virtual"),
        ("pendulum", replace(good, model=load_model("stock")), "another model"),
        ("pendulum", with_info(good, sweep=other_sweep), "another motion"),
    ]:
        found = judge(case, against=baseline(kind))
        assert (found.word, found.checks) == ("error", [])
        assert said in found.problems[0]


def test_a_rig_that_is_not_ready_is_refused_before_it_moves():
    info = run("so101", "friction,scale=0.95", seed=1).recording.info
    rules = Rules(baseline=baseline("so101"))
    assert judge_start(info, rules).problems == []
    for fields, said in [
        ({"supply_v": 5.0}, "supply at the start"),
        ({"temperature_c": (31, 60, 31, 31, 31, 31)}, "shoulder_lift, temperature"),
        ({"position_rad": (1.0, *info.position_rad[1:])}, "shoulder_pan, start"),
    ]:
        (problem,) = judge_start(info.model_copy(update=fields), rules).problems
        assert said in problem


def test_a_baselines_settings_undo_a_changed_gain():
    made = baseline("pendulum")
    sweep = made.conditions.with_its_settings(parse_sweep(made.conditions.sweep, "baseline"))
    case = simulate_sweep(PENDULUM, sweep, ["gain,p=16"], rate_hz=50)
    assert judge(case, against=made).word == "pass"


def test_a_limits_file_outranks_the_baseline(good):
    made = baseline("pendulum")
    found = judge(good, {"all_joints": {"error_mean_deg": 0.001}}, against=made)
    assert named(found, "fail") == {("error_mean_deg", "pendulum")}
    assert found.causes[0].kind == "unknown"
    worn = run("pendulum", "supply,volts=6.4", seed=8)
    assert judge(worn, {"rig": {"supply_v": {"min": 5}}}, against=made).causes == []


@pytest.mark.parametrize(
    ("fault", "said"),
    [("unplug,at=2", "is not a good run"), ("gain,p=16", "differ in their servo settings")],
)
def test_a_baseline_refuses_bad_and_unlike_runs(good, fault, said):
    with pytest.raises(BenchError, match=said):
        derive_baseline([Trial(good), Trial(run("pendulum", fault, seed=8))], print)


def test_recordings_give_limits_only_on_the_signals_they_hold(data_dir):
    maker, logs = CaseMaker("pendulum"), sorted((data_dir / "pendulum" / "train").rglob("*.json*"))
    cases = [maker.make(each) for found in find_inputs(logs[::60]) for each in found.read()]
    made = derive_baseline([Trial(case) for case in cases], lambda _: None)
    assert {"error_mean_deg", "shift_deg"} <= made.limits.signals()
    assert not {"current_peak_a", "late_percent", "start_supply_v"} & made.limits.signals()
    assert [judge(case, against=made).word for case in cases] == ["pass"] * 3


def test_a_hole_in_a_table_is_lost_data(good):
    later = np.arange(len(good.recording)) > 100
    holed = altered(good, info=None, time_ns=good.recording.time_ns + 30 * 10**9 * later)
    assert named(judge(holed, LOOSE), "error") == {("lost_percent", "pendulum")}
    assert judge(altered(good, info=None), LOOSE).word == "pass"


def test_allowing_more_lateness_switches_no_other_check_off():
    heavy = run("so101", "payload,kg=0.25")
    assert judge(heavy, {"rig": {"late_percent": 100}}).word == "fail"
    only_supply = judge(heavy, {"rig": {"supply_v": {"min": 5}}})
    assert only_supply.word == "pass"
    assert any("Divergence" in text for text in only_supply.not_tested)


@pytest.mark.slow
def test_a_joint_that_hardly_moves_is_not_fitted():
    ripple = SWEEPS["so101"]["segments"][0] | {"joints": ["elbow_flex"], "duration_s": 2}
    case = simulate_sweep(ARM, parse_sweep({"segments": [ripple]}, "one"), rate_hz=25)
    found = judge(case, against=derive_baseline([Trial(case)], print))
    assert [check.joint for check in found.checks if check.name == "friction_ratio"] == [
        "elbow_flex"
    ]
    assert "wrist_roll" in found.not_tested[-1]
