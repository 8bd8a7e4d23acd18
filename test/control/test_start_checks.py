"""The checks before a run's first write that no fault of the virtual rig reaches by itself."""

import json

import numpy as np
import pytest
from simulated_run import WIGGLE, CoarseRun
from small_robot import write_rig

from so_bench.bus import registers as reg
from so_bench.control.survey import take_survey
from so_bench.errors import BenchError
from so_bench.rig.clearance import ClearanceChecker
from so_bench.rig.joint_map import JointMap, expected_joint_map
from so_bench.rig.load import load_rig
from so_bench.sweep.preflight import rehearse, rehearse_or_refuse
from so_bench.virtual.simulated import simulated_bus

# Poses in degrees, from which the straight way to the ready pose is blocked.
THROUGH_THE_TABLE = [0, 25, 100, 50, 40, 50]
THROUGH_ITSELF = [-20, 45, 100, 30, 70, 60]


def test_a_robot_without_shapes_or_stated_poses_is_refused_on_hardware_only(tmp_path):
    rig = load_rig(write_rig(tmp_path, "mjcf", shapes=False))
    bench = simulated_bus(rig)
    take_survey(bench.bus, rig)
    bench.port.source = "hardware"
    with pytest.raises(BenchError, match="range_deg of every joint"):
        take_survey(bench.bus, rig)


def test_a_servo_that_seldom_answers_is_refused():
    rig = load_rig("so101")
    bus = simulated_bus(rig).bus
    read = bus.read_telemetry
    bus.read_telemetry = lambda ids: {k: each for k, each in read(ids).items() if k != 3}
    with pytest.raises(BenchError, match=r"elbow_flex \(servo 3\) answered 0 of"):
        take_survey(bus, rig)


@pytest.mark.parametrize("lift_counts", [0, 900])
def test_a_pendulum_that_another_program_holds_up_gives_no_zero(lift_counts):
    rig = load_rig("pendulum")
    bench = simulated_bus(rig)
    bus = bench.bus
    hanging = bus.read_register([1], reg.PRESENT_POSITION)[1]
    bus.write(1, reg.GOAL_POSITION, hanging + lift_counts)
    bus.write(1, reg.TORQUE_ENABLE, 1)
    bench.sleep_until(bench.now_ns() + 2_000_000_000)
    if lift_counts:
        with pytest.raises(BenchError, match="held up"):
            take_survey(bus, rig)
    else:
        assert take_survey(bus, rig).torque_enabled.all()


@pytest.mark.parametrize(
    ("pose_deg", "words"),
    [(THROUGH_THE_TABLE, "would hit the table"), (THROUGH_ITSELF, "would collide")],
)
def test_a_start_from_which_unfolding_hits_something_is_refused(pose_deg, words):
    info = CoarseRun("so101", WIGGLE).info
    assert rehearse_or_refuse(info).problems == []
    assert words in ClearanceChecker(info.rig).find_obstacle(np.radians(pose_deg))
    awkward = info.model_copy(update={"position_rad": np.radians(pose_deg).tolist()})
    with pytest.raises(BenchError, match=f"not safe.*{words} on the way to the ready pose"):
        rehearse_or_refuse(awkward)


def test_a_rehearsal_is_plain_json_and_needs_the_servos_limits():
    info = CoarseRun("pendulum", WIGGLE).info
    figures = json.loads(json.dumps(rehearse(info).as_json(), allow_nan=False))
    assert figures["joints"]["pendulum"]["highest_deg"] == pytest.approx(8, abs=1)
    with pytest.raises(ValueError, match="only a run on servos"):
        rehearse(info.model_copy(update={"calibration": None}))


def test_a_custom_rigs_zeros_come_from_its_file_and_a_short_map_is_refused(tmp_path):
    rig = load_rig(write_rig(tmp_path, "mjcf"))
    joint_map = expected_joint_map(rig)
    assert joint_map == take_survey(simulated_bus(rig).bus, rig).joint_map
    assert joint_map.to_counts(np.zeros(3)).tolist() == [2048, 1500, 2200]
    with pytest.raises(ValueError, match="direction needs a value for each of 3"):
        JointMap.model_validate(joint_map.model_dump() | {"direction": [1]})
