import mujoco
import pytest
from small_robot import JOINTS, write_rig

from so_bench.check.kinds import review_file
from so_bench.check.mjcf_servos import find_servos
from so_bench.rig.load import load_rig

STIFF = 'solimpfriction="0.9999 0.9999 0.001" solreffriction="0.004 1"'
PLAY = '<joint name="play" class="backlash"/>'
SOUND = f"""
<mujoco model="arm">
  <compiler angle="radian"/>
  <default>
    <joint axis="0 1 0" armature="0.028" frictionloss="0.1" {STIFF}/>
    <position kp="9"/>
    <default class="backlash"><joint range="-0.009 0.009" frictionloss="0"/></default>
  </default>
  <worldbody>
    <body>
      <joint name="shoulder_lift" range="-1.7 1.7"/>{PLAY}
      <geom size="0.01"/>
      <body pos="0 0 0.1"><joint name="gripper" range="-0.17 1.74"/><geom size="0.01"/></body>
    </body>
  </worldbody>
  <actuator>
    <position joint="shoulder_lift" forcerange="-1.91 1.91"/>
    <position joint="gripper" forcerange="-0.955 0.955"/>
  </actuator>
</mujoco>
"""


def problems(path):
    review = review_file(path)
    assert (review.kind, review.error) == ("MJCF", None)
    return {finding.topic: finding.text for finding in review.findings if finding.is_problem}


@pytest.fixture
def edited(tmp_path):
    def edited(old="", new=""):
        assert old in SOUND
        (tmp_path / "arm.xml").write_text(SOUND.replace(old, new))
        return tmp_path / "arm.xml"

    return edited


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("", ""),
        ("-1.91 1.91", "-2.94 2.94"),
        ('kp="9"', 'kp="17.8"'),
        ('<position joint="shoulder_lift" force', '<motor joint="shoulder_lift" ctrl'),
    ],
)
def test_a_sound_model_passes(edited, old, new):
    assert problems(edited(old, new)) == {}


@pytest.mark.parametrize(
    ("old", "new", "topic", "words"),
    [
        ("-1.91 1.91", "-3.35 3.35", "torque", "shoulder_lift: a torque limit of 3.35"),
        ('forcerange="-1.91 1.91"', "", "torque", "no torque limit"),
        ('forcerange="-1.91 1.91"', 'forcerange="-1.91 1.91" gear="2"', "torque", "3.82"),
        ('kp="9"', 'kp="50"', "gains", "kp is 50"),
        ('kp="9"', "", "gains", "kp is 1 "),
        ("-1.7 1.7", "-3.32 0.17", "zero", "centred on -90°"),
        ("-0.955 0.955", "-1.91 1.91", "gripper_torque", "50 %"),
        ('joint="gripper"', 'joint="gripper" ctrlrange="0 100"', "gripper_range", "reaches 100"),
        ('model="arm"', 'model="so101_leader"', "gearing", "1:191"),
        (STIFF, "", "creep", "°/s"),
        ('frictionloss="0.1"', "", "friction", "no frictionloss"),
        ('armature="0.028"', 'armature="0.001"', "armature", "armature is 0.001"),
    ],
)
def test_each_trap_is_found_alone(edited, old, new, topic, words):
    found = problems(edited(old, new))
    assert list(found) == [topic]
    assert words in found[topic]


def test_an_actuator_with_several_inputs_and_outputs_shifts_no_other(edited):
    ball = '<body><joint name="ball" type="ball"/><geom size="0.01"/></body></worldbody>'
    path = edited('forcerange="-1.91 1.91"', 'forcerange="-1.91 1.91" gear="2"')
    text = path.read_text().replace('joint="gripper"', 'joint="gripper" ctrlrange="0 100"')
    path.write_text(text)
    alone = problems(path)
    text = text.replace("<actuator>", '<actuator><orientation joint="ball"/>')
    path.write_text(text.replace("</worldbody>", ball))
    assert set(alone) == {"torque", "gripper_range"}
    assert problems(path) == alone


def test_an_unused_backlash_class_is_only_a_note(edited):
    findings = review_file(edited(PLAY, "")).findings
    (finding,) = (each for each in findings if each.topic == "backlash")
    assert "'backlash' is declared but never used" in finding.text
    assert not finding.is_problem


def test_an_actuator_in_the_parents_frame_drives_its_hinge(edited):
    old = 'joint="shoulder_lift" forcerange="-1.91 1.91"'
    assert list(problems(edited(old, 'jointinparent="shoulder_lift"'))) == ["torque"]


@pytest.mark.parametrize("friction", ["", STIFF, 'solreffriction="-1000 -50"'])
def test_the_creep_figure_is_what_mujoco_simulates(friction):
    model = mujoco.MjModel.from_xml_string(SOUND.replace(STIFF, friction).replace(PLAY, ""))
    data = mujoco.MjData(model)
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_ACTUATION
    model.opt.gravity = 0
    data.qfrc_applied[0] = 0.05  # half of the friction
    mujoco.mj_step(model, data, 500)
    assert data.qvel[0] == pytest.approx(
        find_servos(model, load_rig("so101"))[0].creep_rad_s / 2, rel=0.02
    )


@pytest.mark.parametrize(
    ("name", "own_topic"),
    [("so101_new_calib.xml", "gains"), ("scene.xml", "gains"), ("so101_old_calib.xml", "zero")],
)
def test_the_vendors_traps_are_found(data_dir, name, own_topic):
    found = problems(data_dir / "vendor_model/SO101" / name)
    assert set(found) == {"torque", "gripper_torque", "creep", own_topic}


def test_the_rig_says_which_joint_grips_and_what_its_servo_can_do(tmp_path, edited):
    joints = JOINTS | {"neck": JOINTS["neck"] | {"grips": True}}
    rig = load_rig(write_rig(tmp_path, joints=joints, servo="sts3250"))
    path = edited("1.91", "4.9")
    text = path.read_text().replace("shoulder_lift", "left/Hip").replace("gripper", "neck")
    path.write_text(text.replace("0.955", "3").replace("-1.7 1.7", "0 2"))
    (finding,) = review_file(path, rig).findings
    assert finding.topic == "gripper_torque"
    assert "neck: a torque limit of 3 N·m" in finding.text
    assert "2.45 N·m on an sts3250" in finding.text


@pytest.mark.parametrize("name", ["arm.xml", "arm.mjcf"])
def test_a_leader_is_known_by_its_title_whatever_the_suffix(tmp_path, name):
    (tmp_path / name).write_text(SOUND.replace('model="arm"', 'model="leader"'))
    assert list(problems(tmp_path / name)) == ["gearing"]
