"""Servo types are files, and each joint's checks, model, stops and emulation follow its own."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest
import yaml
from made_up import resting_state
from simulated_run import Run
from small_robot import JOINTS, write_rig

from so_bench import api
from so_bench.bus import registers as reg
from so_bench.bus.servo_type import SERVO_DIR, load_servo_type, shipped_servo_types
from so_bench.control.stops import Monitor
from so_bench.control.survey import take_survey
from so_bench.errors import BenchError
from so_bench.model.parameters import load_model
from so_bench.recording.case import CaseMaker, typical_default
from so_bench.recording.inputs import find_inputs
from so_bench.rig.load import load_rig
from so_bench.run_description import describe_run
from so_bench.sweep.preflight import rehearse
from so_bench.virtual.simulated import simulated_bus

MIXED = {"servo": "sts3215-12v", "joints": {"shoulder_lift": {"servo": "sts3250"}}}
LIMIT_OF_12_V = "voltage_limit,volts=12"


@pytest.fixture
def rig_file(tmp_path):
    def write(kind="pendulum", **keys):
        path = tmp_path / "rig.yaml"
        path.write_text(yaml.safe_dump({"kind": kind} | keys))
        return str(path)

    return write


@pytest.fixture
def servo_file(tmp_path):
    def write(**changes):
        figures = yaml.safe_load((SERVO_DIR / "sts3250.yaml").read_text())
        path = tmp_path / "Mine.yaml"
        path.write_text(yaml.safe_dump(figures | {"part": "STS9999", "model_number": 9} | changes))
        return str(path)

    return write


def survey(rig, *faults, on=None):
    """Of `rig`, on a virtual rig that is built as `on`."""
    return take_survey(simulated_bus(on or rig, faults).bus, rig)


@pytest.mark.parametrize("name", shipped_servo_types())
def test_a_shipped_type_passes_the_checks_of_a_users_file_and_says_where_its_model_is_from(name):
    servo, model = load_servo_type(str(SERVO_DIR / f"{name}.yaml")), load_model(name)
    assert (servo.name, model.name, model.supply_v) == (name, name, servo.rated_v)
    assert servo.credit
    assert model.credit.startswith("Not fitted") == (servo.model_source == "data_sheet")


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"rated_v": 5}, "rated_v must lie within supply_range_v"),
        ({"continuous_torque_nm": 16}, "cannot exceed stall_torque_nm"),
        ({"max_current_a": 5}, "cannot exceed stall_current_a"),
        ({"no_load_speed_rad_s": 75}, "no_load_speed_rad_s"),
        ({"model": "stock"}, "unknown model 'stock'"),
        ({"format": 2}, "upgrade so_bench"),
    ],
)
def test_a_bad_servo_file_is_refused_with_the_cause(servo_file, changes, words):
    with pytest.raises(BenchError, match=f"Mine.yaml.*{words}"):
        load_servo_type(servo_file(**changes))


@pytest.mark.parametrize("name", ["sts3250", "sts3215-7v4-147"])
def test_a_derived_model_differs_from_the_fitted_one_as_the_data_sheets_do(name):
    def beyond_data_sheet(name):
        servo, motor = load_servo_type(name), load_model(name).servo
        speed, stall = servo.rated_v / motor.kt, motor.kt * servo.rated_v / motor.resistance
        return (
            speed / servo.no_load_speed_rad_s,
            stall / servo.stall_torque_nm,
            motor.armature / servo.gear_ratio**2,
        )

    assert beyond_data_sheet(name) == pytest.approx(beyond_data_sheet(load_servo_type(name).model))


@pytest.mark.parametrize(
    ("stated", "faults", "name"),
    [
        (None, [], "sts3215-7v4"),
        (None, ["supply,volts=5,variant=12v"], "sts3215-12v"),
        (None, ["supply,volts=8.2", LIMIT_OF_12_V], "sts3215-7v4"),
        ("sts3215-12v", ["supply,volts=8.2", LIMIT_OF_12_V], "sts3215-12v"),
        ("sts3215-12v", ["supply,volts=11.5", LIMIT_OF_12_V], "sts3215-12v"),
        ("sts3215-7v4-191", [], "sts3215-7v4-191"),
    ],
)
def test_a_servo_is_taken_for_its_type_without_a_question(rig_file, stated, faults, name):
    rig = load_rig(rig_file(servo=stated) if stated else "pendulum")
    found = survey(rig, *faults)
    assert (found.questions, found.warnings) == ((), ())
    assert describe_run(rig, found, "virtual", 50, None, None).model.name == name


@pytest.mark.parametrize(
    ("stated", "faults", "words"),
    [
        ("sts3215-7v4", ["supply,volts=11.5", LIMIT_OF_12_V], "it is a 7.4 V servo"),
        ("sts3215-7v4", ["supply,volts=9", LIMIT_OF_12_V], "no sts3215-7v4 takes more than 8.4 V"),
        ("sts3215-12v", ["supply,volts=12,variant=7v4"], "it is a 7.4 V servo"),
        ("sts3215-12v", ["supply,volts=12.5", LIMIT_OF_12_V], "set register 14 to 140"),
        ("sts3250", ["supply,volts=12,variant=12v"], r"an STS3215, not an STS3250 \(2825\) as the"),
        ("sts3250", ["supply,volts=13.5"], "no sts3250 takes more than 12.6 V"),
        ("sts3250", ["supply,volts=5", "register,name=min_voltage,value=40"], "needs 6 V or more"),
    ],
)
def test_a_stated_servo_is_refused_if_it_is_another_or_on_a_wrong_supply(
    rig_file, stated, faults, words
):
    with pytest.raises(BenchError, match=words):
        survey(load_rig(rig_file(servo=stated)), *faults)


def test_factory_limits_of_another_variant_than_the_rig_states_are_a_warning(rig_file):
    found = survey(load_rig(rig_file(servo="sts3215-12v")), "supply,volts=7.4,variant=7v4")
    (warning,) = found.warnings
    assert "a new 7.4 V servo (register 14), but the rig states sts3215-12v" in warning


def test_a_shipped_model_that_the_rig_does_not_state_is_named_and_followed(rig_file):
    rig = load_rig("pendulum")
    found = survey(rig, on=load_rig(rig_file(servo="sts3250")))
    assert "is model 2825 (register 3), an STS3250" in found.warnings[0]
    assert describe_run(rig, found, "virtual", 50, None, None).model.name == "sts3250"


def test_one_file_is_all_that_a_new_servo_needs(rig_file, servo_file):
    rig = load_rig(rig_file(servo=servo_file()))
    with pytest.raises(BenchError, match=r"is model 9 \(register 3\), not an STS3215"):
        survey(load_rig("pendulum"), on=rig)
    found = survey(rig)
    assert found.warnings == ()
    assert describe_run(rig, found, "virtual", 50, None, None).model.name == "mine"


def test_each_joint_of_a_mixed_bus_has_its_own_model_and_ratings(rig_file):
    sweep = {"segments": [{"kind": "steps", "levels_deg": [5], "dwell_s": 0.1}]}
    info = Run(rig_file("so101", **MIXED), sweep, rate_hz=25).info
    assert info.model.name == "sts3215-12v+sts3250"
    assert info.model.for_joint("shoulder_lift") == load_model("sts3250").servo
    assert info.model.for_joint("elbow_flex").kt == load_model("sts3215-12v").servo.kt
    rehearsal = rehearse(info)
    assert rehearsal.stall_nm[:3] == pytest.approx([2.94, 4.9, 2.94], rel=0.02)
    assert rehearsal.continuous_nm[:3].tolist() == [0.98, 1.57, 0.98]


@pytest.mark.parametrize(("units", "stopped"), [(511, ()), (310, ("shoulder_lift",))])
def test_a_joint_is_stopped_at_its_own_current_and_before_its_firmware(rig_file, units, stopped):
    rig = load_rig(rig_file("so101", **MIXED))
    found = survey(rig, f"register,joint=shoulder_lift,name=protection_current,value={units}")
    assert found.column(reg.MODEL) == (777, 2825, 777, 777, 777, 777)
    assert found.warnings == ()
    monitor = Monitor(rig, 12, found.max_current_a(rig))
    state = replace(resting_state(rig, 12), current=np.array([0, 2.5, 2.5, 0, 0, 0]))
    for tick in range(25):
        stops = monitor.check(replace(state, time_ns=tick * 10**8))
    assert [stop.joints for stop in stops] == [(*stopped, "elbow_flex")]


@pytest.mark.parametrize(("servo", "lifts"), [("sts3215-12v", False), ("sts3250", True)])
def test_a_virtual_servo_is_as_strong_as_its_type(rig_file, servo, lifts):
    load = {"mass_kg": 2.0, "length_m": 0.2, "zero_count": 2048}  # 3.9 N m when level
    simulated = simulated_bus(load_rig(rig_file(servo=servo, pendulum=load)))
    simulated.servos[0].store({reg.GOAL_POSITION: 2048 + 1400})
    simulated.servos.advance(simulated.servos.now_ns + 1_900_000_000)
    assert (simulated.servos.position_rad[0] > math.radians(100)) == lifts


@pytest.fixture
def log_case(tmp_path):
    def make(motor, rig="pendulum"):
        entries = [{"timestamp": k / 100, "position": 0, "goal_position": 0} for k in range(4)]
        log = {"mass": 1, "length": 0.1, "kp": 32, "vin": 12, "motor": motor, "entries": entries}
        (tmp_path / "log.json").write_text(json.dumps(log))
        (found,) = find_inputs([tmp_path / "log.json"])
        return CaseMaker(rig).make(next(iter(found.read())))

    return make


def test_a_log_gets_the_model_of_the_servo_that_it_names(log_case):
    assert log_case("feetech_sts3215").model.name == "sts3215-12v"
    case = log_case("sts3250")
    assert case.model.name == typical_default([case]).name == "sts3250"


def test_a_log_of_an_unknown_servo_needs_its_file(log_case, rig_file, servo_file):
    with pytest.raises(BenchError, match="'sts9999', which no servo file describes"):
        log_case("sts9999")
    rig = rig_file(servo=servo_file())
    assert log_case("sts9999", rig).model.name == "mine"
    notes = log_case("sts3250", rig).recording.notes
    assert "the log names the servo sts3250, but the rig's `servo` is used" in notes


def test_a_gripper_may_have_lerobot_s_limits_under_any_name(tmp_path):
    joints = JOINTS | {"neck": JOINTS["neck"] | {"grips": True}}
    rig = load_rig(write_rig(tmp_path, joints=joints))
    assert survey(rig, "register,joint=neck,name=overload_threshold,value=25").warnings == ()


def test_real_sts3250_logs_are_predicted_better_by_its_model_and_better_still_by_a_fit(data_dir):
    logs = data_dir / "other_servos" / "sts3250"
    fitted = api.fit(logs, rig="pendulum", rung="m1")
    errors_deg = [
        api.replay(logs, rig="pendulum", model=model).mae_deg
        for model in ("sts3215-12v", None, fitted)
    ]
    assert errors_deg[:2] == pytest.approx([5.46, 2.23], abs=0.05)
    assert errors_deg[2] < errors_deg[1]
