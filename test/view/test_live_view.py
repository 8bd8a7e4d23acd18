"""--rerun on a running rig, with Rerun's real server and a real client."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import time
from urllib.parse import urlsplit

import numpy as np
import pytest
from rerun_files import curves, data_url, read_rrd, saving, texts

from so_bench import api
from so_bench.errors import BenchError
from so_bench.recording.bag import messages
from so_bench.recording.bag.reader import BagReader
from so_bench.ros.runtime import typesupport
from so_bench.view.feed import VIEWED_TOPICS, Feed
from so_bench.view.program import Program
from so_bench.view.viewer import is_listening

pytest.importorskip("rerun", reason="needs the extra `view`")
pytestmark = pytest.mark.xdist_group("graph")  # one at a time, since they count on free ports

import psutil  # comes with Rerun

from so_bench.view.drawing import new_stream
from so_bench.view.live import LiveDrawing

MAIN = "from so_bench.cli.main import main; main()"
NO_ROS = "import sys; sys.modules['rclpy'] = None; "
LONG = "segments: [{kind: ripple, amplitude_deg: 9, ripple_deg: 2, ripple_hz: 1, duration_s: 60}]"
ANGLE = "/rig/joints/1_pendulum/angle"
OTHER_DRIVER = """
import time, rclpy
from sensor_msgs.msg import JointState
rclpy.init()
node = rclpy.create_node("driver")
topics = [node.create_publisher(JointState, name, 1) for name in ("joint_states", "joint_commands")]
while True:
    for topic in topics:
        topic.publish(JointState(name=["pendulum"], position=[0.1]))
    time.sleep(0.04)
"""


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rig.yaml").write_text("kind: pendulum\npendulum: {zero_count: 2017}\n")
    (tmp_path / "long.yaml").write_text(LONG)


@pytest.fixture
def start(monkeypatch):
    """Starts a command, and returns it with its viewer's data URL."""
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    started = []

    def run(*arguments, has_ros=False):
        if has_ros:
            try:
                typesupport.load()
            except BenchError as error:
                pytest.skip(str(error))
        command = [sys.executable, "-P", "-c", NO_ROS * (not has_ros) + MAIN, *arguments, "--json"]
        process = psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        started.append(process)
        url = data_url(read_until(process, "Open http"))
        wait_for(lambda: is_listening(url))
        return process, url

    yield run
    for process in started:
        if process.poll() is None:
            process.kill()
        process.communicate()


def sweep(name="bag"):
    where = (f"--out={name}", f"--namespace={name}_{os.getpid()}")
    return "sweep", "--rig=rig.yaml", "--sweep=long.yaml", "--rate=25", "--rerun", *where


def read_until(process, text):
    said = ""
    while text not in (line := process.stderr.readline()):
        said += line
        assert line, f"it ended without saying {text!r}:\n{said}"
    return line


def wait_for(condition):
    deadline_s = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline_s
        time.sleep(0.1)
    return result


def viewers_of(process):
    """Rerun's processes, and the one that draws."""
    words = ("--bind=", "so_bench.view.live")
    family = process.children(recursive=True)
    return [each for each in family if any(word in " ".join(each.cmdline()) for word in words)]


def are_gone(processes):
    try:
        return all(not each.is_running() or each.status() == "zombie" for each in processes)
    except psutil.NoSuchProcess:
        return False


def listening(processes):
    sockets = [each for process in processes for each in process.net_connections()]
    return sorted(tuple(each.laddr) for each in sockets if each.status == psutil.CONN_LISTEN)


def finish(process):
    """The sweep is cut short, and the rig parks."""
    viewers = viewers_of(process)
    process.send_signal(signal.SIGINT)
    out, err = process.communicate(timeout=60)
    result = json.loads(out)
    assert (result["error"], result["holding"], result["gaps"]) == ("the sweep was cut short", 0, 0)
    assert "Traceback" not in err
    wait_for(lambda: are_gone(viewers))


def test_live_ticks_are_drawn_as_their_bag_is_and_lost_messages_are_gaps(cli, tmp_path):
    with api.connect("rig.yaml", out="bag", rate=25) as bench:
        bench.command({"pendulum": 0.3})
        bench.wait(0.5)
    assert cli("view", "bag", "--out=bag.rrd")[0] == 0
    _, expected = curves(read_rrd("bag.rrd"), ANGLE.replace("rig", "rig_1"))

    heard = [
        (topic.removeprefix("/bench/"), each)
        for topic, _, each in BagReader(tmp_path / "bag").messages()
    ]
    (described, *_), stream = (each for topic, each in heard if topic == "run_info"), new_stream()
    stream.save("live.rrd")
    live = LiveDrawing(stream, described)
    lost = {("state", 5), ("state", 6), ("divergence", 10)}
    for k, (topic, message) in enumerate(heard):
        if topic in VIEWED_TOPICS[1:] and (topic, message.tick) not in lost:
            live.add(topic, message)
        if k % 17 == 0:
            live.draw()
    live.draw()
    stream.disconnect()

    expected[5], expected[10, [0, 1, 3]] = np.nan, np.nan
    expected = np.delete(expected, 6, axis=0)
    assert curves(read_rrd("live.rrd"), ANGLE)[1] == pytest.approx(expected, nan_ok=True)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:RRD file has no footer")
@pytest.mark.parametrize("has_ros", [False, True])
def test_a_client_sees_the_run_and_a_stopped_viewer_holds_nothing_up(start, tmp_path, has_ros):
    run, url = start(*sweep(), has_ros=has_ros)
    file = tmp_path / "seen.rrd"
    with saving(url, file):
        wait_for(lambda: file.exists() and file.stat().st_size > 300_000)
    port = urlsplit(url).port
    assert listening(viewers_of(run)) == [("127.0.0.1", port - 1), ("127.0.0.1", port)]
    for each in viewers_of(run):
        each.suspend()
    stopped_ns = time.time_ns()
    time.sleep(2)
    finish(run)

    (recording,), drawn = api.read("bag"), read_rrd(file)
    seen_deg = curves(drawn, ANGLE)[1][:, -1]
    assert np.ptp(seen_deg[~np.isnan(seen_deg)]) > 1
    assert set(seen_deg[~np.isnan(seen_deg)]) <= set(np.degrees(recording.position[:, 0]))
    assert "torque is on" in texts(drawn, "TextLog:text")
    assert "VIRTUAL rig" in texts(drawn, "RecordingInfo:name")
    states = BagReader(tmp_path / "bag").messages([messages.STATE])
    assert sum(messages.nanoseconds(each.header.stamp) > stopped_ns for *_, each in states) > 25


@pytest.mark.slow
def test_shadow_does_not_take_its_own_viewer_for_a_driver(start, tmp_path):
    command = [sys.executable, "-P", "-c", OTHER_DRIVER]
    with contextlib.closing(Program("driver", command, tmp_path, os.environ)):
        run, _ = start("shadow", "--rig=rig.yaml", "--out=bag", "--rerun", has_ros=True)
        run.send_signal(signal.SIGINT)
        assert json.loads(run.communicate(timeout=60)[0]).get("error") is None


@pytest.mark.slow
def test_two_rigs_avoid_a_busy_port_and_outlive_their_viewers(start):
    with socket.socket() as busy:
        first, url = start(*sweep("left"))
        busy.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        busy.bind(("127.0.0.1", urlsplit(url).port + 2))
        busy.listen()
        second, other_url = start(*sweep("right"))
        assert urlsplit(other_url).port not in (urlsplit(url).port, busy.getsockname()[1])
    for run, victim, warning in (
        (first, "rerun_cli/rerun", "Rerun failed with code"),
        (second, "so_bench.view.live", "the process that draws in Rerun has ended"),
    ):
        next(each for each in viewers_of(run) if victim in " ".join(each.cmdline())).kill()
        assert read_until(run, warning).endswith("the run goes on\n")
        finish(run)


@pytest.mark.slow
def test_a_viewer_that_reads_nothing_costs_the_run_bounded_memory():
    feed, me = Feed(print), psutil.Process()
    viewers = viewers_of(me)
    for each in viewers:
        each.suspend()
    before = me.memory_info().rss
    for _ in range(200_000):
        feed.send("state", bytes(1000))
    grown = me.memory_info().rss - before
    feed.close()
    assert grown < 20e6
    wait_for(lambda: are_gone(viewers))


@pytest.mark.slow
def test_view_serves_a_recording_and_leaves_nothing_behind_even_if_killed(start, tmp_path):
    api.connect("rig.yaml", out="bag", rate=25).close()
    viewing, url = start("view", "bag")
    assert data_url(json.loads(viewing.stdout.readline())["address"]) == url
    file = tmp_path / "seen.rrd"
    with saving(url, file):
        wait_for(lambda: file.exists() and b"Scalars" in file.read_bytes())
    viewers = viewers_of(viewing)
    assert {host for host, _ in listening(viewers)} == {"127.0.0.1"}
    viewing.kill()
    wait_for(lambda: are_gone(viewers))
