"""`export --into`: a user's MJCF with only the servos' parameters changed."""

import re
from pathlib import Path

import mujoco
import numpy as np
import pytest

from so_bench import api
from so_bench.export import into
from so_bench.export.plain import PlainServo
from so_bench.hinges import match_joints
from so_bench.rig.calibration import ARM_JOINTS
from so_bench.scene import Servos

SERVO = PlainServo(9, 0.4, 0.3, 0.1, 0.02, delay_s=0.01, stall_nm=1.9, half_play_rad=0.01)
TETRAHEDRON = "v 0 0 0\nv .1 0 0\nv 0 .1 0\nv 0 0 .1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
ARM = """<mujoco model="arm">
  <!-- mine: <joint name="elbow_flex"/> -->
  <default><joint damping="0.6"/><position kp="998" dampratio="1"/></default>
  <asset><mesh file="link.obj"/></asset>
  <worldbody>
    <body name="arm"><joint name="elbow_flex" armature = '1' /><geom type="mesh" mesh="link"/>
      <body><joint name="flex"/><geom size="0.02"/></body>
    </body>
  </worldbody>
  <actuator><position joint="elbow_flex" ctrlrange="-1 1"/><position joint="flex"/></actuator>
  <keyframe><key name="home" qpos="0.3 0.2" ctrl="0.3 0.2"/></keyframe>
</mujoco>
"""


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_fit(monkeypatch, tmp_path):
    monkeypatch.setattr(into, "fit_plain", lambda _: ([SERVO] * 6, 0.1))
    monkeypatch.chdir(tmp_path)


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())


def on_disk():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def patched(source, out="fitted.xml"):
    """The model of the result. No file that was there may change."""
    before = on_disk()
    api.export("sts3215-7v4", "mjcf", out, into=source)
    assert before.items() <= on_disk().items()
    return mujoco.MjModel.from_xml_path(out)


def is_servo(model, hinge):
    joint = model.joint(hinge)
    actuator = model.actuator(model.actuator_trnid[:, 0].tolist().index(joint.id))
    gear = model.actuator_gear[model.actuator_outadr[actuator.id], 0]
    found = [actuator.gainprm[0], *-actuator.biasprm[1:3]] * np.array(gear**2)
    found = [*found, *joint.damping, *joint.frictionloss, *joint.armature]
    found += [model.actuator_delay[actuator.id], actuator.forcerange[1] * gear]
    return found == pytest.approx([SERVO.kp, *SERVO[:7]], rel=1e-4)


def test_only_the_servos_two_lines_change():
    write({"arm.xml": ARM, "link.obj": TETRAHEDRON})
    model = patched("arm.xml")
    assert is_servo(model, "elbow_flex")
    assert (model.joint("flex").damping, model.actuator_gainprm[1, 0]) == (0.6, 998)
    assert model.key("home").qpos.tolist() == model.key("home").ctrl.tolist() == [0.3, 0.2]
    lines = zip(ARM.split("\n"), Path("fitted.xml").read_text().split("\n"), strict=True)
    assert [k for k, (old, new) in enumerate(lines) if old != new] == [5, 9]


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + ARM.encode(),
        ARM.replace("\n", "\r\n").encode(),
        ARM.replace("mine", "± 5° -- R&D").encode("latin-1"),
        b'\n<?xml version="1.0"?>' + ARM.encode(),
    ],
    ids=["bom", "crlf", "latin-1", "declaration"],
)
def test_every_other_byte_stays(saved):
    write({"arm.xml": saved, "link.obj": TETRAHEDRON})
    assert is_servo(patched("arm.xml"), "elbow_flex")
    tags = re.compile(rb'<(joint name|position joint)="elbow_flex" [^>]*>')
    assert tags.sub(b"", Path("fitted.xml").read_bytes()) == tags.sub(b"", saved)


def attaching(*prefixes):
    arms = "".join(f'<attach model="arm" body="arm" prefix="{each}"/>' for each in prefixes)
    return (
        f'<mujoco><asset><model file="so/arm.xml"/></asset><worldbody>{arms}</worldbody></mujoco>'
    )


IN_ASSETS = ARM.replace("<default>", '<compiler meshdir="assets"/><default>')
LIGHT = "<mujoco><worldbody><light/></worldbody></mujoco>"
LAYOUTS = {
    "alone": {"scene.xml": ARM, "link.obj": TETRAHEDRON},
    "meshdir": {"scene.xml": IN_ASSETS, "assets/link.obj": TETRAHEDRON},
    "included": {
        "scene.xml": '<mujoco><include file="arm.xml"/><include file="light.xml"/></mujoco>',
        "arm.xml": IN_ASSETS,
        "light.xml": LIGHT,
        "assets/link.obj": TETRAHEDRON,
    },
    "included from a folder": {
        "scene.xml": '<mujoco><include file="so/all.xml"/></mujoco>',
        "so/all.xml": '<mujoco><include file="arm.xml"/><include file="so/light.xml"/></mujoco>',
        "so/arm.xml": ARM,
        "so/light.xml": LIGHT,
        "so/link.obj": TETRAHEDRON,
    },
    "attached twice": {
        "scene.xml": attaching("left/", "right_"),
        "so/arm.xml": IN_ASSETS,
        "so/assets/link.obj": TETRAHEDRON,
    },
}


@pytest.mark.parametrize("out", ["mine/fitted.xml", "R&D/new/scene.xml"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_meshes_and_other_files_are_found_from_any_folder(layout, out):
    write({f"mine/{name}": text for name, text in LAYOUTS[layout].items()})
    old = mujoco.MjModel.from_xml_path(str(Path("mine/scene.xml").absolute()))
    new = patched("mine/scene.xml", str(Path(out).absolute()))
    assert (new.names, new.nmeshvert, new.nlight) == (old.names, old.nmeshvert, old.nlight)
    assert np.array_equal(new.key_qpos, old.key_qpos)
    for name in (new.joint(k).name for k in range(new.njnt)):
        assert is_servo(new, name) == name.endswith("elbow_flex")
    assert not list(Path().rglob("*.light.xml"))


@pytest.mark.parametrize(
    "actuator",
    [
        '<position joint="elbow_flex" gear="2" timeconst="1" dampratio="2" forcelimited="false"/>',
        '<general joint="elbow_flex" biastype="affine" gainprm="50" biasprm="0 -50 1"/>',
        '<position jointinparent="elbow_flex" kv="3"></position>',
    ],
)
def test_each_way_to_write_a_position_actuator(actuator):
    text = ARM.replace('<position joint="elbow_flex" ctrlrange="-1 1"/>', actuator)
    write({"arm.xml": text, "link.obj": TETRAHEDRON})
    model = patched("arm.xml")
    assert is_servo(model, "elbow_flex")
    assert (model.na, model.actuator_forcelimited[0]) == (0, True)


def test_an_actuator_with_several_inputs_comes_before_the_servo():
    ball = '<body><joint name="ball" type="ball"/><geom size="0.02"/></body></worldbody>'
    text = ARM.replace("</worldbody>", ball).replace('ctrlrange="-1 1"', 'gear="2"')
    text = text.replace("<actuator>", '<actuator><orientation joint="ball"/>')
    text = re.sub("<key .*/>", '<key ctrl="0.1 0.2 0.3 0.4 0.5"/>', text)
    write({"arm.xml": text, "link.obj": TETRAHEDRON})
    assert is_servo(patched("arm.xml"), "elbow_flex")
    servos = Servos(mujoco.MjSpec.from_file("fitted.xml"), joints=["elbow_flex"])
    assert servos.model.key_ctrl.tolist() == [[0.1, 0.2, 0.3, 0.5]]


def test_a_backlash_hinge_gets_the_fits_play_and_a_result_can_be_patched_again():
    play = '<joint name="elbow_flex_backlash" range="-0.1 0.1" armature="0.01"/><geom type'
    text = re.sub("<keyframe>.*", "", ARM.replace("<geom type", play))
    write({"arm.xml": text, "link.obj": TETRAHEDRON})
    play = patched("arm.xml").joint("elbow_flex_backlash")
    assert [*play.range, *play.armature] == pytest.approx([-0.01, 0.01, 0.01], rel=1e-4)
    patched("fitted.xml", "again.xml")
    assert Path("again.xml").read_text() == Path("fitted.xml").read_text()


def test_a_file_without_its_meshes_is_patched_too():
    inertial = '<inertial pos="0 0 0" mass="1" diaginertia="1 1 1"/><geom type'
    write({"arm.xml": ARM.replace("<geom type", inertial)})
    result = api.export("sts3215-7v4", "mjcf", into="arm.xml")
    assert 'kp="9"' in result.text
    assert "cannot read all the meshes" in " ".join(result.notes)


@pytest.mark.parametrize(
    ("arguments", "change", "message"),
    [
        ("--out scene.xml", (), "part of the MJCF"),
        ("--out arm.xml", (), "part of the MJCF"),
        ("--out link.xml", (), "part of the MJCF"),
        ("--out assets/link.obj", (), "part of the MJCF"),
        ("--out /dev/null", (), "give a file as --out"),
        ("--out x.xml --format urdf", (), "--into goes with --format mjcf"),
        ("--out x.xml", ("elbow_flex", "knee"), "It has knee, flex"),
        ("--out x.xml", ('<position joint="e', '<motor joint="e'), "needs exactly one actuator"),
        ("--out x.xml", ("</asset>", ""), "MuJoCo cannot load it"),
    ],
)
def test_a_refusal_writes_nothing(cli, arguments, change, message):
    write(LAYOUTS["included"] | {"arm.xml": IN_ASSETS.replace(*change or ("", ""))})
    Path("link.xml").symlink_to("arm.xml")
    before = on_disk()
    code, _, err = cli("export", "stock", "--format=mjcf", "--into=scene.xml", *arguments.split())
    assert (code, on_disk()) == (2, before)
    assert message in " ".join(err.split())


def test_which_names_are_an_arms_joints():
    old = ["L_Rotation", "L_Pitch", "L_Wrist_Pitch", "L_Jaw"]
    copies = ["elbow_flex_2", "wrist_roll_2", "gripper_2"]
    others = ["head_pitch", "gripper_finger", "left_elbow"]
    found = match_joints([*old, *copies, *others, "a/gripper_joint"], ARM_JOINTS)
    assert [match.joint for match in found.values()] == [
        *("shoulder_pan", "shoulder_lift", "wrist_flex", "gripper"),
        *("elbow_flex", "wrist_roll", "gripper", "gripper"),
    ]
