"""The virtual rig as a process, used by our bus and by three clients that we did not write."""

import contextlib
import json
import math
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import scservo_sdk
from virtual_bench import IDS, JAW, LIFT, PAN, ROLL

from so_bench.bus import registers as reg
from so_bench.bus.bus import Bus
from so_bench.bus.port import PortLostError
from so_bench.bus.servo_side.link import Link
from so_bench.bus.source import port_source
from so_bench.errors import BenchError


def eventually(condition, timeout_s=60):
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def despite_stalls(action, failures):
    """Other clients give up when a busy machine stalls the rig for some 30 ms."""
    for _ in range(3):
        with contextlib.suppress(failures):
            return action()
    return action()


@contextlib.contextmanager
def serving(link, *options):
    command = [sys.executable, "-m", "so_bench.virtual", "--link", link, *options]
    with subprocess.Popen(command) as server:
        try:
            eventually(lambda: link.exists() or server.poll() is not None)
            assert server.poll() is None
            yield server
        finally:
            server.kill()


@pytest.fixture(scope="module")
def arm(tmp_path_factory):
    link = tmp_path_factory.mktemp("arm") / "port"
    with serving(link, "--rig", "so101"):
        yield link


def test_feetech_s_sdk_reads_and_moves_the_arm(arm):
    def visit():
        port, handler = scservo_sdk.PortHandler(str(arm)), scservo_sdk.PacketHandler(0)
        assert port.openPort()
        try:
            assert [handler.ping(port, each) for each in IDS] == [(777, 0, 0)] * 6
            assert handler.write2ByteTxRx(port, ROLL, 42, 2400) == (0, 0)
            writer = scservo_sdk.GroupSyncWrite(port, handler, 42, 2)
            writer.addParam(PAN, [0xFC, 0x08])
            assert writer.txPacket() == 0
            reader = scservo_sdk.GroupSyncRead(port, handler, 56, 2)
            for each in IDS:
                reader.addParam(each)
            eventually(
                lambda: (
                    reader.txRxPacket() == 0
                    and abs(reader.getData(ROLL, 56, 2) - 2400) < 20
                    and abs(reader.getData(PAN, 56, 2) - 2300) < 40
                ),
                timeout_s=10,
            )
        finally:
            port.closePort()

    despite_stalls(visit, AssertionError)


def test_rustypot_reads_and_moves_the_arm(arm):
    pytest.importorskip("rustypot")
    # In a process of its own, since it has no call that closes the port.
    code = f"""
import json, time, rustypot
bus = rustypot.Sts3215PyController({str(arm)!r}, 1_000_000, 2.0)
assert all(bus.ping(each) for each in {IDS})
bus.write_goal_position({JAW}, 1.0)
bus.sync_write_goal_position([{ROLL}], [-0.5])
for _ in range(1000):
    angles = bus.sync_read_present_position(list({IDS}))
    if abs(angles[4] + 0.5) < 0.03 and abs(angles[5] - 1.0) < 0.03:
        break
    time.sleep(0.02)
print(json.dumps(angles))
"""
    angles_rad = json.loads(subprocess.check_output([sys.executable, "-c", code]))
    assert angles_rad[4:] == pytest.approx([-0.5, 1.0], abs=0.03)
    with Bus(arm) as bus:
        counts = eventually(lambda: bus.read_register([ROLL], reg.PRESENT_POSITION))[ROLL]
    assert (counts - 2048) * math.tau / 4096 == pytest.approx(-0.5, abs=0.04)


def test_lerobot_connects_to_and_moves_the_arm(arm):
    default = Path(__file__).parents[2] / ".venv" / "peers" / "bin" / "python"
    python = Path(os.environ.get("SO_BENCH_PEER_PYTHON", default))
    if not python.exists():
        pytest.skip(f"no interpreter with LeRobot at {python}; run `make peers`")
    command = [python, "-I", Path(__file__).with_name("lerobot_follower.py"), arm]
    output = despite_stalls(lambda: subprocess.check_output(command), subprocess.CalledProcessError)
    report = json.loads(output)
    assert report["is_calibrated"]
    assert report["before"]["shoulder_lift"] == pytest.approx(-103.5, abs=2)
    assert report["after"]["shoulder_pan"] == pytest.approx(-20, abs=3)
    assert report["after"]["gripper"] == pytest.approx(50, abs=3)
    with Bus(arm) as bus:
        left = {reg.TORQUE_ENABLE: 0, reg.LOCK: 0, reg.ACCELERATION: 254}
        for register, value in left.items():
            assert bus.read_register(IDS, register, tries=20) == dict.fromkeys(IDS, value)


def test_a_killed_client_does_not_keep_the_next_one_out(arm):
    code = f"""
import os, signal
from so_bench.bus import bus, registers
opened = bus.Bus({str(arm)!r})
while opened.write({LIFT}, registers.LED_MASK, 5) is None:
    pass
os.kill(os.getpid(), signal.SIGKILL)
"""
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == -signal.SIGKILL
    with Bus(arm) as bus:
        assert bus.read_register([LIFT], reg.LED_MASK, tries=20) == {LIFT: 5}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells a terminal's baud rate")
def test_a_client_at_the_wrong_baud_rate_hears_nothing(arm):
    with Bus(arm, 128_000) as bus:
        assert bus.read_register(IDS, reg.ID) == {}


def test_a_live_rig_s_link_is_not_taken_over(arm):
    target = arm.readlink()
    with pytest.raises(BenchError, match="still running"), Link(arm):
        pass
    assert arm.readlink() == target


def test_a_stall_an_unplugging_and_a_lingering_exit(tmp_path):
    link = tmp_path / "port"
    options = ("--rig", "pendulum", "--linger", "--fault", "unplug,at=1,for=0.5")
    with serving(link, *options) as server, Bus(link) as bus:
        with pytest.raises(PortLostError):
            eventually(lambda: bus.ping(1) == "never")
        eventually(link.exists)
        bus.reopen()

        server.send_signal(signal.SIGSTOP)
        os.waitpid(server.pid, os.WUNTRACED)
        for value in range(20):
            bus.sync_write(reg.P_GAIN, {1: value})
            assert bus.read_register([1], reg.P_GAIN, tries=1) == {}
        server.send_signal(signal.SIGCONT)
        assert eventually(lambda: bus.read_register([1], reg.P_GAIN)) == {1: 19}

        server.send_signal(signal.SIGINT)
        time.sleep(0.2)
        assert eventually(lambda: bus.read_register([1], reg.MODEL)) == {1: 777}
        bus.close()
        assert server.wait(60) == 0
    assert list(tmp_path.iterdir()) == []


def test_without_linger_a_signal_ends_it_under_a_client(tmp_path):
    link = tmp_path / "port"
    with serving(link, "--rig", "pendulum") as server, Bus(link) as bus:
        server.terminate()
        assert server.wait(60) == 0
        with pytest.raises(PortLostError):
            bus.ping(1)
    assert list(tmp_path.iterdir()) == []


def test_other_people_s_files_and_links_are_left_alone(tmp_path):
    (tmp_path / "file").write_text("kept")
    (tmp_path / "to_file").symlink_to(tmp_path / "file")
    master, client_end = os.openpty()
    (tmp_path / "to_terminal").symlink_to(os.ttyname(client_end))
    before = sorted(tmp_path.iterdir())
    for path in (*before, tmp_path / "no" / "folder"):
        with pytest.raises(BenchError, match=path.name), Link(path):
            pass
    assert sorted(tmp_path.iterdir()) == before
    assert (tmp_path / "to_file").read_text() == "kept"

    (tmp_path / ".to_terminal.lock").touch()  # as a killed rig leaves it
    with Link(tmp_path / "to_terminal"):
        assert not (tmp_path / "to_terminal").is_symlink()
    os.close(master)
    os.close(client_end)


def test_a_link_can_be_turned_to_a_new_terminal_and_leaves_nothing_behind(tmp_path):
    with Link(tmp_path / "port") as link:
        for name in ("first", "second"):
            link.point_at(name)
            assert (tmp_path / "port").readlink() == Path(name)
    assert list(tmp_path.iterdir()) == []


def test_a_mistake_on_the_command_line_gets_one_message(tmp_path, cli):
    code, _, err = cli(
        "virtual", "--rig", "pendulum", "--link", tmp_path / "port", "--fault", "object"
    )
    assert code == 2
    assert "needs a gripper" in err
    assert list(tmp_path.iterdir()) == []


def test_a_terminal_is_virtual_by_any_name_and_only_while_the_rig_lives(tmp_path):
    link = tmp_path / "port"
    with serving(link, "--rig", "pendulum") as server:
        terminal = link.readlink()
        assert port_source(link) == port_source(terminal) == "virtual"
        server.kill()
        server.wait()
    ends = os.openpty()  # as a rule it gets the number that the dead rig's link still leads to
    assert port_source(os.ttyname(ends[1])) == "relayed"
    for end in ends:
        os.close(end)
