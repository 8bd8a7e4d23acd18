"""Actions' goals on the tick loop: how each is followed, judged and ended."""

import numpy as np
import pytest
from simulated_run import CoarseRun, Run

from so_bench.bus.port import PortLostError
from so_bench.control.goals import GripperGoal, Outcome, Tolerances, TrajectoryGoal
from so_bench.control.guard import RefusedError
from so_bench.control.trajectory import Points

pytestmark = pytest.mark.guard


def arm():
    """Found at its ready pose, which saves unfolding."""
    return CoarseRun(faults=["torque_on"], port=None).start().wait(0.2)


@pytest.fixture
def run():
    return arm()


@pytest.fixture(scope="module")
def still():
    """For the tests that leave it where it is."""
    return arm()


def submit(run, goal):
    try:
        run.machine.commands.submit(goal)
    except RefusedError as error:
        goal.refuse(error)
    return goal


def move(run, seconds, age_s=0, path=(), goal=(), goal_time_s=0, **radians):
    points = Points(list(radians), np.array([seconds]), np.array([list(radians.values())]), None)
    return submit(
        run, TrajectoryGoal(points, Tolerances(dict(path), dict(goal), goal_time_s), age_s)
    )


def result(run, goal):
    run.until(lambda _: goal.is_over.is_set(), limit_s=8)
    return goal.result


def position(run, joint):
    return run.states[-1].position[run.rig.joint_names.index(joint)]


def test_some_joints_in_any_order_reach_their_goal_and_report_on_the_way(run):
    goal = move(run, 0.8, wrist_roll=-0.4, shoulder_pan=0.2)
    run.wait(0.44)
    assert goal.progress.elapsed_s == pytest.approx(0.4, abs=0.01)
    assert goal.progress.desired == pytest.approx(np.array([[-0.2, 0.1], [-0.5, 0.25]]), abs=0.01)
    assert goal.progress.actual[0].tolist() == run.states[-1].position[[4, 0]].tolist()
    assert result(run, goal).outcome is Outcome.REACHED
    assert run.states[-1].position[[4, 0]] == pytest.approx([-0.4, 0.2], abs=0.02)
    assert np.abs(run.states[-1].velocity).max() < 0.1


def test_a_point_with_no_time_is_approached_at_top_speed(run):
    goal = move(run, 0, shoulder_pan=0.9)
    assert result(run, goal).outcome is Outcome.REACHED
    assert np.diff(run.column("goal")[:, 0]).max() * run.rate_hz == pytest.approx(3, abs=0.1)


@pytest.mark.parametrize(
    ("options", "outcome", "reason"),
    [
        ({"elbow": 0}, Outcome.INVALID_JOINTS, "elbow_flex"),
        ({}, Outcome.INVALID_JOINTS, "no joint twice"),
        ({"shoulder_pan": 0.1, "path": {"pan": (1, 0)}}, Outcome.INVALID_JOINTS, "'pan'"),
        ({"shoulder_pan": 0.1, "goal": {"gripper": (-2, 0)}}, Outcome.INVALID_GOAL, "not -2"),
        ({"shoulder_pan": 0.1, "goal_time_s": np.nan}, Outcome.INVALID_GOAL, "not nan"),
        ({"shoulder_pan": 0.1, "age_s": 0.6}, Outcome.OLD_STAMP, "0.6 s old"),
        ({"shoulder_pan": 45}, Outcome.INVALID_GOAL, "not degrees"),
        ({"shoulder_pan": 2.5}, Outcome.INVALID_GOAL, "outside its limits"),
        ({"wrist_roll": 3.1, "seconds": 0.1}, Outcome.INVALID_GOAL, "too fast"),
    ],
)
def test_a_bad_goal_is_refused_with_its_code_and_moves_nothing(still, options, outcome, reason):
    before = still.states[-1].goal
    refusal = result(still, move(still, **{"seconds": 2} | options))
    assert (refusal.outcome, reason in refusal.text) == (outcome, True), refusal
    assert still.wait(0.1).states[-1].goal.tolist() == before.tolist()


def test_a_goal_without_points_is_refused(still):
    points = Points(["shoulder_pan"], np.zeros(0), np.zeros(0), None)
    assert "no points" in submit(still, TrajectoryGoal(points, Tolerances())).result.text


def test_a_refused_goal_leaves_the_running_one_alone(run):
    first = move(run, 0.4, shoulder_pan=0.2)
    assert result(run, move(run.wait(0.1), 5, shoulder_pan=2.5)).outcome is Outcome.INVALID_GOAL
    assert result(run, first).outcome is Outcome.REACHED


def test_a_goal_stamped_ahead_waits_and_is_not_judged_until_it_starts(run):
    goal = move(run, 0.4, age_s=-0.4, path={"elbow_flex": (1e-6, 0)}, elbow_flex=0.2)
    assert not run.wait(0.4).states[-1].goal[2] > 0.01
    assert not goal.is_over.is_set()
    assert result(run, goal).outcome is Outcome.PATH_TOLERANCE


@pytest.mark.parametrize("wait_s", [0, 0.2])
def test_a_goal_is_preempted_by_a_goal_or_command_for_one_of_its_joints(run, wait_s):
    first = move(run, 2, shoulder_pan=1, wrist_roll=1)
    jaw = submit(run, GripperGoal("gripper", 0.8))
    second = move(run.wait(wait_s), 2, shoulder_pan=-1)
    assert result(run, first).outcome is Outcome.PREEMPTED
    assert not second.is_over.is_set()
    third = move(run, 2, wrist_flex=0)
    run.wait(wait_s).command(shoulder_pan=0, wrist_flex=45).wait(0.5)
    assert {second.result.outcome, third.result.outcome} == {Outcome.PREEMPTED}
    assert run.states[-1].goal[[0, 3, 4]] == pytest.approx([0, 0.785, wait_s / 2], abs=0.03)
    assert result(run, jaw).outcome is Outcome.REACHED


def test_a_canceled_goal_holds_the_arm_where_it_is(run):
    goal = move(run, 1, shoulder_pan=1, shoulder_lift=0)
    where = run.wait(0.5).states[-1].position
    run.machine.cancel(goal)
    run.machine.cancel(goal)
    assert goal.result.outcome is Outcome.CANCELED
    assert run.wait(0.6).states[-1].position == pytest.approx(where, abs=0.03)


def test_a_goal_that_is_canceled_before_it_starts_leaves_the_running_one_alone(run):
    first = move(run, 0.4, shoulder_pan=0.2)
    second = move(run.wait(0.1), 1, shoulder_pan=-1)
    run.machine.cancel(second)
    assert (result(run, first).outcome, second.result.outcome) == (
        Outcome.REACHED,
        Outcome.CANCELED,
    )


@pytest.mark.parametrize(
    ("tolerances", "outcome", "reason"),
    [
        ({"path": {"shoulder_pan": (0.1, 0)}}, Outcome.PATH_TOLERANCE, "path tolerance of 0.1"),
        ({"path": {"shoulder_pan": (-1, 0.2)}}, Outcome.PATH_TOLERANCE, "velocity of shoulder_pan"),
        ({}, Outcome.GOAL_TOLERANCE, "1.0"),
        ({"goal_time_s": 0.1}, Outcome.GOAL_TOLERANCE, "position of shoulder_pan is off by 0.1"),
        ({"goal": {"shoulder_pan": (0.3, 0)}}, Outcome.REACHED, "reached"),
        ({"goal": {"shoulder_pan": (-1, 0)}}, Outcome.REACHED, "reached"),
    ],
)
def test_a_blocked_joint_is_judged_by_the_tolerances(run, tolerances, outcome, reason):
    run.inject("blocked,joint=shoulder_pan")
    ending = result(run, move(run, 0.4, shoulder_pan=0.18, **tolerances))
    assert (ending.outcome, reason in ending.text) == (outcome, True), ending
    pushes = run.wait(0.2).states[-1].goal[0] - position(run, "shoulder_pan") > 0.02
    assert pushes == (outcome is Outcome.REACHED)


def test_with_no_time_limit_a_blocked_joint_ends_its_goal_by_stalling(run):
    run.inject("blocked,joint=shoulder_pan")
    other = move(run, 5, wrist_roll=1)
    ending = result(run, move(run, 0.3, goal_time_s=-1, shoulder_pan=0.6))
    assert (ending.outcome, run.stops) == (Outcome.JAMMED, ["stall"])
    assert other.result.outcome is Outcome.STOPPED


def test_a_lost_reading_never_reaches_a_goal(run):
    run.falsify(1, lambda _: None)
    ending = result(run, move(run, 0.1, goal_time_s=0.1, shoulder_pan=0))
    assert ending.outcome is Outcome.GOAL_TOLERANCE
    assert "shoulder_pan gives no reading" in ending.text


def test_the_default_tolerance_allows_for_sag_on_a_weak_supply():
    run = Run(
        faults=["torque_on", "supply,volts=5", "payload,kg=0.1"], rate_hz=25, port=None
    ).start()
    goal = move(run, 1.2, shoulder_lift=1.1, elbow_flex=-1.4, wrist_flex=0)
    assert result(run, goal).outcome is Outcome.REACHED
    assert position(run, "shoulder_lift") - 1.1 > 0.1


@pytest.mark.parametrize(
    ("interrupt", "reason"),
    [
        (lambda machine: machine.stop(), "stopped (stop)"),
        (lambda machine: machine.release(), "stopped (release)"),
        (lambda machine: machine.fail(PortLostError("unplugged")), "stopped (port_lost)"),
        (lambda machine: machine.deactivate(), "parking"),
        (lambda machine: machine.finish(), "parking"),
    ],
)
def test_goals_end_when_the_driver_stops_following(run, interrupt, reason):
    goals = [move(run, 2, shoulder_pan=1), move(run.wait(0.1), 2, wrist_roll=1)]
    interrupt(run.machine)
    run.machine.cancel(goals[0])
    assert all(each.result.outcome is Outcome.STOPPED for each in goals)
    assert all(reason in each.result.text for each in goals)


def test_an_empty_jaw_closes_at_the_speed_asked(run):
    goal = submit(run, GripperGoal("gripper", 0.0, speed_rad_s=0.8))
    assert result(run, goal).outcome is Outcome.REACHED
    assert position(run, "gripper") == pytest.approx(0, abs=0.02)
    assert np.diff(run.column("goal")[:, 5]).min() * run.rate_hz == pytest.approx(-0.8, abs=0.05)


def test_a_jaw_that_closes_on_an_object_keeps_its_grasp(run):
    run.inject("object,deg=15")
    assert result(run, submit(run, GripperGoal("gripper", 0.0))).outcome is Outcome.GRASPED
    assert position(run, "gripper") == pytest.approx(np.radians(15), abs=0.03)
    assert result(run, move(run, 0.2, gripper=0, shoulder_pan=0.1)).outcome is Outcome.REACHED
    carrying = move(run, 2, gripper=0, shoulder_pan=1)
    run.wait(0.2).machine.cancel(carrying)
    assert run.wait(0.2).states[-1].goal[5] == pytest.approx(0, abs=0.01)


def test_a_jaw_that_cannot_open_is_jammed_and_stops_pushing(run):
    run.inject("blocked,joint=gripper")
    assert result(run, submit(run, GripperGoal("gripper", 1.0))).outcome is Outcome.JAMMED
    assert run.wait(0.3).states[-1].goal[5] == pytest.approx(position(run, "gripper"), abs=0.03)


def test_a_jaw_that_never_comes_to_rest_ends_its_goal(run):
    run.falsify(6, lambda reply: reply._replace(velocity=200))
    assert "come to rest" in result(run, submit(run, GripperGoal("gripper", 0.5))).text
