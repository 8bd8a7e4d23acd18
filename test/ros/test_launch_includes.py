"""Our launch files inside a user's, under the real `ros2 launch`."""

import json
import os
import signal
import sys

import pytest
from graph_runs import read_bag, wait_for
from test_launch_files import launch  # noqa: F401 (skips this module too, without launch)

from so_bench.ros.runtime.launch_graph import is_failure

SERVER = f'<executable cmd="{sys.executable} -m http.server --bind 127.0.0.1 0"/>'
SHORT = {"rig": "zeroed.yaml", "sweep": "short.yaml", "rate": 25}


def include(name, **arguments):
    passed = "".join(f'<arg name="{key}" value="{value}"/>' for key, value in arguments.items())
    return f'<include file="$(find-pkg-share so_bench)/launch/{name}.launch.py">{passed}</include>'


def pushed(namespace, action):
    return f'<group><push_ros_namespace namespace="{namespace}"/>{action}</group>'


def start(bench, *actions, arguments=(), **keywords):
    (bench.folder / "parent.launch.xml").write_text(f"<launch>{''.join(actions)}</launch>")
    return bench.start("parent.launch.xml", *arguments, command=["ros2", "launch"], **keywords)


def test_an_exit_code_that_asyncio_lost_fails_a_run_only_where_it_mattered():
    nodes = ("driver", "recorder", "sweep", "shadow")
    assert [is_failure(node, 255) for node in nodes] == [True, True, False, False]
    assert [is_failure("sweep", code) for code in (0, 2, -9)] == [False, True, True]


def test_two_rigs_take_only_their_own_arguments_and_leave_the_parent_running(bench):
    parent = start(
        bench,
        '<arg name="port" default="8080"/><arg name="yes"/><arg name="model" default="arm.urdf"/>',
        SERVER,
        include("sweep", **SHORT, out="first", namespace="first", seed=7),
        pushed("right", include("sweep", **SHORT, out="second")),
        arguments=["yes:=true"],
    )
    bags = [bench.folder / name / "metadata.yaml" for name in ("first", "second")]
    wait_for(lambda: parent.poll() is not None or all(map(os.path.exists, bags)), "the bags", 200)
    wait_for(lambda: set(bench.processes().values()) <= {"server"}, "the nodes to end", pause_s=0.5)
    assert list(bench.processes().values()) == ["server"]
    os.killpg(parent.pid, signal.SIGINT)
    code, out, _ = bench.finish(parent)
    assert (code, "user interrupted" in out) == (0, True), out
    assert "ignoring model:=arm.urdf port:=8080 yes:=true" in out
    for bag, namespace, seed in (("first", "/first", 7), ("second", "/right/bench", 0)):
        topics = read_bag(bench.folder / bag)
        assert topics[f"{namespace}/state"][-1].last
        used = json.loads(topics[f"{namespace}/run_info"][0].json)["arguments"]
        assert [used[name] for name in ("port", "yes", "model", "seed")] == ["", False, "", seed]


@pytest.mark.parametrize(
    ("action", "words"),
    [
        (include("sweep", **SHORT, port="missing", required="true"), "driver ended with code 2"),
        (include("sweep", rig="so102", modle="x", required="true"), "(did you mean 'model'?)"),
        (
            pushed("left", include("gate", rig="so102", virtual="true", required="true")),
            "--namespace=/left/bench",
        ),
    ],
    ids=["run", "argument", "gate"],
)
def test_a_required_failure_ends_the_parent_in_order_with_code_1(bench, action, words):
    code, out, err = bench.finish(start(bench, SERVER, action))
    assert (code, words in out + err) == (1, True), out + err
    assert bench.processes() == {}


def test_a_failed_gate_leaves_the_parent_running_and_sets_its_exit_code(bench):
    log = bench.folder / "output"
    with log.open("w") as output:
        gate = include("gate", rig="so102", virtual="true")
        parent = start(bench, SERVER, gate, stdout=output)
    wait_for(lambda: "exit code 2" in log.read_text(), "the gate to end", pause_s=0.5)
    assert list(bench.processes().values()) == ["server"]
    os.killpg(parent.pid, signal.SIGINT)
    assert bench.finish(parent)[0] == 1
    assert "user interrupted" in log.read_text()
    assert bench.processes() == {}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "verdict"), [("", 0), ("supply,volts=6.5", 1), ("hot,celsius=60", 2)]
)
def test_a_parent_that_runs_out_of_work_exits_with_the_gates_verdict(bench, fault, verdict):
    limits = "rig: {late_percent: 100, supply_v: {min: 7}}\nall_joints: {lost_percent: 50}"
    (bench.folder / "limits.yaml").write_text(limits)
    gate = include("gate", **SHORT, virtual="true", limits="$(var limits)", fault=fault, model="")
    parent = start(bench, gate, arguments=["limits:=limits.yaml", "model:=arm.urdf"])
    code, out, err = bench.finish(parent)
    assert code == verdict, out + err
    assert bench.processes() == {}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "argument"),
    [
        ("gate", "limits:=strict.yaml"),
        ("gate", "baseline:=arm.json"),
        ("gate", "port:=missing"),
        ("sweep", "calibration:=arm.json"),
    ],
)
def test_a_parents_argument_that_would_decide_the_run_is_refused(bench, name, argument):
    late = f'<timer period="0.1">{include(name, rig="so101")}</timer>'
    code, out, err = bench.finish(start(bench, late, arguments=[argument]))
    assert (code, f"{argument} is set outside this include" in err) == (2, True), out + err
    assert "process started" not in out


PYTHON_PARENT = """
from ament_index_python import get_package_share_directory
from launch import LaunchDescription
from launch.actions import *
from launch.event_handlers import OnProcessExit
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import PushRosNamespace

def generate_launch_description():
    path = get_package_share_directory("so_bench") + "/launch/gate.launch.py"
    passed = {"rig": "so102", "port": LaunchConfiguration("port")}
    gate = [
        PushRosNamespace("left"),
        IncludeLaunchDescription(path, launch_arguments=passed.items()),
        DeclareLaunchArgument("model", default_value="arm.urdf"),
        LogInfo(msg=["my model is ", LaunchConfiguration("model")]),
    ]
    return LaunchDescription(ACTIONS)
"""
UNSEEN = {
    "function": "[OpaqueFunction(function=lambda _: gate)]",
    "handler": "[RegisterEventHandler(OnProcessExit(on_exit=gate, handle_once=True)), "
    'ExecuteProcess(cmd=["true"])]',
}


def run_python_parent(bench, actions, *arguments):
    (bench.folder / "parent.launch.py").write_text(PYTHON_PARENT.replace("ACTIONS", actions))
    code, out, err = bench.run("parent.launch.py", *arguments, command=["ros2", "launch"])
    assert "my model is arm.urdf" in out, out + err
    return code, out, err


@pytest.mark.slow
@pytest.mark.parametrize("actions", ["gate", *UNSEEN.values()], ids=["plain", *UNSEEN])
def test_a_parents_yes_never_moves_the_rig(bench, actions):
    code, out, err = run_python_parent(bench, actions, "port:=missing", "yes:=true")
    words = "give yes:=true" if actions == "gate" else "give your own yes another name"
    assert (code, words in err, "[gate-" in out) == (2, True, False), out + err


@pytest.mark.slow
@pytest.mark.parametrize("actions", UNSEEN.values(), ids=UNSEEN)
def test_an_include_that_launch_does_not_show_takes_all_in_scope_and_says_so(bench, actions):
    arguments = ("port:=missing", "virtual:=true", "limits:=strict.yaml")
    code, out, err = run_python_parent(bench, actions, *arguments)
    assert code == 2, out + err
    assert "in scope: limits:=strict.yaml port:=missing rig:=so102 virtual:=true" in out
    assert "--namespace=/left/bench --limits=strict.yaml" in out
