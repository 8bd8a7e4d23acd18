import re
from dataclasses import replace

import numpy as np
import pytest
from simulated_run import Run

from so_bench.rig.load import load_rig
from so_bench.sweep.plan import SHIPPED_SWEEPS, load_sweep, shipped_sweeps
from so_bench.sweep.preflight import PAUSE_ABOVE_C, rehearse

STRETCHED = {"shoulder_lift": 70, "elbow_flex": -75, "wrist_flex": 0}


def hold(duration_s=0.5, repeat=1, **pose_deg):
    return {
        "segments": [
            {"kind": "hold", "duration_s": duration_s, "repeat": repeat, "pose_deg": pose_deg}
        ]
    }


@pytest.mark.parametrize("rig", ["so101", "so100", "pendulum"])
@pytest.mark.parametrize("sweep", ["quick", "gate", "identify"])
def test_shipped_sweeps_pass_on_5_v_and_clear_the_table_by_50_mm(rig, sweep):
    rehearsal = rehearse(Run(rig, sweep, ["supply,volts=5"], rate_hz=25).info)
    assert (rehearsal.problems, rehearsal.cooling_s) == ([], 0)
    assert rehearsal.table_clearance_m > 0.05


@pytest.mark.parametrize(
    ("rig", "volts"),
    [
        pytest.param(rig, volts, marks=() if (rig, volts) == ("so101", 5) else pytest.mark.slow)
        for rig in ("so101", "so100", "pendulum")
        for volts in (5, 7.4, 12)
    ],
)
def test_measuring_sweeps_pass_without_a_pause_in_a_gates_minute(rig, volts):
    found = Run(rig, hold(), [f"supply,volts={volts}"], rate_hz=25).info
    for name in shipped_sweeps(found.rig)[len(SHIPPED_SWEEPS) :]:
        sweep = load_sweep(name, found.rig).as_json()
        rehearsal = rehearse(found.model_copy(update={"sweep": sweep}))
        assert (name, rehearsal.problems, rehearsal.cooling_s) == (name, [], 0)
        assert rehearsal.table_clearance_m > 0.05
        assert rehearsal.duration_s <= 60


def touch(joint, amplitude_deg, **pose_deg):
    keys = {"joints": [joint], "amplitude_deg": amplitude_deg, "speed_deg_s": 15}
    sweep = {"segments": [{"kind": "touch", "pose_deg": pose_deg, **keys}]}
    return " ".join(rehearse(Run("so101", sweep, rate_hz=25).info).problems)


def test_a_touch_may_go_up_to_a_limit_but_not_start_near_one():
    assert touch("shoulder_pan", 20, shoulder_pan=105) == ""
    assert "5° inside its limits" in touch("shoulder_pan", 5, shoulder_pan=116)


def test_a_touch_by_a_joint_that_its_load_would_pull_down_is_refused():
    assert re.search("loads elbow_flex .* its torque_limit gives", touch("elbow_flex", 10))


@pytest.mark.parametrize(
    ("pose", "problem"),
    [
        ({"shoulder_pan": 116}, "takes shoulder_pan to 116°.*5° inside its limits"),
        ({"shoulder_lift": 45, "elbow_flex": 20}, "within 20 mm of the table"),
        ({"shoulder_lift": -40, "elbow_flex": 90, "wrist_flex": 90}, "into a collision"),
    ],
)
def test_a_pose_that_would_hit_something_is_refused(pose, problem):
    assert re.search(problem, " ".join(rehearse(Run("so101", hold(**pose)).info).problems))


def test_torque_is_judged_for_this_servo_and_supply():
    rig = load_rig("so101").model_copy(update={"payload_kg": 0.08})
    weak, strong = (
        rehearse(Run(rig, hold(**STRETCHED), [f"supply,volts={v}"]).info) for v in (5, 12)
    )
    assert any("loads shoulder_lift" in each and "1.29" in each for each in weak.problems)
    assert strong.problems == []


def test_a_pendulums_seam_cuts_its_range():
    (problem,) = rehearse(Run("pendulum", "quick", ["seam,deg=50"]).info).problems
    assert "seam" in problem


def test_a_rest_pose_from_any_real_calibration_unfolds(data_dir):
    paths = sorted((data_dir / "calibration").glob("isaac*/so-r-*.json"))
    assert len(paths) >= 5
    for path in paths:
        assert rehearse(Run(load_rig("so101", str(path)), hold()).info).problems == [], path.name


def test_a_long_sweep_pauses_to_cool_parked_with_torque_off():
    run = Run("so101", hold(6, 3, **STRETCHED), ["hot,celsius=54"], rate_hz=10, send=False)
    rehearsal = rehearse(run.info)
    assert rehearsal.problems == []
    assert rehearsal.cooling_s > 60
    assert rehearsal.peak_temperature_c.max() <= PAUSE_ABOVE_C
    # Minutes at rest would show nothing that seconds do not.
    segments = [
        replace(each, cool_before_s=each.cool_before_s // 50) for each in rehearsal.segments
    ]
    run.send(segments)
    run.start().to_end(120).assert_parked()
    cooling = run.column("phase") == "cooling"
    assert cooling.sum() / 10 == sum(each.cool_before_s for each in segments) > 0
    assert not run.column("torque_enabled")[cooling].any()
    assert np.degrees(np.abs(run.column("position")[cooling] - run.rest_rad)).max() < 3
    assert run.machine.failure is None


def test_one_segment_that_overheats_by_itself_is_refused():
    (problem,) = rehearse(Run("so101", hold(120, **STRETCHED), rate_hz=10).info).problems
    assert "heats shoulder_lift" in problem
