"""Servos and adapters that fall silent, and what is written once they are back."""

import numpy as np
import pytest
from simulated_run import WIGGLE, CoarseRun, Run

from so_bench.bus import registers as reg
from so_bench.control.guard import RefusedError
from so_bench.errors import BenchError


def test_an_impossible_jump_is_marked_invalid():
    run = Run("pendulum").start()
    run.inject("glitch,signal=position,rate=0.1")
    run.wait(5)
    recent = run.column("position")[-500:, 0]
    assert 25 < np.isnan(recent).sum() < 75
    assert np.nanmax(np.abs(recent)) < 0.4
    assert run.stops == []


@pytest.mark.parametrize("joint", ["shoulder_pan", "gripper"])
def test_a_silent_servo_holds_the_arm_and_costs_the_others_nothing(joint):
    run = Run().start()
    run.inject(f"silent,joint={joint}")
    run.wait(2)
    assert run.machine.stops["silence"].joints == (joint,)
    assert run.column("valid")[-190:].sum(axis=0).tolist() == [
        0 if name == joint else 190 for name in run.rig.joint_names
    ]
    assert not run.column("late")[-150:].any()
    assert all(run.torque)
    with pytest.raises(RefusedError, match=f"still no reading from {joint}"):
        run.machine.reset()


def test_a_cable_that_breaks_at_an_angle_ends_a_sweep_holding():
    run = CoarseRun("so101", "quick", ["chain,joint=wrist_roll,beyond_deg=8"]).start().to_end()
    assert run.machine.failure.joints == ("wrist_roll", "gripper")
    assert run.machine.failure.exit_code == 2
    assert "still holding" in run.said("holding")


@pytest.mark.parametrize("reading", ["lock=0", "torque_on=swing"])
def test_a_servo_that_browns_out_stays_limp_until_reset(reading):
    run = CoarseRun(faults=[f"disputed,{reading}"]).start()
    run.inject("brownout,joint=wrist_flex")
    run.wait(3)
    assert run.stops == ["silence", "servo_reset"]
    assert run.torque == run.states[-1].torque_enabled.tolist() == [1, 1, 1, 0, 1, 1]
    where = run.servos.position_rad.copy()
    run.machine.reset()
    run.wait(1)
    assert all(run.torque)
    assert np.degrees(np.abs(run.servos.position_rad - where)).max() < 1
    run.interrupt().assert_parked()


def test_after_the_adapter_returns_reading_resumes_and_motion_waits_for_reset():
    run = CoarseRun().start().command(shoulder_pan=80).wait(0.1)
    run.inject("unplug,for=1")
    run.wait(0.9)
    assert run.stops[0] == "port_lost"
    assert not run.states[-1].valid.any()
    run.wait(1)
    assert run.states[-1].valid.all()
    assert not any(state.writes for state in run.states[-38:])
    with pytest.raises(RefusedError, match="call reset"):
        run.command(shoulder_pan=0)
    held = run.states[-1].position[0]
    run.machine.reset()
    assert run.wait(0.5).states[-1].position[0] == pytest.approx(held, abs=0.01)
    run.command(shoulder_pan=-20).wait(1).interrupt().assert_parked()
    assert run.column("tick").tolist() == list(range(len(run.states)))


def test_a_sweep_whose_adapter_stays_away_ends_by_itself():
    run = CoarseRun("so101", WIGGLE | {"settings": {"p": 8}}).start()
    run.inject("unplug")
    run.to_end(10)
    assert run.machine.failure.kind == "port_lost"
    assert "not put back" in run.said("setting")


@pytest.mark.parametrize("name", ["homing_offset", "min_position", "max_position"])
@pytest.mark.parametrize("gap", ["unplug,for=1", "silent,joint=all,for=1"])
def test_another_arm_under_the_same_device_name_gets_no_write(name, gap):
    run = CoarseRun().start()
    own = run.servos.register(reg.REGISTERS[name])[2]
    run.inject(gap)
    run.wait(0.7).inject(f"register,joint=elbow_flex,name={name},value={own - 9},for=3")
    run.wait(1)
    for request in (run.machine.reset, run.machine.release):
        with pytest.raises(BenchError):
            request()
    assert f"elbow_flex has {name} {own - 9}" in run.machine.stops["other_rig"].text
    assert not any(state.writes for state in run.wait(1).states[-60:])
    assert all(run.torque)
    assert run.wait(4).states[-1].valid.all()  # the first arm is back
