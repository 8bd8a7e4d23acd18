"""Is this the rig that the user thinks it is, on a supply that it can take?"""

import numpy as np
import pytest
from doctor_bench import Bench
from simulated_run import WIGGLE, Run
from test_register_checks import GRIPPER_FROM_FACTORY, holding, named, refusal, survey

from so_bench.bus import registers as reg
from so_bench.doctor.examine import lone_servo_rig
from so_bench.doctor.probe.run import run_probe
from so_bench.rig.load import load_rig

TRIGGER = holding("gripper", max_position=2031 + 1229)  # 108°
NEW_GAIN = holding("all", p_gain=32)


def kinds(bench):
    return [(each.kind, each.joint) for each in bench.examine().findings]


def test_a_servo_that_reads_no_voltage_is_blamed_and_not_the_supply():
    bench = Bench("so101", "voltage_reading,joint=wrist_flex")
    assert kinds(bench) == [("odd_voltage_reading", "wrist_flex")]
    message = refusal(bench)
    assert named(message) == ["wrist_flex"]
    assert "reads 0 V (register 62)" in message
    assert "replace the servo" in message


@pytest.mark.parametrize("rig", ["so101", "pendulum"])
def test_a_voltage_limit_of_120_on_a_12_v_supply_is_a_question(rig):
    bench = Bench(rig, "supply,volts=11.9,variant=7v4", *holding("all", max_voltage=120))
    (question,) = survey(bench).questions
    assert "can burn out a 7.4 V one" in question
    assert "label" in question
    assert kinds(bench) == [("unsure_variant", name) for name in bench.rig.joint_names]


def test_a_voltage_limit_of_120_on_a_low_supply_gets_the_weaker_ratings():
    bench = Bench("so101", *holding("all", max_voltage=120))
    found = survey(bench)
    assert found.questions == ()
    assert {each.name for each in found.servo_types(bench.rig)} == {"sts3215-7v4"}


@pytest.mark.parametrize("signs", [TRIGGER, NEW_GAIN, TRIGGER + NEW_GAIN])
def test_a_leader_arm_is_a_question(signs):
    bench = Bench("so101", *GRIPPER_FROM_FACTORY, *signs)
    (question,) = survey(bench).questions
    assert "may be a leader arm" in question
    assert ("leader_arm", "gripper") in kinds(bench)


@pytest.mark.parametrize(
    ("rig", "faults"),
    [
        ("so101", []),
        ("so100", []),
        ("pendulum", []),
        ("so101", ["supply,volts=12"]),
        ("so101", NEW_GAIN),
        pytest.param("so101", TRIGGER, id="a jaw that was not opened fully"),
        pytest.param("so101", GRIPPER_FROM_FACTORY, id="older LeRobot"),
    ],
)
def test_a_follower_raises_no_question(rig, faults):
    assert survey(Bench(rig, *faults)).questions == ()


def test_an_arm_is_not_swept_as_a_pendulum():
    bench = Bench("so101")
    assert "(ID 2, 3, 4, 5, 6)" in refusal(bench, load_rig("pendulum"))
    assert "--rig so101" in refusal(bench, lone_servo_rig(5))
    assert bench.writes == []


def test_an_arm_may_share_its_bus():
    bench = Bench("so101")
    five_joints = bench.rig.model_copy(update={"joints": bench.rig.joints[:5]})
    bench.servos[5].store({reg.ID: 7})
    assert survey(bench, five_joints).warnings == ()


def test_a_sweep_runs_on_servos_whose_acceleration_cap_is_read_only():
    faults = ["disputed,factory_writes=ignored", *holding("all", max_acceleration=50)]
    settings = {"acceleration": 254, "max_acceleration": 254}
    run = Run("so101", WIGGLE | {"settings": settings}, faults).start().wait(0.05)
    assert run.states[-1].settings.acceleration == (50,) * 6
    run.to_end().assert_parked()
    assert run.machine.failure is None


def test_the_probe_does_not_spin_a_servo_that_was_turned_across_the_seam():
    bench = Bench("pendulum", *holding("all", max_acceleration=20))
    bench.servos.mechanics.plant.place(np.array([0]), np.radians([360.0]))
    bench.simulated.sleep(0.2)
    before, found = bench.memory(), bench.examine()
    probe = run_probe(bench.port, found, found.servos[0])
    assert "power-cycle" in probe.stopped_by
    assert reg.GOAL_POSITION.address not in [address for _, address, _ in bench.writes]
    assert (probe.not_restored, bench.memory()) == ([], before)
