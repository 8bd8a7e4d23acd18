"""Healthy rigs: unfolding, sweeping, commands and deadlines."""

import numpy as np
import pytest
from simulated_run import WIGGLE, CoarseRun, Run

from so_bench.control.guard import RefusedError
from so_bench.control.schedule import Schedule
from so_bench.state import GOAL_ADDRESS


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        return Run("so101", WIGGLE | {"settings": {"p": 24, "acceleration": 100}}).start().to_end()


def test_a_sweep_ends_parked_with_every_setting_put_back(swept):
    swept.assert_parked()
    assert swept.machine.failure is None
    phases = list(dict.fromkeys(swept.column("phase")))
    assert phases == ["resting", "unfolding", "sweeping", "parking", "easing"]
    assert swept.column("tick").tolist() == list(range(len(swept.states)))


def test_goals_start_where_the_arm_rested_and_unfold_slowly(swept):
    goals = swept.column("goal")[swept.column("phase") == "unfolding"]
    assert goals[0] == pytest.approx(swept.states[0].position, abs=0.004)
    assert np.abs(np.diff(goals, axis=0)).max() * 100 < 1.1


def test_parking_retraces_the_unfolding(swept):
    phase, goal = swept.column("phase"), swept.column("goal")
    out, back = goal[phase == "unfolding"], goal[phase == "parking"]
    assert np.abs(back[:, None] - out[None]).max(axis=2).min(axis=1).max() < 0.01


def test_a_sweeping_tick_is_one_goal_write_and_one_read(swept):
    steady = [state for state in swept.states if state.sweep_tick > 0]
    assert {tuple(write.address for write in state.writes) for state in steady} == {(GOAL_ADDRESS,)}
    assert all(state.writes[0].values == tuple(state.goal) for state in steady)
    assert all(state.writes[0].time_ns <= state.time_ns for state in steady)
    assert set(np.diff([state.time_ns for state in steady])) == {10_000_000}


def test_settings_travel_in_the_state(swept):
    in_sweep = {s.settings.p for s in swept.states if s.phase == "sweeping"}
    assert in_sweep == {(24,) * 6}
    assert swept.states[0].settings.p == swept.states[-1].settings.p == (16,) * 6


def test_a_folded_arm_is_in_contact_and_an_unfolded_one_is_not(swept):
    contact = swept.column("contact")
    assert contact[swept.column("phase") == "unfolding"][0].all()
    assert contact[-1].all()
    assert not contact[swept.column("phase") == "sweeping"].any()


def test_torque_fades_before_it_goes_off(swept):
    easing = [s for s in swept.states if s.phase == "easing" and s.torque_enabled.any()]
    limits = [state.settings.torque_limit[1] for state in easing]
    assert limits == sorted(limits, reverse=True)
    assert limits[-1] == 0
    assert len(set(limits)) > 3


def test_commands_are_followed_and_the_arm_holds_when_they_stop():
    run = CoarseRun().start().command(shoulder_pan=30).wait(3)
    assert np.degrees(run.states[-1].position[0]) == pytest.approx(30, abs=1)
    assert np.ptp(run.column("goal")[-50:], axis=0).max() == 0
    assert run.stops == []
    run.interrupt().assert_parked()
    assert run.machine.failure is None


def test_a_command_beyond_a_limit_is_cut_and_reported_once():
    run = CoarseRun().start().command(shoulder_pan=170).wait(2)
    assert run.states[-1].goal[0] == run.loop.guard.upper[0]
    assert run.kinds().count("clamped") == 1
    assert run.states[-1].contact[0]


@pytest.mark.parametrize(("velocities", "quarter"), [(None, 0.1), (np.zeros((1, 1)), 0.0625)])
def test_a_trajectory_is_interpolated_from_the_present_goal(velocities, quarter):
    run = Run().start()
    run.machine.commands.trajectory(
        ["wrist_roll"], np.array([1.0]), np.array([[0.4]]), velocities, age_s=0
    )
    goals = run.wait(1.2).column("goal")[-120:, 4]
    assert goals[[24, 49, 99, -1]] == pytest.approx([quarter, 0.2, 0.4, 0.4], abs=0.004)


@pytest.mark.guard
def test_commands_are_refused_until_the_arm_has_unfolded():
    run = CoarseRun().start("unfolding")
    with pytest.raises(RefusedError, match="no commands while unfolding"):
        run.command(gripper=10)


def test_deadlines_are_absolute_and_a_stall_is_not_caught_up():
    run = Run("pendulum").wait(0.1)
    run.bench.sleep(0.0345)
    run.wait(0.1)
    assert run.loop.late_ticks == run.column("late").sum() == 1
    on_time = run.column("time_ns")[~run.column("late")]
    assert set((on_time - on_time[0]) % 10_000_000) == {0}
    assert run.loop.schedule.skipped == 2


@pytest.mark.parametrize(("behind_s", "late"), [(0.0049, False), (0.0051, True)])
def test_a_tick_is_late_past_half_a_period(behind_s, late):
    run = Run("pendulum").wait(0.05)
    run.bench.sleep_until(run.states[-1].time_ns + round((0.01 + behind_s) * 1e9))
    assert run.tick().late == late


def test_an_absurd_rate_is_refused():
    with pytest.raises(Exception, match="10 to 1000 Hz"):
        Schedule(float("nan"), None)


def test_load_and_velocity_are_signed_like_the_angle(tmp_path):
    (tmp_path / "rig.yaml").write_text("kind: so101\njoints: {wrist_roll: {sign: -1}}\n")
    run = CoarseRun(str(tmp_path / "rig.yaml")).start()
    for degrees in (40, -40):
        state = run.command(shoulder_pan=degrees, wrist_roll=degrees).wait(0.2).states[-1]
        assert (np.sign([state.load[[0, 4]], state.velocity[[0, 4]]]) == np.sign(degrees)).all()
        run.wait(0.5)
