"""The touch test: it sees a slipped horn, and harms nothing."""

import math

import numpy as np
import pytest
from made_traces import quantities, run, values, zeroed_pendulum
from simulated_run import Run

from so_bench.replay import replay_case

TOUCH = {"kind": "touch", "joints": ["pendulum"], "amplitude_deg": 14, "speed_deg_s": 10}
DATUM = "blocked,deg=6"


def kinds(case):
    return [event.kind for _, event in case.recording.events]


@pytest.fixture(scope="module")
def touched():
    return run([TOUCH, {"kind": "hold", "duration_s": 0.5}], DATUM)


@pytest.mark.parametrize("slip", ["deg=2", "deg=-2", "deg=2,at=0.7"])
def test_a_slip_of_two_degrees_moves_the_datum(touched, slip):
    healthy = values(touched)["touch_deg"]
    assert healthy == pytest.approx(6, abs=0.4)
    slipped = values(run([TOUCH], DATUM, f"slip,{slip}"))["touch_deg"]
    assert slipped - healthy == pytest.approx(-2 if "-" in slip else 2, abs=0.2)


def test_a_slipped_joint_still_reaches_its_goals_without_a_jump():
    recording = run([{"kind": "hold", "duration_s": 2}], "slip,deg=2,at=1.5").recording
    assert np.degrees(np.abs(recording.position - recording.goal)).max() < 0.7


def test_without_a_datum_nothing_was_touched():
    found = quantities(run([TOUCH]))["touch_deg"]
    assert found.value is None
    assert "nothing was touched between 0° and 1" in found.note


def test_a_jammed_joint_has_touched_nothing():
    found = quantities(run([TOUCH], "blocked"))["touch_deg"]
    assert found.value is None
    assert "did not move" in found.note


def test_the_shadow_is_not_blamed_for_the_contact(touched):
    replay = replay_case(touched)
    error_deg = np.degrees(touched.recording.position - replay.shadow_rad)[replay.scored]
    assert len(error_deg) > 20
    assert np.abs(error_deg).max() < 1.5


def test_a_long_press_at_a_high_gain_is_light_and_no_stall():
    far = TOUCH | {"amplitude_deg": 25, "speed_deg_s": 15, "dwell_s": 2.5, "torque_limit": 300}
    case = run([far], DATUM, "supply,volts=12", p=64)
    assert "stop" not in kinds(case)
    assert np.abs(case.recording.load).max() == pytest.approx(0.3)
    assert values(case)["touch_deg"] == pytest.approx(6, abs=0.4)


def test_an_interrupted_touch_does_not_lunge():
    rig = Run(zeroed_pendulum(), {"segments": [TOUCH | {"amplitude_deg": 30}]}, [DATUM], rate_hz=50)
    rig.start("touching").wait(2.8).interrupt().assert_parked()
    assert np.abs(rig.column("load")).max() < 0.3


def test_a_joint_that_gives_way_gets_its_torque_back():
    level = TOUCH | {"pose_deg": {"pendulum": 60}, "torque_limit": 20}
    rig = Run(zeroed_pendulum(), {"segments": [level]}, rate_hz=50).start("touching").to_end()
    assert "gave way" in rig.machine.failure.text
    touching = rig.column("phase") == "touching"
    assert rig.column("position")[touching].min() > math.radians(50)
    assert not any(rig.torque)


def test_an_interrupted_grasp_does_not_tighten():
    faults = ["object,deg=25", "register,joint=gripper,name=torque_limit,value=1000"]
    grip = {"kind": "grip", "open_deg": 5, "speed_deg_s": 90}
    run = Run("so101", {"segments": [grip]}, faults, rate_hz=50).start()
    run.until(lambda state: state.position[5] - state.goal[5] > np.radians(20))
    run.machine.finish()
    assert np.abs(run.wait(0.5).column("load")[:, 5]).max() == pytest.approx(0.5, abs=0.01)
