"""The models we build, against the vendor's and against closed forms."""

import math
import re
from collections import defaultdict
from xml.etree import ElementTree

import mujoco
import numpy as np
import pytest

from so_bench.rig.description import Description, Link, Shape, Tool, describe_pendulum
from so_bench.rig.load import load_rig
from so_bench.rig.mjcf import build_spec
from so_bench.rig.urdf import Drive, to_urdf

DRIVES = defaultdict(lambda: Drive(effort_nm=2, velocity_rad_s=5))

ARMS = ("so101", "so100")
SO101_LIFT_M = np.array([0, 0, 0.0024])
# vendor angle = sign * ours + zero; our point = turn @ vendor point + shift
CONVERSIONS = {
    "so101": (np.ones(6), np.zeros(6), np.eye(3), SO101_LIFT_M),
    "so100": (
        np.array([-1, 1, 1, 1, 1, 1]),
        np.array([0, 1.8, -math.pi / 2, 1 - math.pi / 2, 0, 0]),
        np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1]]),
        np.array([-0.0063647, 0, 0]),
    ),
}


@pytest.fixture(scope="module")
def vendor(data_dir):
    folder = data_dir / "vendor_model"
    urdf = (folder / "SO100" / "so100.urdf").read_text()
    without_meshes = re.sub(r"<(visual|collision)>.*?</\1>", "", urdf, flags=re.DOTALL)
    so101 = mujoco.MjModel.from_xml_path(str(folder / "SO101" / "so101_new_calib.xml"))
    so101.dof_armature[:] = 0
    return {"so101": so101, "so100": mujoco.MjModel.from_xml_string(without_meshes)}


def compile_as(form, description):
    if form == "mjcf":
        return build_spec(description).compile()
    spec = mujoco.MjSpec.from_string(to_urdf(description, DRIVES))
    spec.compiler.fusestatic = False
    return spec.compile()


def at(model, pose):
    data = mujoco.MjData(model)
    data.qpos = pose
    mujoco.mj_forward(model, data)
    return data


def mass_matrix(model, data):
    columns = np.empty((model.nv, model.nv))
    for column, unit in zip(columns, np.eye(model.nv), strict=True):
        mujoco.mj_mulM(model, data, column, unit)
    return columns


def random_poses(rig, count):
    low, high = np.transpose([joint.range_rad for joint in rig.joints])
    return np.random.default_rng(0).uniform(low, high, (count, len(low)))


@pytest.mark.parametrize("form", ["mjcf", "urdf"])
@pytest.mark.parametrize("kind", ARMS)
def test_arm_moves_and_weighs_like_the_vendors(vendor, kind, form):
    rig = load_rig(kind)
    model = compile_as(form, rig.description)
    sign, zero, turn, shift = CONVERSIONS[kind]
    for pose in random_poses(rig, 50):
        ours, theirs = at(model, pose), at(vendor[kind], sign * pose + zero)
        assert ours.xanchor == pytest.approx(theirs.xanchor @ turn.T + shift, abs=1e-5)
        assert ours.xaxis == pytest.approx(sign[:, None] * theirs.xaxis @ turn.T, abs=1e-4)
        assert ours.qfrc_bias == pytest.approx(sign * theirs.qfrc_bias, abs=2e-5)
        inertia = np.outer(sign, sign) * mass_matrix(vendor[kind], theirs)
        assert mass_matrix(model, ours) == pytest.approx(inertia, abs=1e-6)
        if kind == "so101":
            tool = (ours.site if form == "mjcf" else ours.body)("tool").xpos
            assert tool == pytest.approx(theirs.site("gripperframe").xpos + shift, abs=1e-5)


def test_both_arms_share_one_convention():
    so101, so100 = (build_spec(load_rig(kind).description).compile() for kind in ARMS)
    for pose in random_poses(load_rig("so101"), 20):
        first, second = at(so101, pose), at(so100, pose)
        assert first.site("tool").xpos == pytest.approx(second.site("tool").xpos, abs=0.002)
        assert first.xaxis == pytest.approx(second.xaxis, abs=0.05)


@pytest.mark.parametrize("form", ["mjcf", "urdf"])
@pytest.mark.parametrize(("mass", "rod"), [(0.5, 0.036), (1.2, 0.0), (0.0, 0.05)])
def test_pendulum_is_a_point_mass_on_a_uniform_rod(form, mass, rod):
    model = compile_as(form, describe_pendulum(mass, 0.15, rod))
    data = at(model, [0.7])
    assert mass_matrix(model, data)[0, 0] == pytest.approx((mass + rod / 3) * 0.15**2)
    assert data.qfrc_bias[0] == pytest.approx((mass + rod / 2) * 9.81 * 0.15 * math.sin(0.7))


def test_payload_is_a_point_mass_at_the_tool():
    loaded = build_spec(describe_pendulum(0.5, 0.1, 0.03), payload_kg=0.2).compile()
    heavier = build_spec(describe_pendulum(0.7, 0.1, 0.03)).compile()
    assert at(loaded, [1]).qfrc_bias == pytest.approx(at(heavier, [1]).qfrc_bias)
    assert loaded.dof_M0 == pytest.approx(heavier.dof_M0)


@pytest.mark.parametrize("kind", [*ARMS, "pendulum"])
def test_model_is_bare_mechanics(kind):
    rig = load_rig(kind)
    model = build_spec(rig.description, table_height_m=0).compile()
    assert tuple(model.joint(index).name for index in range(model.njnt)) == rig.joint_names
    assert model.nu == model.ngeom == 0
    extras = (model.jnt_limited, model.dof_armature, model.dof_damping, model.dof_frictionloss)
    assert not np.any(extras)


def with_table(rig, height_m=0.0):
    return build_spec(rig.description, shapes=True, table_height_m=height_m).compile()


def overlaps_m(model, pose):
    """The deepest overlap of each pair of bodies that touch."""
    depths = {}
    for contact in at(model, pose).contact:
        pair = frozenset(model.body(body).name for body in model.geom_bodyid[contact.geom])
        depths[pair] = max(depths.get(pair, 0.0), -contact.dist)
    return depths


def touches_table(model, pose, links=("lower_arm", "wrist", "gripper", "jaw")):
    return any({"world", link} in map(set, overlaps_m(model, pose)) for link in links)


@pytest.mark.parametrize("kind", ARMS)
def test_ready_pose_leaves_room_to_move(kind):
    rig = load_rig(kind)
    ready = np.array([joint.ready_rad for joint in rig.joints])
    model, raised = with_table(rig), with_table(rig, 0.1)
    assert not touches_table(with_table(rig, 0.19), ready)
    assert np.abs(at(model, ready).qfrc_bias).max() < 0.4
    for step in np.radians([-30, -15, 15, 30]):
        for pose in ready + step * np.eye(6):
            assert overlaps_m(model, pose) == {}
            assert not touches_table(raised, pose)


@pytest.mark.parametrize("kind", ARMS)
def test_unfolding_only_lessens_contact(kind):
    rig = load_rig(kind)
    model = with_table(rig)
    folded, ready = np.transpose([(joint.folded_rad, joint.ready_rad) for joint in rig.joints])
    assert touches_table(with_table(rig, 0.002), folded)
    before = overlaps_m(model, folded)
    assert max(before.values()) < 0.015
    for pose in np.linspace(folded, ready, 200)[1:]:
        now = overlaps_m(model, pose)
        assert all(depth <= before.get(pair, 0) + 1e-6 for pair, depth in now.items()), now
        before = now
    assert before == {}


@pytest.mark.parametrize("kind", ARMS)
def test_gripper_can_hit_the_base(kind):
    overlaps = overlaps_m(with_table(load_rig(kind), -1), np.radians([0, 0, 90, 90, 0, 0]))
    assert any("base" in pair for pair in overlaps)


def test_boxes_enclose_the_vendors_meshes_closely(vendor):
    rig, theirs = load_rig("so101"), vendor["so101"]
    model = build_spec(rig.description, shapes=True).compile()
    data, their_data = at(model, np.zeros(6)), at(theirs, np.zeros(6))
    for body in range(1, model.nbody):
        parts = []
        for geom in np.flatnonzero((theirs.geom_bodyid == body) & (theirs.geom_contype == 0)):
            mesh = theirs.mesh(theirs.geom_dataid[geom])
            vertices = theirs.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]]
            placed = their_data.geom(geom)
            parts.append(vertices @ placed.xmat.reshape(3, 3).T + placed.xpos + SO101_LIFT_M)
        points = (np.concatenate(parts) - data.xpos[body]) @ data.xmat[body].reshape(3, 3)
        centres, halves = (a[model.geom_bodyid == body] for a in (model.geom_pos, model.geom_size))
        outside = (np.abs(points[:, None] - centres) - halves).max(axis=2).min(axis=1)
        assert outside.max() < 0.0002
        assert (centres - halves).min(axis=0) == pytest.approx(points.min(axis=0), abs=0.001)
        assert (centres + halves).max(axis=0) == pytest.approx(points.max(axis=0), abs=0.001)


def test_urdf_keeps_users_text_as_text():
    odd = 'a"><link name="x"/> & ü'
    capsule = Shape(kind="capsule", size_m=(0.01, 0.1))
    links = (Link(name="world"), Link(name=odd, parent="world", shapes=(capsule,)))
    tool = Tool(link=odd, position_m=(0, 0, 0))
    robot = ElementTree.fromstring(
        to_urdf(Description(name="<\x07", links=links, tool=tool), DRIVES)
    )
    assert robot.get("name") == "<\ufffd"
    assert [link.get("name") for link in robot.iter("link")] == ["world_", "world", odd, "tool"]
    assert float(robot.find(".//cylinder").get("length")) == pytest.approx(0.12)


@pytest.mark.parametrize(
    ("links", "message"),
    [
        ([{"name": "a"}, {"name": "a"}], "link 'a' appears twice"),
        ([{"name": "a", "parent": "b"}, {"name": "b"}], "unknown parent 'b'"),
        ([{"name": "b"}], "tool: unknown link 'a'"),
        ([{"name": "a", "shapes": [{"size_m": [1]}]}], "box's size_m has 3 numbers"),
        ([{"name": "a", "hinge": {"name": "j", "axis": [0, 0, 2], "range_rad": [0, 1]}}], "length"),
    ],
)
def test_broken_description_is_refused(links, message):
    with pytest.raises(ValueError, match=message):
        Description(name="x", links=links, tool={"link": "a", "position_m": [0, 0, 0]})
