"""`so-bench run`, driven as a user's own node would drive it."""

import importlib.util
import math
import signal
import time

import pytest
from graph_runs import need_ros, read_bag, wait_for

need_ros()
pytestmark = pytest.mark.xdist_group("hosts")

from builtin_interfaces.msg import Duration, Time
from lifecycle_msgs.srv import ChangeState
from sensor_msgs.msg import JointState
from std_srvs.srv import SetBool, Trigger
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from so_bench.ros.runtime.graph import Graph
from so_bench.run_config import Options, configure


@pytest.fixture
def daemon(bench, client):
    process = bench.start("run", "--rig", "zeroed.yaml", "--out", "bag", "--json")
    client.until(lambda state: state.phase == "following", "the daemon")
    return process, client


def goal_is(radians):
    return lambda state: abs(state.goal[0] - radians) < 0.002


def test_commands_trajectories_and_services(bench, daemon):
    process, client = daemon
    client.send(JointState(name=["pendulum"], position=[0.4]))
    client.until(goal_is(0.4), "the command")
    stale = JointState(name=["pendulum"], position=[0.0])
    stale.header.stamp = Time(sec=1)
    for bad in (
        stale,
        JointState(name=["pendulum"], position=[math.nan]),
        JointState(name=["x"], position=[0.0]),
    ):
        client.send(bad)
    client.wait_ticks(20)
    assert goal_is(0.4)(client.state)
    point = JointTrajectoryPoint(positions=[-0.3], time_from_start=Duration(nanosec=500_000_000))
    client.send(JointTrajectory(joint_names=["pendulum"], points=[point]))
    client.until(goal_is(-0.3), "the trajectory")

    assert client.call(Trigger, "stop").success
    client.send(JointState(name=["pendulum"], position=[0.4]))
    client.wait_ticks(60)
    assert (client.state.phase, goal_is(-0.3)(client.state)) == ("stopped", True)
    assert client.call(Trigger, "release").success
    client.until(lambda state: not state.torque_enabled[0], "the release")
    refusal = client.call(SetBool, "torque", SetBool.Request(data=True))
    assert (refusal.success, "reset" in refusal.message) == (False, True)
    answer = client.call(Trigger, "reset")
    assert (answer.success, answer.message) == (True, "cleared stop, release")
    assert client.call(SetBool, "torque", SetBool.Request(data=True)).success
    client.until(lambda state: state.phase == "following", "torque")

    process.send_signal(signal.SIGINT)
    assert bench.finish(process)[0] == 0
    topics = read_bag(bench.bag)
    assert (len(topics["command"]), len(topics["joint_trajectory"])) == (5, 1)
    assert {"refused", "stop", "reset"} <= {event.kind for event in topics["events"]}
    guard = [s for m in topics["/diagnostics"] for s in m.status if s.name == "/bench/guard"]
    assert any(status.level == 2 and "stop service" in status.message for status in guard)


def test_only_the_driver_listens_to_the_inputs_and_the_bag_has_what_it_got(bench, daemon):
    """So a publisher that sends as soon as it has found a subscriber has found the driver."""
    process, client = daemon

    def listeners(topic):
        found = client.node.get_subscriptions_info_by_topic(f"/bench/{topic}")
        return [each.node_name for each in found]

    wait_for(lambda: "recorder" in listeners("joint_states"), "the recorder")
    client.send(JointState(name=["pendulum"], position=[0.2]))
    client.until(goal_is(0.2), "the command")
    assert listeners("command") == listeners("joint_trajectory") == ["driver"]
    process.send_signal(signal.SIGINT)
    assert bench.finish(process)[0] == 0
    assert [list(each.position) for each in read_bag(bench.bag)["command"]] == [[0.2]]


def test_use_sim_time_neither_lets_a_stale_command_in_nor_dates_the_bag(bench, client):
    started_s = time.time()
    graph = Graph(configure(Options("run", str(bench.folder / "zeroed.yaml"), out=str(bench.bag))))
    ros = ["--ros-args", "-r", "__ns:=/bench", "-p", "use_sim_time:=true"]
    processes = {
        each.name: bench.start(*(ros + each.ros_arguments) * each.is_node, command=each.command)
        for each in graph.processes
    }
    client.until(lambda state: state.phase == "following", "the daemon")
    graph.remove_files()
    stale, fresh = (JointState(name=["pendulum"], position=[goal]) for goal in (-0.4, 0.2))
    stale.header.stamp = Time(sec=int(started_s) - 1)
    fresh.header.stamp = Time(sec=int(time.time()) + 2)
    client.send(stale)
    client.send(fresh)
    client.until(goal_is(0.2), "the fresh command")
    for name in ("driver", "recorder", "virtual"):
        if name != "recorder":
            processes[name].send_signal(signal.SIGINT)
        assert bench.finish(processes[name])[0] == 0
    topics = read_bag(bench.bag)
    said = " ".join(event.text for event in topics["events"])
    assert "s old, by its stamp" in said
    assert "use_sim_time is ignored" in said
    for topic in ("state", "divergence", "events", "run_info"):
        assert started_s - 1 < topics[topic][0].header.stamp.sec < time.time()


@pytest.mark.slow
def test_the_lifecycle_parks_frees_the_port_and_starts_again(bench, daemon):
    process, client = daemon
    assert client.transition("deactivate") == "inactive"
    client.wait_ticks(2)
    assert (client.state.phase, client.state.torque_enabled) == ("resting", [False])
    assert client.transition("cleanup") == "unconfigured"
    assert client.transition("configure") == "inactive"
    assert client.transition("activate") == "active"
    client.until(lambda state: state.phase == "following", "the second activation")
    assert client.transition("deactivate") == "inactive"
    request = ChangeState.Request()
    request.transition.label = "shutdown"
    client.call(ChangeState, "driver/change_state", request)
    code, result, err = bench.finish(process)
    assert code == 0, err
    assert [state.tick for state in read_bag(bench.bag)["divergence"]] == list(
        range(result["ticks"])
    )


@pytest.mark.slow
def test_avoid_collisions_keeps_a_command_off_the_table(bench, client):
    process = bench.start("run", "--rig=so101", "--out=bag", "--rate=25", "--avoid-collisions")
    client.until(lambda state: state.phase == "following", "the daemon")
    names = ["shoulder_lift", "elbow_flex", "wrist_flex"]
    client.send(JointState(name=names, position=[0.7, 0.17, 0.7]))
    client.until(lambda state: state.goal[1] > 0, "the command")
    client.wait_ticks(20)
    assert client.state.goal[1] < 0.3
    process.send_signal(signal.SIGINT)
    code, _, err = bench.finish(process)
    assert (code, "the arm stops short" in err) == (0, True), err


@pytest.mark.slow
def test_without_control_msgs_the_driver_says_so_once_and_goes_on(bench, client):
    if importlib.util.find_spec("control_msgs"):
        pytest.skip("control_msgs is installed")
    process = bench.start("run", "--rig", "zeroed.yaml", "--out", "bag")
    client.until(lambda state: state.phase == "following", "the daemon")
    process.send_signal(signal.SIGINT)
    code, out, err = bench.finish(process)
    assert (code, (out + err).count("they need control_msgs")) == (0, 1)
