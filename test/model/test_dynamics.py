"""The compiled loops, held to MuJoCo and to the Python that they are made from."""

import inspect
import re
from pathlib import Path

import mujoco
import numpy as np
import pytest

import so_bench
from so_bench.fit import tracks
from so_bench.model import jit, servo
from so_bench.model.bank import ServoBank
from so_bench.model.loads import Links
from so_bench.model.parameters import SHIPPED_MODELS, Body, ServoParameters, load_model
from so_bench.model.plant import Plant
from so_bench.rig.load import load_rig

MODEL = load_model("sts3215-12v")

# Three islands, with an equality, friction, a stop and a contact among their constraints.
SCENE = """<mujoco><worldbody><geom type="plane" size="1 1 1"/>
<body pos="1 0 .09"><freejoint/><geom size=".1"/></body>
<body pos="0 0 1"><joint name="a" axis="0 1 0" range="-5 5"/><geom pos=".1 0 0" size=".05"/></body>
<body pos="0 1 1"><joint name="b" axis="0 1 0"/><geom pos=".1 0 0" size=".05"/></body>
</worldbody><equality><joint joint1="b"/></equality></mujoco>"""

TREE = """<mujoco><worldbody><body><joint name="hip" axis="1 0 0"/><geom pos="0 .1 0" size=".03"/>
<body pos="0 .1 .1"><joint name="left" axis="0 1 0"/><geom pos=".1 0 .05" size=".03"/></body>
<body pos=".1 0 .1"><joint name="right" axis="1 1 0"/><geom pos="0 .1 .1" size=".03"/></body>
</body></worldbody></mujoco>"""


@pytest.fixture
def rig(request, tmp_path):
    if request.param != "branched":
        return load_rig(request.param)
    (tmp_path / "tree.xml").write_text(TREE.replace("<joint ", '<joint range="-90 90" '))
    joints = {
        name: {"servo_id": k + 1, "zero_count": 2048}
        for k, name in enumerate(("left", "hip", "right"))
    }
    (tmp_path / "rig.yaml").write_text(
        f"kind: custom\nmjcf: tree.xml\nservo: sts3215-12v\njoints: {joints}"
    )
    return load_rig(str(tmp_path / "rig.yaml"))


def test_a_record_has_every_parameter():
    assert tuple(ServoParameters.model_fields) == servo.PARAMETERS


@pytest.mark.parametrize("backlash_rad", [0, 0.02])
@pytest.mark.parametrize("name", SHIPPED_MODELS)
@pytest.mark.parametrize("rig", ["pendulum", "so101", "branched"], indirect=True)
def test_the_compiled_dynamics_are_mujocos(rig, name, backlash_rad):
    model, count = load_model(name), len(rig.joints)
    changes = {
        "servo": model.servo.model_copy(update={"backlash": backlash_rad}),
        "joints": {},
        "body": Body(payload_kg=0.1, zero_rad={rig.joint_names[-1]: 0.1}),
    }
    ours, theirs = (Plant(rig, model.model_copy(update=changes)) for _ in range(2))
    goals = np.random.default_rng(0).uniform(-1, 1, (4, count))
    goals[-1] = np.nan
    positions = []
    for goal in goals:
        ours.bank.command(goal)
        theirs.bank.command(goal)
        ours.advance(0.149)
        theirs.bank.advance(0.149)
        positions.append(theirs.position.copy())
        assert np.degrees(ours.data.qpos - theirs.data.qpos) == pytest.approx(0, abs=0.01)
    assert np.ptp(positions, axis=0).min() > 0.05  # every joint moved


def test_the_coupling_of_a_tree_is_the_slope_of_mujocos_gravity():
    model = mujoco.MjModel.from_xml_string(TREE)
    data, links = mujoco.MjData(model), Links(model, ["left", "hip", "right"])

    def gravity_nm(pose):
        data.qpos[links.joint_ids] = pose
        mujoco.mj_forward(model, data)
        return -data.qfrc_bias[links.joint_ids]

    pose = np.array([0.3, -0.5, 0.8])
    slopes = [(gravity_nm(pose + d) - gravity_nm(pose - d)) / 2e-6 for d in 1e-6 * np.eye(3)]
    expected_nm, total = gravity_nm(pose), links.shares(data).sum(axis=1)
    assert total[:, 0] == pytest.approx(expected_nm)
    coupling = links.coupling(total[:, 3:], data.xaxis[links.joint_ids])
    assert coupling == pytest.approx(np.transpose(slopes), abs=1e-8)


def test_the_compiled_servo_computes_what_its_python_does():
    rough = MODEL.servo.model_copy(update={"backlash": 0.01, "read_delay": 0.003})
    plant = Plant(load_rig("pendulum"), MODEL.model_copy(update={"servo": rough}))
    time_s, seeds = np.arange(30) * 0.01, np.full((30, 2), np.nan)
    seeds[0] = 0.1, 0
    samples = (
        time_s,
        np.tile([-0.2, -0.5, 0.005, 0.1], (30, 1)),
        np.full((30, 1, 3), 0.001, dtype=np.float32),
        np.tile([12, 16, 2, 32, 40, 5, 1, 0.0015, 0.016], (30, 1)),
        time_s > 0.1,
        seeds,
        time_s == 0,
        np.ones(30, dtype=np.int64),
        np.column_stack([time_s, np.where(time_s < 0.2, np.sin(20 * time_s), np.nan)]),
    )
    servos, changes = plant.bank.servos.repeat(2), (np.array([[0.0], [5.0]]), np.array([np.nan, 9]))
    compiled, interpreted = np.empty((2, 2, 30, 3))
    tracks._simulate(*samples, servos.copy(), *changes, compiled)
    tracks._simulate.py_func(*samples, servos.copy(), *changes, interpreted)
    assert np.abs(compiled[0] - compiled[1])[:, 0].max() > 0.005
    assert compiled == pytest.approx(interpreted, abs=1e-12)


@pytest.mark.parametrize("islands", ["enable", "disable"])
def test_the_pushes_are_every_constraint_force_but_friction(islands):
    option = f'<option><flag island="{islands}"/></option><worldbody>'
    model = mujoco.MjModel.from_xml_string(SCENE.replace("<worldbody>", option))
    data = mujoco.MjData(model)
    bank = ServoBank(model, data, ["a", "b"], MODEL)
    bank.command(np.array([0.5, 0.5]))
    bank.step(100)
    bank.find_pushes()
    is_friction = data.efc_type == mujoco.mjtConstraint.mjCNSTR_FRICTION_DOF
    expected = data.qfrc_constraint.copy()
    expected[data.efc_id[is_friction]] -= data.efc_force[is_friction]
    assert np.abs(expected[bank.dof_index]).min() > 0.5
    assert bank.pushed_nm == pytest.approx(expected)


def test_other_types_are_refused_rather_than_compiled_in_mid_run():
    bank = Plant(load_rig("pendulum"), MODEL).bank
    with pytest.raises(TypeError, match="No matching definition"):
        bank.command([0.0], np.zeros(1, np.int32))


def test_every_file_that_compiled_code_calls_into_is_in_the_checksum():
    sources = {path: path.read_text() for path in Path(so_bench.__file__).parent.rglob("*.py")}
    offering = {path for path, text in sources.items() if re.search(r"@inlined\ndef [a-z]", text)}
    assert offering == set(jit.SHARED_SOURCES) - {Path(inspect.getfile(jit))}
    assert jit.CHECKSUM in servo.SERVO.names[-1]
