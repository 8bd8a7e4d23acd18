"""`so_bench.api` gives what the commands give, and keeps quiet."""

import json
import logging
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from so_bench import api
from so_bench.bus.bus import Bus
from so_bench.local_run import LocalRun

ROOT = Path(__file__).parents[1]
BAG = ROOT / "test" / "released" / "1" / "bag"
SHORT = "segments: [{kind: steps, levels_deg: [10, -10], dwell_s: 0.6}]"

PUBLIC = {
    "BaselineResult": "as_json out runs",
    "Cause": "explains joint kind recording size text unit",
    "Check": "joint label limit max min name recording status text time_s unit value",
    "ExportResult": "as_json data description loss_deg notes text",
    "GateResult": "as_json causes checks headline out passed",
    "Hazard": "joint kind text time_s",
    "Prediction": "band_rad compensated goal hazards joint_names load name shadow_rad temperature "
    "time_s tool_tip_m",
    "SimulateResult": "as_json checks not_judged passed predictions",
    "Model": "as_json interrupted mae_deg save scored_share",
    "Recording": "arm current goal joint_names load name notes position source temperature "
    "time_s valid velocity",
    "ReplayResult": "as_json band_rad joint_mae_deg joint_names mae_deg scored scored_share "
    "shadow_rad",
}


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("short.yaml").write_text(SHORT)


@pytest.fixture
def table():
    """A log that states neither its rig, nor its supply, nor its gains."""
    (bag,) = api.read(BAG)
    rows = np.column_stack([bag.time_s, bag.goal, bag.position])
    np.savetxt("log.csv", rows, delimiter=",", header="time_s,goal_rad,position_rad", comments="")
    return Path("log.csv")


@pytest.fixture(scope="module")
def fitted():
    return api.fit(api.read(BAG), rung="scales")


def printed(cli, *arguments):
    code, out, err = cli(*arguments, "--json")
    assert code in (0, 1), err
    return json.loads(out)


@pytest.mark.parametrize("name", PUBLIC)
def test_what_is_public_is_deliberate_and_in_the_reference(name):
    kind, page = getattr(api, name), (ROOT / "docs/reference/python.md").read_text()
    found = {each for each in (*dir(kind), *kind.__dataclass_fields__) if each[0] != "_"}
    assert found == set(PUBLIC[name].split())
    assert [each for each in (*found, *api.__all__) if f"`{each}" not in page] == []


def test_a_replay_has_the_commands_figures_and_the_arrays_behind_them(cli, capsys):
    (recording,) = api.read(str(BAG))
    result = api.replay([recording], band=True)
    assert capsys.readouterr() == ("", "")
    assert result.as_json() == printed(cli, "replay", BAG, "--band")
    error_deg = np.degrees(np.abs(recording.position - result.shadow_rad[0]))[result.scored[0]]
    assert [result.mae_deg, *result.joint_mae_deg] == pytest.approx([error_deg.mean()] * 2)
    assert (result.band_rad[0][result.scored[0]] > 0).all()
    with pytest.raises(ValueError, match="read-only"):
        recording.position[0] = 0


def test_what_a_recording_leaves_unsaid_follows_the_model_of_each_replay(cli, table):
    recordings = api.read(table, rig="pendulum", gains=(32, 0, 0))
    command = ("replay", table, "--rig=pendulum", "--model=sts3215-12v")
    as_read = api.replay(recordings, model="sts3215-12v")
    assert as_read.as_json() == printed(cli, *command, "--gains=32,0,0")
    changed = api.replay(recordings, model="sts3215-12v", gains=(8, 0, 0))
    assert changed.as_json() == printed(cli, *command, "--gains=8,0,0")
    assert changed.mae_deg != as_read.mae_deg


def test_assumptions_go_to_logging_and_progress_to_its_callback(table, caplog):
    shares = []
    with caplog.at_level(logging.INFO, "so_bench"):
        api.replay([table, BAG], rig="pendulum", progress=lambda _, share: shares.append(share))
    assert "assumed a supply" in caplog.text
    assert shares == [0, 0.5]


def test_a_fitted_model_is_the_commands_and_works_saved_or_not(cli, fitted):
    fitted.save("saved/model.json")
    told = printed(cli, "fit", BAG, "--rung=scales", "--out=model.json")
    assert Path("saved/model.json").read_text() == Path("model.json").read_text()
    assert (fitted.mae_deg, fitted.interrupted) == (told["mae_deg"], False)
    from_file = api.replay(BAG, model=Path("model.json"))
    assert api.replay(BAG, model=fitted).mae_deg == from_file.mae_deg
    assert api.export(fitted, "bam").text == api.export("model.json", "bam").text
    assert api.gate(BAG, model=fitted).as_json()["model"] == "fitted"


def test_an_export_is_the_commands(cli):
    result = api.export("sts3215-12v", format="mjcf", out=Path("a.xml"), rig="pendulum")
    written = Path("a.xml").read_text()
    told = printed(cli, "export", "sts3215-12v", "--format=mjcf", "--out=a.xml", "--rig=pendulum")
    assert (result.as_json(), result.loss_deg) == (told, told["loss_deg"])
    assert result.text == written == Path("a.xml").read_text()


def test_a_gate_is_true_only_if_it_passed(cli):
    Path("limits.yaml").write_text("all_joints: {error_peak_deg: 0.01}")
    failed = api.gate(BAG, limits="limits.yaml")
    again = printed(cli, "gate", "--bag", BAG, "--limits=limits.yaml")
    assert failed.as_json() == again | {"time": failed.as_json()["time"]}
    assert (bool(failed), failed.passed) == (False, False)
    assert [check.name for check in failed.checks if check.status == "fail"] == ["error_peak_deg"]
    written = api.baseline(api.read(BAG), "baseline.yaml")
    assert api.gate(api.read(BAG), baseline=written.out)


def test_a_gate_that_cannot_test_raises_after_leaving_its_files():
    with pytest.raises(api.FileError, match="no such file"):
        api.gate("absent", out="out")
    assert json.loads(Path("out/gate.json").read_text())["verdict"] == "error"
    Path("limits.yaml").write_text("all_joints: {backlash_deg: 1}")
    with pytest.raises(api.BenchError, match="was not measured"):
        api.gate(BAG, limits="limits.yaml")


def test_a_gate_sweeps_a_virtual_rig_from_any_thread(capfd):
    options = {"rig": "pendulum", "virtual": True, "sweep": Path("short.yaml"), "rate": 50}
    with ThreadPoolExecutor() as pool:
        good = pool.submit(api.gate, out="good", **options).result()
    weak = api.gate(out="weak", fault="friction,scale=12", **options)
    assert (good.passed, weak.passed) == (True, False)
    assert api.read(good.out / "bag")[0].source == "virtual"
    assert capfd.readouterr() == ("", "")


def test_ctrl_c_parks_a_gates_rig_and_then_raises(monkeypatch):
    usual, handler, runs = LocalRun.tick, signal.getsignal(signal.SIGINT), []

    def tick(run):
        usual(run)
        if run.state.phase == "sweeping" and not runs:
            runs.append(run)
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(LocalRun, "tick", tick)
    with pytest.raises(KeyboardInterrupt):
        api.gate(rig="pendulum", virtual=True, rate=50, out="out")
    assert (runs[0].state.last, runs[0].state.torque_enabled.any()) == (True, False)
    assert runs[0].state.tick < 500
    assert json.loads(Path("out/gate.json").read_text())["error"] == "interrupted"
    assert signal.getsignal(signal.SIGINT) is handler


@pytest.mark.parametrize("yes", [False, "no"])
def test_a_gate_moves_hardware_only_with_yes(monkeypatch, yes):
    monkeypatch.setattr(Bus, "source", "hardware")
    with pytest.raises(api.BenchError, match="yes=True"):
        api.gate(rig="pendulum", virtual=True, sweep="short.yaml", out="out", yes=yes)
    assert not Path("out/bag").exists()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: api.read("log.csv"), "which rig"),
        (lambda: api.read("log.csv", rig="pendulum", gains=(16, 0)), "P,I,D"),
        (lambda: api.replay([]), "no recording was given"),
        (lambda: api.replay(BAG, model="absent.json"), "unknown model"),
        (lambda: api.fit(BAG, without=["play"]), "unknown effect"),
        (lambda: api.fit(BAG, validate=api.read(BAG)), "prove nothing"),
        (api.gate, "--bag"),
        (lambda: api.baseline(BAG, "log.csv"), "is no baseline"),
        (lambda: api.export("stock", "usd"), "unknown format"),
        (lambda: api.export("", "mjcf"), "model"),
    ],
)
def test_a_mistake_raises_the_projects_error(table, call, message):
    with pytest.raises(api.BenchError, match=message):
        call()


def test_importing_the_api_loads_neither_ros_nor_the_solvers():
    program = "import sys, so_bench.api; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-P", "-c", program], capture_output=True, check=True)
    assert not {b"rclpy", b"scipy.optimize"} & set(done.stdout.split())


def example(name, *arguments):
    """Runs it where ROS cannot be imported."""
    program = (
        "import runpy, sys; sys.modules['rclpy'] = sys.modules['so_bench.msg'] = None\n"
        "del sys.argv[0]; runpy.run_path(sys.argv[0], run_name='__main__')"
    )
    command = [sys.executable, "-P", "-c", program, ROOT / "examples" / name, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_the_example_that_drives_an_arm():
    assert example("drive_an_arm.py", "--rate=25").count("virtual") == 4
    assert api.replay("wave_bag").mae_deg < 1


def test_the_example_that_compares_models():
    rows = [line.split() for line in example("compare_models.py", BAG).splitlines()]
    assert float(rows[0][1]) == pytest.approx(api.replay(BAG, model=rows[0][0]).mae_deg, abs=1e-3)
    assert len(rows) == 3


def test_the_example_that_fits_and_exports():
    example("fit_and_export.py", BAG, "--rung=scales")
    assert api.replay(BAG, model="model.json").mae_deg < 1
    assert "<mujoco" in Path("robot.xml").read_text()


@pytest.mark.slow
def test_the_example_that_compensates_a_path():
    before, after = map(float, re.findall(r"([\d.]+)°", example("compensate_a_path.py")))
    assert after < before


@pytest.mark.slow
def test_the_example_that_catches_a_fault():
    healthy, worn = example("catch_a_fault.py").splitlines()
    assert ("PASS" in healthy, "FAIL" in worn, "friction" in worn) == (True, True, True)
