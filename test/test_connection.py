"""`api.connect`, as a Python program uses it."""

import errno
import json
import logging
import signal
import subprocess
import sys
import textwrap
import time

import numpy as np
import pytest
from bridge import bridged, instructions

from so_bench.api import BenchError, StoppedError, connect
from so_bench.recording.bag.reader import BagReader
from so_bench.recording.bag.topics import TICK_TOPICS, TOPIC_TYPES
from so_bench.recording.bag.writer import McapBagWriter

SLOWLY = {"rate": 25}
PLUGINS = ["-p", "so_bench.pytest_plugin", "-p", "no:launch_testing", "-p", "no:launch_ros"]
pytest_plugins = ["pytester"]


@pytest.fixture
def pendulum(tmp_path):
    path = tmp_path / "rig.yaml"
    path.write_text("kind: pendulum\npendulum: {zero_count: 2017}\n")
    return path


def test_an_arm_is_driven_shadowed_recorded_and_parked(tmp_path, cli):
    with connect("so101", port=None, out=tmp_path / "bag", **SLOWLY) as bench:
        assert bench.state.phase == "following"
        bench.command({"shoulder_pan": 0.4})
        before_ns = bench.state.time_ns
        bench.wait(1.5)
        assert (bench.state.time_ns - before_ns) / 1e9 >= 1.48
        assert bench.state.position[0] == pytest.approx(0.4, abs=0.02)
        assert bench.divergence.scored.all()
        assert np.abs(bench.divergence.error).max() < 0.05
    assert (bench.source, bench.state.torque_enabled.any()) == ("virtual", False)

    topics = [topic.removeprefix("/bench/") for topic, _, _ in BagReader(bench.bag).messages()]
    assert set(topics) == TOPIC_TYPES.keys() - {"segments", "joint_trajectory"}
    assert {topics.count(each) for each in TICK_TOPICS} == {bench.state.tick + 1}
    code, out, _ = cli("replay", bench.bag, "--json")
    assert code == 0
    assert json.loads(out)["mae_deg"] == pytest.approx(bench.events[-1].data["mae_deg"], rel=1e-9)


def test_the_rig_runs_on_while_the_program_does_something_else(pendulum):
    with connect(pendulum, **SLOWLY) as bench:
        bench.command({"pendulum": 0.3})
        for _ in range(1000):
            if bench.state.position[0] > 0.25:
                break
            time.sleep(0.02)
        assert bench.state.position[0] > 0.25
    assert bench.bag is None


def test_a_bad_command_is_refused_and_the_run_goes_on(pendulum):
    with connect(pendulum, **SLOWLY) as bench:
        for bad, words in (
            ({"pendulun": 0}, "pendulum"),
            ({"pendulum": 30}, "not degrees"),
            ({"pendulum": "10deg"}, "numbers of radians"),
            ({"pendulum": [0.1, 0.2]}, "numbers of radians"),
            ([0.1], "names its joints"),
        ):
            with pytest.raises(BenchError, match=words):
                bench.command(bad)
        with pytest.raises(BenchError, match="cannot wait"):
            bench.wait(float("nan"))
        bench.wait(0.1)
    for call in (lambda: bench.command({"pendulum": 0}), lambda: bench.wait(1)):
        with pytest.raises(BenchError, match=r"ending|closed"):
            call()


def test_a_stall_is_raised_once_and_logged_and_reset_goes_on(pendulum, caplog):
    with connect(pendulum, fault=["blocked,deg=20"], **SLOWLY) as bench:
        bench.command({"pendulum": 1.4})
        with pytest.raises(StoppedError) as stopped:
            bench.wait(10)
        assert (stopped.value.cause, stopped.value.joints) == ("stall", ("pendulum",))
        bench.wait(3)
        bench.reset()
        bench.command({"pendulum": -0.3})
        bench.wait(1)
        assert bench.state.position[0] == pytest.approx(-0.3, abs=0.05)
    assert any(r.levelno == logging.ERROR and "stall" in r.message for r in caplog.records)


def test_leaving_a_stopped_arm_says_that_it_still_holds():
    with pytest.raises(StoppedError, match="still holding"), connect("so101", **SLOWLY) as bench:
        bench.stop()
    assert bench.state.torque_enabled.all()


def test_an_error_in_the_program_parks_the_rig_and_is_not_hidden(pendulum):
    with pytest.raises(ZeroDivisionError), connect(pendulum, **SLOWLY) as bench:
        bench.command({"pendulum": 1 / 0})
    assert not bench.state.torque_enabled.any()


def test_editing_a_state_does_not_reach_the_guard(pendulum):
    with connect(pendulum, **SLOWLY) as bench:
        bench.stop()  # so that no later tick replaces the goal
        bench.state.goal[0] += 1
        bench.state.torque_enabled[0] = False
        bench.wait(0.1)
        assert abs(bench.state.goal[0]) < 0.01
        assert bench.state.torque_enabled[0]


def test_a_failed_tick_loop_is_raised_by_whatever_the_program_does_next(pendulum, monkeypatch):
    bench = connect(pendulum, **SLOWLY)
    monkeypatch.setattr("so_bench.local_run.LocalRun.tick", lambda _: 1 / 0)
    for call in (
        lambda: bench.wait(1),
        lambda: bench.state,
        lambda: bench.command({}),
        bench.close,
    ):
        with pytest.raises(ZeroDivisionError):
            call()


def test_a_full_disk_parks_the_rig(pendulum, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    bench = connect(pendulum, out=tmp_path / "bag", **SLOWLY)
    monkeypatch.setattr(McapBagWriter, "write", full)
    with pytest.raises(BenchError, match="No space left"), bench:
        bench.wait(30)
    assert not bench.state.torque_enabled.any()


def test_an_existing_bag_and_an_unfit_rig_are_refused(tmp_path):
    (tmp_path / "bag" / "old").mkdir(parents=True)
    with pytest.raises(BenchError, match="never overwritten"):
        connect("so101", out=tmp_path / "bag")
    with pytest.raises(BenchError, match="no servo answers"):
        connect("so101", out=tmp_path / "new", fault=["no_power"])
    assert not (tmp_path / "new").exists()


@pytest.fixture
def port(pendulum, tmp_path):
    """A virtual pendulum in another process, which an obstacle stops at 40°."""
    link, faults = tmp_path / "port", "--fault=blocked,deg=40"
    command = [sys.executable, "-P", "-m", "so_bench.cli.main", "virtual", "--link", link, faults]
    with subprocess.Popen([*command, "--rig", pendulum], stdout=subprocess.DEVNULL) as virtual:
        while not link.exists():
            assert virtual.poll() is None
            time.sleep(0.05)
        yield link
        virtual.terminate()


def test_a_port_that_may_be_hardware_needs_yes(pendulum, port, tmp_path):
    with bridged(port, tmp_path / "link") as sent:
        with pytest.raises(BenchError, match="yes=True"):
            connect(pendulum, tmp_path / "link", yes="no")
        assert not instructions(sent)
        with connect(pendulum, tmp_path / "link", yes=True, rate=10) as bench:
            bench.command({"pendulum": 0.3})
            bench.wait(1)
            assert (bench.source, bench.state.goal[0] > 0.29) == ("relayed", True)


def test_without_ros_a_program_that_is_interrupted_and_never_closes_still_parks(pendulum, cli):
    program = f"""
        import sys, time
        sys.modules["rclpy"] = None
        from so_bench.api import connect
        bench = connect({str(pendulum)!r}, out={str(pendulum.parent / "bag")!r}, rate=25)
        bench.command({{"pendulum": 3}})
        bench.wait(0.1)
        print("ready", flush=True)
        time.sleep(100)
    """
    command = [sys.executable, "-P", "-c", textwrap.dedent(program)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ready\n", process.stderr.read()
        process.send_signal(signal.SIGINT)
        assert b"outside its limits" in process.communicate()[1]  # with no logging set up
    states = BagReader(pendulum.parent / "bag").messages(["so_bench/msg/BenchState"])
    last = list(states)[-1][2]
    assert (last.last, last.torque_enabled.any()) == (True, False)


def test_the_fixture_gives_a_virtual_rig_and_says_so(pytester, pendulum):
    pytester.makepyfile(
        """
        def test_swing(so_bench_rig):
            so_bench_rig.command({"pendulum": 0.3})
            so_bench_rig.wait(1)
            assert abs(so_bench_rig.state.position[0] - 0.3) < 0.05
        """
    )
    result = pytester.runpytest_subprocess(*PLUGINS, f"--so-bench-rig={pendulum}")
    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines(["*VIRTUAL rig, not hardware*"])


@pytest.mark.slow
def test_after_a_stall_on_a_port_the_fixture_moves_the_rig_no_more(pytester, pendulum, port):
    pytester.makepyfile(
        """
        import pytest

        @pytest.mark.parametrize("attempt", [1, 2])
        def test_swing(so_bench_rig, attempt):
            so_bench_rig.command({"pendulum": 1.8})
            so_bench_rig.wait(10)
        """
    )
    options = (f"--so-bench-rig={pendulum}", f"--so-bench-port={port}")
    result = pytester.runpytest_subprocess(*PLUGINS, *options)
    result.assert_outcomes(failed=1, errors=1)
    result.stdout.fnmatch_lines(["*in an earlier test the rig stopped (stall*"])
