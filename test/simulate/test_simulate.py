"""`simulate`: its predictions, hazards, verdicts and compensated goals."""

import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from compensating import played_rad, record, tip_errors_mm
from small_robot import write_rig

from so_bench import api
from so_bench.gate.limits import Limits
from so_bench.model.parameters import Provenance, Spread, Surface, load_model
from so_bench.recording.case import Case
from so_bench.rig.load import load_rig
from so_bench.simulate.arrivals import judge_prediction

BAG = Path(__file__).parents[1] / "released" / "1" / "bag"
ZERO_POSE = "t,shoulder_lift,elbow_flex,wrist_flex\n0,0,0,0\n"
ARM = {"rig": "so101", "model": "sts3215-7v4", "rate": 25}
PENDULUM = {"rig": "pendulum", "rate": 25}


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("lift.csv").write_text("t,goal_deg\n0,10\n0.2,60\n2,60\n")
    Path("zero.csv").write_text(f"{ZERO_POSE}2,0,0,0\n")


def predicted(*goals, **keywords):
    (prediction,) = api.simulate(*goals, **keywords).predictions
    return prediction


def arrival(datum_mm, within_mm, at_s=2, **more):
    content = {"arrivals": [{"at_s": at_s, "datum_mm": list(datum_mm), "within_mm": within_mm}]}
    Path("limits.json").write_text(json.dumps(content | more))
    return "limits.json"


def test_the_command_prints_the_apis_figures_and_calls_them_a_prediction(cli):
    arguments = ("simulate", "lift.csv", "--rig", "pendulum", "--rate", 25, "--csv", "out")
    code, out, err = cli(*arguments, "--json")
    result = api.simulate("lift.csv", **PENDULUM)
    assert (code, json.loads(out)) == (0, result.as_json())
    assert "PREDICTION, not a measurement" in err
    assert (result.passed, bool(result), result.as_json()["source"]) == (None, False, "prediction")

    (prediction,) = result.predictions
    table = np.genfromtxt("out/lift.csv", delimiter=",", names=True, deletechars="")
    assert table["pendulum.shadow"] == pytest.approx(prediction.shadow_rad[:, 0])
    assert table["pendulum.shadow_high"] - table["pendulum.shadow"] == pytest.approx(
        prediction.band_rad[:, 0]
    )
    assert predicted("out/lift.csv", **PENDULUM).goal == pytest.approx(prediction.goal, abs=1e-5)
    with pytest.raises(api.FileError, match="no column of position"):
        api.replay("out/lift.csv", rig="pendulum")


def test_a_held_pose_sags_as_predict_says(cli):
    _, out, _ = cli(
        "predict", "--rig", "so101", "--model", ARM["model"], "--payload", 0.2, "--json"
    )
    hold = json.loads(out)
    level_m = predicted("zero.csv", **ARM | {"model": "stock"}).tool_tip_m[-1, 2]
    sag_mm = 1000 * (level_m - predicted("zero.csv", payload=0.2, **ARM).tool_tip_m[-1, 2])
    assert hold["rest_from_above_mm"] - 3 < sag_mm < hold["rest_from_below_mm"] + 3


def test_goals_pass_the_guards_limits():
    Path("far.csv").write_text("t,shoulder_pan_deg\n0,0\n0.2,125\n2,125\n")
    result = api.simulate("far.csv", **ARM)
    goal = result.predictions[0].goal[:, 0]
    assert np.diff(goal).max() * 25 == pytest.approx(3)
    assert math.degrees(goal.max()) == pytest.approx(110, abs=0.1)
    assert any(
        "would cut goals of shoulder_pan by up to 15" in n for n in result.as_json()["notes"]
    )


def test_a_recording_gives_its_goals_and_its_first_pose_and_nothing_else():
    (bag,) = api.read(BAG)
    for name, position in (("log", bag.position), ("other", 0 * bag.position + bag.position[0])):
        rows = np.column_stack([bag.time_s, bag.goal, position])
        np.savetxt(f"{name}.csv", rows, delimiter=",", header="t,goal,position", comments="")
    replay = api.replay("log.csv", rig="pendulum", band=True)
    for name in ("log.csv", "other.csv"):
        prediction = predicted(name, rig="pendulum")
        assert np.array_equal(prediction.shadow_rad, replay.shadow_rad[0])
        assert np.array_equal(prediction.band_rad, replay.band_rad[0])


@pytest.mark.parametrize("goals", [{"goals": BAG}, {"sweep": "quick", **PENDULUM}])
def test_payload_supply_and_gains_outrank_what_the_goals_state(goals):
    def error_rad(**change):
        result = api.simulate(**goals, **change)
        assert not any("ignored" in note for note in result.as_json()["notes"])
        return np.nanmean(np.abs(result.predictions[0].shadow_rad - result.predictions[0].goal))

    usual_rad = error_rad()
    for change in ({"payload": 3.0}, {"supply": 4.0}, {"gains": (4, 0, 0)}):
        assert error_rad(**change) > 1.15 * usual_rad, change


def test_a_narrow_band_is_widened_under_conditions_that_its_fit_did_not_see():
    narrow = Spread(friction=0, supply=0, delay_s=0, floor_rad=0.001)
    model = load_model("sts3215-7v4").model_copy(update={"spread": {"pendulum": narrow}})
    Path("fit.json").write_text(model.model_dump_json())
    assert predicted("lift.csv", model="fit.json", **PENDULUM).band_rad == pytest.approx(0.001)
    for change in ({"payload": 0.1}, {"supply": 5}):
        published = predicted("lift.csv", model="sts3215-7v4", **PENDULUM | change)
        widened = predicted("lift.csv", model="fit.json", **PENDULUM | change)
        assert np.array_equal(widened.band_rad, published.band_rad)


def test_a_fitted_ramp_is_not_given_as_a_value_of_the_register():
    origin = {"rig": "pendulum", "rung": "full", "seed": 0, "source": "recording"}
    fitted = Provenance(**origin, recordings={}, settings={}, assumed_ramp=(251, 26))
    model = load_model("sts3215-7v4").model_copy(update={"fitted": fitted})
    Path("fit.json").write_text(model.model_dump_json())
    for name, words in (
        ("fit.json", "the fit's acceleration"),
        ("stock", "an acceleration of 254"),
    ):
        notes = api.simulate("lift.csv", model=name, **PENDULUM).as_json()["notes"]
        assert f"assumed {words} (--acceleration)" in notes


def test_a_dropped_pendulum_falls_and_the_sweep_keeps_its_clock():
    prediction = predicted(sweep="quick", **PENDULUM)
    limp = np.isnan(prediction.goal[:, 0])
    assert limp.sum() == 25
    assert prediction.shadow_rad[limp][-1] < prediction.shadow_rad[limp][0] - 0.1
    assert np.diff(prediction.time_s) == pytest.approx(1 / 25)


def test_a_verdict_on_a_band_that_no_recording_set_is_warned_of():
    def is_warned(model):
        result = api.simulate("zero.csv", limits=arrival((0, 0, 0), 1000), **ARM | {"model": model})
        return any("not set on recordings" in note for note in result.as_json()["notes"])

    assert [is_warned("stock"), is_warned("arm-sts3215-12v")] == [True, False]


def test_hazards_come_with_the_load_and_fail_a_verdict():
    assert predicted("lift.csv", **PENDULUM | {"gains": (8, 0, 0)}).hazards == ()
    Path("long.csv").write_text("t,goal_deg\n0,0\n0.2,90\n4,90\n")
    limits = arrival((0, 0, 0), 1000)
    result = api.simulate("long.csv", payload=3, limits=limits, **PENDULUM)
    found = {each.kind: each for each in result.predictions[0].hazards}
    assert 0.2 < found["saturation"].time_s < 0.6
    assert "overload" in found
    assert [(each.name, each.status) for each in result.checks[:2]] == [
        ("arrival_mm", "pass"),
        ("stop", "fail"),
    ]
    assert result.passed is False


def test_a_stall_is_found_by_the_guards_own_rule():
    Path("weak.csv").write_text("t,goal_deg,torque_limit\n0,0,50\n0.2,90,\n4,90,\n")
    hazards = predicted("weak.csv", **PENDULUM).hazards
    (stall,) = (each for each in hazards if each.kind == "overload")
    assert "the guard stops for stall" in stall.text
    assert 1.9 < stall.time_s < 4


def test_heat_follows_the_weight_in_a_model_without_a_motor():
    """Twice the continuous torque settles 160 °C up, so 35 °C take 300 s · ln(160 / 125)."""
    Path("rig.yaml").write_text(
        "kind: pendulum\nservo: sts3215-7v4\npendulum: {mass_kg: 1, length_m: 0.1, arm_mass_kg: 0}"
    )
    Path("level.csv").write_text("t,goal_deg\n0,90\n80,90\n")
    result = api.simulate("level.csv", rig="rig.yaml", model="stock", rate=10)
    (hazard,) = result.predictions[0].hazards
    assert (hazard.kind, hazard.time_s) == ("overheating", pytest.approx(74, abs=1))
    figures = result.as_json()["motions"]["level"]["joints"]["pendulum"]
    assert (figures["endurance_s"], figures["load_peak"]) == (pytest.approx(74, abs=1), None)


def test_an_arrival_must_hold_over_the_whole_band(cli):
    prediction = predicted("lift.csv", **PENDULUM)
    datum_mm, band_mm = 1000 * prediction.tool_tip_m[-1], 100 * prediction.band_rad[-1, 0]
    arguments = ("simulate", "lift.csv", "--rig", "pendulum", "--rate", 25, "--limits")
    assert cli(*arguments, arrival(datum_mm, 0.9 * band_mm))[0] == 1  # the model alone would pass
    assert cli(*arguments, arrival(datum_mm, {"min": 0.1}))[0] == 1
    code, out, _ = cli(*arguments, arrival(datum_mm, 1.1 * band_mm, rig={"supply_v": 8}))
    assert code == 0
    assert "Not judged, since they need a real run: supply_v" in out
    code, out, _ = cli(*arguments, arrival(datum_mm, 1000, at_s=2.5), "--json")
    assert (code, "the motion ends at 2.00 s" in json.loads(out)["error"]) == (2, True)


@pytest.mark.parametrize("signal", ["band_rad", "shadow_rad"])
def test_a_nan_never_passes(signal):
    prediction = predicted("lift.csv", **PENDULUM)
    getattr(prediction, signal)[-2] = np.nan
    limits = Limits(arrivals=[{"at_s": 2, "datum_mm": (0, 0, 0), "within_mm": 1000}])
    case = Case(None, load_rig("pendulum"), load_model("stock"))
    checks = judge_prediction(replace(prediction, hazards=()), case, limits)
    assert [each.status for each in checks] == ["error"]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"goals": None}, "either GOALS"),
        ({"sweep": "quick"}, "either GOALS"),
        ({"rig": None}, "give --rig"),
        ({"goals": "nowhere.csv"}, "no such file"),
        ({"payload": math.nan}, "--payload takes"),
        ({"rate": 0}, "rate"),
        ({"limits": "errors.yaml"}, "gate` to judge error_mean_deg"),
        ({"limits": "joint.yaml"}, "unknown joint 'knee'"),
        ({"compensate": "lift.csv"}, "another of this command's files"),
        ({"compensate": "out/lift.csv", "csv": "out"}, "another of this command's files"),
        ({"compensate": "."}, "cannot write"),
        ({"csv": "."}, "is the input itself"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_lost(keywords, message):
    Path("errors.yaml").write_text("all_joints: {error_mean_deg: 1}")
    Path("joint.yaml").write_text("joints: {knee: {error_mean_deg: 1}}")
    before = Path("lift.csv").read_text()
    with pytest.raises(api.BenchError, match=message):
        api.simulate(**{"goals": "lift.csv", **PENDULUM} | keywords)
    assert Path("lift.csv").read_text() == before


def test_compensated_goals_of_any_rig_keep_its_limits_and_state_their_gains(tmp_path):
    given = {"rig": write_rig(tmp_path / "robot"), "rate": 25}
    Path("nod.csv").write_text("t,Hip_deg,neck_deg\n0,0,0\n0.4,54,-10\n2,54,-10\n")
    result = api.simulate("nod.csv", gains=(8, 0, 32), compensate="better.csv", **given)
    (wanted,) = result.predictions
    better = predicted(wanted.compensated, **given)
    before, after = (np.abs(each.shadow_rad - wanted.goal).mean() for each in (wanted, better))
    assert after < before / 2
    table = np.genfromtxt("better.csv", delimiter=",", names=True, deletechars="")
    assert 54.5 < np.degrees(table["Hip.goal_rad"].max()) < 55  # 5° inside its limit
    assert np.abs(np.diff(table["Hip.goal_rad"])).max() * 25 <= 3 + 1e-9
    assert set(table["p"]) == {8}


def test_compensated_goals_do_not_force_the_tool_through_a_surface():
    Path("down.csv").write_text("t,shoulder_lift_deg,elbow_flex_deg\n0,10,5\n0.2,42,5\n0.6,42,5\n")
    model = load_model("sts3215-7v4")
    body = model.body.model_copy(update={"surface": Surface(height_m=0, stiffness=400, friction=1)})
    Path("table.json").write_text(model.model_copy(update={"body": body}).model_dump_json())
    free = predicted("down.csv", compensate="free.csv", **ARM)
    stopped = predicted("down.csv", compensate="stopped.csv", **ARM | {"model": "table.json"})
    assert stopped.tool_tip_m[-1, 2] > free.tool_tip_m[-1, 2] + 0.01
    assert stopped.compensated.read_text() == free.compensated.read_text()


def test_each_of_several_recordings_gets_a_compensated_file():
    Path("logs").mkdir()
    for name in "ab":
        Path(f"logs/{name}.csv").write_text(
            "t,goal,position\n0,0.2,0.1\n0.1,0.2,0.1\n0.2,0.2,0.1\n"
        )
    result = api.simulate("logs", compensate="better.csv", **PENDULUM)
    assert [each.compensated.name for each in result.predictions] == [
        "better_a.csv",
        "better_b.csv",
    ]
    assert predicted("better_b.csv", **PENDULUM).time_s[-1] == pytest.approx(0.2)


@pytest.mark.slow
def test_a_gate_plays_a_table_and_finds_the_arrival_that_was_predicted():
    rows = "0.5,40,,,\n1.2,-40,,,\n2,-40,,,\n"  # the move to its first row takes 1.5 s
    Path("swing.csv").write_text(
        "t,goal_deg,p,acceleration,max_acceleration\n0,-40,16,254,254\n" + rows
    )
    prediction = predicted("swing.csv", rig="pendulum")
    limits = arrival(1000 * prediction.tool_tip_m[115], 5, at_s=1.15)
    assert api.simulate("swing.csv", rig="pendulum", limits=limits)
    assert api.gate(rig="pendulum", virtual=True, sweep="swing.csv", limits=limits, out="gate")
    assert api.simulate("gate/bag", limits=limits)


@pytest.mark.slow
def test_a_real_data_sets_actions_give_its_replay(data_dir):
    episodes = api.read(data_dir / "lerobot" / "v3_so101")
    replay, result = api.replay(episodes, band=True), api.simulate(episodes)
    assert len(result.predictions) == 4
    for k, prediction in enumerate(result.predictions):
        assert np.array_equal(prediction.shadow_rad, replay.shadow_rad[k])
        assert np.array_equal(prediction.band_rad, replay.band_rad[k])


@pytest.mark.slow
def test_compensation_from_its_own_fit_cuts_the_virtual_arms_error_three_times():
    model, loaded = api.fit(record("gate", "empty")), ["payload,kg=0.1"]
    wanted = predicted(sweep="quick", rig="so101", model=model, payload=0.1, compensate="goals.csv")
    before, after = (
        tip_errors_mm(played_rad(record(sweep, bag, loaded, seed=1), wanted), wanted).mean()
        for sweep, bag in (("quick", "plain"), ("goals.csv", "compensated"))
    )
    assert after < before / 3
