"""`Servos` in an environment's inner loop."""

import math
import pickle

import mujoco
import numpy as np
import pytest

from so_bench import api
from so_bench.model.parameters import Body, Provenance, load_model
from so_bench.model.plant import Plant
from so_bench.rig.load import load_rig
from so_bench.rig.mjcf import build_spec
from so_bench.scene import BenchError, Servos

BASE = load_model("sts3215-7v4")
COUNT_RAD = math.tau / 4096
ARM = """<mujoco><compiler angle="radian"/><worldbody>
<body name="lower_arm"><joint name="elbow_flex" axis="0 1 0"/>{play}
  <geom size="0.02" pos="0.1 0 0" mass="0.2"/>
  <body name="jaw" pos="0.2 0 0"><joint name="gripper"/><geom size="0.01" pos="0.02 0 0"/></body>
</body></worldbody>
<actuator><position joint="elbow_flex"/><position joint="gripper"/></actuator>{key}</mujoco>"""
KEY = '<keyframe><key name="home" qpos="0.3 0.6" ctrl="0.3 0.6"/></keyframe>'


def arm(play="", key=""):
    return mujoco.MjSpec.from_string(ARM.format(play=play, key=key))


def two_arms():
    """In a scene that counts in degrees, as MuJoCo does by default."""
    scene = mujoco.MjSpec()
    for k, prefix in enumerate(("left/", "right_")):
        scene.attach(arm(key=KEY), prefix=prefix, frame=scene.worldbody.add_frame(pos=[0, k, 0]))
    return scene


@pytest.fixture
def fit(tmp_path):
    """Its elbow has an armature and a backlash of its own."""
    elbow = BASE.servo.model_copy(update={"armature": 0.05, "backlash": 0.02})
    joints = {"elbow_flex": elbow, "gripper": BASE.servo}
    model = BASE.model_copy(update={"name": "mine", "joints": joints})
    (tmp_path / "fit.json").write_text(model.model_dump_json())
    return tmp_path / "fit.json"


def test_each_prefixed_arm_gets_the_fit_of_its_joints_and_keeps_its_keyframe(fit):
    servos = Servos(two_arms(), fit)
    for prefix in ("left/", "right_"):
        assert servos.model.joint(f"{prefix}elbow_flex").armature == 0.05
        play = servos.model.joint(f"{prefix}elbow_flex/backlash")
        assert play.range == pytest.approx([-0.01, 0.01])
    mujoco.mj_resetDataKeyframe(servos.model, servos.data, servos.model.key("right_home").id)
    servos.reset()
    assert servos.position == pytest.approx([0, 0, 0.3, 0.6])


def test_it_takes_what_api_fit_returns(fit):
    returned = api.Model(None, False, load_model(str(fit)), _json={})
    assert Servos(arm(), returned).model.joint("elbow_flex").armature == 0.05


def test_two_arms_with_their_own_models_move_as_each_does_alone(fit):
    models = {"left/": fit, "right_": "stock"}
    scenes = [Servos(two_arms(), models), *(Servos(arm(), each) for each in models.values())]
    for servos in scenes:
        servos.command(np.full(len(servos.joints), 0.5))
        servos.step(60)
    both, left, right = (each.position for each in scenes)
    assert both == pytest.approx([*left, *right], abs=1e-5)
    assert abs(left - right).min() > 0.01
    assert Servos(two_arms(), {"left/": fit}).model.nu == 2
    with pytest.raises(BenchError, match="no servo's hinge begins with 'middle'"):
        Servos(two_arms(), {"middle": fit})


def test_a_hinge_of_another_name_is_warned_of_or_named(fit):
    spec = mujoco.MjSpec.from_string(ARM.format(play="", key="").replace("elbow_flex", "j3"))
    with pytest.warns(UserWarning, match="j3 is named like no joint"):
        assert Servos(spec, fit).model.joint("j3").armature == BASE.servo.armature
    assert Servos(spec, fit, joints={"j3": "elbow_flex"}).model.joint("j3").armature == 0.05
    with pytest.raises(BenchError, match="unknown joint 'knee'"):
        Servos(spec, fit, joints={"j3": "knee"})


def test_a_scenes_own_backlash_hinge_is_used_and_read_through(fit):
    servos = Servos(arm(play='<joint axis="0 1 0" range="-0.004 0.004" armature="0.01"/>'), fit)
    assert servos.model.nq == 3
    spec = arm(play='<joint axis="0 1 0" range="-0.004 0.004" armature="0.01"/>')
    for name, half_rad in (("sts3215-7v4", 0.004), ("arm-sts3215-7v4", 1e-6)):  # unknown, and none
        assert Servos(spec, name).model.jnt_range[1, 1] == half_rad
    assert servos.model.jnt_range[1] == pytest.approx([-0.01, 0.01])
    servos.data.qpos[:2], servos.data.qvel[:2] = (0.5, 0.01), (1, 2)
    assert (servos.position[0], servos.velocity[0]) == pytest.approx((0.51, 3), abs=0.01)


@pytest.mark.parametrize(
    ("given", "loads"), [(None, [1, 0.5]), (1000, [1, 1]), ({"elbow_flex": 300}, [0.3, 0.5])]
)
def test_the_jaw_has_lerobots_torque_limit(given, loads):
    servos = Servos(arm(), torque_limit=given)
    servos.command([1.0, 1.0])
    for _ in range(150):
        servos.data.qpos[:] = servos.data.qvel[:] = 0  # blocked
        servos.step()
    assert servos.load == pytest.approx(loads)


def test_the_registers_are_in_whole_steps_and_follow_the_motion():
    servos = Servos(arm(), goal_velocity=650)  # 1 rad/s
    servos.command([2.0, -2.0])
    servos.step(400)
    assert servos.velocity == pytest.approx([1, -1], abs=0.02)
    assert servos.encoder_velocity == pytest.approx([1, -1], abs=0.08)
    assert servos.encoder_position == pytest.approx(servos.position, abs=COUNT_RAD / 2)
    for steps in (servos.encoder_position / COUNT_RAD, servos.encoder_velocity / COUNT_RAD / 50):
        assert steps == pytest.approx(np.rint(steps))
    servos.reset([0, 0])
    servos.step(15)
    assert servos.encoder_velocity[1] == 0


def test_with_fitted_links_the_scene_moves_as_the_shadow(tmp_path):
    about = {"rung": "full", "seed": 0, "source": "virtual", "recordings": {}, "settings": {}}
    body = Body(link_mass={"lower_arm": 2}, zero_rad={"shoulder_lift": 0.15})
    model = BASE.model_copy(update={"body": body, "fitted": Provenance(rig="so101", **about)})
    (tmp_path / "fit.json").write_text(model.model_dump_json())
    rig = load_rig("so101")
    spec, plant = build_spec(rig.description), Plant(rig, model)
    spec.body("lower_arm").name = "forearm"
    plant.start_at(np.zeros(6))
    plant.hold()
    plant.advance(0.3)
    off_rad = []
    for fitted_links in (True, False):
        options = {"joints": rig.joint_names, "fitted_links": fitted_links}
        servos = Servos(spec, tmp_path / "fit.json", **options)
        servos.reset(np.zeros(6))
        servos.step(150)
        off_rad.append(abs(servos.position - plant.position).max())
    assert off_rad[0] < 1e-5 < 1e-2 < off_rad[1]


def test_a_state_goes_on_exactly_with_its_draw_and_its_goals_in_flight(fit):
    servos, other = Servos(arm(), fit), Servos(arm(), fit)
    servos.randomize(np.random.default_rng(0))
    servos.command([0.8, 0.5])
    servos.step(47)
    servos.command([-0.2, 0.1])
    state, results = pickle.loads(pickle.dumps(servos.get_state())), []
    for each, restores in ((servos, False), (servos, True), (other, True)):
        if restores:
            each.randomize(np.random.default_rng(1))
            each.set_state(state)
        each.step(100)
        results.append([*each.position, *each.encoder_velocity, *each.load, each.data.time])
    assert results[0] == results[1] == results[2]
    with pytest.raises(BenchError, match="another scene"):
        Servos(two_arms(), fit).set_state(state)


def test_draws_fill_the_ranges_around_the_nominal_and_need_no_new_model():
    servos, rng, rows = Servos(arm()), np.random.default_rng(0), []
    model = servos.model

    def row():
        drawn = servos._bank.servos[0]
        stiffness = drawn["kt"] / drawn["resistance"]
        return [model.body_mass[1], model.dof_armature[0], model.dof_frictionloss[0], stiffness]

    nominal = row()
    for _ in range(100):
        servos.randomize(rng)
        rows.append(row())
    shares = np.divide(rows, nominal) - 1
    for ends in (shares.max(axis=0), -shares.min(axis=0)):
        assert ends == pytest.approx([0.08, 0.1, 0.3, 0.08], rel=0.1)
    servos.randomize(rng, scale=0)
    assert (row(), servos.model) == (nominal, model)
    with pytest.raises(BenchError, match="from 0 to 1"):
        servos.randomize(rng, scale=2)
    with pytest.raises(BenchError, match="default_rng"):
        servos.randomize(0)


def test_a_stops_push_loads_the_gears_and_that_of_backlash_is_skipped(fit):
    spec = arm()
    spec.joint("elbow_flex").range = (-1, 0.1)
    quick, thorough = Servos(spec, fit), Servos(spec, fit)
    thorough._bank._is_coupled = True  # so that it looks for pushes at every step
    for goal, is_pushed in ((0.5, True), (-0.3, False)):
        for servos in (quick, thorough):
            servos.command([goal, 0])
            servos.step(200)
        assert quick.position.tolist() == thorough.position.tolist()
        assert (quick._bank.pushed_nm[0] < -0.1) == is_pushed
