"""Calibration files, and the maps made from them, against LeRobot's formulas."""

import json
import math
from pathlib import Path

import numpy as np
import pytest

from so_bench.check.kinds import review_file
from so_bench.errors import BenchError, FileError
from so_bench.rig.calibration import ARM_JOINTS, load_calibration
from so_bench.rig.joint_map import (
    RAD_PER_COUNT,
    JointMap,
    expected_joint_map,
    expected_limits,
    resolve_joint_map,
)
from so_bench.rig.load import load_rig
from so_bench.rig.rig import Rig

OFFSETS = [100, -200, 300, -400, 500, -600]
LOWS = [700, 860, 930, 880, 0, 1600]
HIGHS = [3420, 3230, 3150, 3200, 4095, 3080]
MIDDLES = [2048] * 6
BLANK = ([0] * 6, [0] * 6, [4095] * 6, MIDDLES)
OLD_FILE = {
    "homing_offset": [-2000, 3050, -1000, -2100, -2050, -2000],
    "drive_mode": [0, 1, 0, 0, 0, 0],
    "start_pos": [2000, 3050, 1000, 2100, 2050, 2000],
    "end_pos": [3024, -2026, 2024, 3124, 3074, 3200],
    "calib_mode": ["DEGREE"] * 5 + ["LINEAR"],
    "motor_names": ARM_JOINTS,
}
# What each odd real file must be told. Every other one is healthy.
ODD_FILES = {
    "*/follower_arm_1.json": ["shoulder_lift: the range 0..4095 is wrapped", "wrist_flex: the"],
    "*/off_centre.json": ["shoulder_lift: travels 182°"],
    "*/arm_b.json": ["gripper: travels 106°", "leader"],
    "so107/*.json": ["7 motors", "forearm_roll"],
    "Mineru98*/*/main_follower.json": ["shoulder_lift: its travel", "elbow_flex", "seam"],
    "*leader*.json": ["leader arm"],
}


def current_file(**changes):
    rows = zip(ARM_JOINTS, OFFSETS, LOWS, HIGHS, strict=True)
    return {
        name: {"id": index, "drive_mode": 0, "homing_offset": offset}
        | {"range_min": low, "range_max": high}
        | changes.get(name, {})
        for index, (name, offset, low, high) in enumerate(rows, start=1)
    }


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return str(path)


def arm_map(rig):
    return resolve_joint_map(rig, OFFSETS, LOWS, HIGHS, MIDDLES)


def percent_open(joint_map, angle_rad):
    closed, opened = joint_map.gripper_span_rad
    return 100 * (angle_rad - closed) / (opened - closed)


def lerobot_reading(content, counts):
    """Degrees for five joints and 0-100 for the gripper, in today's convention."""
    if "motor_names" not in content:
        low, high = np.transpose([(v["range_min"], v["range_max"]) for v in content.values()])
        degrees = (counts - (low + high) / 2) * 360 / 4095
        return degrees[:5], 100 * (counts[5] - low[5]) / (high[5] - low[5])
    signs = np.where(content["drive_mode"], -1, 1)
    old = (signs * counts + content["homing_offset"]) * 180 / 2048
    closed, opened = content["start_pos"][5], content["end_pos"][5]
    degrees = [old[0], 90 - old[1], old[2] - 90, old[3], old[4]]
    return degrees, 100 * (counts[5] - closed) / (opened - closed)


def test_every_real_file_is_read_like_lerobot_or_flagged(data_dir):
    paths = sorted((data_dir / "calibration").rglob("*.json"))
    healthy = 0
    for path in paths:
        findings = " ".join(finding.text for finding in review_file(path).findings)
        if expected := next((v for pattern, v in ODD_FILES.items() if path.match(pattern)), None):
            assert all(words in findings for words in expected), (path, findings)
            continue
        assert findings == "", path
        healthy += 1
        rig = load_rig("so101", str(path))
        assert Rig.model_validate(rig.model_dump(mode="json")) == rig
        joint_map = expected_joint_map(rig)
        for counts in np.random.default_rng(0).integers(1000, 3000, (5, 6)):
            radians = joint_map.to_radians(counts)
            degrees, percent = lerobot_reading(json.loads(path.read_text()), counts)
            assert np.degrees(radians[:5]) == pytest.approx(degrees, rel=1 / 4000, abs=1e-9)
            assert percent_open(joint_map, radians[5]) == pytest.approx(percent)
    assert (len(paths), healthy) == (32, 20)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("{", "not valid JSON"),
        ([], "not a LeRobot calibration"),
        ({"entries": []}, "entries: expected keys and values"),
        (current_file(gripper={"id": 1}), "shoulder_pan and gripper both have id 1"),
        (current_file(gripper={"range_min": "low"}), "gripper: range_min"),
        (current_file(gripper={"range_min": 3500}), "gripper: the range 3500..3080 is empty"),
        (current_file(elbow_flex={"range_max": 5000}), "elbow_flex: .* leaves the encoder"),
        (current_file(wrist_flex={"range_min": 2, "range_max": 4090}), "wrist_flex: .* wrapped"),
        (dict(list(current_file().items())[:5]), "gripper is missing"),
        (OLD_FILE | {"drive_mode": [0]}, "drive_mode: 1 values for 6 motors"),
        (OLD_FILE | {"calib_mode": ["DEGREE"] * 6}, "gripper: calib_mode"),
        (OLD_FILE | {"end_pos": OLD_FILE["start_pos"]}, "gripper: start_pos and end_pos"),
    ],
)
def test_unusable_file_is_refused(tmp_path, content, message):
    with pytest.raises(FileError, match=rf"arm\.json: .*{message}"):
        load_rig("so101", write(tmp_path / "arm.json", content))


def test_joint_order_and_letter_case_do_not_matter(tmp_path):
    shuffled = {name.upper(): entry for name, entry in reversed(current_file().items())}
    clean = load_calibration(write(tmp_path / "a.json", current_file()))
    assert load_calibration(write(tmp_path / "b.json", shuffled)).joints == clean.joints


def test_leader_is_refused_unless_it_has_a_followers_jaw(tmp_path):
    trigger = current_file(gripper={"range_max": 2830})
    with pytest.raises(FileError, match="leader arm"):
        load_rig("so101", write(tmp_path / "so_leader" / "blue.json", trigger))
    assert not review_file(Path(write(tmp_path / "cheerleader.json", current_file()))).findings


def test_pendulum_takes_no_calibration():
    with pytest.raises(FileError, match="a pendulum takes no calibration"):
        load_rig("pendulum", "blue")


@pytest.mark.parametrize("folder", ["so_follower", "so101_follower"])
def test_id_is_found_in_lerobots_folders(tmp_path, monkeypatch, folder):
    monkeypatch.delenv("HF_LEROBOT_CALIBRATION", raising=False)
    monkeypatch.setenv("HF_LEROBOT_HOME", str(tmp_path))
    path = write(tmp_path / "calibration/robots" / folder / "blue.json", current_file())
    write(tmp_path / "calibration/teleoperators/so_leader/red.json", current_file())
    assert load_rig("so101", "blue").calibration.origin == path
    with pytest.raises(FileError, match="did you mean 'blue'"):
        load_rig("so101", "bleu")
    with pytest.raises(FileError, match="a leader's id"):
        load_rig("so101", "red")


def test_rig_file_names_a_calibration_beside_it_which_gives_the_ids(tmp_path):
    write(tmp_path / "arm.json", current_file(gripper={"id": 9}))
    text = "kind: so100\ncalibration: arm.json\n"
    assert load_rig(write(tmp_path / "rig.yaml", text)).joints[5].servo_id == 9
    with pytest.raises(FileError, match=r"servo_id is 7, but .* says 9"):
        load_rig(write(tmp_path / "rig.yaml", text + "joints: {gripper: {servo_id: 7}}"))


def test_servos_alone_give_the_same_map_as_the_file(tmp_path):
    joint_map = arm_map(load_rig("so101"))
    assert joint_map == arm_map(load_rig("so101", write(tmp_path / "arm.json", current_file())))
    assert JointMap.model_validate_json(joint_map.model_dump_json()) == joint_map
    assert joint_map.to_counts(joint_map.lower_rad).tolist() == LOWS
    assert joint_map.to_counts(joint_map.upper_rad).tolist() == HIGHS
    assert joint_map.lower_rad[5] == pytest.approx(math.radians(-10))
    ends = [joint_map.lower_rad[5], joint_map.upper_rad[5]]
    assert joint_map.gripper_span_rad == pytest.approx(ends)


def test_sign_then_trim_and_every_count_round_trips(tmp_path):
    text = "kind: so101\njoints: {elbow_flex: {sign: -1, trim_deg: 3}, gripper: {sign: -1}}"
    joint_map = arm_map(load_rig(write(tmp_path / "rig.yaml", text)))
    counts = np.tile(np.arange(4096)[:, None], 6)
    radians, plain = joint_map.to_radians(counts), arm_map(load_rig("so101")).to_radians(counts)
    assert np.allclose(radians[:, 2], math.radians(3) - plain[:, 2])
    assert radians[HIGHS[5], 5] == pytest.approx(math.radians(-10))
    assert np.array_equal(joint_map.to_counts(radians), counts)
    assert joint_map.sign.tolist() == [1, 1, -1, 1, 1, -1]
    assert (joint_map.lower_rad < joint_map.upper_rad).all()
    with pytest.raises(ValueError, match="finite"):
        joint_map.to_counts([0, 0, math.nan, 0, 0, 0])


def test_drive_mode_reverses_only_the_gripper(tmp_path):
    content = current_file(gripper={"drive_mode": 1}, elbow_flex={"drive_mode": 1})
    joint_map = arm_map(load_rig("so101", write(tmp_path / "arm.json", content)))
    assert joint_map.sign.tolist() == [1, 1, 1, 1, 1, -1]
    assert percent_open(joint_map, joint_map.to_radians(LOWS)[5]) == pytest.approx(100)


def test_range_in_the_rig_file_narrows_limits_without_moving_zero(tmp_path):
    text = "kind: so101\njoints: {gripper: {range_deg: [0, 60]}}"
    joint_map = arm_map(load_rig(write(tmp_path / "rig.yaml", text)))
    assert joint_map.zero_count == arm_map(load_rig("so101")).zero_count
    limits = np.degrees([joint_map.lower_rad[5], joint_map.upper_rad[5]])
    assert limits == pytest.approx([0, 60], abs=0.09)


def test_file_that_disagrees_with_the_servos_is_refused(tmp_path):
    path = write(tmp_path / "blue.json", current_file(elbow_flex={"homing_offset": 7}))
    message = r"elbow_flex homing_offset is 7 in the file, 300 in servo 3.*--robot\.id=blue"
    with pytest.raises(BenchError, match=message):
        arm_map(load_rig("so101", path))


@pytest.mark.parametrize("high", [4095, 0])
def test_uncalibrated_arm_is_given_the_command(high):
    command = "lerobot-calibrate --robot.type=so100_follower --robot.port=/dev/arm --robot.id="
    with pytest.raises(BenchError, match=f"not calibrated.*{command}"):
        resolve_joint_map(load_rig("so100"), [0] * 6, [0] * 6, [high] * 6, MIDDLES, port="/dev/arm")


def test_wrapped_range_in_the_servos_is_refused():
    with pytest.raises(BenchError, match=r"shoulder_pan: .* wrapped.*lerobot-calibrate"):
        resolve_joint_map(load_rig("so101"), OFFSETS, [3, *LOWS[1:]], [4090, *HIGHS[1:]], MIDDLES)


def test_old_file_is_applied_by_the_host_within_the_models_ranges(tmp_path):
    rig = load_rig("so101", write(tmp_path / "main_follower.json", OLD_FILE))
    joint_map = resolve_joint_map(rig, *BLANK)
    stretched_out = np.degrees(joint_map.to_radians(OLD_FILE["start_pos"]))
    assert stretched_out == pytest.approx([0, 90, -90, 0, 0, -10], abs=1e-4)
    lower, upper = np.transpose([joint.range_rad for joint in rig.joints])
    assert joint_map.lower_rad == pytest.approx(lower, abs=RAD_PER_COUNT)
    assert joint_map.upper_rad == pytest.approx(upper, abs=RAD_PER_COUNT)
    with pytest.raises(BenchError, match="calibrated since"):
        arm_map(rig)
    with pytest.raises(BenchError, match="calibrated since"):  # A calibration left half done.
        resolve_joint_map(rig, OFFSETS, *BLANK[1:])


@pytest.mark.parametrize(
    ("hanging", "servo_limits", "limits"),
    [
        (2048, (0, 4095), (683, 3413)),
        (300, (0, 0), (0, 1665)),
        (3900, (0, 4095), (2535, 4095)),
        (2000, (1500, 4000), (1500, 3365)),
    ],
)
def test_pendulum_is_zero_where_it_hangs(hanging, servo_limits, limits):
    low, high = servo_limits
    joint_map = resolve_joint_map(load_rig("pendulum"), [0], [low], [high], [hanging])
    assert joint_map.to_radians([hanging]).tolist() == [0]
    assert joint_map.min_count + joint_map.max_count == limits


def test_stored_pendulum_zero_wins(tmp_path):
    rig = load_rig(write(tmp_path / "rig.yaml", "kind: pendulum\npendulum: {zero_count: 1900}"))
    assert resolve_joint_map(rig, [0], [0], [4095], [2048]).zero_count == (1900,)


@pytest.mark.parametrize(
    ("hanging", "low", "message"),
    [(1000, 1500, "hangs at count 1000"), (100, 3000, "leave nothing"), (-5, 0, "whole turns")],
)
def test_pendulum_that_cannot_swing_is_refused(hanging, low, message):
    with pytest.raises(BenchError, match=message):
        resolve_joint_map(load_rig("pendulum"), [0], [low], [4095], [hanging])


def test_the_expected_limits_are_the_calibrations_or_else_the_models(tmp_path):
    calibrated = load_rig("so101", write(tmp_path / "arm.json", current_file()))
    half_rad = (HIGHS[0] - LOWS[0]) / 2 * RAD_PER_COUNT
    assert expected_limits(calibrated)[:, 0] == pytest.approx([-half_rad, half_rad])
    assert np.degrees(expected_limits(load_rig("so101"))[:, 0]) == pytest.approx([-110, 110], 1e-3)
