import json
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from so_bench.check.kinds import review_file
from so_bench.cli.check import check
from so_bench.paths import DATA_DIR
from so_bench.rig.calibration import ARM_JOINTS
from so_bench.rig.load import load_rig

CALIBRATION = {
    name: {"id": k + 1, "drive_mode": 0, "homing_offset": 0, "range_min": 0, "range_max": travel}
    for k, (name, travel) in enumerate(
        zip(ARM_JOINTS, (2700, 2360, 2220, 2320, 4095, 1480), strict=True)
    )
}
BAM = {"model": "m1", "actuator": "sts3215", "kt": 1, "R": 2, "armature": 0.02}
BAM |= {"friction_base": 0.05, "friction_viscous": 0.05}
MODEL = {"name": "mine", "law": "pd", "supply_v": 7.4, "servo": {"armature": 0.02, "kp": 9}}
DROP = "segments: [{kind: lift_and_drop, amplitude_deg: 40, duration_s: 1, drop_s: 1}]"


@pytest.fixture
def write(tmp_path):
    def write(content, name="file"):
        (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
        return tmp_path / name

    return write


def run(*arguments):
    app = typer.Typer()
    app.command()(check)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def said(review):
    return "\n".join([review.error or "", *(finding.text for finding in review.findings)])


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (CALIBRATION, "calibration"),
        ("Kind: SO-101\npayload_kg: 5e-2", "rig"),
        (DROP, "sweep"),
        (MODEL, "model"),
        (BAM, "BAM parameters"),
    ],
)
def test_kinds_are_told_apart_by_content(write, content, kind):
    review = review_file(write(content))
    assert (review.kind, review.verdict) == (kind, "ok")


def test_every_shipped_file_passes():
    shipped = [
        file
        for kind in ("rigs", "sweeps", "models")
        for file in (DATA_DIR / "config" / kind).rglob("*.*")
    ]
    assert {review_file(file).verdict for file in shipped} == {"ok"}


@pytest.mark.parametrize(
    ("content", "exit_code", "words"),
    [
        ("kind: so101\npaylod_kg: 1", 1, "unknown key 'paylod_kg'"),
        ("knd: so101\njoints: {}", 1, "did you mean 'kind'"),
        ("kind: so101\njoints: {gripper: {max_speed_rad_s: 170}}", 1, "looks like degrees"),
        ("segments: [{kind: hold, duration_s: 1, joints: [knee]}]", 1, "unknown joint 'knee'"),
        (MODEL | {"joints": {"elbow": MODEL["servo"]}}, 1, "unknown joint 'elbow'"),
        (BAM | {"actuator": "xl330"}, 1, "unknown actuator 'xl330'"),
        ({"left": CALIBRATION["gripper"]}, 1, "1 motors"),
        ("colour: red", 2, "its keys are colour"),
        ("", 2, "none of the kinds"),
        ('{"law": ', 2, "not valid JSON"),
        ({"entries": []}, 2, "so-bench replay"),
        ('<?xml version="1.0"?><!-- <mujoco> --><robot/>', 2, "URDF"),
        ("<mujoco><wrong/></mujoco>", 2, "MuJoCo cannot load it"),
    ],
)
def test_a_bad_file_fails_or_cannot_be_read(write, content, exit_code, words):
    review = review_file(write(content))
    assert review.exit_code == exit_code
    assert words in said(review)


def test_a_sweep_must_suit_the_rig_given(write):
    assert "an arm would fall" in said(review_file(write(DROP), load_rig("so101")))
    assert run(write(DROP), "--rig", "so101").exit_code == 1


def test_a_file_named_like_a_shipped_rig_is_checked_itself(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("kind: so101\nbaud: 7", "so101")
    assert review_file(Path("so101")).verdict == "failed"


def test_a_calibration_is_found_by_its_id(write, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_LEROBOT_CALIBRATION", str(tmp_path))
    (tmp_path / "robots/so_follower").mkdir(parents=True)
    path = write(CALIBRATION, "robots/so_follower/blue.json")
    assert run("blue").stdout == f"{path}: ok (calibration)\n"


def test_every_file_is_checked_and_the_worst_sets_the_exit_code(write, tmp_path):
    good, bad = write(MODEL, "good"), write("kind: crane", "bad")
    assert [run(good).exit_code, run(bad, good).exit_code] == [0, 1]
    result = run(tmp_path / "absent", bad, good, "--json")
    assert result.exit_code == 2
    report = json.loads(result.stdout)
    assert [file["verdict"] for file in report["files"]] == ["unreadable", "failed", "ok"]
    assert "'crane'" in report["files"][1]["findings"][0]["text"]


def test_every_real_calibration_passes_or_is_told_why_not(data_dir):
    odd = {
        "follower_arm_1": "shoulder_lift: the range 0..4095 is wrapped",
        "off_centre": "shoulder_lift: travels 182°",
        "so107": "7 motors",
        "Mineru98": "elbow_flex: its travel",
        "arm_b": "gripper: travels 106°",
        "leader": "leader arm",
    }
    files = sorted((data_dir / "calibration").rglob("*.json"))
    assert len(files) == 32
    for file in files:
        review = review_file(file)
        name = str(file.relative_to(data_dir))
        words = next((words for mark, words in odd.items() if mark in name), "")
        is_unusable = bool(words) and ": travels" not in words
        assert (review.kind, review.exit_code) == ("calibration", int(is_unusable)), name
        assert words in said(review), name


def test_every_published_bam_fit_passes(data_dir):
    reviews = map(review_file, (data_dir / "bam_params").rglob("*.json"))
    assert {(review.kind, review.verdict) for review in reviews} == {("BAM parameters", "ok")}


@pytest.mark.parametrize(
    ("old", "new", "verdict", "words"),
    [
        ("", "", "ok", "STS3250 on 12 V, geared 1:345, stalls at 4.9 N·m"),
        ("rated_v:", "rated_volts:", "failed", "did you mean 'rated_v'"),
        ("stall_torque_nm: 4.9", "stall_torque_nm: 50", "failed", "1 kg·cm is 0.098 N·m"),
        ("gear_ratio: 345", "gear_ratio:", "failed", "gear_ratio: is empty; give a value"),
        ("model: sts3215-12v", "model: stock", "failed", "unknown model 'stock'"),
    ],
)
def test_a_servo_file_is_judged(write, old, new, verdict, words):
    text = (DATA_DIR / "config/servos/sts3250.yaml").read_text()
    review = review_file(write(text.replace(old, new)))
    assert (review.kind, review.verdict) == ("servo", verdict)
    assert words in said(review)


def test_yaml_pasted_with_its_markdown_fence_is_told_so(write):
    assert "remove the Markdown fence" in review_file(write("```yaml\nkind: so101\n```")).error
