"""The doctor and the survey before a run name the same joint, register and remedy."""

import re

import pytest
from doctor_bench import Bench
from small_robot import write_rig

from so_bench.bus import registers as reg
from so_bench.control.survey import take_survey
from so_bench.doctor.hints import joint_hints
from so_bench.errors import BenchError
from so_bench.rig.calibration import Calibration
from so_bench.rig.load import load_rig

JOINTS = ("shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper")
RAM = ("acceleration", "goal_velocity", "torque_limit")


def holding(joint, **values):
    return [f"register,joint={joint},name={name},value={value}" for name, value in values.items()]


def survey(bench, rig=None):
    return take_survey(bench.simulated.bus, rig or bench.rig)


def refusal(bench, rig=None):
    with pytest.raises(BenchError) as caught:
        survey(bench, rig)
    return str(caught.value)


def named(text):
    return [joint for joint in JOINTS if joint in text]


@pytest.mark.parametrize(
    ("name", "value", "advised"),
    [
        ("response_level", 0, 1),
        ("max_temperature", 100, 70),
        ("max_torque", 500, 1000),  # which only a gripper may have
        ("phase", 12 | 0x81, 12),
        ("phase", 12 | 0x40, 12),
        ("unload_mask", 0, 44),
        ("p_gain", 4, 16),
        ("p_gain", 32, 16),  # usual, but not beside five of LeRobot's
        ("d_gain", 0, 32),
        ("i_gain", 5, 0),
        ("startup_force", 100, 16),
        ("integral_limit", 10, 0),
        ("dead_band_cw", 20, 1),
        ("dead_band_ccw", 20, 1),
        ("protection_current", 50, 310),
        ("protective_torque", 90, 20),
        ("protection_time", 5, 200),
        ("overload_threshold", 25, 80),
        ("over_current_time", 5, 200),
        ("acceleration", 2, 0),
        ("goal_velocity", 100, 0),
        ("torque_limit", 300, 1000),
        ("moving_threshold", 50, 1),
        ("derivative_window", 5, 20),
        ("velocity_factor", 10, 50),
        ("min_velocity", 20, 1),
        ("max_velocity", 10, 68),
        ("max_acceleration", 50, 254),
        ("acceleration_multiplier", 4, 1),
    ],
)
def test_an_odd_register_is_a_warning_with_its_joint_and_its_remedy(name, value, advised):
    bench = Bench("so101", *holding("elbow_flex", **{name: value}))
    address = reg.REGISTERS[name].address
    (warning,) = survey(bench).warnings
    found = bench.examine()
    (finding,) = found.findings
    assert (finding.joint, finding.register, found.exit_code) == ("elbow_flex", address, 0)
    for text in (warning, f"{finding.text} {finding.remedy}"):
        assert named(text) == ["elbow_flex"]
        assert f" {value} (register {address})" in text
        remedy = "power-cycle" if name in RAM else f"set register {address} to {advised} "
        assert remedy in text.lower()


@pytest.mark.parametrize(
    ("name", "value", "kind"),
    [
        ("model", 1284, "wrong_model"),
        ("mode", 3, "wrong_mode"),
        ("phase", 13, "odd_phase"),
        ("p_gain", 0, "odd_setting"),
        ("torque_limit", 0, "odd_setting"),
        ("angular_resolution", 2, "odd_setting"),
        ("homing_offset", 0, "lost_homing_offset"),
        ("homing_offset", 85, "lost_homing_offset"),
    ],
)
def test_a_register_that_keeps_a_joint_from_its_goals_stops_a_run(name, value, kind):
    bench = Bench("so101", *holding("shoulder_pan", **{name: value}))
    address = reg.REGISTERS[name].address
    message = refusal(bench)
    assert named(message) == ["shoulder_pan"]
    assert f"register {address}" in message
    found = bench.examine()
    assert [(each.kind, each.joint, each.register) for each in found.findings] == [
        (kind, "shoulder_pan", address)
    ]
    assert found.exit_code == 1


GRIPPER_FROM_FACTORY = holding(
    "gripper", max_torque=1000, torque_limit=1000, protection_current=310, overload_threshold=80
)


@pytest.mark.parametrize(
    "faults",
    [
        pytest.param([], id="LeRobot, after a power cycle"),
        pytest.param(
            holding("all", acceleration=254, torque_limit=1000), id="LeRobot, first connection"
        ),
        pytest.param(
            holding("all", acceleration=254, acceleration_multiplier=0) + GRIPPER_FROM_FACTORY,
            id="older LeRobot",
        ),
        pytest.param(
            holding("all", acceleration=50, goal_velocity=2400) + holding("shoulder_pan", p_gain=8),
            id="feetech_ros2_driver",
        ),
        pytest.param(
            holding("all", p_gain=32, max_acceleration=50) + GRIPPER_FROM_FACTORY,
            id="new, and only calibrated",
        ),
        pytest.param(
            holding("elbow_flex", protection_current=500, max_velocity=65, moving_threshold=2),
            id="another batch",
        ),
        pytest.param(holding("all", derivative_window=10), id="another firmware's default"),
    ],
)
def test_an_arm_as_the_usual_software_leaves_it_gives_no_noise(faults):
    bench = Bench("so101", *faults)
    assert (survey(bench).warnings, bench.examine().findings) == ((), [])


@pytest.mark.parametrize("defaults", ["dump", "waveshare", "table"])
def test_new_servos_give_no_noise_by_any_source(defaults):
    pendulum = Bench("pendulum", f"disputed,defaults={defaults}")
    assert (survey(pendulum).warnings, pendulum.examine().findings) == ((), [])
    arm = Bench("so101", f"disputed,defaults={defaults}", "uncalibrated")
    assert [each.kind for each in arm.examine().findings] == ["uncalibrated"]


def test_a_value_that_all_servos_share_is_said_once():
    (warning,) = survey(Bench("so101", *holding("all", dead_band_cw=12))).warnings
    assert named(warning) == list(JOINTS)
    assert warning.count("dead_band_cw 12") == 1


def test_a_low_maximum_torque_is_not_blamed_on_its_copy():
    bench = Bench("so101", *holding("elbow_flex", max_torque=300, torque_limit=300))
    assert [each.register for each in bench.examine().findings] == [16]


@pytest.mark.parametrize("joint", ["elbow_flex", "wrist_roll", "all"])
def test_a_lost_homing_offset_is_named(joint):
    bench = Bench("so101", *holding(joint, homing_offset=0))
    lost = list(JOINTS) if joint == "all" else [joint]
    assert [each.joint for each in bench.examine().findings] == lost
    message = refusal(bench)
    assert named(message) == lost
    assert re.search(r"homing offset 0 \(register 31\).*lerobot-calibrate", message)


def test_a_calibration_file_can_vouch_for_an_offset_of_zero():
    def with_file(offset):
        columns = (reg.HOMING_OFFSET, reg.MIN_POSITION, reg.MAX_POSITION)
        offsets, lowest, highest = map(bench.servos.register, columns)
        offsets[4] = offset
        file = Calibration.from_servos(bench.rig, offsets, lowest, highest)
        return bench.rig.model_copy(update={"calibration": file})

    bench = Bench("so101", *holding("wrist_roll", homing_offset=0))
    assert (survey(bench, with_file(0)).warnings, bench.examine(with_file(0)).findings) == ((), [])
    assert "where the file has 1790" in refusal(bench, with_file(1790))


def test_what_is_usual_on_a_joint_comes_from_the_rig_file(tmp_path):
    joints = {
        "Hip": {"servo_id": 1, "usual_p_gain": 8, "at_zero": "the leg hangs"},
        "knee": {"servo_id": 2, "usual_travel_deg": [315, 360]},
        "neck": {"servo_id": 3, "grips": True},
    }
    rig = load_rig(write_rig(tmp_path, joints=joints))
    assert joint_hints(rig)["Hip"][0] == "the leg hangs"
    faults = [
        *holding("Hip", p_gain=8),
        *holding("knee", min_position=0, max_position=4095, homing_offset=0),
        *holding("neck", max_torque=300, torque_limit=300),
    ]
    findings = Bench(rig, *faults).examine(rig).findings
    assert [(each.kind, each.joint) for each in findings] == [
        ("lost_homing_offset", "knee"),
        ("odd_setting", "neck"),
    ]
    assert "or to 500, which is common on this joint" in findings[1].remedy
