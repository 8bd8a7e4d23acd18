"""A node's parameters as people type them."""

import json
import sys

import pytest
from graph_runs import need_ros, read_bag

need_ros()


def start_node(bench, name, *arguments):
    module = [sys.executable, "-P", "-m", f"so_bench.ros.nodes.{name}"]
    return bench.start("--ros-args", *arguments, command=module)


@pytest.mark.parametrize(
    ("rate", "words"), [("50", "absent"), ("fast", "the parameter rate takes a float, got 'fast'")]
)
def test_a_whole_number_is_a_float_and_another_type_gets_a_message(bench, rate, words):
    text = f"/**: {{ros__parameters: {{rig: so101, port: absent, link: arm, rate: {rate}}}}}"
    (bench.folder / "parameters.yaml").write_text(text)
    code, _, err = bench.finish(start_node(bench, "tap", "--params-file", "parameters.yaml"))
    assert (code, words in err) == (2, True), err


@pytest.mark.slow
def test_nodes_started_by_hand_share_a_parameter_file_and_a_remapping(bench):
    values = {"rig": "zeroed.yaml", "port": "port", "sweep": "short.yaml", "rate": 25, "out": "bag"}
    (bench.folder / "run.yaml").write_text(f"/**: {{ros__parameters: {json.dumps(values)}}}")
    bench.serve("zeroed.yaml")
    arguments = ("--params-file", "run.yaml", "-r", "joint_states:=/arm/joints")
    nodes = [start_node(bench, n, *arguments) for n in ("driver", "sweep", "shadow", "recorder")]
    for code, _, err in map(bench.finish, nodes):
        assert code == 0, err
    topics = read_bag(bench.bag)
    assert topics["/state"][-1].last
    assert len(topics["/state"]) == len(topics["/divergence"]) == len(topics["/arm/joints"])
    assert json.loads(topics["/run_info"][0].json)["rate_hz"] == 25


DESCRIBE = """
import json, rclpy
from so_bench.ros.runtime.graph import Graph
from so_bench.ros.runtime.node import start_ros
from so_bench.ros.runtime.parameters import receive_config
from so_bench.run_config import Options, configure

graph = Graph(configure(Options("run", rig="pendulum", rate=40.0)))
start_ros(["--ros-args", "-p", "yes:=true", *graph.processes[0].ros_arguments])
node = rclpy.create_node("driver")
receive_config(node)
graph.remove_files()
parameters = node.get_parameters_by_prefix("").items()
print(json.dumps({n: (p.value, node.describe_parameter(n).description) for n, p in parameters}))
"""


def test_a_launched_node_describes_the_values_that_are_in_force(bench):
    code, out, err = bench.run(command=[sys.executable, "-P", "-c", DESCRIBE])
    assert code == 0, err
    parameters = json.loads(out)
    assert parameters["rate"] == [40.0, "ticks per second"]
    assert [parameters[name][0] for name in ("rig", "yes", "sweep")] == ["pendulum", False, ""]
