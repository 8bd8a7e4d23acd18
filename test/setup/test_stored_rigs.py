"""What `--rig NAME` brings, and which arm it lets onto the port."""

import io
import json
import os
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest
from serial.tools import list_ports
from setting_up import WORN, store_arm

from so_bench import api
from so_bench.bus import registers as reg
from so_bench.control.find_port import find_port
from so_bench.errors import BenchError
from so_bench.rig.calibration import load_calibration
from so_bench.rig.load import load_rig
from so_bench.rig.unit import has_same_stops, marks_in
from so_bench.run_config import Options, RunConfig, configure
from so_bench.setup.draft import Draft
from so_bench.tap.first_read import survey_for_tap
from so_bench.virtual.simulated import simulated_bus


@pytest.fixture(autouse=True)
def adapters(monkeypatch):
    """The machine's own are never opened."""
    devices = []

    def listed():
        return [SimpleNamespace(device=str(d), description="", vid=1, pid=1) for d in devices]

    monkeypatch.setattr(list_ports, "comports", listed)
    return devices


@pytest.fixture
def arm(worn):
    store_arm("arm", worn, is_virtual=True)


@pytest.fixture
def plug(monkeypatch, adapters):
    """Puts a simulated rig, which passes for hardware, behind an adapter of its own."""
    ports = {}
    monkeypatch.setattr(
        "so_bench.bus.bus.SerialPort", lambda path, _: ports[path].reopen() or ports[path]
    )

    def plug_in(rig):
        bench = simulated_bus(load_rig(rig))
        bench.port.source, bench.device = "hardware", f"adapter_{len(ports)}"
        ports[bench.device] = bench.port
        adapters.append(bench.device)
        return bench

    return plug_in


def write_calibration(name, path):
    keys = ("drive_mode", "homing_offset", "range_min", "range_max")
    content = {
        joint.name: {"id": joint.servo_id} | {key: getattr(joint, key) for key in keys}
        for joint in load_rig(name).calibration.joints
    }
    path.write_text(json.dumps(content))
    return str(path)


@pytest.mark.parametrize("mode", ["sweep", "run", "tap"])
def test_a_run_gets_the_model_and_calibration_and_is_virtual(arm, mode):
    config = RunConfig.from_json(configure(Options(mode, rig="ARM")).to_json())
    assert config.model.name == "worn-virtual"
    assert config.rig.calibration.joint("elbow_flex").homing_offset == 1236
    assert config.options.is_virtual
    assert "VIRTUAL" in config.rig.caveats()[0]


def test_explicit_options_win(arm, worn, tmp_path):
    store_arm("other", worn, offset_by=500)
    file = write_calibration("other", tmp_path / "new.json")
    config = configure(Options("run", rig="arm", model="stock", calibration=file))
    assert config.model.name == "stock"
    assert config.rig.unit.marks == load_rig("other").unit.marks


@pytest.mark.parametrize(
    ("given", "in_force"),
    [
        ((), [WORN]),
        (("Friction, scale=1.40, joint=all",), []),
        (("friction,scale=1",), []),
        (("payload,kg=0.05",), [WORN]),
        (("friction,scale=2,joint=elbow_flex",), [WORN]),
        (("friction,scale=2,at=5",), [WORN]),
    ],
)
def test_the_virtual_arm_keeps_the_faults_that_are_not_restated(arm, given, in_force):
    assert configure(Options("run", rig="arm", fault=given)).options.fault == (*in_force, *given)


def test_the_name_also_stands_for_its_model_on_its_own_rig(worn):
    description = api.export("worn", "ranges").description
    assert "worn-virtual, fitted on a VIRTUAL rig, not hardware, on the worn at" in description


def test_a_file_of_the_same_name_is_reached_with_a_dot(worn, tmp_path):
    (tmp_path / "worn").write_text("kind: so101")
    assert (load_rig("worn").kind, load_rig("./worn").kind) == ("pendulum", "so101")
    with pytest.raises(BenchError, match="did you mean 'worn'"):
        load_rig("wron")


def test_recordings_are_read_with_its_model_and_judged_by_its_baseline(worn, finished):
    bag = worn / "gate_1"
    own = api.replay(bag, rig="worn").mae_deg
    assert own == pytest.approx(finished["after"]["mae_deg"], rel=0.1)
    assert api.replay(bag, rig="worn", model="stock").mae_deg > 2 * own
    verdict = api.gate(bag, rig="worn")
    assert verdict.passed
    assert verdict.as_json()["baseline"] == str(worn / "baseline.yaml")
    rig = load_rig("worn")
    unit = rig.unit.model_copy(update={"marks": {"pendulum": (500, 0, 4095)}})
    Draft(rig.model_copy(update={"name": "other", "unit": unit}), ()).store()
    assert "another arm" in " ".join(api.replay(bag, rig="other", model="stock").as_json()["notes"])


def test_a_virtual_setup_is_refused_on_hardware_with_the_same_calibration(arm, plug):
    with pytest.raises(BenchError, match="set up on a VIRTUAL rig"):
        api.connect("arm", plug("arm").device, yes=True)


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        ({"offset_by": 500}, "another arm is on adapter_0, not mine.*elbow_flex differs"),
        ({"offset_by": 500, "limits_by": -490}, "calibrated again.*setup mine --rig mine --port"),
    ],
)
def test_other_servos_are_refused_before_they_get_torque(worn, plug, cli, change, advice):
    store_arm("mine", worn, **change)
    arm = plug("so101")
    with pytest.raises(BenchError, match=advice):
        api.connect("mine", arm.device, yes=True)
    with pytest.raises(BenchError, match=advice):
        api.gate(rig="mine", port=arm.device, yes=True)
    with pytest.raises(BenchError, match=advice):
        survey_for_tap(arm.port.reopen() or arm.bus, load_rig("mine"), arm.device, "link")
    assert cli("sweep", "--rig", "mine", "--port", arm.device, "--dry-run")[0] == 2
    assert not any(arm.servos.register(reg.TORQUE_ENABLE))


def test_auto_tells_two_arms_apart_and_never_guesses(worn, plug, tmp_path):
    store_arm("left", worn, offset_by=500)
    store_arm("right", worn)
    with pytest.raises(BenchError, match="no USB serial adapter"):
        find_port("auto", load_rig("left"))
    right = plug("right").device
    with pytest.raises(BenchError, match=f"{right}: another arm .* it is right, not left"):
        find_port("auto", load_rig("left"))
    left = plug("left").device
    found = [configure(Options("run", name, "auto")).options.port for name in ("left", "right")]
    assert found == [left, right]
    assert find_port("auto", load_rig("so101", write_calibration("left", tmp_path / "c"))) == left
    with pytest.raises(BenchError, match="cannot tell which"):
        find_port("auto", load_rig("so101"))


def test_auto_never_takes_the_only_arm_that_answers_for_an_unknown_one(plug, adapters, tmp_path):
    plug("so101")  # a leader, for all that anyone knows
    adapters.append(tmp_path / "the follower, which is unplugged")
    with pytest.raises(BenchError, match="cannot tell which"):
        find_port("auto", load_rig("so101"))


def test_setup_asks_before_hardware_moves(plug, cli, monkeypatch, files):
    arm = plug("so101")
    monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
    sweeps = ("--sweep", files / "sweep.yaml", "--gate-sweep", files / "sweep.yaml")
    code, _, err = cli("setup", "mine", "--rig", "so101", "--port", "auto", *sweeps)
    assert (code, err.count(f"{arm.device} is about to MOVE")) == (2, 1)
    assert "nothing was moved" in err
    assert not any(arm.servos.register(reg.TORQUE_ENABLE))


@pytest.mark.slow
def test_auto_passes_over_silent_and_missing_terminals(arm, adapters, tmp_path):
    link, (master, silent) = tmp_path / "port", os.openpty()
    adapters += [tmp_path / "gone", os.ttyname(silent), link]
    command = [sys.executable, "-m", "so_bench.virtual", "--rig", "arm", "--link", link]
    with subprocess.Popen(command) as server:
        try:
            os.close(silent)
            while not link.exists():
                assert server.poll() is None
                time.sleep(0.02)
            assert find_port("auto", load_rig("arm")) == str(link)
        finally:
            server.kill()
            os.close(master)


def test_no_two_owners_arms_pass_for_one_that_was_calibrated_again(data_dir):
    files = (data_dir / "calibration_survey").glob("*/*.json")
    of_six_joints = [each for each in files if len(json.loads(each.read_bytes())) == 6]
    marks = [marks_in(load_calibration(each)) for each in of_six_joints]
    assert len(marks) > 30
    assert all(has_same_stops(one, other) == (one is other) for one in marks for other in marks)
