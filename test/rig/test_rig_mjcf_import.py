import json

import mujoco
import numpy as np
import pytest

from so_bench.errors import FileError
from so_bench.rig.load import load_rig
from so_bench.rig.mjcf import build_spec
from so_bench.rig.rig import Rig

PENDULUM = """
<mujoco><worldbody>
  <geom type="plane" size="1 1 1"/>
  <body name="ball" pos="1 0 0"><freejoint/><geom size="0.1"/></body>
  <body pos="0 0 1" euler="0 0 30">
    <body name="rod" pos="0 0 -0.05">
      <joint name="swing" axis="0 1 0" pos="0 0 0.05"/>
      <joint name="backlash" axis="0 1 0" armature="0.01"/>
      <geom type="capsule" fromto="0 0 0.05 0 0 -0.15" size="0.004" mass="0.04"/>
      <body pos="0 0 -0.15">
        <geom type="cylinder" size="0.03 0.01" euler="0 90 20" mass="0.3"/>
        <geom type="box" size="0.01 0.02 0.03" euler="10 20 30" mass="0.1"/>
        <site name="tool"/>
      </body>
    </body>
  </body>
</worldbody></mujoco>
"""
PENDULUM_RIG = "kind: pendulum\nmjcf: model.xml\njoints: {pendulum: {mjcf_joint: swing}}"


def load(folder, rig_text, model_text=None):
    if model_text is not None:
        (folder / "model.xml").write_text(model_text)
    (folder / "rig.yaml").write_text(rig_text)
    return load_rig(str(folder / "rig.yaml"))


def at(model, pose):
    data = mujoco.MjData(model)
    data.qpos[-len(pose) :] = pose
    mujoco.mj_forward(model, data)
    return data


@pytest.mark.parametrize("name", ["so101_new_calib.xml", "scene.xml"])
def test_vendor_model_imports_as_our_so101(data_dir, tmp_path, name):
    rig = load(tmp_path, f"kind: so101\nmjcf: {data_dir}/vendor_model/SO101/{name}")
    assert Rig.model_validate(json.loads(json.dumps(rig.model_dump(mode="json")))) == rig
    model = build_spec(rig.description, shapes=True, table_height_m=0).compile()
    shipped = build_spec(load_rig("so101").description).compile()
    assert model.dof_M0 == pytest.approx(shipped.dof_M0, rel=1e-4)
    for pose in np.random.default_rng(0).uniform(-1.5, 1.5, (20, 6)):
        ours, theirs = at(model, pose), at(shipped, pose)
        assert ours.site("tool").xpos == pytest.approx(theirs.site("tool").xpos, abs=1e-5)
        assert ours.qfrc_bias == pytest.approx(theirs.qfrc_bias, abs=2e-5)
    assert at(model, [joint.ready_rad for joint in rig.joints]).ncon == 0


def test_model_with_other_zeros_must_declare_them(data_dir, tmp_path):
    text = f"kind: so101\nmjcf: {data_dir}/vendor_model/SO101/so101_old_calib.xml\n"
    with pytest.raises(FileError, match=r"centred on -90°.*shoulder_lift\.mjcf_zero_deg"):
        load(tmp_path, text)
    text += """joints:
      shoulder_lift: {mjcf_zero_deg: -90}
      elbow_flex: {mjcf_zero_deg: 90}
      wrist_roll: {mjcf_zero_deg: -2.79}"""
    model = build_spec(load(tmp_path, text).description).compile()
    shipped = build_spec(load_rig("so101").description).compile()
    pose = [0.3, -0.5, 0.4, 0.8, 1.0, 0.2]
    assert at(model, pose).qfrc_bias == pytest.approx(at(shipped, pose).qfrc_bias, abs=1e-3)


def test_other_joints_are_welded_and_the_scene_is_dropped(tmp_path):
    rig = load(tmp_path, PENDULUM_RIG, PENDULUM)
    model = build_spec(rig.description, shapes=True).compile()
    source = mujoco.MjModel.from_xml_string(PENDULUM)
    ours, theirs = at(model, [0.6]), at(source, [0.6, 0])
    assert (model.njnt, model.joint(0).name) == (1, "pendulum")
    assert ours.qfrc_bias[0] == pytest.approx(theirs.qfrc_bias[-2])
    assert model.dof_M0[0] == pytest.approx(source.dof_M0[-2])
    assert ours.geom_xpos == pytest.approx(theirs.geom_xpos[2:] - [0, 0, 1])
    assert ours.geom_xmat == pytest.approx(theirs.geom_xmat[2:])
    assert model.geom_size == pytest.approx(source.geom_size[2:])
    figures = (rig.pendulum.mass_kg, rig.pendulum.length_m, rig.pendulum.arm_mass_kg)
    assert figures == pytest.approx((0.4, 0.2, 0.04))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"swing"', '"swung"', r"did you mean 'swung'.*joints\.pendulum\.mjcf_joint"),
        ('name="swing"', 'name="swing" type="slide"', "must be a hinge"),
        ('"tool"', '"tip"', "choose from tip.*mjcf_tool_site"),
        ("</mujoco>", "", "MuJoCo cannot load it"),
        ("<mujoco>", '<mujoco><option gravity="0 -9.81 0"/>', "z is up"),
        ('euler="0 0 30"', 'euler="0 45 0"', "must hang straight down"),
    ],
)
def test_unusable_model_is_explained(tmp_path, old, new, message):
    with pytest.raises(FileError, match=message):
        load(tmp_path, PENDULUM_RIG, PENDULUM.replace(old, new))


def test_missing_model_is_named(tmp_path):
    with pytest.raises(FileError, match=r"model\.xml: No such file"):
        load(tmp_path, PENDULUM_RIG)
