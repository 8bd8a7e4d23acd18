"""Every service's answer is true of the rig."""

import pytest
from simulated_run import WIGGLE, Run

from so_bench.control.guard import RefusedError
from so_bench.ros.runtime import services


def test_reset_names_what_it_cleared():
    run = Run("pendulum").wait(0.05)
    assert services.reset(run.machine) == "nothing was latched"
    services.stop(run.machine)
    assert services.reset(run.machine) == "cleared stop"


def test_stop_says_holding_only_of_a_rig_with_torque():
    run = Run().start()
    assert services.stop(run.machine) == "holding; call reset to go on"
    assert services.release(run.machine) == "torque is off; call reset to go on"
    assert services.stop(run.machine) == "stopped, with torque off; call reset to go on"
    assert not any(run.torque)


def test_stop_does_not_promise_that_a_sweep_goes_on():
    run = Run("so101", WIGGLE).start()
    assert services.stop(run.machine) == "holding; call reset to end the sweep"
    run.machine.finish()
    assert services.release(run.machine) == "torque is off; the run is ending"


def test_a_second_stop_halts_a_rig_that_has_begun_to_ease_off():
    run = Run().start("unfolding").wait(0.05)
    run.machine.stop()
    run.machine.finish()
    run.until(lambda state: state.phase == "easing")
    assert services.stop(run.machine) == "holding; the run is ending"
    run.to_end()
    assert all(run.torque)


def test_torque_says_whether_anything_happens():
    run = Run().wait(0.05)
    assert services.torque(run.machine, enable=False) == "torque is already off"
    assert services.torque(run.start().machine, enable=True) == "torque is already on"
    assert services.torque(run.machine, enable=False).startswith("parking")
    run.until(lambda state: state.phase == "resting").assert_parked()
    assert services.torque(run.machine, enable=True).startswith("taking torque")
    run.until(lambda state: state.phase == "following")


def test_torque_false_is_refused_where_it_would_leave_the_torque_on():
    run = Run(faults=["torque_on"]).wait(0.05)
    with pytest.raises(RefusedError, match="found holding"):
        run.machine.park()
    with pytest.raises(RefusedError, match="rests is unknown"):
        run.start().machine.park()
    assert run.wait(0.1).states[-1].phase == "following"
    assert all(run.torque)
