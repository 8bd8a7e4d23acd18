"""Taking a rig over: what is refused, what is announced, and finding a pendulum's zero."""

import itertools

import numpy as np
import pytest
from simulated_run import WIGGLE, CoarseRun, Run

from so_bench.bus import registers as reg
from so_bench.control.guard import RefusedError
from so_bench.control.journal import state_dir
from so_bench.control.zeroing import find_hanging_angle
from so_bench.errors import BenchError


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("no_power", "no servo answers.*power supply"),
        ("baud", "no servo answers.*baud"),
        ("duplicate_id", "no answer from shoulder_pan.*duplicate IDs"),
        ("silent,joint=elbow_flex", r"no answer from elbow_flex \(servo 3\)\."),
        ("chain,joint=wrist_flex", "wrist_flex.*wrist_roll.*gripper.*cable into wrist_flex"),
        ("supply,volts=12,variant=7v4", "gets 1[12].* V but accepts 4 to 8 V"),
        ("voltage_limit,joint=wrist_flex", r"wrist_flex \(servo 4\) gets 7.* V but accepts"),
        ("multi_turn", "wrist_roll.*whole turns.*bit 4"),
        ("multi_turn,turns=-1", "wrist_roll.*whole turns.*bit 4"),
        ("seam", "shoulder_pan.*lerobot-calibrate"),
        ("uncalibrated", "not calibrated.*lerobot-calibrate --robot.type=so101_follower"),
        ("outside_limits,deg=15", "shoulder_lift rests 1[45].*outside its limits"),
        ("hot,joint=gripper,celsius=67", "gripper.*let it cool"),
        ("encoder", "elbow_flex.*encoder fault"),
        ("register,joint=gripper,name=mode,value=1", "gripper.*mode 1"),
        ("register,joint=gripper,name=model,value=1284", "gripper.*not an STS3215"),
    ],
)
def test_an_unfit_rig_is_refused_before_any_write(fault, message):
    with pytest.raises(BenchError, match=message):
        CoarseRun(faults=[fault])


@pytest.mark.guard
def test_a_joint_resting_outside_its_limits_is_announced_and_still_parks():
    run = CoarseRun("so101", WIGGLE, ["outside_limits,deg=4"])
    assert "shoulder_lift rests" in run.survey.warnings[0]
    run.start().to_end().assert_parked()


@pytest.mark.guard
def test_a_pendulum_at_the_seam_or_with_leftover_limits_is_not_swung():
    run = CoarseRun("pendulum", faults=["seam,deg=15"])
    run.machine.activate()
    run.wait(1.5)
    assert "seam" in run.said("stop")
    assert np.abs(run.servos.position_rad - run.rest_rad).max() < 0.02
    with pytest.raises(BenchError, match="registers 9 and 11"):
        CoarseRun("pendulum", faults=["outside_limits"])


def test_a_wrong_wrist_zero_is_mended_by_a_trim(tmp_path):
    run = CoarseRun(faults=["zero_offset,deg=10"]).wait(0.05)
    assert np.degrees(run.states[-1].position - run.servos.position_rad)[4] == pytest.approx(
        10, abs=0.2
    )
    (tmp_path / "rig.yaml").write_text("kind: so101\njoints: {wrist_roll: {trim_deg: -10}}\n")
    trimmed = CoarseRun(str(tmp_path / "rig.yaml"), bench=run.bench).wait(0.05)
    assert trimmed.states[-1].position == pytest.approx(run.servos.position_rad, abs=0.004)


def test_a_rate_that_the_adapter_cannot_hold_is_refused_with_one_that_it_can():
    with pytest.raises(BenchError, match=r"too long for 100 Hz. Use --rate 45"):
        Run(faults=["latency"])
    run = Run("so101", WIGGLE, ["latency"], rate_hz=45).start().to_end()
    assert run.column("late")[run.column("sweep_tick") > 0].sum() == 0


def test_one_glitch_becomes_neither_the_first_goal_nor_the_rest_pose():
    run = Run()
    read = run.bench.bus.read_telemetry

    def glitching(ids):
        replies = read(ids)
        if len(run.states) % 10 == 9:
            replies[1] = replies[1]._replace(position=replies[1].position + 140)
        return replies

    run.bench.bus.read_telemetry = glitching
    run.start().interrupt().assert_parked()
    assert np.degrees(np.abs(run.column("goal")[:, 0] - run.rest_rad[0])).max() < 0.5


def test_a_slipped_horn_is_invisible_to_the_encoder():
    """So nothing here may claim to test for it."""
    sound, slipped = (
        CoarseRun(faults=each).start().wait(1)
        for each in ([], ["zero_offset,joint=shoulder_lift,deg=2"])
    )
    assert np.degrees(sound.servos.position_rad - slipped.servos.position_rad)[1] == pytest.approx(
        2, abs=0.3
    )
    assert np.degrees(sound.states[-1].position - slipped.states[-1].position) == pytest.approx(
        0, abs=0.3
    )
    assert slipped.stops == []


def test_an_arm_that_is_still_falling_is_not_taken_to_be_at_rest():
    run = Run().start()
    run.machine.release()
    run.wait(0.1).machine.reset()
    run.start("unfolding")
    assert np.abs(run.column("position")[-40] - run.states[-1].position).max() < 0.02


@pytest.mark.guard
def test_an_obstacle_on_the_way_out_keeps_the_torque_off():
    run = CoarseRun()
    run.loop._maneuvers.clearance.find_obstacle = lambda _: "wrist would hit the table"
    run.machine.activate()
    assert "hit the table" in run.wait(1).said("stop")
    assert not any(run.torque)


def test_torque_is_only_taken_while_active():
    run = CoarseRun().wait(0.1)
    with pytest.raises(RefusedError, match="not active"):
        run.machine.take_torque()
    run.start().machine.deactivate()
    run.until(lambda state: state.phase == "resting")
    assert not any(run.torque)
    run.start().interrupt().assert_parked()


@pytest.mark.guard
def test_a_run_that_is_never_activated_writes_nothing():
    run = CoarseRun().wait(0.2).interrupt()
    assert not any(state.writes for state in run.states)
    assert not state_dir().exists()


@pytest.mark.parametrize("degrees", [-9, 7])
def test_a_pendulum_that_stopped_off_centre_finds_its_zero(degrees):
    run = CoarseRun("pendulum", faults=[f"released,deg={degrees}"])
    assert abs(np.degrees(run.servos.position_rad[0])) > 5
    run.start().command(pendulum=30).wait(1)
    assert np.degrees(run.states[-1].position - run.servos.position_rad) == pytest.approx(0, abs=1)
    assert run.column("contact")[run.column("phase") == "zeroing"].all()
    run.interrupt()
    again = CoarseRun("pendulum", faults=["released,deg=3"], seed=5).start()
    assert again.loop.guard.joint_map == run.loop.guard.joint_map


def test_a_pendulum_with_a_stated_zero_makes_no_passes(tmp_path):
    (tmp_path / "rig.yaml").write_text("kind: pendulum\npendulum: {zero_count: 2020}\n")
    run = CoarseRun(str(tmp_path / "rig.yaml")).start().wait(0.1)
    assert "zeroing" not in run.column("phase")
    assert run.servos.register(reg.GOAL_POSITION) == [2020]


@pytest.mark.guard
def test_a_rig_that_does_not_stand_still_gets_no_write(pendulum):
    sway = itertools.cycle([0, 20])
    run = pendulum(rate_hz=10).falsify(1, lambda r: r._replace(position=r.position + next(sway)))
    run.machine.activate()
    assert run.writes_during(5.5) == []
    assert "does not stand still" in run.said("stop")


@pytest.mark.guard
def test_a_servo_that_hides_its_turns_gets_torque_with_a_warning(pendulum):
    run = pendulum().lose_writes(reg.PHASE).start()
    assert "does not show its count of turns" in run.said("warning")
    assert run.torque == [1]


@pytest.mark.guard
def test_a_pendulum_that_shows_no_weight_keeps_the_zero_where_it_rested():
    run, count = CoarseRun("pendulum", rate_hz=10), itertools.count()
    zero = run.loop.guard.joint_map.zero_count
    run.falsify(1, lambda reply: reply._replace(duty=0) if next(count) % 8 else None).start()
    assert "too light" in run.said("zero")
    assert run.servos.register(reg.GOAL_POSITION) == list(zero)


@pytest.mark.guard
def test_too_few_readings_give_no_zero():
    passes = [(angle, np.sin(angle - 0.1)) for angle in np.linspace(-0.3, 0.3, 5)]
    assert find_hanging_angle(passes, passes) == pytest.approx(0.1, abs=0.01)
    assert find_hanging_angle(passes, passes[1:]) is None
