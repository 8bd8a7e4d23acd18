"""The real `ros2 launch`, on the package as colcon installed it."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import other_drivers as ros
import pytest
from graph_runs import need_ros, read_bag, wait_for

need_ros()
pytest.importorskip("launch_ros", reason="launch_ros comes with a ROS install only")

from ament_index_python import get_packages_with_prefixes

if "so_bench" not in get_packages_with_prefixes():
    pytest.skip("so_bench is not in a sourced colcon workspace", allow_module_level=True)


def launch(bench, name, *arguments):
    return bench.start("so_bench", f"{name}.launch.py", *arguments, command=["ros2", "launch"])


def assert_whole(bag):
    topics = read_bag(bag)
    assert topics["state"][-1].last
    assert [m.tick for m in topics["divergence"]] == list(range(len(topics["state"])))
    return topics


def test_a_sweep_runs_to_its_end_and_its_bag_replays_live(bench):
    arguments = (
        "rig:=so101",
        "sweep:=short.yaml",
        "out:=bag",
        "fault:=payload,kg=0.05 backlash,deg=1",
    )
    code, out, _ = bench.finish(launch(bench, "sweep", *arguments))
    assert code == 0, out
    first = assert_whole(bench.bag)
    assert json.loads(first["run_info"][0].json)["arguments"]["fault"][1] == "backlash,deg=1"
    code, out, _ = bench.finish(launch(bench, "replay", "input:=bag", "out:=again"))
    assert code == 0, out
    summaries = [
        json.loads(event.data)["mae_deg"]
        for topics in (first, assert_whole(bench.folder / "again"))
        for event in topics["events"]
        if event.kind == "summary"
    ]
    assert summaries[0] == pytest.approx(summaries[1], abs=1e-9)
    assert bench.processes() == {}


def test_ctrl_c_parks_the_daemons_arm(bench):
    process = launch(bench, "bench", "rig:=so101", "out:=bag", "avoid_collisions:=true")
    bench.wait_for_phase("following")
    os.killpg(process.pid, signal.SIGINT)
    code, out, _ = bench.finish(process)
    assert code == 0, out
    topics = assert_whole(bench.bag)
    assert not topics["state"][-1].torque_enabled.any()
    assert json.loads(topics["run_info"][0].json)["arguments"]["avoid_collisions"] is True
    assert bench.processes() == {}


def test_a_dead_node_fails_the_launch(bench):
    process = launch(bench, "sweep", "rig:=zeroed.yaml", "sweep:=long.yaml", "out:=bag")
    bench.wait_for_phase("sweeping")
    os.kill(bench.pid("shadow"), signal.SIGKILL)
    assert bench.finish(process)[0] != 0
    assert not read_bag(bench.bag)["state"][-1].torque_enabled.any()
    assert bench.processes() == {}


def test_a_bad_argument_is_named(bench):
    code, out, err = bench.finish(launch(bench, "sweep", "rig:=so102"))
    assert code == 2
    assert "unknown rig 'so102'" in out + err


@pytest.mark.parametrize(
    ("name", "arguments", "problem"),
    [
        ("gate", ("rig:=so101", "virtual:=true", "limit:=x"), "'limit' (did you mean 'limits'?)"),
        ("sweep", ("rig:=zeroed.yaml", "sweep:=short.yaml", "prot:=x"), "'prot' (did you mean"),
        ("bench", ("rgi:=so101",), "'rgi' (did you mean 'rig'?)"),
        ("replay", ("input:=x", "port:=x"), "unknown launch argument 'port'"),
        ("follow", ("ou:=x", "namespace:=-"), "'ou' (did you mean 'out'?)"),
        ("tap", ("rig:=so101", "port:=x"), "link:= is missing"),
        ("sweep", ("use_sim_time:=true",), "rig:= is missing"),
        ("bench", ("rig:=so101", "avoid_collisions:=maybe", "rate:=0"), "avoid_collisions:=maybe"),
    ],
)
def test_a_mistyped_argument_is_refused(bench, name, arguments, problem):
    code, out, err = bench.finish(launch(bench, name, *arguments))
    assert (code, problem in err) == (2, True), out + err
    assert "process started" not in out


def test_a_sweep_exits_2_if_it_cannot_run_and_1_if_the_rig_fails(bench):
    common = ("rig:=zeroed.yaml", "sweep:=short.yaml", "rate:=50")
    code, out, _ = bench.finish(launch(bench, "sweep", *common, "port:=missing", "yes:=true"))
    assert code == 2, out
    code, out, _ = bench.finish(launch(bench, "sweep", *common, "fault:=hot,celsius=70,at=1"))
    assert (code, "over_temperature" in out) == (1, True), out
    assert bench.processes() == {}


def test_the_tap_records_until_ctrl_c(bench):
    port = bench.serve("zeroed.yaml")
    arguments = ("rig:=zeroed.yaml", f"port:={port}", "link:=arm", "rate:=25", "out:=bag")
    process = launch(bench, "tap", *arguments)
    wait_for(lambda: process.poll() is not None or bench.latest_state(), "a tick", pause_s=0.5)
    assert (bench.folder / "arm").is_char_device()
    os.killpg(process.pid, signal.SIGINT)
    code, out, _ = bench.finish(process)
    assert code == 0, out
    assert_whole(bench.bag)
    assert not (bench.folder / "arm").is_symlink()


@pytest.mark.parametrize(
    ("arguments", "verdict"),
    [
        (("virtual:=true",), 0),
        (("virtual:=true", "fault:=supply,volts=6.5"), 1),
        (("virtual:=true", "fault:=hot,celsius=60"), 2),
        (("virtual:=maybe",), 2),
        (("port:=/dev/null",), 2),
    ],
)
def test_a_gates_verdict_is_the_launchs_exit_code(bench, arguments, verdict):
    limits = "rig: {late_percent: 100, supply_v: {min: 7}}\nall_joints: {lost_percent: 50}"
    (bench.folder / "limits.yaml").write_text(limits)
    common = ("rig:=zeroed.yaml", "sweep:=short.yaml", "limits:=limits.yaml", "rate:=50")
    code, out, err = bench.finish(launch(bench, "gate", *common, *arguments))
    assert code == verdict, out + err
    assert bench.processes() == {}


@pytest.mark.slow
def test_the_shadow_follows_another_drivers_topics_until_ctrl_c(bench):
    still = [(k / 20, np.zeros(6), np.zeros(6)) for k in range(40)]
    theirs = ros.write_bag(bench.folder / "theirs", ros.legalaspro(still))
    topics = ("states:=/follower/joint_states", "commands:=/follower/forward_controller/commands")
    process = launch(bench, "shadow", "rig:=so101", "acceleration:=50", "out:=bag", *topics)
    player = [sys.executable, "-P", Path(__file__).with_name("bag_player.py")]
    bench.start(theirs / "theirs.mcap", command=player, stdin=subprocess.PIPE)
    wait_for(lambda: process.poll() is not None or bench.latest_state(), "a tick", pause_s=0.5)
    os.killpg(process.pid, signal.SIGINT)
    code, out, _ = bench.finish(process)
    assert code == 0, out
    last = assert_whole(bench.bag)["state"][-1]
    assert (last.torque_enabled.all(), set(last.settings.acceleration)) == (True, {50})


def test_one_ctrl_c_parks_however_late_launch_passes_it_on(bench):
    process = launch(bench, "bench", "rig:=so101", "rate:=25", "out:=bag")
    bench.wait_for_phase("following")
    process.send_signal(signal.SIGSTOP)
    os.killpg(process.pid, signal.SIGINT)
    time.sleep(0.8)
    process.send_signal(signal.SIGCONT)
    code, out, _ = bench.finish(process)
    assert not read_bag(bench.bag)["state"][-1].torque_enabled.any(), out
    assert code == 0, out
