"""Copying and resetting a simulation."""

import copy
import pickle

import mujoco
import numpy as np
import pytest
from made_up import swinging_states

from so_bench.bus import registers as reg
from so_bench.model.parameters import load_model
from so_bench.model.shadow import Shadow
from so_bench.rig.load import load_rig
from so_bench.scene import BenchError, Servos
from so_bench.virtual.simulated import simulated_bus

SCENE = """<mujoco><worldbody>
<body pos="1 0 0"><joint name="drawer" type="slide"/><geom size="0.02"/></body>
<body><joint name="hinge"/><geom size="0.02" pos="0.1 0 0" mass="0.2"/></body>
<body pos="2 0 0"><joint name="door"/><geom size="0.02"/></body></worldbody>
<actuator><position joint="hinge"/><motor joint="drawer"/></actuator>
<keyframe><key name="home" qpos="0.1 0.5 0.2" qvel="1 0 2" ctrl="0.5 3"/></keyframe></mujoco>"""


def pickled(original):
    return pickle.loads(pickle.dumps(original))


@pytest.fixture(params=[0.0, 0.01], ids=["tight", "with play"])
def moving(request, tmp_path):
    """In mid-motion, with a goal still on its way."""
    model = load_model("sts3215-12v")
    servo = model.servo.model_copy(update={"backlash": request.param})
    (tmp_path / "m.json").write_text(model.model_copy(update={"servo": servo}).model_dump_json())
    servos = Servos(mujoco.MjSpec.from_string(SCENE), tmp_path / "m.json")
    servos.command([1.0])
    servos.step(60)
    servos.command([0.8])
    return servos


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, pickled])
def test_a_copy_of_a_scene_goes_on_as_the_original_and_leaves_it_alone(moving, duplicate):
    before, twin = moving.position, duplicate(moving)
    twin.step(300)
    assert moving.position == before
    moving.step(300)
    assert twin.position == moving.position == pytest.approx(0.8, abs=0.03)
    twin.command([0.0])
    twin.step(300)
    assert twin.position == pytest.approx(0, abs=0.03)


def test_a_reset_in_mid_motion_holds_there(moving):
    before = moving.position
    moving.reset()
    moving.step(300)
    assert np.degrees(moving.position - before) == pytest.approx(0, abs=0.1)  # one count


def test_a_reset_to_a_pose_forgets_the_motion_before_it(moving):
    moving.reset([0.3])
    assert moving.position == pytest.approx(0.3)
    moving.step(300)
    assert moving.position == pytest.approx(0.3, abs=1e-3)


def test_a_keyframe_is_a_pose_to_reset_to(moving):
    mujoco.mj_resetDataKeyframe(moving.model, moving.data, 0)
    moving.reset()
    others = [moving.data.joint(name) for name in ("drawer", "door")]
    assert [(each.qpos[0], each.qvel[0]) for each in others] == [(0.1, 1), (0.2, 2)]
    assert moving.data.ctrl.tolist() == [3]
    moving.step(300)
    assert moving.position == pytest.approx(0.5, abs=1e-3)


def test_an_angle_that_is_no_number_is_refused(moving):
    with pytest.raises(BenchError, match="finite"):
        moving.reset([np.nan])
    with pytest.raises(BenchError, match="a goal is an angle"):
        moving.command({"hinge": np.inf})


@pytest.mark.parametrize("duplicate", [copy.deepcopy, pickled])
def test_a_copy_of_a_simulated_bus_is_a_rig_of_its_own(duplicate):
    original = simulated_bus(load_rig("pendulum"))
    twin, readings = duplicate(original), []
    for bench in (twin, original):
        assert bench.servos.position_rad == pytest.approx(0, abs=0.01)
        bench.bus.write(1, reg.GOAL_POSITION, 2500)
        bench.sleep(0.2)
        readings.append(bench.bus.read_telemetry([1]))
        assert bench.servos.position_rad > 0.05
    assert readings[0] == readings[1]


def test_a_copy_of_a_shadow_goes_on_as_the_original():
    rig = load_rig("pendulum")
    shadow, states = Shadow(rig, load_model("sts3215-12v")), swinging_states(rig, 40)
    for state in states[:20]:
        shadow.step(state)
    ours, theirs = (
        [each.step(s) for s in states[20:]][-1] for each in (copy.deepcopy(shadow), shadow)
    )
    assert (ours.shadow_position, ours.band_rad) == (theirs.shadow_position, theirs.band_rad)
