"""Joints that are blocked, hot, overloaded or badly supplied, and the right outcome of each."""

import numpy as np
import pytest
from simulated_run import CoarseRun

from so_bench.bus import registers as reg
from so_bench.bus.registers import Status


@pytest.mark.parametrize("volts", [5, 12])
def test_a_blocked_joint_stops_pushing_before_the_firmware_trips(volts):
    run = CoarseRun(faults=[f"supply,volts={volts}", "blocked,joint=shoulder_pan,deg=10"]).start()
    run.command(shoulder_pan=60).wait(4)
    assert run.machine.stops["stall"].joints == ("shoulder_pan",)
    assert not run.column("status").any()
    assert abs(run.states[-1].load[0]) < 0.1
    assert all(run.torque)


def test_a_blocked_pendulum_is_released():
    run = CoarseRun("pendulum").start()
    run.inject("blocked,deg=20")
    run.command(pendulum=80).wait(3)
    assert (run.stops, run.torque) == (["stall"], [0])


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        ("hot,joint=elbow_flex,celsius=67", "over_temperature"),
        ("supply,volts=5.5", "under_voltage"),
        ("supply,volts=9.3", "over_voltage"),
        ("overload,joint=wrist_flex", "overload"),
    ],
)
def test_heat_voltage_and_error_bits_park_and_release_every_servo(fault, kind):
    run = CoarseRun("so101", "quick").start()
    run.inject(fault)
    run.to_end().assert_parked()
    assert kind in run.stops
    assert run.machine.failure.exit_code == 1
    assert not run.machine.playback.is_complete


@pytest.mark.parametrize("clears", ["demand", "goal", "power"])
def test_a_grasp_is_contact_not_a_fault_and_its_overload_is_cleared_or_reported(clears):
    run = CoarseRun(faults=["object,deg=15", f"disputed,overload_clears={clears}"]).start()
    run.command(gripper=-8).wait(4)
    assert run.stops == []
    assert run.states[-1].contact.tolist() == [False] * 5 + [True]
    assert run.column("status")[:, 5].any() or clears == "goal"
    run.interrupt().assert_parked()
    is_left = bool(run.servos.register(reg.STATUS)[5] & Status.OVERLOAD)
    assert is_left == (clears == "power") == ("power-cycle" in run.said("servo_error"))


def test_a_jaw_that_heats_on_a_hard_stop_is_released_before_it_burns():
    faults = ["object,deg=15", "register,joint=gripper,name=overload_threshold,value=100"]
    run = CoarseRun(faults=[*faults, "hot,joint=gripper,celsius=62"], rate_hz=20).start()
    run.command(gripper=-10).until(lambda state: not state.torque_enabled.any(), 120)
    assert run.stops == ["over_temperature"]
    assert run.column("temperature")[:, 5].max() < 70


def test_every_joint_that_pushes_is_relieved_and_the_first_to_stall_is_named():
    run = CoarseRun(
        faults=["blocked,joint=shoulder_pan,deg=10", "blocked,joint=wrist_roll,deg=10"]
    ).start()
    run.command(shoulder_pan=60).wait(1).command(wrist_roll=60).wait(4)
    assert run.machine.stops["stall"].joints == ("shoulder_pan",)
    assert np.abs(run.states[-1].load[[0, 4]]).max() < 0.1
