"""What the tap says, and leaves unscored, when the servos are not what the rig expects."""

import numpy as np
import pytest
from small_robot import write_rig
from tapped_bench import Tapped
from test_tap_states import move, shadowed

from so_bench.bus import registers as reg
from so_bench.model.score import Score
from so_bench.run_description import describe_run
from so_bench.tap.records import Notice, Sample, Table

LIFTING = {"shoulder_lift", "elbow_flex", "wrist_flex"}


def said(tapped):
    """The warnings at the start, and those since."""
    info = describe_run(tapped.rig, tapped.survey, "virtual", 100, None, None)
    return "\n".join([*info.caveats(), *(event.text for event in tapped.events("warning"))])


def unscored(tapped):
    scored = shadowed(tapped)[-1].scored
    return {name for name, each in zip(tapped.rig.joint_names, scored, strict=True) if not each}


@pytest.mark.parametrize(
    ("joint", "lost"),
    [("shoulder_pan", {"shoulder_pan"}), ("gripper", {"gripper"}), ("wrist_flex", LIFTING)],
)
def test_a_wrapped_joint_costs_only_what_depends_on_it(joint, lost):
    tapped = Tapped(f"seam,joint={joint},deg=-95")
    move(tapped, 1.5)
    move(tapped, 1.0, shoulder_pan=20, wrist_roll=20)
    assert unscored(tapped) == lost
    assert f"{joint}: the range" in said(tapped)
    assert tapped.states[-1].phase != "uncalibrated"
    score = Score(tapped.rig)
    for result in shadowed(tapped):
        score.add(result)
    figures = score.figures()
    assert figures["mae_deg"] < 1
    assert (figures["tool_tip_mae_mm"] is None) == (joint != "gripper")


def test_a_joint_that_is_calibrated_anew_is_scored_and_unscores_the_arm_when_limp():
    healthy, tapped = Tapped(), Tapped("seam,joint=elbow_flex,deg=-95")
    for register in (reg.HOMING_OFFSET, reg.MIN_POSITION, reg.MAX_POSITION):
        tapped.bus.write(3, register, healthy.survey.column(register)[2])
    tapped.sleep(0.2)
    move(tapped, 1.5)
    assert unscored(tapped) == set()
    tapped.bus.write(3, reg.TORQUE_ENABLE, 0)
    tapped.sleep(0.05)
    assert len(unscored(tapped)) == 6


def test_a_doubtful_zero_is_warned_of_and_scored():
    tapped = Tapped("register,joint=shoulder_pan,name=min_position,value=1600")
    move(tapped, 1.5)
    assert "shoulder_pan: travels" in said(tapped)
    assert unscored(tapped) == set()


def test_another_servo_model_is_named_and_not_scored():
    tapped = Tapped("register,joint=elbow_flex,name=model,value=1284")
    move(tapped, 1.5)
    assert "elbow_flex (servo 3) is model 1284" in said(tapped)
    assert unscored(tapped) == {"elbow_flex"}


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("supply,volts=12,variant=7v4", "it is a 7.4 V servo"),
        ("gain,joint=wrist_flex,d=5", "wrist_flex (servo 4) has d_gain 5"),
    ],
)
def test_the_checks_of_a_run_are_warnings(fault, words):
    tapped = Tapped(fault)
    tapped.sleep(0.3)
    assert said(tapped).count(words) == 1


def replug(tapped):
    for kind in ("port_lost", "port_back"):
        tapped.tracker.take(Notice(kind, ""))


@pytest.mark.parametrize("is_replugged", [True, False], ids=["adapter", "servo cable"])
def test_another_arm_is_not_scored_until_it_is_read_and_is_named(is_replugged):
    tapped = Tapped()
    move(tapped, 1.5)
    other = Tapped(*(f"register,joint={j},name=min_position,value=800" for j in LIFTING))
    move(other, 1.5)
    tracker, tables = tapped.tracker, [other.bench.bus.read_table(k) for k in range(1, 7)]
    sample = Sample(tapped.now_ns(), {k + 1: each[56:71] for k, each in enumerate(tables)})
    if is_replugged:
        replug(tapped)
        assert tracker.take(sample).contact.all()
    for servo_id in (2, 3, 4, 5, 6, 1):
        tracker.take(Table(servo_id, 0, tables[servo_id - 1]))
        state = tracker.take(sample)
        assert state.phase == "uncalibrated"
    assert tracker.joint_map == other.tracker.joint_map
    assert tracker.take(sample).position == pytest.approx(other.states[-1].position, abs=0.01)
    assert said(tapped).count("may be another arm") == 1


def test_a_replugged_pendulum_keeps_its_zero_without_a_word():
    tapped = Tapped(rig="pendulum")
    goal = tapped.survey.column(reg.PRESENT_POSITION)[0] + 300
    tapped.bus.write(1, reg.GOAL_POSITION, goal)
    tapped.sleep(0.6)
    replug(tapped)
    tapped.sleep(0.6)
    tapped.bus.write(1, reg.GOAL_POSITION, goal)
    tapped.sleep(0.1)
    assert tapped.tracker.joint_map is tapped.survey.joint_map
    assert (unscored(tapped), tapped.events("warning")) == (set(), [])


@pytest.mark.parametrize("is_held", [False, True])
def test_a_pendulums_unknown_zero_is_warned_of_and_unscored_under_torque(is_held):
    tapped = Tapped(*["torque_on"] * is_held, rig="pendulum")
    tapped.sleep(0.1)
    assert "zero is not known" in said(tapped)
    assert bool(unscored(tapped)) == is_held


def test_a_pendulums_stated_zero_is_trusted(tmp_path):
    (tmp_path / "rig.yaml").write_text("kind: pendulum\npendulum: {zero_count: 2000}")
    tapped = Tapped("torque_on", rig=str(tmp_path / "rig.yaml"))
    tapped.sleep(0.1)
    assert "zero" not in said(tapped)
    assert not np.any(tapped.states[-1].contact)


def test_each_joint_gets_its_own_warning():
    tapped = Tapped("encoder,joint=elbow_flex,at=0.2", "encoder,joint=wrist_flex,at=1")
    tapped.sleep(2)
    warnings = [e.data["joints"] for e in tapped.events("warning") if "encoder" in e.data["cause"]]
    assert warnings == [["elbow_flex"], ["elbow_flex", "wrist_flex"]]


@pytest.mark.parametrize("grips", [True, False])
def test_the_rig_says_which_joint_the_shadow_can_lose_in_mid_run(tmp_path, grips):
    joints = {"Hip": {"servo_id": 1}, "neck": {"servo_id": 2, "grips": grips, "lifts": False}}
    tapped = Tapped(rig=write_rig(tmp_path, joints=joints))
    tapped.bus.write(2, reg.MIN_POSITION, tapped.survey.column(reg.MAX_POSITION)[1] - 10)
    tapped.sleep(0.3)
    assert tapped.tracker.joint_map.unscored == ("neck",)
    assert ("until the tap is restarted" in said(tapped)) != grips
