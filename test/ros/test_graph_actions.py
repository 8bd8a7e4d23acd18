"""The driver's actions, used by a real action client on the virtual rig."""

import math
import signal
import time

import pytest
import yaml
from graph_runs import need_ros, read_bag, wait_for

need_ros()
pytest.importorskip("control_msgs")
pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("hosts")]

from action_msgs.msg import GoalStatus
from control_msgs import action
from control_msgs.action import FollowJointTrajectory, GripperCommand, ParallelGripperCommand
from control_msgs.msg import JointTolerance
from rclpy.action import ActionClient
from rclpy.duration import Duration
from rclpy.time import Time
from sensor_msgs.msg import JointState
from std_srvs.srv import Trigger
from trajectory_msgs.msg import JointTrajectoryPoint

from so_bench.paths import DATA_DIR

CODES = FollowJointTrajectory.Result
SUCCEEDED, ABORTED = GoalStatus.STATUS_SUCCEEDED, GoalStatus.STATUS_ABORTED
OBSTACLE_RAD, OBJECT_RAD = math.radians(40), math.radians(15)


class Actions:
    """Finds the servers as MoveIt does, by the shipped controllers file."""

    def __init__(self, client):
        self.client, self.feedback = client, []
        file = yaml.safe_load((DATA_DIR / "config/moveit_controllers.yaml").read_text())
        manager = file["moveit_simple_controller_manager"]
        names = {ParallelGripperCommand: "gripper_controller/parallel_gripper_cmd"}
        for name in manager["controller_names"]:
            names[getattr(action, manager[name]["type"])] = f"/{name}/{manager[name]['action_ns']}"
            assert set(manager[name]["joints"]) <= set(client.state.name)
        self._clients = {k.Goal: ActionClient(client.node, k, name) for k, name in names.items()}
        assert all(each.wait_for_server(60) for each in self._clients.values())

    def wait(self, future):
        self.client.executor.spin_until_future_complete(future, timeout_sec=60)
        return future.result()

    def send(self, goal):
        self.feedback = feedback = []
        sent = self._clients[type(goal)].send_goal_async(
            goal, lambda m: feedback.append(m.feedback)
        )
        return self.wait(sent)

    def under_way(self, goal):
        handle = self.send(goal)
        self.client.until(lambda _: len(self.feedback) > 5, "feedback")
        return handle

    def result(self, handle):
        response = self.wait(handle.get_result_async())
        return response.status, response.result

    def ending(self, handle):
        status, result = self.result(handle)
        return status, result.error_code, result.error_string

    def position(self, joint):
        self.client.wait_ticks(15)
        return self.client.state.position[self.client.state.name.index(joint)]


@pytest.fixture
def daemon(bench, client):
    faults = ("--fault=blocked,joint=wrist_roll,deg=40", "--fault=object,deg=15")
    process = bench.start("run", "--rig", "so101", "--rate=50", "--out", "bag", *faults)
    client.until(lambda state: state.phase == "following", "the daemon")
    return process, Actions(client)


def move(seconds, age_s=None, **radians):
    goal = FollowJointTrajectory.Goal()
    goal.trajectory.joint_names = list(radians)
    point = JointTrajectoryPoint(positions=list(radians.values()), velocities=[0.0] * len(radians))
    point.time_from_start = Duration(seconds=seconds).to_msg()
    goal.trajectory.points = [point]
    if age_s is not None:
        goal.trajectory.header.stamp = Time(seconds=time.time() - age_s).to_msg()
    return goal


def test_a_trajectory_runs_is_preempted_and_is_canceled(client, daemon):
    _, actions = daemon
    handle = actions.send(move(1.5, age_s=-0.3, wrist_roll=-0.5, shoulder_pan=0.3))
    assert actions.ending(handle) == (SUCCEEDED, CODES.SUCCESSFUL, "the goal is reached")
    assert actions.position("shoulder_pan") == pytest.approx(0.3, abs=0.02)
    last = actions.feedback[-1]
    assert last.joint_names == ["wrist_roll", "shoulder_pan"]
    assert last.desired.positions == pytest.approx([-0.5, 0.3], abs=0.1)
    assert last.error.positions[0] == last.desired.positions[0] - last.actual.positions[0]

    first = actions.under_way(move(30, shoulder_pan=-1.0))
    second = actions.under_way(move(30, shoulder_pan=1.0))
    client.send(JointState(name=["shoulder_pan"], position=[0.0]))
    for handle in (first, second):
        status, code, text = actions.ending(handle)
        assert (status, code, "pre-empted" in text) == (ABORTED, CODES.INVALID_GOAL, True)

    handle = actions.send(move(8, shoulder_pan=1.5))
    client.until(lambda state: state.position[0] > 0.4, "the arm to move")
    assert actions.wait(handle.cancel_goal_async()).goals_canceling
    assert actions.ending(handle)[0] == GoalStatus.STATUS_CANCELED
    held_rad = actions.position("shoulder_pan")
    assert held_rad == pytest.approx(actions.feedback[-1].actual.positions[0], abs=0.1)
    assert actions.position("shoulder_pan") == pytest.approx(held_rad, abs=0.005)


def test_each_failure_has_its_code_and_its_reason(bench, client, daemon):
    process, actions = daemon
    blocked = move(2, wrist_roll=1.5)
    blocked.path_tolerance = [JointTolerance(name="wrist_roll", position=0.25)]
    ragged = move(1, shoulder_pan=0.0)
    ragged.trajectory.points.append(JointTrajectoryPoint())
    for goal, expected, reason in (
        (blocked, CODES.PATH_TOLERANCE_VIOLATED, "wrist_roll is off by"),
        (move(0.5, wrist_roll=OBSTACLE_RAD + 0.18), CODES.GOAL_TOLERANCE_VIOLATED, "wrist_roll"),
        (move(1, elbow=0.0), CODES.INVALID_JOINTS, "elbow_flex"),
        (move(1, age_s=5, shoulder_pan=0.0), CODES.OLD_HEADER_TIMESTAMP, "old"),
        (move(9, shoulder_pan=3.0), CODES.INVALID_GOAL, "outside its limits"),
        (ragged, CODES.INVALID_GOAL, "same number"),
    ):
        status, code, text = actions.ending(actions.send(goal))
        assert (status, code, reason in text) == (ABORTED, expected, True), text

    # Each running goal takes a thread, and none of those may be one that `stop` needs.
    joints = ("shoulder_pan", "elbow_flex", "wrist_flex", "wrist_roll", "gripper")
    handles = [actions.under_way(move(60, **{joint: 0.3})) for joint in joints]
    assert client.call(Trigger, "stop").success
    assert all("stopped (stop)" in actions.ending(handle)[2] for handle in handles)
    assert "call reset" in actions.ending(actions.send(move(1, shoulder_pan=0.0)))[2]
    assert client.call(Trigger, "reset").success
    client.until(lambda state: state.phase == "following", "the reset")

    result = actions.under_way(move(60, shoulder_pan=1.0)).get_result_async()
    process.send_signal(signal.SIGINT)
    assert actions.wait(result).result.error_string == "the rig is parking"
    wait_for(lambda: process.poll() is not None, "the end")
    assert bench.finish(process)[0] == 0
    said = " ".join(each.text for each in read_bag(bench.bag)["events"] if each.kind == "aborted")
    assert all(reason in said for reason in ("path tolerance", "same number", "parking"))


def test_the_gripper_closes_and_stalls_on_an_object(daemon):
    _, actions = daemon

    def grip(position):
        goal = GripperCommand.Goal()
        goal.command.position = position
        status, result = actions.result(actions.send(goal))
        return (status, result.reached_goal, result.stalled), result

    ending, result = grip(0.35)
    assert (ending, result.position) == ((SUCCEEDED, True, False), pytest.approx(0.35, abs=0.03))
    ending, result = grip(0.0)
    assert ending == (SUCCEEDED, False, True)
    assert result.position == pytest.approx(OBJECT_RAD, abs=0.03)
    assert result.effort < -0.3  # N·m, closing
    assert grip(45.0)[0] == (ABORTED, False, False)

    goal = ParallelGripperCommand.Goal(command=JointState(position=[1.0], velocity=[1.0]))
    status, result = actions.result(actions.send(goal))
    assert (status, result.reached_goal, result.state.name) == (SUCCEEDED, True, ["gripper"])
    assert result.state.position == pytest.approx([1.0], abs=0.03)
    assert max(each.state.velocity[0] for each in actions.feedback) == pytest.approx(1, abs=0.5)
    goal.command.name = ["elbow_flex"]
    assert actions.result(actions.send(goal))[0] == ABORTED
