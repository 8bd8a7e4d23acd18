"""Healthy rigs: unfolding, sweeps, commands, parking."""

import itertools

import numpy as np
import pytest
from simulated_run import WIGGLE, Run

from so_bench.bus import registers as reg
from so_bench.control.guard import RefusedError
from so_bench.control.journal import state_dir
from so_bench.control.playback import UNDERRUN_LIMIT_S
from so_bench.control.schedule import Schedule
from so_bench.rig.clearance import ClearanceChecker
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


@pytest.mark.parametrize("rig", ["so101", "pendulum"])
def test_the_same_sweep_gives_the_same_goals_tick_for_tick(rig):
    first, second = (Run(rig, "quick", seed=seed, rate_hz=50).start().to_end() for seed in (1, 2))
    played = [run.column("goal")[run.column("sweep_tick") >= 0] for run in (first, second)]
    assert len(played[0]) == first.segments[-1].end_tick
    assert np.array_equal(*played)
    assert not np.array_equal(first.column("voltage")[:500], second.column("voltage")[:500])


def test_an_underrun_holds_is_an_event_and_loses_no_row():
    run = Run("pendulum", WIGGLE, send=False)
    early, *rest = run.segments[0].pieces(20)
    run.send([early])
    run.start().wait(1)
    assert run.kinds().count("underrun") == 1
    assert np.ptp(run.column("goal")[-50:]) == 0
    assert run.torque == [1]
    run.send(rest)
    ticks = run.to_end().column("sweep_tick")
    assert ticks[ticks >= 0].tolist() == list(range(80))


def test_a_sweep_that_stops_coming_parks():
    run = Run("pendulum", WIGGLE, send=False)
    run.send(list(run.segments[0].pieces(20))[:1])
    run.start().to_end(UNDERRUN_LIMIT_S + 5).assert_parked()
    assert run.machine.failure.kind == "underrun"


@pytest.mark.parametrize(
    ("phase", "after_s"), [("unfolding", 0), ("unfolding", 1.5), ("sweeping", 5)]
)
def test_an_interrupt_parks_from_anywhere(phase, after_s):
    run = Run("so101", "quick").start(phase).wait(after_s).interrupt()
    run.assert_parked()
    assert run.machine.failure.kind == "cut_short"


def test_an_interrupt_while_the_pendulum_falls_leaves_it_limp():
    drop = {"kind": "lift_and_drop", "amplitude_deg": 60, "duration_s": 1, "drop_s": 1}
    run = Run("pendulum", {"settings": {"p": 8}, "segments": [drop]}).start()
    run.until(lambda state: not state.torque_enabled[0]).interrupt()
    assert run.torque == [0]
    assert run.registers() == run.found


def test_a_second_interrupt_holds_at_once_and_says_so():
    run = Run().start()
    run.machine.finish()
    run.wait(0.5).machine.abort()
    run.to_end(0.1)
    assert all(run.torque)
    assert "still holding" in run.said("holding")


def test_an_arm_that_cannot_get_back_to_rest_keeps_holding():
    run = Run().start()
    run.inject("blocked,joint=elbow_flex,deg=86")
    run.interrupt()
    assert all(run.torque)
    assert "not back at rest (elbow_flex is" in run.said("holding")
    assert run.machine.failure.exit_code == 2


@pytest.mark.parametrize("volts", [5, 12])
def test_an_arm_that_was_held_up_by_hand_is_caught_before_it_falls(volts):
    run = (
        Run(faults=[f"supply,volts={volts}"])
        .start()
        .command(shoulder_lift=10, elbow_flex=-30)
        .wait(1.5)
    )
    run.inject("blocked,joint=all,for=1")  # the hand
    run.machine.release()
    run.wait(0.1).machine.reset()
    held = run.servos.position_rad.copy()
    run.start().interrupt()
    assert ("nothing supports it" if volts == 12 else "not back at rest") in run.said("holding")
    assert run.machine.failure.exit_code == 2
    assert all(run.torque)
    assert run.registers() == run.found
    run.bench.sleep(1)
    assert np.degrees(np.abs(run.servos.position_rad - held)).max() < 12


def test_an_arm_that_is_still_falling_is_not_taken_to_be_at_rest():
    run = Run().start()
    run.machine.release()
    run.wait(0.1).machine.reset()
    run.start("unfolding")
    assert np.abs(run.column("position")[-40] - run.states[-1].position).max() < 0.02


def test_an_obstacle_on_the_way_out_keeps_the_torque_off():
    run = Run()
    run.loop._maneuvers.clearance.find_obstacle = lambda _: "wrist would hit the table"
    run.machine.activate()
    assert "hit the table" in run.wait(1).said("stop")
    assert not any(run.torque)


def test_commands_are_followed_and_the_arm_holds_when_they_stop():
    run = Run().start().command(shoulder_pan=30).wait(3)
    assert np.degrees(run.states[-1].position[0]) == pytest.approx(30, abs=1)
    assert np.ptp(run.column("goal")[-200:], axis=0).max() == 0
    assert run.stops == []
    run.interrupt().assert_parked()
    assert run.machine.failure is None


def test_a_command_beyond_a_limit_is_cut_and_reported_once():
    run = Run().start().command(shoulder_pan=170).wait(2)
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


def test_commands_are_refused_until_the_arm_has_unfolded():
    run = Run().start("unfolding")
    with pytest.raises(RefusedError, match="no commands while unfolding"):
        run.command(gripper=10)


def test_torque_is_only_taken_while_active():
    run = Run().wait(0.1)
    with pytest.raises(RefusedError, match="not active"):
        run.machine.take_torque()
    run.start().machine.deactivate()
    run.until(lambda state: state.phase == "resting")
    assert not any(run.torque)
    run.start().interrupt().assert_parked()


def test_a_run_that_is_never_activated_writes_nothing():
    run = Run().wait(0.2).interrupt()
    assert not any(state.writes for state in run.states)
    assert not state_dir().exists()


# The weakest supply for the arm's hardest sweep, and each other supply once.
EVERYDAY = {
    ("so101", "gate", 5),
    ("so101", "quick", 7.4),
    ("so100", "quick", 12),
    ("pendulum", "gate", 5),
    ("pendulum", "gate", 12),
}


@pytest.mark.parametrize(
    ("rig", "sweep", "volts"),
    [
        pytest.param(*each, marks=() if each in EVERYDAY else pytest.mark.slow)
        for each in itertools.product(
            ("so101", "so100", "pendulum"), ("quick", "gate", "identify"), (5, 7.4, 12)
        )
    ],
)
def test_shipped_sweeps_run_from_rest_on_every_supply(rig, sweep, volts):
    run = Run(rig, sweep, [f"supply,volts={volts}"], rate_hz=50).start().to_end(300)
    assert (run.machine.failure, run.said("clamped"), run.said("setting")) == (None, "", "")
    run.assert_parked()
    checker = ClearanceChecker(run.rig)
    poses = run.column("position")[run.column("phase") == "sweeping"][::5]
    assert min(checker.check(pose).table_m for pose in poses) > 0.05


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


@pytest.mark.parametrize("degrees", [-9, 7])
def test_a_pendulum_that_stopped_off_centre_finds_its_zero(degrees):
    run = Run("pendulum", faults=[f"released,deg={degrees}"])
    assert abs(np.degrees(run.servos.position_rad[0])) > 5
    run.start().command(pendulum=30).wait(1)
    assert np.degrees(run.states[-1].position - run.servos.position_rad) == pytest.approx(0, abs=1)
    assert run.column("contact")[run.column("phase") == "zeroing"].all()
    run.interrupt()
    again = Run("pendulum", faults=["released,deg=3"], seed=5).start()
    assert again.loop.guard.joint_map == run.loop.guard.joint_map


def test_a_pendulum_with_a_stated_zero_makes_no_passes(tmp_path):
    (tmp_path / "rig.yaml").write_text("kind: pendulum\npendulum: {zero_count: 2020}\n")
    run = Run(str(tmp_path / "rig.yaml")).start().wait(0.1)
    assert "zeroing" not in run.column("phase")
    assert run.servos.register(reg.GOAL_POSITION) == [2020]
