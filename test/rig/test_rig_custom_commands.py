"""Whole jobs on a custom rig, from its rig file alone."""

import numpy as np
import pytest
import yaml
from simulated_run import Run
from small_robot import JOINTS, write_rig

from so_bench import api
from so_bench.check.kinds import review_file
from so_bench.connection import connect
from so_bench.control.survey import take_survey
from so_bench.doctor.examine import examine
from so_bench.doctor.hints import joint_hints
from so_bench.doctor.probe.choice import choose_servo
from so_bench.errors import BenchError
from so_bench.rig.load import load_rig
from so_bench.virtual.simulated import simulated_bus

LEG = ("hip_yaw", "hip_roll", "hip_pitch", "knee", "ankle")
DUCK_JOINTS = (
    *(f"{side}_{name}" for side in ("left", "right") for name in LEG),
    *("neck_pitch", "head_pitch", "head_yaw", "head_roll"),
)


@pytest.mark.parametrize("source", ["hardware", "relayed"])
def test_without_shapes_hardware_moves_only_within_what_is_stated(tmp_path, source):
    unstated = load_rig(write_rig(tmp_path, shapes=False))
    bench = simulated_bus(unstated)
    bench.port.source = source
    with pytest.raises(BenchError, match="Missing: range_deg of every joint"):
        take_survey(bench.bus, unstated)

    poses = {"range_deg": [0, 20], "ready_deg": 10, "folded_deg": 0}
    joints = {name: keys | poses for name, keys in JOINTS.items()}
    run = Run(load_rig(write_rig(tmp_path, shapes=False, joints=joints)), bench=bench, rate_hz=50)
    run.start().command(Hip=50, knee=50).wait(1)
    assert np.degrees(np.nanmax(run.column("goal"), axis=0)[:2]) == pytest.approx(20, abs=0.1)


def test_the_doctor_passes_it_and_probes_no_loaded_joint(tmp_path):
    rig = load_rig(write_rig(tmp_path, joints=JOINTS | {"Hip": JOINTS["Hip"] | {"grips": True}}))
    found = examine(simulated_bus(rig).port, "port", rig)
    assert found.findings == []
    assert joint_hints(rig)["knee"] == ("the zero pose of its URDF or MJCF", "forward and down")
    assert choose_servo(found, "hip").servo_id == 11
    with pytest.raises(BenchError, match="give --joint Hip"):
        choose_servo(found, "knee")


def test_bags_hold_their_rigs_and_two_robots_are_not_fitted_as_one(tmp_path):
    bags = [tmp_path / "short", tmp_path / "long"]
    for bag, thigh_m in zip(bags, ("-0.08", "-0.12"), strict=True):
        path = write_rig(tmp_path, edit=("-0.08", thigh_m))
        with connect(path, out=bag, rate=25) as bench:
            bench.command({"Hip": 0.3})
            bench.wait(0.5)
    (tmp_path / "robot.urdf").unlink()
    assert api.replay(bags[0]).mae_deg < 1
    with pytest.raises(BenchError, match="different kinds of rig"):
        api.fit(bags)


@pytest.mark.slow
@pytest.mark.parametrize(("key", "file"), [("mjcf", "robot.xml"), ("urdf", "robot.urdf")])
def test_the_open_duck_mini_is_swept_fitted_and_gated(tmp_path, data_dir, key, file):
    joints = {name: {"servo_id": k, "zero_count": 2048} for k, name in enumerate(DUCK_JOINTS, 10)}
    model = data_dir / "other_rigs" / "open_duck_mini_v2" / file
    path = tmp_path / "duck.yaml"
    path.write_text(yaml.safe_dump({"kind": "custom", key: str(model), "joints": joints}))
    rig = load_rig(str(path))
    assert "45 of the model's meshes" in rig.caveats()[0]

    virtually = {"rig": path, "virtual": True, "rate": 50}
    assert api.gate(**virtually, out=tmp_path / "first").passed
    swept = api.read(tmp_path / "first" / "bag")
    assert np.degrees(np.ptp(swept[0].position, axis=0)).min() > 15
    fitted = api.fit(swept, rung="scales")
    assert api.replay(swept, model=fitted).mae_deg < api.replay(swept).mae_deg < 1
    fitted.save(tmp_path / "duck.json")
    assert review_file(tmp_path / "duck.json").verdict == "ok"
    assert api.gate(**virtually, model=fitted, sweep="quick", out=tmp_path / "second").passed
