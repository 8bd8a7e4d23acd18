"""The descriptions and TF of a running graph, and of its bag."""

import signal

import pytest
from graph_runs import UNHURRIED, need_ros, read_bag, wait_for

need_ros()
pytestmark = [pytest.mark.xdist_group("graph"), pytest.mark.slow]

import rclpy
from rclpy.executors import SingleThreadedExecutor
from sensor_msgs.msg import JointState
from std_msgs.msg import String

from so_bench.recording.bag.messages import nanoseconds
from so_bench.ros.runtime.endpoints import LATCHED
from so_bench.ros.runtime.viewer_programs import STATE_PUBLISHER, find_program

RUN = ("run", "--rig=zeroed.yaml", "--out=bag", UNHURRIED)
FRAMES = {f"bench/{role}{link}" for role in ("", "shadow/") for link in ("base", "arm", "tool")}


@pytest.fixture
def node(bench, monkeypatch):
    """A user's node in the run's domain."""
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    monkeypatch.setenv("ROS_LOG_DIR", str(bench.folder / "log"))
    context = rclpy.Context()
    context.init(domain_id=bench.domain)
    node, executor = (
        rclpy.create_node("user", context=context),
        SingleThreadedExecutor(context=context),
    )
    executor.add_node(node)
    yield node
    executor.shutdown()
    node.destroy_node()
    context.shutdown()


def spin_until(node, condition, what):
    wait_for(lambda: node.executor.spin_once(timeout_sec=0.1) or condition(), what, pause_s=0)


def end(bench, run):
    bench.wait_for_phase("following")
    run.send_signal(signal.SIGINT)
    code, _, err = bench.finish(run)
    assert code == 0, err
    return err


def placements(messages):
    """By frame and time."""
    found = {}
    for each in (each for message in messages for each in message.transforms):
        p, q = each.transform.translation, each.transform.rotation
        numbers = [p.x, p.y, p.z, q.x * q.w, q.y * q.w, q.z * q.w]  # q and -q are one turn
        key = each.header.frame_id, each.child_frame_id, nanoseconds(each.header.stamp)
        found[key] = numbers
    return found


def test_a_users_description_is_left_alone_and_the_bag_still_has_ours(bench, node):
    node.create_publisher(String, "/bench/robot_description", LATCHED).publish(String(data="mine"))
    descriptions, ticks = [], []
    node.create_subscription(String, "/bench/robot_description", descriptions.append, LATCHED)
    node.create_subscription(JointState, "/bench/shadow/joint_states", ticks.append, 10)
    run = bench.start(*RUN)
    spin_until(node, lambda: len(ticks) > 125, "five seconds of the run")
    assert [each.data for each in descriptions] == ["mine"]
    err = end(bench, run)
    assert err.count("note: left /bench/robot_description to its own publisher") == 1
    assert err.count(f"{STATE_PUBLISHER} is not installed") == (not find_program(STATE_PUBLISHER))
    topics = read_bag(bench.bag)
    assert ["bench/arm" in each.data for each in topics["robot_description"]] == [True]
    assert {frame for _, frame, _ in placements(topics["/tf"] + topics["/tf_static"])} == FRAMES


def test_the_run_goes_on_when_a_state_publisher_fails(bench):
    script = bench.folder / "lib" / STATE_PUBLISHER / STATE_PUBLISHER
    script.parent.mkdir(parents=True)
    script.write_text("#!/bin/sh\necho no library; exit 127\n")
    script.chmod(0o755)
    prefixes = filter(None, [str(bench.folder), bench.environment.get("AMENT_PREFIX_PATH")])
    bench.environment["AMENT_PREFIX_PATH"] = ":".join(prefixes)
    err = end(bench, bench.start(*RUN))
    assert err.count("rig_state_publisher failed with code 127 (no library); the run goes on") == 1


@pytest.mark.skipif(not find_program(STATE_PUBLISHER), reason="it comes with a ROS install only")
def test_robot_state_publisher_sends_the_transforms_that_the_bag_has(bench, node):
    from tf2_msgs.msg import TFMessage

    moving, fixed = [], []
    node.create_subscription(TFMessage, "/tf", moving.append, 1000)
    node.create_subscription(TFMessage, "/tf_static", fixed.append, LATCHED)
    run = bench.start("sweep", "--rig=zeroed.yaml", "--sweep=long.yaml", "--out=bag", UNHURRIED)
    spin_until(node, lambda: len(moving) > 200 and len(fixed) == 2, "transforms")
    run.send_signal(signal.SIGINT)
    bench.finish(run)
    topics = read_bag(bench.bag)
    live, stored = placements(moving), placements(topics["/tf"])
    both = live.keys() & stored.keys()
    assert {frame for _, frame, _ in both} == {"bench/arm", "bench/shadow/arm"}
    assert max(abs(live[key][4]) for key in both) > 0.02  # it swung
    for key in both:
        assert live[key] == pytest.approx(stored[key], abs=1e-9)
    live, stored = (
        {k[:2]: v for k, v in placements(m).items()} for m in (fixed, topics["/tf_static"])
    )
    assert live == stored
    spin_until(node, lambda: not node.count_publishers("/tf"), "the publishers to leave")
