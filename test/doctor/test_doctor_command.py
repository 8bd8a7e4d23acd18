"""The command as a user meets it. Discovery only ever sees terminals made here."""

import errno
import json
import math
import os
import signal
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest
import serial
import typer
from doctor_bench import READS, Bench
from serial.tools import list_ports
from typer.testing import CliRunner

from so_bench.bus import registers as reg
from so_bench.cli.doctor import doctor
from so_bench.doctor.hints import joint_hints
from so_bench.doctor.watch import joint_rows, read_joints
from so_bench.errors import BenchError
from so_bench.rig.load import load_rig

app = typer.Typer()
app.command()(doctor)


def run(*arguments, answer=None):
    return CliRunner().invoke(app, arguments, input=answer, catch_exceptions=False)


def kinds(result):
    return [each["kind"] for each in json.loads(result.stdout)["findings"]]


@pytest.fixture(autouse=True)
def adapters(monkeypatch, tmp_path):
    listed = []
    monkeypatch.setattr(list_ports, "comports", lambda: listed)
    monkeypatch.chdir(tmp_path)
    return listed


def adapter(device, vid=0x1A86):
    return SimpleNamespace(device=str(device), description="Serial", vid=vid, pid=0x55D3)


@pytest.fixture
def terminal():
    master, client = os.openpty()
    yield os.ttyname(client)
    os.close(client)
    os.close(master)


@pytest.fixture
def plugged(monkeypatch, terminal, adapters):
    """Puts a simulated rig behind the machine's only adapter."""

    def plug(rig, *faults):
        bench = Bench(rig, *faults)
        adapters.append(adapter(terminal))
        monkeypatch.setattr(
            "so_bench.cli.doctor.SerialPort", lambda *_: bench.port.reopen() or bench.port
        )
        return bench

    return plug


def test_it_finds_and_reads_a_served_rig(tmp_path, adapters):
    link = tmp_path / "port"
    command = [sys.executable, "-m", "so_bench.virtual", "--rig", "so101", "--link", link]
    with subprocess.Popen([*command, "--fault", "overload"]) as server:
        try:
            while not link.exists():
                assert server.poll() is None
                time.sleep(0.02)
            adapters.append(adapter(link))
            for _ in range(5):  # a busy machine can stall the rig for longer than the bus waits
                result = run("--json")
                if "faulted_servo" in kinds(result):
                    break
        finally:
            server.kill()
    assert "faulted_servo" in kinds(result)
    assert (result.exit_code, json.loads(result.stdout)["source"]) == (1, "virtual")
    assert "USB 1a86:55d3" in result.stderr


def test_without_a_usb_adapter_it_says_what_to_do(adapters, terminal):
    adapters.append(adapter(terminal, vid=None))
    result = run("--json")
    assert (result.exit_code, kinds(result)) == (2, ["no_port"])
    assert "Plug in" in result.stderr
    assert "sudo apt remove brltty" in json.loads(result.stdout)["findings"][0]["remedy"]


def test_a_missing_port_is_not_called_hardware(tmp_path):
    result = run("--port", str(tmp_path / "absent"), "--json")
    assert (result.exit_code, kinds(result)) == (2, ["no_port"])
    assert '"source": "hardware"' not in result.stdout
    assert "brltty" in result.stderr


def test_a_busy_port(terminal):
    with serial.Serial(terminal, exclusive=True):
        result = run("--port", terminal, "--json")
    assert (result.exit_code, kinds(result)) == (2, ["port_busy"])


def test_a_forbidden_port(terminal, monkeypatch):
    def refuse(*_, **__):  # file modes would not stop root
        raise serial.SerialException(errno.EACCES, "denied")

    monkeypatch.setattr(serial, "Serial", refuse)
    result = run("--port", terminal, "--json")
    assert (result.exit_code, kinds(result)) == (2, ["no_permission"])
    assert "dialout" in result.stderr


def test_an_adapter_pulled_out_meanwhile(plugged):
    plugged("pendulum", "unplug,at=0.1")
    result = run("--json")
    assert (result.exit_code, kinds(result)) == (2, ["port_lost"])


def test_a_healthy_arm_shows_its_settings_and_rate(plugged):
    plugged("so101")
    result = run()
    assert result.exit_code == 0
    for text in ("wrist_flex", "16/0/32", "0.0 % of replies lost", "Hz", "fine (VIRTUAL"):
        assert text in result.stdout


def test_watch_shows_the_true_angles_and_only_reads(plugged):
    bench = plugged("so101")

    def interrupt(request):
        if request.parameters[0] == reg.TORQUE_ENABLE.address and len(request.parameters) > 2:
            signal.raise_signal(signal.SIGINT)

    bench.on_request = interrupt
    result = run("--watch", "--json")
    angles_deg = [each["angle_deg"] for each in json.loads(result.stdout)["watch"]["joints"]]
    assert angles_deg == pytest.approx(list(map(math.degrees, bench.servos.position_rad)), abs=0.5)
    assert "upper arm is upright" in result.stderr
    assert result.exit_code == 0
    assert bench.instructions <= READS


def test_watch_has_only_counts_without_a_calibration_and_never_repeats_a_reading():
    bench = Bench("so101", "uncalibrated")
    bus, found = bench.simulated.bus, bench.examine()
    elbow = read_joints(bus, found)[2]
    assert elbow["position_counts"] is not None
    assert elbow["angle_deg"] is None
    bench.simulated.inject("silent,joint=elbow_flex")
    assert joint_rows(read_joints(bus, found))[3][-3:] == ["-", "0..4095", "no answer"]


@pytest.mark.parametrize("rig", ["so101", "so100"])
def test_the_hints_follow_lerobot_s_convention(rig):
    assert [positive for _, positive in joint_hints(load_rig(rig)).values()] == [
        "clockwise, from above",
        *["forward and down"] * 3,
        "anticlockwise, from behind",
        "opening",
    ]


@pytest.mark.parametrize("answer", ["", "n\n"])
def test_an_unconfirmed_probe_writes_nothing(plugged, tmp_path, answer):
    bench = plugged("pendulum")
    with pytest.raises(BenchError, match="not confirmed"):
        run("--probe", answer=answer)
    assert bench.instructions <= READS
    assert list(tmp_path.iterdir()) == []


def test_a_probe_writes_a_new_file(plugged, tmp_path):
    plugged("pendulum")
    earlier = tmp_path / "so-bench-probe-virtual-1.json"
    earlier.write_text("earlier")
    result = run("--probe", "--json", answer="y\n")
    report = json.loads((tmp_path / json.loads(result.stdout)["probe"]["file"]).read_text())
    assert (result.exit_code, earlier.read_text()) == (0, "earlier")
    assert (report["format"], report["source"], len(report["register_dump"])) == (1, "virtual", 87)
    assert report["readings"]["torque_on"]["value"] == "hold"
    assert len(report["traces"]["step"][0]) == len(report["trace_columns"])


def test_a_probe_that_stops_early_could_not_run(plugged):
    plugged("pendulum", "blocked")
    result = run("--probe", "--yes")
    assert result.exit_code == 2
    assert "stopped early" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--watch", "--probe"], "one of them"),
        (["--joint", "gripper"], "for --probe"),
        (["--probe", "--yes"], "pick one with --port"),
    ],
)
def test_options_that_leave_a_doubt_are_refused(arguments, message, adapters, terminal, tmp_path):
    adapters += [adapter(terminal), adapter(tmp_path / "second")]
    with pytest.raises(BenchError, match=message):
        run(*arguments)
