"""What the tap makes of the client's writes."""

import numpy as np
import pytest
from tapped_bench import IDS, Tapped, ask, frame, goal_write

from so_bench.bus import registers as reg
from so_bench.bus.servo_side.request_parser import Instruction
from so_bench.model.parameters import load_model
from so_bench.model.shadow import Shadow
from so_bench.state import GOAL_ADDRESS
from so_bench.tap.records import Sample

GOAL = tuple(reg.GOAL_POSITION.encode(2100))
CALIBRATION = (reg.HOMING_OFFSET, reg.MIN_POSITION, reg.MAX_POSITION)


def goal_writes(tapped):
    return [w for state in tapped.states for w in state.writes if w.address == GOAL_ADDRESS]


def move(tapped, duration_s, **angles_deg):
    """To the ready pose, but for `angles_deg`."""
    goal_rad = [
        np.radians(angles_deg[joint.name]) if joint.name in angles_deg else joint.ready_rad
        for joint in tapped.rig.joints
    ]
    counts = tapped.tracker.joint_map.to_counts(goal_rad).tolist()
    tapped.write(goal_write(dict(zip(IDS, counts, strict=True))))
    tapped.sleep(duration_s)


def shadowed(tapped):
    shadow = Shadow(tapped.rig, load_model("sts3215-7v4"), short_horizon=False)
    return [shadow.step(state) for state in tapped.states]


@pytest.mark.parametrize(
    "frames",
    [
        [goal_write({1: 2100, 77: 5})],
        [frame(1, Instruction.WRITE, 42, *GOAL)],
        [frame(254, Instruction.WRITE, 42, *GOAL)],
        [frame(1, Instruction.WRITE, 41, 50, *GOAL, 0, 0, 0, 0)],
        [frame(1, Instruction.HELD_WRITE, 42, *GOAL), frame(254, Instruction.ACTION)],
    ],
    ids=["sync", "plain", "broadcast", "several registers", "held"],
)
def test_every_kind_of_goal_write_arrives_with_its_own_time(frames):
    tapped = Tapped(rig="pendulum")
    for each in frames:
        tapped.sleep(0.035)
        sent_ns = tapped.now_ns()
        tapped.write(each)
    tapped.sleep(0.05)

    (goal_rad,) = tapped.tracker.joint_map.to_radians([2100])
    assert goal_writes(tapped) == [(sent_ns, GOAL_ADDRESS, ("pendulum",), (goal_rad,))]
    assert tapped.bench.servos.register(reg.GOAL_POSITION) == [2100]
    for state in tapped.states:
        assert state.torque_enabled[0] == (state.goal[0] == goal_rad) == (state.time_ns > sent_ns)


def test_goals_between_two_ticks_are_all_kept_and_cut_to_the_servos_limits():
    tapped = Tapped()
    for counts in (2000, 2100, 4095):
        tapped.write(goal_write({1: counts}))
        tapped.sleep(0.002)
    tapped.sleep(0.05)

    (state,) = (state for state in tapped.states if state.writes)
    assert np.diff([write.time_ns for write in state.writes]).tolist() == [2_000_000] * 2
    assert state.writes[-1].values == (tapped.tracker.joint_map.upper_rad[0],)
    assert tapped.bench.servos.register(reg.GOAL_POSITION)[0] == 4095


def test_settings_and_torque_follow_the_writes_and_then_the_servos():
    tapped = Tapped("disputed,factory_writes=ignored")
    most = tapped.survey.settings.max_acceleration
    tapped.bus.write(2, reg.P_GAIN, 24)
    tapped.bus.write(2, reg.MAX_ACCELERATION, 7)
    tapped.bus.write(5, reg.TORQUE_ENABLE, 1)
    tapped.sleep(0.15)
    state = tapped.states[-1]
    assert state.settings.p == (16, 24, 16, 16, 16, 16)
    assert state.settings.max_acceleration == most
    assert state.torque_enabled.tolist() == [False] * 4 + [True, False]
    assert state.goal[4] == pytest.approx(state.position[4], abs=0.01)

    tapped.bench.inject("brownout")
    tapped.sleep(1.1)
    assert tapped.states[-1].settings.p == (16,) * 6
    assert not tapped.states[-1].torque_enabled.any()


@pytest.mark.parametrize(
    "writes",
    [
        [(reg.MAX_ACCELERATION, 50), (reg.ACCELERATION, 254), (reg.MAX_ACCELERATION, 254)],
        [(reg.ACCELERATION, 20), (reg.GOAL_VELOCITY, 300), (reg.MODE, 1), (reg.MODE, 0)],
    ],
    ids=["clipped", "zeroed by a change of mode"],
)
def test_the_ramp_is_the_servos_own_even_before_it_is_read_back(writes):
    tapped = Tapped(rig="pendulum")
    tapped.relay.is_polling = False
    for register, value in writes:
        assert tapped.bus.write(1, register, value) == 0
    settings = tapped.tracker.take(Sample(tapped.now_ns(), {})).settings
    servo = tapped.bench.servos[0]
    assert settings.ramp == (servo.ramp,)
    assert settings.goal_velocity == (servo[reg.GOAL_VELOCITY],)


def test_an_uncalibrated_arm_is_calibrated_through_the_tap_and_then_scored():
    calibrated = Tapped()
    tapped = Tapped("uncalibrated")
    tapped.sleep(0.1)
    assert "not calibrated" in tapped.survey.joint_map.caveats[0]
    assert {state.phase for state in tapped.states} == {"uncalibrated"}
    assert all(state.contact.all() for state in tapped.states)

    for k, servo_id in enumerate(IDS):
        for register in CALIBRATION:
            assert tapped.bus.write(servo_id, register, calibrated.survey.column(register)[k]) == 0
    tapped.sleep(0.2)
    assert len(tapped.events("calibration")) == 1
    assert tapped.tracker.joint_map == calibrated.survey.joint_map
    assert all(state.valid.all() for state in tapped.states)
    assert tapped.states[-1].position == pytest.approx(calibrated.survey.position_rad, abs=0.02)
    move(tapped, 1.5)
    last = shadowed(tapped)[-1]
    assert last.scored.all()
    assert np.degrees(np.abs(last.error)).max() < 3


def test_a_new_zero_under_torque_is_unscored_until_the_next_goal():
    tapped = Tapped()
    move(tapped, 1.2)
    assert not tapped.states[-1].contact.any()
    ticks = len(tapped.states)
    tapped.bus.write(1, reg.MIN_POSITION, tapped.survey.column(reg.MIN_POSITION)[0] + 200)
    tapped.sleep(0.2)
    assert all(state.contact.all() for state in tapped.states[ticks + 1 :])
    assert tapped.tracker.joint_map.zero_count[0] == tapped.survey.joint_map.zero_count[0] + 100
    move(tapped, 0.1)
    assert not tapped.states[-1].contact.any()


def test_a_folded_arm_is_unscored_and_a_grasp_is_contact():
    tapped = Tapped("object,deg=15")
    # Well inside the limits, so that it is not the stops that are noticed.
    move(tapped, 0.8, shoulder_lift=-96, elbow_flex=90, wrist_flex=55)
    assert tapped.states[-1].torque_enabled.all()
    assert not any(result.scored.any() for result in shadowed(tapped))
    move(tapped, 1.2)
    move(tapped, 2.5, gripper=0)

    assert tapped.states[-1].contact.tolist() == [False] * 5 + [True]
    assert shadowed(tapped)[-1].scored.tolist() == [True] * 5 + [False]
    assert tapped.events("warning") == []


def test_a_stall_is_warned_of_once_and_the_servo_keeps_its_goal():
    tapped = Tapped("blocked", rig="pendulum")
    assert len(ask(tapped, frame(1, Instruction.WRITE, 42, 0, 10), 6)) == 6
    tapped.sleep(1.95)
    assert [event.data["cause"] for event in tapped.events("warning")].count("stall") == 1
    assert tapped.bench.servos.register(reg.TORQUE_ENABLE) == [1]
    assert tapped.bench.servos.register(reg.GOAL_POSITION) == [2560]
