"""Our launch files inside a user's, under the real `ros2 launch`."""

import json
import os
import signal
import sys

import pytest
from graph_runs import read_bag, wait_for
from test_launch_files import launch  # noqa: F401 (skips this module too, without launch)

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
def test_a_required_failure_ends_the_parent_in_order_with_our_code(bench, action, words):
    code, out, err = bench.finish(start(bench, SERVER, action))
    assert (code, words in out + err) == (2, True), out + err
    assert bench.processes() == {}


def test_a_failed_gate_leaves_the_parent_running_and_sets_its_exit_code(bench):
    log = bench.folder / "output"
    with log.open("w") as output:
        gate = include("gate", rig="so102", virtual="true")
        parent = start(bench, SERVER, gate, stdout=output)
    wait_for(lambda: "exit code 2" in log.read_text(), "the gate to end", pause_s=0.5)
    assert list(bench.processes().values()) == ["server"]
    os.killpg(parent.pid, signal.SIGINT)
    assert bench.finish(parent)[0] == 2
    assert "user interrupted" in log.read_text()
    assert bench.processes() == {}


LATE_PARENT = """
from ament_index_python import get_package_share_directory
from launch import LaunchDescription
from launch.actions import *
from launch.substitutions import LaunchConfiguration

def late(context):
    gate = get_package_share_directory("so_bench") + "/launch/gate.launch.py"
    passed = {"rig": "so101", "port": LaunchConfiguration("port")}
    return [
        IncludeLaunchDescription(gate, launch_arguments=passed.items()),
        DeclareLaunchArgument("model", default_value="arm.urdf"),
        LogInfo(msg=["my model is ", LaunchConfiguration("model")]),
    ]

def generate_launch_description():
    return LaunchDescription([TimerAction(period=0.1, actions=[OpaqueFunction(function=late)])])
"""


def test_an_include_that_a_function_makes_gets_a_passed_port_but_not_the_parents_yes(bench):
    (bench.folder / "parent.launch.py").write_text(LATE_PARENT)
    arguments = ("parent.launch.py", "port:=missing", "yes:=true")
    code, out, err = bench.run(*arguments, command=["ros2", "launch"])
    assert (code, "give yes:=true" in err) == (2, True), out + err
    assert "ignoring yes" in out
    assert "my model is arm.urdf" in out
