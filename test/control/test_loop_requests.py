"""Requests that come at the wrong moment, and what is written for each: mostly nothing."""

import numpy as np
import pytest
from simulated_run import WIGGLE, CoarseRun

from so_bench.bus import registers as reg
from so_bench.control.guard import RefusedError
from so_bench.control.stops import Reaction, Stop

pytestmark = pytest.mark.guard


def test_deactivating_ends_a_sweep_parked(pendulum):
    run = pendulum(WIGGLE).start().wait(0.2)
    run.machine.deactivate()
    with pytest.raises(RefusedError, match="the run is ending"):
        run.machine.activate()
    run.to_end().assert_parked()
    assert run.machine.failure.kind == "cut_short"


def test_a_stopped_rig_gets_no_write_from_a_second_stop_or_from_deactivating(pendulum):
    run = pendulum().start()
    assert run.machine.is_following
    run.machine.stop()
    run.wait(0.2).machine.stop()
    run.machine.deactivate()
    assert run.writes_during(0.5) == []
    assert (run.torque, run.machine.is_following) == ([1], False)


def test_taking_torque_again_and_a_needless_reset_leave_a_motion_alone(pendulum):
    run = pendulum().start().command(pendulum=30).wait(0.04)
    run.machine.take_torque()
    assert run.machine.reset() == []
    writes = run.writes_during(0.5)
    assert {write.address for write in writes} == {reg.GOAL_POSITION.address}
    assert np.degrees(writes[-1].values) == pytest.approx([30], abs=0.1)


def test_parking_is_not_interrupted_by_a_request_for_torque(pendulum):
    run = pendulum().start()
    run.machine.park()
    with pytest.raises(RefusedError, match="parking; wait"):
        run.machine.take_torque()
    run.until(lambda state: state.phase == "resting")
    assert run.torque == [0]


def test_parking_for_a_fault_is_interrupted_by_neither_reset_nor_the_end_of_the_run(pendulum):
    run = pendulum().start()
    run.inject("hot,celsius=67")
    run.until(lambda state: state.phase == "parking")
    with pytest.raises(RefusedError, match="parking; wait"):
        run.machine.reset()
    run.interrupt().assert_parked()


def test_an_arm_whose_rest_is_unknown_is_never_let_go():
    run = CoarseRun(faults=["torque_on"]).wait(0.04)
    with pytest.raises(RefusedError, match="found holding"):
        run.machine.park()
    assert run.writes_during(0.1) == []
    with pytest.raises(RefusedError, match="where it rests is unknown"):
        run.start().machine.park()
    run.machine.stop()
    run.interrupt()
    assert all(run.torque)
    assert not run.written(reg.TORQUE_LIMIT)


def test_a_joint_that_stalls_after_another_is_relieved_too_and_only_once():
    run = CoarseRun(faults=["torque_on"]).start().wait(0.3)
    relieved = []
    for joint in ("shoulder_pan", "wrist_roll", "wrist_roll"):
        run.machine.trip(Stop("stall", Reaction.HOLD, "is stuck", (joint,)))
        relieved.append([write.names for write in run.writes_during(0.04)])
    assert relieved == [[("shoulder_pan",)], [("shoulder_pan", "wrist_roll")], []]


def test_nothing_is_written_once_the_run_is_over(pendulum):
    run = pendulum().start()
    run.machine.abort()
    run.to_end(0.2).machine.release()
    assert (run.writes_during(0.1), run.torque) == ([], [1])


def test_giving_up_the_port_puts_the_lock_back(pendulum):
    run = pendulum(faults=["register,name=lock,value=0"]).start()
    assert run.registers()["lock"] == [1]
    run.machine.put_back()
    assert run.registers() == run.found


def test_the_events_are_handed_over_once(pendulum):
    run = pendulum().start()
    assert [event.kind for event in run.loop.take_events()] == ["torque", "following"]
    assert run.loop.take_events() == []


def test_a_deactivated_rig_parks_and_takes_no_torque(pendulum):
    run = pendulum().start()
    run.machine.deactivate()
    run.until(lambda state: state.phase == "resting")
    with pytest.raises(RefusedError, match="not active"):
        run.machine.take_torque()
    assert (run.writes_during(0.7), run.torque) == ([], [0])


def test_a_stopped_sweep_takes_no_torque_and_plays_no_row_after_reset(pendulum):
    run = pendulum(WIGGLE).start()
    run.machine.stop()
    with pytest.raises(RefusedError, match="call reset first"):
        run.machine.take_torque()
    run.wait(0.1).machine.reset()
    run.to_end().assert_parked()
    assert run.column("sweep_tick").max() == 0


def test_a_fault_that_outlasts_parking_is_told_at_the_end(pendulum):
    run = pendulum(WIGGLE).start()
    run.falsify(1, lambda reply: reply._replace(status=int(reg.Status.OVERLOAD)))
    run.until(lambda state: state.phase == "parking").machine.deactivate()
    run.machine.trip(Stop("over_voltage", Reaction.PARK, "gets too high a voltage"))
    run.to_end().assert_parked()
    assert "pendulum still reports a fault" in run.said("servo_error")


def test_a_joint_that_never_moved_fails_its_sweep_after_parking(pendulum):
    run = pendulum({"segments": [WIGGLE["segments"][0] | {"levels_deg": [8, -8]}]})
    run.falsify(1, lambda reply: reply._replace(position=2020)).start().to_end()
    assert (run.machine.failure.kind, run.torque) == ("no_motion", [0])


def test_avoiding_collisions_leaves_a_free_motions_goals_alone(pendulum):
    runs = [pendulum(avoid_collisions=each).start().command(pendulum=30) for each in (True, False)]
    avoiding, warning = (run.wait(0.4).written(reg.GOAL_POSITION) for run in runs)
    assert avoiding == warning
    assert np.degrees(avoiding[-1]) == pytest.approx([30], abs=0.1)
