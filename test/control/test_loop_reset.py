"""The stop, release and reset requests."""

import numpy as np
import pytest
from simulated_run import CoarseRun

from so_bench.control.guard import RefusedError


def test_stop_holds_and_latches_and_release_lets_go():
    run = CoarseRun().start().command(shoulder_pan=80).wait(0.1)
    run.machine.stop()
    run.wait(1)
    assert np.degrees(run.states[-1].position[0]) < 25
    assert run.states[-1].phase == "stopped"
    run.machine.release()
    run.wait(0.5)
    assert not any(run.torque)
    with pytest.raises(RefusedError, match="call reset"):
        run.machine.take_torque()
    run.machine.reset()
    assert not any(run.wait(2).torque)
    assert run.start().states[-1].torque_enabled.all()


@pytest.mark.guard
def test_a_stopped_arm_does_not_move_on_an_interrupt_or_a_later_fault():
    run = CoarseRun().start()
    run.machine.stop()
    run.inject("hot,celsius=66")
    where = run.wait(1).servos.position_rad.copy()
    run.interrupt()
    assert run.stops == ["stop", "over_temperature"]
    assert "(over_temperature; hold)" in run.said("stop")
    assert np.abs(run.servos.position_rad - where).max() < 0.01
    assert all(run.torque)


def test_a_stopped_sweep_parks_after_reset_and_does_not_pass():
    run = CoarseRun("so101", "quick").start().wait(1)
    run.machine.stop()
    run.wait(5).machine.reset()
    run.to_end().assert_parked()
    assert run.machine.failure.kind == "stop"


@pytest.mark.guard
def test_reset_after_a_release_that_missed_a_servo_switches_nothing_on():
    run = CoarseRun().start()
    run.inject("silent,joint=gripper,for=0.3")
    run.wait(0.05).machine.release()
    assert run.torque == [0] * 5 + [1]
    run.wait(2).machine.reset()
    assert not any(run.wait(0.2).torque)


@pytest.mark.guard
def test_a_start_up_that_was_stopped_is_finished_after_reset():
    run = CoarseRun("pendulum", faults=["released,deg=9"]).start("zeroing").wait(1)
    run.machine.stop()
    run.wait(0.1).machine.reset()
    run.until(lambda state: state.phase == "following")
    assert np.degrees(run.states[-1].position - run.servos.position_rad) == pytest.approx(0, abs=1)


@pytest.mark.guard
def test_reset_after_a_release_that_reached_no_servo_does_not_drop_the_arm():
    run = CoarseRun().start()
    run.inject("silent,joint=all,for=0.3")
    run.wait(0.05).machine.release()
    run.wait(1).machine.reset()
    assert all(run.wait(0.2).torque)
    assert "reached no servo" in run.said("holding")


def test_parking_that_was_stopped_goes_on_after_reset():
    run = CoarseRun().start()
    run.machine.park()
    run.wait(1.5).machine.stop()
    run.wait(0.2).machine.reset()
    run.until(lambda state: state.phase in ("resting", "following")).assert_parked()


def test_a_refused_reset_stays_latched_and_an_interrupt_then_moves_nothing():
    run = CoarseRun(faults=["zero_offset,joint=wrist_roll,deg=40"]).start()
    run.inject("brownout,joint=wrist_roll")
    run.wait(1.5)
    for degrees in range(0, 151, 5):
        run.servos.mechanics.plant.place(np.array([4]), np.radians([degrees]))
        run.tick()
    with pytest.raises(RefusedError, match="turned across the encoder's seam"):
        run.wait(2).machine.reset()
    assert "servo_reset" in run.stops
    assert np.degrees(run.interrupt().servos.position_rad[4]) == pytest.approx(150, abs=1)
