"""An arm that is commanded into things: contact, heat, stalls, collisions."""

import numpy as np
import pytest
from simulated_run import CoarseRun, Run

from so_bench.bus.registers import Status

ABOVE_THE_TABLE = {"elbow_flex": 10, "wrist_flex": 40}


def causes(run, kind="warning"):
    return [(event.data["cause"], event.joint) for event in run.events if event.kind == kind]


def ease(run, seconds, **degrees):
    goals = np.radians([list(degrees.values())])
    run.machine.commands.trajectory(list(degrees), np.array([seconds]), goals, None, age_s=0)
    return run.wait(seconds)


@pytest.mark.guard
def test_a_joint_leaning_on_the_table_is_flagged_and_warned_of_while_it_is_cool():
    run = CoarseRun().start().command(**ABOVE_THE_TABLE).wait(1)
    ease(run, 4, shoulder_lift=31).wait(2)
    state = run.states[-1]
    assert state.contact[1]
    assert ("contact", "shoulder_lift") in causes(run)
    assert state.temperature.max() < 45
    assert run.stops == []
    run.command(shoulder_lift=-45).wait(1.5)
    assert not run.states[-1].contact.any()


def test_a_joint_stepped_into_the_table_stalls_before_the_firmware_trips():
    run = CoarseRun().start().command(**ABOVE_THE_TABLE).wait(1)
    run.command(shoulder_lift=31).wait(5)
    assert run.stops == ["stall"]
    assert run.machine.stops["stall"].joints == ("shoulder_lift",)
    assert not run.column("status").any()
    assert all(run.torque)


@pytest.mark.parametrize(("volts", "kg"), [(5, 0.05), (7.4, 0.2), (12, 0.4)])
def test_a_payload_is_no_contact_and_no_stop(volts, kg):
    run = CoarseRun(faults=[f"supply,volts={volts}", f"payload,kg={kg}"]).start()
    began = len(run.states)
    for pose in ({"shoulder_lift": 10, "elbow_flex": -10, "wrist_flex": 0}, {"shoulder_lift": -30}):
        ease(run, 2, **pose).wait(2)
    assert run.stops == []
    assert not run.column("contact")[began:].any()
    assert "contact" not in dict(causes(run))


def test_a_heavy_load_is_warned_of_and_carried():
    run = CoarseRun(faults=["supply,volts=12", "payload,kg=0.4"]).start()
    ease(run, 2, shoulder_lift=60, elbow_flex=-70, wrist_flex=0).wait(4)
    assert causes(run) == [("strain", "elbow_flex")]
    assert run.stops == []


def test_heat_is_warned_of_once_before_it_stops_the_arm_and_both_give_the_reading():
    run = CoarseRun().start()
    run.inject("hot,joint=elbow_flex,celsius=62")
    assert causes(run.wait(2)) == [("warm", "elbow_flex")]
    assert "elbow_flex is at 62 °C" in run.said("warning")
    run.inject("hot,joint=elbow_flex,celsius=68")
    assert "elbow_flex is at 68 °C" in run.wait(1).said("stop")


def test_an_overload_is_named():
    run = CoarseRun().start()
    run.inject("overload,joint=wrist_flex")
    assert run.wait(1).stops == ["overload"]
    assert "wrist_flex is overloaded" in run.said("stop")
    assert run.states[-1].status[3] == Status.OVERLOAD


@pytest.mark.parametrize("volts", [5, 7.4, 12])
@pytest.mark.parametrize("fault", ["blocked,joint=elbow_flex", "blocked,joint=elbow_flex,deg=60"])
def test_a_blocked_elbow_is_blamed_on_the_elbow(fault, volts):
    run = CoarseRun("so101", "quick", [f"supply,volts={volts}", fault])
    run.machine.activate()
    run.to_end()
    assert {joint for _, joint in causes(run, "stop")} == {"elbow_flex"}


def test_a_jam_in_a_sweep_stays_scored():
    run = CoarseRun("so101", "quick").start()
    run.inject("blocked,joint=shoulder_pan")
    run.wait(3)
    assert not run.column("contact")[run.column("phase") == "sweeping"].any()


def test_a_jaw_that_never_moves_fails_the_sweep():
    run = CoarseRun("so101", "quick", ["blocked,joint=gripper"]).start().to_end()
    failure = run.machine.failure
    assert (failure.kind, failure.joints, failure.exit_code) == ("no_motion", ("gripper",), 1)
    assert causes(run, "stop") == causes(run) == [("no_motion", "gripper")]
    run.assert_parked()


@pytest.mark.slow
@pytest.mark.parametrize("sweep", ["quick", "gate"])
@pytest.mark.parametrize("joint", ["shoulder_pan", "wrist_flex", "wrist_roll"])
def test_any_joint_that_never_moves_fails_a_sweep_on_the_weakest_supply(sweep, joint):
    run = CoarseRun("so101", sweep, ["supply,volts=5", f"blocked,joint={joint}"])
    run.machine.activate()
    failure = run.to_end(120).machine.failure
    assert (failure.joints, failure.exit_code) == ((joint,), 1)


def test_a_joint_that_is_freed_in_time_does_not_fail_the_run():
    run = CoarseRun(faults=["blocked,joint=gripper,for=6"]).start().wait(3).interrupt()
    assert causes(run) == [("no_motion", "gripper")]
    assert run.machine.failure is None


def test_stop_ends_a_motion_and_a_push_and_keeps_a_grasp():
    faults = ["object,deg=15", "blocked,joint=wrist_roll,deg=10"]
    run = Run(faults=faults).start().command(gripper=0, wrist_roll=60).wait(0.8)
    run.command(shoulder_pan=80).wait(0.25).machine.stop()
    where = run.servos.position_rad.copy()
    state = run.wait(1).states[-1]
    assert abs(np.degrees(state.position[0] - where[0])) < 2
    assert abs(state.load[4]) < 0.1
    assert abs(state.load[5]) > 0.3


def test_parking_keeps_a_grasp_until_the_arm_is_down():
    run = CoarseRun().start()
    run.inject("object,deg=15")
    run.command(gripper=5).wait(1).interrupt()
    jaw_deg = np.degrees(run.column("position")[run.column("phase") == "parking", 5])
    assert jaw_deg.max() < 17
    run.assert_parked()


INTO_THE_TABLE = {"shoulder_lift": 40, **ABOVE_THE_TABLE}
INTO_ITSELF = {"shoulder_lift": -60, "elbow_flex": 95, "wrist_flex": 94}


@pytest.mark.parametrize(
    ("pose", "words"), [(INTO_THE_TABLE, "of the table"), (INTO_ITSELF, "into a collision")]
)
def test_a_command_into_an_obstacle_is_warned_of_once_and_followed(pose, words):
    run = CoarseRun().start().command(**pose).wait(1)
    assert run.kinds().count("collision") == 1
    assert words in run.said("collision")
    assert np.degrees(run.states[-1].goal[1:4]) == pytest.approx(list(pose.values()), abs=0.1)


@pytest.mark.parametrize("volts", [5, 12])
@pytest.mark.parametrize("pose", [INTO_THE_TABLE, INTO_ITSELF])
def test_with_avoidance_the_arm_stops_short_and_can_still_grip_and_back_off(pose, volts):
    from so_bench.rig.clearance import ClearanceChecker

    run = Run(faults=[f"supply,volts={volts}"], rate_hz=50, avoid_collisions=True).start()
    run.command(**pose).wait(2)
    checker = ClearanceChecker(run.rig)
    clearances = [checker.check(each) for each in run.column("position")[-100:]]
    assert min(each.table_m for each in clearances) > 0.005
    assert max(each.overlap_m for each in clearances) < 0.002
    assert "stops short" in run.said("collision")
    run.command(shoulder_lift=-45, elbow_flex=0, wrist_flex=45).wait(1.5)
    assert np.degrees(run.states[-1].goal[1:4]) == pytest.approx([-45, 0, 45], abs=0.1)
    assert run.stops == []


@pytest.mark.guard
def test_a_slow_trajectory_into_the_table_is_warned_of_as_it_starts():
    run = CoarseRun().start()
    goals = np.radians([list(INTO_THE_TABLE.values())])
    run.machine.commands.trajectory(list(INTO_THE_TABLE), np.array([10.0]), goals, None, age_s=0)
    assert "of the table" in run.wait(0.2).said("collision")


def test_ordinary_commands_raise_no_warning():
    run = CoarseRun().start().command(shoulder_pan=60, shoulder_lift=0, gripper=80).wait(1)
    run.command(shoulder_pan=-60, elbow_flex=-60, wrist_roll=90).wait(2).interrupt()
    assert not [event for event in run.events if event.level]


@pytest.mark.slow
def test_a_real_arm_presses_only_where_it_touches_and_gets_no_other_warning(data_dir):
    from so_bench.bus.registers import DUTY_PER_RAD
    from so_bench.control.cautions import Cautions
    from so_bench.control.contact import ContactDetector
    from so_bench.recording.case import CaseMaker
    from so_bench.recording.inputs import find_inputs
    from so_bench.rig.clearance import ClearanceChecker

    maker, far_rad = CaseMaker("so101", supply_v=12), np.full(6, 9.0)
    heights_m, others, warned = [], set(), set()
    for case in (maker.make(r) for f in find_inputs([data_dir / "so101"]) for r in f.read()):
        contacts, cautions = ContactDetector(case.rig), Cautions(case.rig)
        checker = ClearanceChecker(case.rig)
        for state in case.recording.states():
            state.load = (DUTY_PER_RAD * 16 * (state.goal - state.position)).clip(-1, 1)
            contacts.update(state, -far_rad, far_rad)
            warned |= {event.data["cause"] for event in cautions.check(state, contacts.pressing)}
            if contacts.pressing[1:4].any():
                heights_m.append(checker.check(state.position).table_m)
            elif contacts.pressing.any():
                others.add(case.recording.name)
    assert len(heights_m) > 1000
    assert max(heights_m) < -0.045  # that arm is mounted 50 mm above its bench
    assert (others, warned) == ({"single_joint_wrist_roll"}, {"contact"})


@pytest.mark.parametrize("kg", [0, 0.2])
def test_stop_does_not_drop_an_arm_that_is_lifting(kg):
    run = Run(faults=[f"payload,kg={kg}"], rate_hz=50).start()
    run.command(shoulder_lift=20, elbow_flex=-40, wrist_flex=0).wait(1.5)
    run.machine.commands.trajectory(
        ["shoulder_lift"], np.array([2.0]), np.zeros((1, 1)), None, age_s=0
    )
    run.wait(1).machine.stop()
    where = run.servos.position_rad.copy()
    assert np.degrees(run.wait(1).servos.position_rad - where)[1:4].max() < 0.5
