"""Parking: from anywhere, and when the rig has to keep its torque."""

import numpy as np
import pytest
from simulated_run import WIGGLE, CoarseRun, Run

from so_bench.bus import registers as reg


def test_an_arm_left_holding_by_another_program_is_not_dropped():
    run = CoarseRun("so101", WIGGLE, ["torque_on"])
    assert "will be left holding" in run.survey.warnings[0]
    run.start().to_end()
    assert all(run.torque)
    assert "where it rests is unknown" in run.said("holding")
    assert "so-bench run" not in run.said("holding")


def test_a_stop_while_torque_fades_gives_the_torque_back():
    run = CoarseRun().start()
    run.machine.park()
    run.until(lambda state: state.settings.torque_limit[0] < 30).machine.stop()
    assert run.wait(0.1).registers() == run.found
    assert all(run.torque)


def test_a_hot_arm_that_a_killed_run_left_holding_is_parked():
    killed = CoarseRun().start()
    killed.inject("hot,celsius=66")
    after = CoarseRun(bench=killed.bench)
    after.machine.activate()
    after.until(lambda state: not state.torque_enabled.any()).interrupt()
    killed.assert_parked()


@pytest.mark.guard
def test_a_hot_arm_found_holding_is_parked_when_it_is_activated_by_hand():
    killed = CoarseRun().start()
    killed.inject("hot,celsius=67")
    after = CoarseRun(bench=killed.bench).wait(1)
    assert not any(state.writes for state in after.states)
    after.machine.activate()
    after.until(lambda state: not state.torque_enabled.any()).interrupt()
    killed.assert_parked()


@pytest.mark.parametrize(
    ("phase", "after_s"), [("unfolding", 0), ("unfolding", 1.5), ("sweeping", 5)]
)
def test_an_interrupt_parks_from_anywhere(phase, after_s):
    run = CoarseRun("so101", "quick").start(phase).wait(after_s).interrupt()
    run.assert_parked()
    assert run.machine.failure.kind == "cut_short"


def test_an_interrupt_while_the_pendulum_falls_leaves_it_limp():
    drop = {"kind": "lift_and_drop", "amplitude_deg": 60, "duration_s": 1, "drop_s": 1}
    run = CoarseRun("pendulum", {"settings": {"p": 8}, "segments": [drop]}).start()
    run.until(lambda state: not state.torque_enabled[0]).interrupt()
    assert run.torque == [0]
    assert run.registers() == run.found


def test_a_second_interrupt_holds_at_once_and_says_so():
    run = CoarseRun().start()
    run.machine.finish()
    run.wait(0.5).machine.abort()
    run.to_end(0.1)
    assert all(run.torque)
    assert "still holding" in run.said("holding")


def test_an_arm_that_cannot_get_back_to_rest_keeps_holding():
    run = CoarseRun().start()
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


def sink(run, servo_id, readings):
    """The next `readings` show the joint 5° from where it is."""
    offsets = iter([57] * readings)
    return run.falsify(servo_id, lambda r: r._replace(position=r.position + next(offsets, 0)))


@pytest.mark.guard
@pytest.mark.parametrize(("readings", "torque"), [(1, [0]), (2, [1])])
def test_a_rig_that_sinks_as_torque_fades_is_caught_unless_it_is_a_glitch(
    pendulum, readings, torque
):
    run = pendulum().start()
    run.machine.finish()
    sink(run.until(lambda state: state.phase == "easing"), 1, readings).to_end()
    assert run.torque == torque
    assert run.written(reg.TORQUE_LIMIT)[-1] == (1000,)


@pytest.mark.guard
def test_an_arm_that_sinks_once_it_is_limp_gets_its_torque_back():
    run = CoarseRun().start("unfolding")
    run.machine.finish()
    sink(run.until(lambda state: not state.torque_enabled.any()), 2, 2).to_end()
    assert run.written(reg.TORQUE_ENABLE) == [(1,) * 6, (0,) * 6, (1,) * 6]
    assert "nothing supports it (shoulder_lift" in run.said("holding")


@pytest.mark.guard
def test_torque_does_not_fade_while_readings_are_missing(pendulum):
    run = pendulum().start()
    losses = iter([None] * 8)  # longer than settling takes, and too short for a stop
    run.falsify(1, lambda reply: next(losses, reply)).machine.finish()
    assert not run.wait(8 / 25).written(reg.TORQUE_LIMIT)
    assert run.wait(0.2).written(reg.TORQUE_LIMIT)
    run.to_end().assert_parked()


@pytest.mark.guard
def test_a_servo_that_does_not_switch_off_fails_the_run(pendulum):
    run = pendulum().start().lose_writes(reg.TORQUE_ENABLE).interrupt()
    assert "did not confirm torque off" in run.said("torque")
    assert (run.torque, run.machine.failure.kind) == ([1], "holding")


@pytest.mark.guard
def test_a_jaw_is_loosened_half_a_second_before_it_gets_its_torque_limit_back():
    sweep = WIGGLE | {"joint_settings": {"gripper": {"torque_limit": 100}}}
    run = CoarseRun("so101", sweep, ["torque_on"]).start()
    run.machine.finish()
    loosening, limit = run.writes_during(0.6)[:2]
    assert (loosening.address, loosening.names) == (reg.GOAL_POSITION.address, ("gripper",))
    assert (limit.address, limit.names) == (reg.TORQUE_LIMIT.address, ("gripper",))
    assert (limit.time_ns - loosening.time_ns) / 1e9 == pytest.approx(0.5, abs=0.04)
