"""The commands that need no ROS, and the figures they must give."""

import csv
import io
import json
import subprocess
import sys

import pytest

from so_bench.cli import supervise
from so_bench.cli.main import COMMANDS
from so_bench.cli.output import Output
from so_bench.notes import log
from so_bench.rig.load import load_rig
from so_bench.virtual.simulated import simulated_bus


def figures(cli, *arguments):
    code, out, err = cli(*arguments, "--json")
    assert code == 0, err
    return json.loads(out)


@pytest.mark.parametrize(
    ("model", "lowest", "highest"), [("stock", 1.28, 1.34), ("sts3215-12v", 0.4, 0.62)]
)
def test_the_error_on_a_real_arm(cli, data_dir, model, lowest, highest):
    result = figures(cli, "replay", data_dir / "so101/validate", "--rig", "so101", "--model", model)
    assert lowest < result["mae_deg"] <= highest
    assert (result["source"], len(result["recordings"])) == ("recording", 10)
    assert max(result["joints"], key=lambda name: result["joints"][name]["mae_deg"]) == "elbow_flex"


def test_real_pendulum_logs_replay_to_csv(cli, data_dir, tmp_path):
    result = figures(
        cli, "replay", data_dir / "pendulum/validate", "--rig", "pendulum", "--csv", tmp_path
    )
    assert result["model"] == "sts3215-12v"
    assert result["mae_deg"] < 3
    assert {file.stem for file in tmp_path.glob("*.csv")} == set(result["recordings"])
    header, *rows = csv.reader(next(tmp_path.glob("*.csv")).open())
    assert header == ["time", "pendulum.goal", "pendulum.position", "pendulum.shadow"]
    assert (len(result["recordings"]), len(rows)) == (40, 600)


@pytest.mark.parametrize(
    ("model", "payload", "published_mm"),
    [("stock", 0, 0.3), ("stock", 0.2, 0.7), ("sts3215-7v4", 0, 16.5), ("sts3215-7v4", 0.2, 55.6)],
)
def test_sag_matches_the_published_figures(cli, model, payload, published_mm):
    result = figures(cli, "predict", "--rig", "so101", "--model", model, "--payload", payload)
    assert result["sag_mm"] == pytest.approx(published_mm, rel=0.15)


def test_a_pose_may_be_a_list_or_pairs_in_radians_or_degrees(cli):
    poses = ("0,-0.5235987756,0,0,0,0", "shoulder_lift=-30deg", "")
    listed, paired, zero = (
        figures(cli, "predict", "--rig", "so101", "--pose", p)["sag_mm"] for p in poses
    )
    assert listed == pytest.approx(paired)
    assert paired < zero


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("sweep --rig so102", "unknown rig 'so102'"),
        ("sweep --rig so101 --sweep qick", "did you mean 'quick'"),
        ("sweep --rig so101 --model m7", "unknown model 'm7'"),
        ("sweep --rig so101 --rate 0", "10 to 1000 Hz"),
        ("sweep --rig so101 --rate nan", "10 to 1000 Hz"),
        ("sweep --rig so101 --fault friction,joint=elbow,scale=2", "unknown joint 'elbow'"),
        ("sweep --rig so101 --fault echo --port x", "leave out --port or --fault"),
        ("sweep --rig so101 --out .", "never overwritten"),
        ("run --rig so101 --namespace a-b", "no ROS namespace"),
        ("sweep --rig so101 --dry-run --port nowhere", "nowhere"),
        ("replay nowhere --rig so101", "nowhere: no such file"),
        ("replay . --rig so101 --gains 16", "P,I,D"),
        ("predict --rig so101 --payload -1", "kilograms"),
        ("predict --rig so101 --supply 120", "volts"),
        ("predict --rig so101 --pose elbow_flex=45", "write 30deg"),
        ("predict --rig so101 --pose 0,0", "2 angles"),
    ],
)
def test_a_mistake_gets_one_message_and_exit_code_2(cli, arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "something").touch()
    code, out, err = cli(*arguments.split())
    assert (code, out, len(err.splitlines())) == (2, "", 1)
    assert message in err


def test_a_dry_run_judges_without_ros_or_a_bag(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert figures(cli, "sweep", "--rig", "so100", "--dry-run")["problems"] == []
    (tmp_path / "far.yaml").write_text("segments: [{kind: steps, levels_deg: [150], dwell_s: 1}]")
    code, _, err = cli("sweep", "--rig", "pendulum", "--sweep", "far.yaml", "--dry-run")
    assert (code, "to 150°" in err) == (1, True)
    assert not (tmp_path / "bags").exists()


@pytest.mark.parametrize(("answer", "moves"), [("y\n", True), ("\n", False), ("", False)])
def test_hardware_moves_only_after_a_yes(cli, monkeypatch, answer, moves):
    started = []
    monkeypatch.setattr(supervise, "check_runnable", lambda _: None)
    monkeypatch.setattr("so_bench.run_bus.Bus", lambda *_: simulated_bus(load_rig("pendulum")).bus)
    monkeypatch.setattr(
        supervise, "supervise", lambda run, _: started.append(run.options.yes) or (0, {"bag": None})
    )
    monkeypatch.setattr("sys.stdin", io.StringIO(answer))
    code, _, err = cli("sweep", "--rig", "pendulum", "--port", "/dev/null")
    assert "about to MOVE" in err
    assert (code, started) == ((0, [True]) if moves else (2, []))


def test_help_lists_every_command_and_loads_neither_ros_nor_the_model():
    program = (
        "import sys; sys.modules.update(dict.fromkeys(['rclpy', 'numba', 'mujoco', 'numpy']))\n"
        "from so_bench.cli.main import main; main()"
    )
    shown = subprocess.run(
        [sys.executable, "-P", "-c", program, "--help"], capture_output=True, text=True, check=True
    )
    listed = [line.split()[0] for line in shown.stdout.partition("Commands:\n")[2].splitlines()]
    assert set(listed) >= set(COMMANDS)
    assert shown.stderr == ""


def test_a_logged_remark_is_said_once_but_a_runs_own_warnings_repeat(capsys):
    output = Output()
    with output.notes():
        log.warning("no meshes")
    for line in ("warning: no meshes", "note: no meshes", "warning: warm", "warning: warm"):
        output.note(line)
    assert capsys.readouterr().err == "warning: no meshes\nwarning: warm\nwarning: warm\n"
