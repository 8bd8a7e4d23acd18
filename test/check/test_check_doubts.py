"""Calibrations and models that can be used, though something about them is in doubt."""

import json
import xml.etree.ElementTree as ET

import pytest

from so_bench.check.kinds import review_file
from so_bench.rig.calibration import ARM_JOINTS
from so_bench.rig.load import load_rig

TRAVELS = dict(zip(ARM_JOINTS, (2700, 2360, 2220, 2320, 4095, 1480), strict=True))
SHORT_PAN = {"shoulder_pan": 1878}  # 165°
DOUBT = "shoulder_pan: travels 165°"


def calibration(folder, travels, **added):
    content = {
        name: {"id": k + 1, "drive_mode": 0, "homing_offset": 300, **added}
        | {"range_min": (4095 - travel) // 2, "range_max": (4095 + travel) // 2}
        for k, (name, travel) in enumerate((TRAVELS | travels).items())
    }
    (folder / "arm.json").write_text(json.dumps(content))
    return folder / "arm.json"


@pytest.mark.parametrize(
    ("travels", "code", "words"),
    [
        (SHORT_PAN, 0, f"warning: {DOUBT}"),
        ({"gripper": 1723}, 0, "warning: gripper: travels 151°"),
        ({"elbow_flex": 4095}, 1, "problem: elbow_flex: the range 0..4095 is wrapped"),
        ({"shoulder_pan": 2}, 1, "problem: shoulder_pan: the range 2046..2048 is empty"),
    ],
)
def test_only_what_cannot_be_used_fails(cli, tmp_path, travels, code, words):
    (tmp_path / "rig.yaml").write_text("kind: so101\ncalibration: arm.json")
    found, out, _ = cli("check", calibration(tmp_path, travels))
    assert (found, words in out) == (code, True)
    assert cli("check", tmp_path / "rig.yaml")[0] == code


def test_another_programs_keys_do_not_fail_a_calibration(tmp_path):
    assert review_file(calibration(tmp_path, {}, zero_ticks=7)).verdict == "ok"


def test_the_survey_of_forty_owners(data_dir):
    reviews = list(map(review_file, (data_dir / "calibration_survey").rglob("*.json")))
    assert len(reviews) == 40
    assert sum(review.exit_code for review in reviews) == 7
    assert sum(bool(review.findings) and not review.exit_code for review in reviews) == 11


def test_a_doubtful_zero_follows_the_arm_into_a_sweep(cli, tmp_path):
    path = calibration(tmp_path, SHORT_PAN)
    code, _, err = cli("sweep", "--rig", "so101", "--calibration", path, "--dry-run")
    assert (code, f"warning: {DOUBT}" in err) == (0, True)


def test_a_wrapped_joint_costs_a_replay_only_what_depends_on_it(cli, data_dir, tmp_path):
    path = calibration(tmp_path, SHORT_PAN | {"elbow_flex": 4095})
    given = (data_dir / "lerobot/v3_stuck_wrist_roll", "--rig", "so101", "--calibration", path)
    code, out, _ = cli("replay", *given, "--json")
    result = json.loads(out)
    scored = [name for name, row in result["joints"].items() if row["scored_samples"]]
    assert (code, scored) == (0, ["shoulder_pan", "wrist_roll", "gripper"])
    assert result["tool_tip_mae_mm"] is None
    assert cli("report", *given, "--out", tmp_path / "page.html")[0] == 0
    for text in (" ".join(result["notes"]), (tmp_path / "page.html").read_text()):
        assert "is wrapped" in text
        assert DOUBT in text


def vendor_model(data_dir, folder, mirrored=None, name="so101_new_calib.xml", turn=None):
    source = data_dir / "vendor_model/SO101"
    tree = ET.parse(source / name)
    tree.find("compiler").set("meshdir", str(source / "assets"))
    if mirrored:
        joint = tree.find(f".//joint[@name='{mirrored}']")
        joint.set("axis", " ".join(str(-float(each)) for each in joint.get("axis").split()))
    if turn:
        tree.find("worldbody/body").set("quat", turn)
    tree.write(folder / "arm.xml")
    return folder / "arm.xml"


def directions(path):
    findings = review_file(path).findings
    return [each.text.partition(":")[0] for each in findings if each.topic == "direction"]


@pytest.mark.parametrize("joint", ARM_JOINTS)
def test_a_mirrored_axis_is_named_in_the_model_and_the_rig(data_dir, tmp_path, joint):
    assert directions(vendor_model(data_dir, tmp_path, joint)) == [joint]
    rig = tmp_path / "rig.yaml"
    rig.write_text("kind: so101\nmjcf: arm.xml")
    assert (directions(rig), review_file(rig).verdict) == ([joint], "ok")
    rig.write_text(f"kind: so101\nmjcf: arm.xml\njoints: {{{joint}: {{sign: -1}}}}")
    assert directions(rig) == []


def test_a_mirrored_axis_follows_the_rig_into_a_sweep(cli, data_dir, tmp_path):
    vendor_model(data_dir, tmp_path, "shoulder_pan")
    (tmp_path / "rig.yaml").write_text("kind: so101\nmjcf: arm.xml")
    _, _, err = cli("sweep", "--rig", tmp_path / "rig.yaml", "--dry-run")
    assert "warning: shoulder_pan: the model's axis is the mirror" in err


def test_another_zero_or_mounting_is_no_mirror(data_dir, tmp_path):
    assert directions(vendor_model(data_dir, tmp_path, name="so101_old_calib.xml")) == []
    assert directions(vendor_model(data_dir, tmp_path, turn="0 1 0 0")) == []
    assert load_rig("so101").caveats() == load_rig("so100").caveats() == []
