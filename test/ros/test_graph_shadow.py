"""`so-bench shadow` beside drivers that know nothing of it."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from graph_runs import need_ros, wait_for

need_ros()
pytestmark = [pytest.mark.xdist_group("graph"), pytest.mark.slow]

import numpy as np
import other_drivers as ros

from so_bench import api


def shadow(bench, script, argument, *options):
    """The figures and the messages of a shadow that runs for as long as `script` plays."""
    run = bench.start("shadow", "--rig=so101", "--out", bench.bag, "--json", *options)
    command = [sys.executable, "-P", Path(__file__).parents[2] / script]
    driver = bench.start(argument, command=command, stdin=subprocess.PIPE)
    assert driver.stdout.readline() == "played\n", driver.stderr.read()
    wait_for(lambda: bench.latest_state() or run.poll() is not None, "the bag", pause_s=0.5)
    run.send_signal(signal.SIGINT)
    code, figures, err = bench.finish(run)
    assert code == 0, err
    return figures, err


def test_a_real_motion_played_live_scores_as_its_bag_replayed(bench, data_dir):
    motion = ros.real_motion(data_dir, 300)
    zero = np.radians([0, 90, -90, 0, 2.79, 0])  # of the description below, in our angles
    urdf = (data_dir / "vendor_model/SO101/so101_old_calib.urdf").read_text()
    messages = ros.legalaspro([(t, goal - zero, at - zero) for t, goal, at in motion])
    messages.append((-0.5, "/follower/robot_description", ros.build("std_msgs/String", urdf)))
    theirs = ros.write_bag(bench.folder / "theirs", messages)
    figures, err = shadow(bench, "test/ros/bag_player.py", theirs / "theirs.mcap")
    assert "took states from /follower/joint_states" in err
    assert figures["samples"] in (len(motion), len(motion) + 1)  # the last tick may be empty
    assert figures["mae_deg"] == pytest.approx(api.replay(bench.bag).mae_deg, abs=1e-9)
    for other in (theirs, ros.write_table(bench.folder / "original.csv", motion)):
        assert figures["mae_deg"] == pytest.approx(api.replay(other, rig="so101").mae_deg, abs=0.05)


@pytest.mark.parametrize("stack", [ros.legalaspro, ros.jafar_abdi, ros.brukg])
def test_each_stack_under_ros2_bag_play_scores_as_its_bag_replayed(bench, data_dir, stack):
    pytest.importorskip("ros2bag", reason="ros2bag comes with a ROS install only")
    if stack is ros.brukg:
        pytest.importorskip("control_msgs", reason="control_msgs comes with ros2_control")
    motion = ros.real_motion(data_dir, 300)
    theirs = ros.write_bag(bench.folder / "theirs", stack(motion))
    run = bench.start("shadow", "--rig=so101", "--out", bench.bag, "--json")
    player = bench.start(theirs, "--start-paused", command=["ros2", "bag", "play"])
    said = []
    while "took states from" not in "".join(said):
        said.append(run.stderr.readline())
        assert said[-1], said
    resume = ("/rosbag2_player/resume", "rosbag2_interfaces/srv/Resume")
    assert bench.run(*resume, command=["ros2", "service", "call"])[0] == 0
    assert bench.finish(player)[0] == 0
    wait_for(lambda: bench.latest_state() or run.poll() is not None, "the bag", pause_s=0.5)
    run.send_signal(signal.SIGINT)
    code, figures, err = bench.finish(run)
    assert code == 0, err
    assert figures["samples"] in (len(motion), len(motion) + 1)
    assert figures["mae_deg"] == pytest.approx(api.replay(theirs, rig="so101").mae_deg, abs=0.05)


def test_a_separate_driver_of_the_virtual_arm_is_shadowed_fitted_and_gated(bench):
    options = ("--acceleration=50", "--speed=2400")
    figures, err = shadow(bench, "examples/sdk_driver.py", bench.serve("so101"), *options)
    os.kill(bench.pid("main"), signal.SIGTERM)  # the virtual rig would take CPU from the fit
    assert "assumed that /forward_controller/commands" not in err  # its parameter gave the order
    assert "found no commands for gripper" in err
    assert figures["mae_deg"] < 2
    model = api.fit(bench.bag, rung="scales")
    assert api.replay(bench.bag, model=model).mae_deg < figures["mae_deg"]
    api.baseline(bench.bag, baseline := bench.folder / "baseline.yaml", model=model)
    assert api.gate(bench.bag, baseline=baseline, model=model)
