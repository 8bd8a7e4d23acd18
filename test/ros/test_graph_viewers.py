"""Viewers on a running graph. Scripts take the places of rviz and PlotJuggler."""

import math
import os
import signal
import sys
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml
from graph_runs import UNHURRIED, need_ros, read_bag, wait_for

need_ros()
pytestmark = pytest.mark.xdist_group("graph")

import rclpy
from rclpy.executors import SingleThreadedExecutor
from sensor_msgs.msg import JointState
from std_msgs.msg import String
from visualization_msgs.msg import Marker, MarkerArray

from so_bench.ros.runtime.endpoints import LATCHED

OTHER_NODE = [sys.executable, "-P", str(Path(__file__).with_name("other_node.py"))]
KEEP_LAYOUT = 'for layout; do :; done; cp "$layout" copying.$$; mv copying.$$ "$0.layout"'
# One crashes, and the other will not close when it is told to.
SCRIPTS = {
    "rviz2": "echo could not connect to display; exit 134",
    "plotjuggler": "trap '' TERM; echo $$ > plotjuggler.pid; exec sleep 300",
}


@pytest.fixture
def viewers(bench, monkeypatch):
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    monkeypatch.setenv("ROS_LOG_DIR", str(bench.folder / "log"))
    for name, ending in SCRIPTS.items():
        script = bench.folder / "lib" / name / name
        script.parent.mkdir(parents=True)
        script.write_text(f"#!/bin/sh\n{KEEP_LAYOUT}\n{ending}\n")
        script.chmod(0o755)
    prefixes = [str(bench.folder), *filter(None, [os.environ.get("AMENT_PREFIX_PATH")])]
    bench.environment["AMENT_PREFIX_PATH"] = os.pathsep.join(prefixes)
    return "--rviz", "--plotjuggler"


def layout_given_to(bench, name):
    path = bench.folder / "lib" / name / f"{name}.layout"
    wait_for(path.exists, f"{name} to be opened")
    return path.read_text()


def first_messages(domain, kinds, qos=1):
    context, received = rclpy.Context(), {}
    context.init(domain_id=domain)
    node = rclpy.create_node("viewer", context=context)
    executor = SingleThreadedExecutor(context=context)
    executor.add_node(node)
    for topic, kind in kinds.items():
        node.create_subscription(kind, topic, partial(received.setdefault, topic), qos)
    try:
        wait_for(
            lambda: executor.spin_once(timeout_sec=0.1) or len(received) == len(kinds),
            "every topic in the layouts",
            pause_s=0,
        )
    finally:
        executor.shutdown()
        node.destroy_node()
        context.shutdown()
    return received


def assert_layouts_are_published(bench, joints):
    rviz = yaml.safe_load(layout_given_to(bench, "rviz2"))["Visualization Manager"]
    plots = ElementTree.fromstring(layout_given_to(bench, "plotjuggler"))
    drawn = {each["Name"]: each["Topic"]["Value"] for each in rviz["Displays"] if "Topic" in each}
    models = [d["Description Topic"]["Value"] for d in rviz["Displays"] if "Description Topic" in d]
    urdfs = first_messages(bench.domain, dict.fromkeys(models, String), LATCHED).values()
    roots = [ElementTree.fromstring(urdf.data).find("link").get("name") for urdf in urdfs]
    assert roots == [rviz["Global Options"]["Fixed Frame"]] * 2
    streamed = plots.find(".//selected_topics").get("value").split(";")
    kinds = dict.fromkeys(drawn.values(), MarkerArray) | dict.fromkeys(streamed, JointState)
    received = first_messages(bench.domain, kinds)

    curves = {curve.get("name") for curve in plots.iter("curve")}
    assert len(curves) == 10 * joints
    assert curves == {
        f"{topic}/{name}/position"
        for topic in streamed
        for name, _ in zip(received[topic].name, received[topic].position, strict=True)
    }
    (voltage,) = (received[topic] for topic in streamed if topic.endswith("voltage"))
    assert list(voltage.position) == pytest.approx([7.4] * joints, abs=0.5)

    real, shadow, errors = (received[drawn[name]].markers for name in ("Real", "Shadow", "Errors"))
    for markers in (real, shadow, errors):
        assert {m.header.frame_id for m in markers} == {rviz["Global Options"]["Fixed Frame"]}
        assert len({(m.ns, m.id) for m in markers}) == len(markers)
        assert all(math.isfinite(m.pose.position.x + m.scale.x) for m in markers)
    assert all(
        ghost.color.a < solid.color.a == 1 for solid, ghost in zip(real, shadow, strict=True)
    )
    assert [m.ns for m in errors if m.type == Marker.SPHERE] == voltage.name
    assert [m.ns for m in errors if m.type == Marker.LINE_LIST] == ["tool tip"]
    assert "VIRTUAL" in [m.text for m in errors]


def test_rvizs_fixed_frame_reaches_a_late_listener_on_tf_static(bench, viewers):
    kind = pytest.importorskip("tf2_msgs.msg", reason="tf2_msgs comes with rviz").TFMessage
    run = bench.start("run", "--rig", "zeroed.yaml", "--out", "bag", "--rviz")
    options = yaml.safe_load(layout_given_to(bench, "rviz2"))["Visualization Manager"]
    transform = first_messages(bench.domain, {"/tf_static": kind}, LATCHED)[
        "/tf_static"
    ].transforms[0]
    assert transform.header.frame_id == options["Global Options"]["Fixed Frame"]
    assert transform.transform.rotation.w == 1
    run.send_signal(signal.SIGINT)
    bench.finish(run)


def read_until(process, text):
    lines = []
    while text not in "".join(lines[-1:]):
        lines.append(process.stdout.readline())
        assert lines[-1], f"it ended without saying {text!r}"
    return "".join(lines)


@pytest.mark.slow
def test_layouts_are_published_and_no_viewer_disturbs_the_run(bench, viewers):
    namespace = ("--namespace", "/lab/left")
    watch = bench.start("watch", *namespace)
    stalled = bench.start("/lab/left", 300, command=OTHER_NODE)
    run = bench.start(
        "run", "--rig", "so101", "--out", "bag", "--json", UNHURRIED, *namespace, *viewers
    )
    read_until(stalled, "connected")
    stalled.send_signal(signal.SIGSTOP)
    assert_layouts_are_published(bench, joints=6)
    assert "VIRTUAL rig" in read_until(watch, "MiB free")
    watch.send_signal(signal.SIGSTOP)
    os.kill(bench.pid("view"), signal.SIGSTOP)
    run.send_signal(signal.SIGINT)
    code, result, err = bench.finish(run)
    assert (code, result["gaps"]) == (0, 0), err
    assert "rviz failed with code 134 (could not connect to display); the run goes on" in err
    assert len(read_bag(bench.bag)["/lab/left/divergence"]) == result["ticks"]
    assert list(bench.processes().values()) == ["main"]  # the watcher
    command = Path("/proc", (bench.folder / "plotjuggler.pid").read_text().strip(), "cmdline")
    wait_for(lambda: not (command.exists() and command.read_text()), "PlotJuggler to be gone")


@pytest.mark.slow
def test_a_pendulum_is_shown_live_and_replayed_and_one_watcher_sees_both_runs(bench, viewers):
    watch = bench.start("watch")
    run = bench.start("sweep", "--rig=zeroed.yaml", "--sweep=long.yaml", "--out=bag", *viewers)
    assert_layouts_are_published(bench, joints=1)
    os.kill(bench.pid("view"), signal.SIGKILL)
    bench.wait_for_phase("sweeping")
    wait_for(lambda: bench.latest_state().sweep_tick > 1000, "the sweep to go on", pause_s=1)
    run.send_signal(signal.SIGINT)
    assert "the run goes on without it" in bench.finish(run)[2]
    read_until(watch, "ended; waiting for the next run")

    for layout in bench.folder.glob("lib/*/*.layout"):
        layout.unlink()
    replay = bench.start("replay", "bag", "--live", *viewers)
    assert_layouts_are_published(bench, joints=1)
    read_until(watch, "replaying, tick")
    assert bench.finish(replay)[0] == 0
    watch.send_signal(signal.SIGINT)
    assert bench.finish(watch)[0] == 0


@pytest.mark.slow
def test_a_stopped_reliable_subscriber_holds_up_no_tick_even_past_the_queues_depth(bench):
    stalled = bench.start("/bench", 300, command=OTHER_NODE)
    run = bench.start("run", "--rig", "zeroed.yaml", "--rate", 200, "--out", "bag", "--json")
    read_until(stalled, "connected")
    stalled.send_signal(signal.SIGSTOP)
    wait_for(lambda: getattr(bench.latest_state(), "tick", 0) > 3000, "a full queue", pause_s=5)
    run.send_signal(signal.SIGINT)
    code, result, err = bench.finish(run)
    assert (code, result["gaps"]) == (0, 0), err
    assert len(read_bag(bench.bag)["divergence"]) == result["ticks"]


@pytest.mark.slow
def test_two_rigs_side_by_side_each_record_only_their_own(bench):
    sweep = ("sweep", "--rig=zeroed.yaml", "--sweep=short.yaml", "--json")
    runs = {name: bench.start(*sweep, "--namespace", name) for name in ("/lab", "/lab/left")}
    for namespace, run in runs.items():
        code, result, err = bench.finish(run)
        assert code == 0, err
        topics = read_bag(Path(result["bag"]))
        assert len(topics[f"{namespace}/divergence"]) == result["ticks"]
        names = {status.name for message in topics["/diagnostics"] for status in message.status}
        parts = ("servo/pendulum", "bus", "loop", "guard", "shadow", "recorder")
        assert names == {f"{namespace}/{part}" for part in parts}
