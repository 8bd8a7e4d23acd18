"""Trajectories from outside: what is refused, and how the rest is followed."""

import numpy as np
import pytest
from simulated_run import Run

from so_bench.control.guard import RefusedError


def panned():
    """Found at its ready pose, which saves unfolding."""
    return (
        Run(faults=["torque_on"], rate_hz=50, port=None).start().command(shoulder_pan=29).wait(0.5)
    )


@pytest.fixture
def run():
    return panned()


@pytest.fixture(scope="module")
def still():
    """For the tests that leave it where it is."""
    return panned()


def send(run, times_s, degrees, velocities=None, joint="shoulder_pan", age_s=0):
    velocities = None if velocities is None else np.array(velocities, dtype=float)[:, None]
    goals = np.radians(degrees)[:, None]
    run.machine.commands.trajectory(
        [joint], np.array(times_s, dtype=float), goals, velocities, age_s
    )
    return run


@pytest.mark.guard
@pytest.mark.parametrize(
    ("points", "reason"),
    [
        (
            ([0.4, 0.8], [31.5, 34.4], [30, 0]),
            "in rad/s, would move shoulder_pan at 30 rad/s.*of 3",
        ),
        (([0.5, 0.5], [30, 31]), "must rise"),
        (([-0.5], [30]), "must rise"),
        (([0.5], [30], [np.nan]), "one finite velocity"),
        (([0.1], [-60]), "too close in time.*shoulder_pan"),
        (([0.5, 0.6], [30, 60]), "too close in time.*5.24 rad/s"),
        (([0.5, 1.0], [30, 100], [0, 0]), "too close in time"),  # only at the cubic's peak
        (([0, 1], [-40, -40]), "too close in time"),
        (([2.0], [170]), "takes shoulder_pan to 170°, outside its limits"),
        (([2, 6], [100, 100], [2, 0]), "outside its limits"),  # only between the points
    ],
)
def test_a_trajectory_that_cannot_be_followed_is_refused_with_the_reason(still, points, reason):
    with pytest.raises(RefusedError, match=reason):
        send(still, *points)
    assert np.degrees(still.wait(0.3).column("goal")[-15:, 0]) == pytest.approx(29, abs=0.1)


@pytest.mark.guard
@pytest.mark.parametrize(
    "points",
    [
        ([0], [-40]),
        ([0.02], [36]),
        ([0, 1], [26, -40], [0, 0]),
        ([0.4, 0.8], [31.5, 34.4], [0.1, 0]),
    ],
)
def test_what_planners_and_teleoperation_send_is_followed(run, points):
    send(run, *points).wait(1.1)
    assert np.degrees(run.states[-1].goal[0]) == pytest.approx(points[1][-1], abs=0.1)


def test_a_trajectory_starts_from_the_present_goal_and_not_from_the_last_target(run):
    at_deg = np.degrees(run.command(shoulder_pan=-90).wait(0.1).states[-1].goal[0])
    send(run, [2], [at_deg]).wait(1)
    assert np.degrees(run.column("goal")[-50:, 0]) == pytest.approx(at_deg, abs=0.1)


def test_moving_the_jaw_leaves_the_arm_s_trajectory_running(run):
    send(run, [1], [-20]).wait(0.2).command(gripper=60).wait(0.2)
    send(run, [0.5], [10], joint="gripper").wait(0.7)
    assert np.degrees(run.states[-1].goal[[0, 5]]) == pytest.approx([-20, 10], abs=0.1)


def test_a_command_for_one_of_its_joints_ends_a_trajectory(run):
    names, goals = ["shoulder_pan", "wrist_roll"], np.radians([[-20, 50]])
    run.machine.commands.trajectory(names, np.array([1.0]), goals, None, age_s=0)
    run.wait(0.2).command(shoulder_pan=25).wait(1)
    assert np.degrees(run.states[-1].goal[[0, 4]]) == pytest.approx([25, 10], abs=1.5)


@pytest.mark.guard
def test_a_trajectory_stamped_well_ahead_is_announced_and_waits(run):
    send(run, [0.5], [40], age_s=-1).wait(0.9)
    assert "will start in 1.0 s" in run.said("warning")
    assert np.degrees(run.states[-1].goal[0]) == pytest.approx(29, abs=0.1)
    assert np.degrees(run.wait(0.7).states[-1].goal[0]) == pytest.approx(40, abs=0.1)


def test_a_trajectory_may_start_from_where_a_grasping_jaw_stands(run):
    run.inject("object,deg=15")
    jaw_deg = np.degrees(run.command(gripper=-5).wait(0.6).states[-1].position[5])
    send(run, [0, 3], [jaw_deg, jaw_deg], joint="gripper").wait(0.3)
    assert np.degrees(run.states[-1].goal[5]) == pytest.approx(jaw_deg, abs=0.1)


@pytest.mark.guard
def test_a_trajectory_without_points_holds_the_present_goal(run):
    here = send(run, [1], [-20]).wait(0.3).states[-1].goal
    run.machine.commands.trajectory([], np.zeros(0), np.zeros(0), None, age_s=0)
    assert {write.values for write in run.writes_during(0.2)} == {tuple(here)}
