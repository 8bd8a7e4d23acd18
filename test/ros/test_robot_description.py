"""The descriptions, the bag's transforms and the effort, which need no ROS."""

import math
from pathlib import Path
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree

import mujoco
import numpy as np
import pytest
import yaml
from made_up import swinging_states
from made_up_bags import MODEL, run_info
from scipy.spatial.transform import Rotation
from small_robot import write_rig

from so_bench.gate.conditions import _rig_digest
from so_bench.model.effort import Motors
from so_bench.model.parameters import load_model
from so_bench.model.shadow import Shadow
from so_bench.recording.bag import messages
from so_bench.recording.bag.robot_description import RIG, ROLES, SHADOW, robot_description
from so_bench.recording.bag.transforms import BagTransforms
from so_bench.recording.case import CaseMaker
from so_bench.recording.inputs import find_inputs
from so_bench.rig.load import load_rig
from so_bench.rig.mjcf import TOOL_SITE, build_spec
from so_bench.rig.rig import Rig
from so_bench.ros.view.layouts import rviz_layout

CORNERS_M = np.array([(0, 0, 0), (0.02, 0, 0), (0, 0.03, 0), (0, 0, 0.04)])
TETRAHEDRON = "".join(f"v {x} {y} {z}\n" for x, y, z in CORNERS_M)
TETRAHEDRON += "f 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"


@pytest.fixture(params=["pendulum", "so101", "so100", "urdf", "mjcf"])
def rig(request, tmp_path):
    is_custom = request.param in ("urdf", "mjcf")
    return load_rig(write_rig(tmp_path, request.param) if is_custom else request.param)


def urdf_of(rig, role=RIG, namespace="/bench"):
    return ElementTree.fromstring(robot_description(run_info(rig), namespace, role, for_bag=False))


def link_names(urdf):
    return {link.get("name") for link in urdf.iterfind("link")}


def numbers(element, key):
    return np.array(element.get(key).split(), float)


def transforms_in(serialized):
    return messages.decode(serialized, messages.TRANSFORMS).transforms


def joint_state(rig, angles_rad, time_ns=0):
    return messages.encode_joint_state(time_ns, rig.joint_names, angles_rad, angles_rad[:0])


def placed(transforms, frame):
    if frame == "lab/left/world":
        return Rotation.identity(), np.zeros(3)
    (each,) = (each for each in transforms if each.child_frame_id == frame)
    turn, position_m = placed(transforms, each.header.frame_id)
    q, p = each.transform.rotation, each.transform.translation
    return turn * Rotation.from_quat([q.x, q.y, q.z, q.w]), position_m + turn.apply([p.x, p.y, p.z])


def test_a_bags_transforms_put_each_described_link_where_mujoco_has_it(rig):
    bag, count = BagTransforms(run_info(rig), "/lab/left"), len(rig.joints)
    poses = dict(zip(ROLES, np.random.default_rng(0).uniform(-1.5, 1.5, (2, count)), strict=True))
    written = bag.latched(0)
    for role, pose in poses.items():
        written |= bag.follow(f"{role}joint_states", joint_state(rig, pose), 0)
    transforms = transforms_in(written["/tf_static"]) + transforms_in(written["/tf"])
    data, described = mujoco.MjData(build_spec(rig.description).compile()), set()
    for role, pose in poses.items():
        for name, angle_rad in zip(rig.joint_names, pose, strict=True):
            data.joint(name).qpos = angle_rad
        mujoco.mj_kinematics(data.model, data)
        for link in rig.description.links:
            turn, position_m = placed(transforms, f"lab/left/{role}{link.name}")
            assert position_m == pytest.approx(data.body(link.name).xpos)
            assert turn.as_matrix().ravel() == pytest.approx(data.body(link.name).xmat, abs=1e-9)
        tool_m = placed(transforms, f"lab/left/{role}tool")[1]
        assert tool_m == pytest.approx(data.site(TOOL_SITE).xpos)
        urdf = messages.decode(written[f"{role}robot_description"], messages.STRING).data
        described |= link_names(ElementTree.fromstring(urdf))
    assert described == {"lab/left/world", *(each.child_frame_id for each in transforms)}


def test_two_rigs_share_no_frame_and_a_rig_shares_only_its_root_with_its_shadow():
    rig = load_rig("so101")
    left, ghost = link_names(urdf_of(rig)), link_names(urdf_of(rig, SHADOW))
    assert left & ghost == {"bench/world"}
    assert not (left | ghost) & link_names(urdf_of(rig, namespace="/bench/right"))
    hinges = urdf_of(rig, SHADOW).iterfind("joint[@type='revolute']")
    assert tuple(hinge.get("name") for hinge in hinges) == rig.joint_names


def test_nodes_without_a_namespace_have_the_default_frames():
    rig = load_rig("pendulum")
    assert link_names(urdf_of(rig, namespace="/")) == link_names(urdf_of(rig))


def test_transforms_come_at_20_hz_and_leave_out_a_joint_without_a_reading():
    rig = load_rig("so101")
    bag, written = BagTransforms(run_info(rig), "/bench"), []
    lost = np.array([math.nan, 0, 0, 0, 0, 0])
    for time_ns in range(0, 10**9, 10**7):
        for topic, pose in (("joint_states", lost), ("shadow/joint_states", np.zeros(6))):
            written += bag.follow(topic, joint_state(rig, pose, time_ns), time_ns).values()
    assert len(written) == 20
    last = transforms_in(written[-1])
    assert {messages.nanoseconds(each.header.stamp) for each in last} == {950_000_000}
    frames = [each.child_frame_id for each in last]
    assert (len(frames), "bench/shoulder" in frames) == (11, False)


def test_a_rig_without_shapes_is_drawn_as_rods_from_joint_to_joint(tmp_path):
    urdf = urdf_of(load_rig(write_rig(tmp_path, shapes=False)))
    ends_m = []
    for visual in urdf.iterfind("link[@name='bench/trunk']/visual"):
        turn = Rotation.from_euler("xyz", numbers(visual.find("origin"), "rpy"))
        half_m = turn.apply([0, 0, float(visual.find(".//cylinder").get("length")) / 2])
        ends_m.append(numbers(visual.find("origin"), "xyz") + half_m)
    assert np.array(ends_m) == pytest.approx(np.array([(0, 0.06, 0), (0.04, -0.06, 0)]))
    assert urdf.find(".//collision") is None


def drawn_corners_m(urdf, link):
    (visual,) = urdf.iterfind(f"link[@name='bench/{link}']/visual[last()]")
    origin, mesh = visual.find("origin"), visual.find("geometry/mesh")
    assert Path(unquote(urlparse(mesh.get("filename")).path)).read_text() == TETRAHEDRON
    turn = Rotation.from_euler("xyz", numbers(origin, "rpy"))
    return turn.apply(CORNERS_M * numbers(mesh, "scale")) + numbers(origin, "xyz")


@pytest.mark.parametrize(
    "keys", ['scale="1 -2 3"', 'scale="2 2 2" refpos="0.01 0.02 0" refquat="1 2 3 4"']
)
def test_an_mjcfs_mesh_is_drawn_where_mujoco_draws_it(tmp_path, keys):
    (tmp_path / "a part.obj").write_text(TETRAHEDRON)
    path = write_rig(tmp_path, "mjcf", "a part.obj", edit=("file=", f"{keys} file="))
    source = tmp_path / "robot.xml"
    source.write_text(source.read_text().replace('name="shin"', 'name="shin" euler="10 20 30"'))
    data = mujoco.MjData(model := mujoco.MjModel.from_xml_path(str(source)))
    mujoco.mj_kinematics(model, data)
    geom = data.geom(model.body("shin").geomadr[0])
    expected_m = model.mesh_vert @ geom.xmat.reshape(3, 3).T + geom.xpos - data.body("shin").xpos
    assert drawn_corners_m(urdf_of(load_rig(path)), "shin") == pytest.approx(expected_m, abs=1e-7)


def with_visuals(tmp_path, file):
    visuals = (
        '<visual><geometry><cylinder radius="0.01" length="0.1"/></geometry></visual>'
        '<visual><origin xyz="0 0 0.1" rpy="0.1 0.2 0.3"/>'
        f'<geometry><mesh filename="{file}" scale="2 2 2"/></geometry></visual>'
    )
    (tmp_path / "part.dae").write_text(TETRAHEDRON)  # only a viewer reads it
    return write_rig(tmp_path / "urdf", edit=("<inertial>", f"{visuals}<inertial>"))


def test_a_urdfs_visuals_are_drawn_and_change_nothing_else(tmp_path):
    rig = load_rig(with_visuals(tmp_path, "package://small/part.dae"))
    expected_m = Rotation.from_euler("xyz", [0.1, 0.2, 0.3]).apply(2 * CORNERS_M)
    expected_m[:, 2] += 0.1
    for role in ROLES:
        assert drawn_corners_m(urdf_of(rig, role), f"{role}shin") == pytest.approx(expected_m)
    assert urdf_of(rig).find(".//visual//cylinder").attrib == {"radius": "0.01", "length": "0.1"}
    assert Rig.model_validate_json(rig.model_dump_json()) == rig
    plain = load_rig(write_rig(tmp_path / "plain"))
    assert (_rig_digest(rig), rig.design) == (_rig_digest(plain), plain.design)


def test_shapes_are_drawn_in_a_bag_and_wherever_a_mesh_is_missing(tmp_path):
    def drawn(rig):
        return {each.tag for each in urdf_of(rig).iterfind(".//visual/geometry/*")}

    rig = load_rig(with_visuals(tmp_path, "../part.dae"))
    assert drawn(rig) == {"mesh", "cylinder"}
    bag = BagTransforms(run_info(rig), "/bench").latched(0)
    assert b"sphere" in bag["robot_description"]
    assert b"mesh" not in bag["robot_description"]
    assert b"collision" not in bag["robot_description"]
    (tmp_path / "part.dae").unlink()
    assert drawn(rig) == drawn(load_rig(with_visuals(tmp_path, "lost.stl"))) == {"sphere"}


@pytest.mark.parametrize("has_models", [True, False])
def test_rviz_draws_the_rig_by_its_description_or_else_by_markers(has_models):
    layout = yaml.safe_load(rviz_layout(load_rig("so101"), "/lab", has_models))
    shown = {d["Name"]: d for d in layout["Visualization Manager"]["Displays"] if d["Enabled"]}
    drawn = {"Real model", "Shadow model"} if has_models else {"Real", "Shadow"}
    assert shown.keys() == {"Table", "Errors", *drawn}
    if has_models:
        topic = shown["Shadow model"]["Description Topic"]
        assert topic["Value"] == "/lab/shadow/robot_description"
        assert topic["Durability Policy"] == "Transient Local"


def test_the_effort_of_the_shadows_duty_is_the_torque_that_its_motor_gave():
    rig = load_rig("so101")
    shadow, motors = Shadow(rig, MODEL), Motors(MODEL, rig.joint_names)
    for state in swinging_states(rig, 60):
        result = shadow.step(state)
    effort_nm = motors.effort_nm(state, result.shadow_load, result.shadow_velocity)
    assert np.abs(effort_nm).max() > 0.3
    assert effort_nm == pytest.approx(shadow.free.plant.bank.servos["motor_torque"], abs=0.02)


def test_effort_is_zero_with_torque_off_and_never_made_up():
    rig = load_rig("so101")
    (state,) = swinging_states(rig, 1)

    def published(model=MODEL):
        run = messages.Run("run", "virtual", rig.joint_names)
        encoded = messages.encode_tick(state, run, Motors(model, rig.joint_names))["joint_states"]
        return messages.decode(encoded, messages.JOINT_STATE).effort.tolist()

    state.load, state.velocity = np.array([0.5, -0.5, 0, math.nan, 0, 0]), np.eye(6)[2]
    state.torque_enabled, state.position[5] = np.arange(6) != 2, math.nan
    half_nm = 0.5 * state.supply_v * MODEL.servo.kt / MODEL.servo.resistance
    assert published() == pytest.approx([half_nm, -half_nm, 0, math.nan, 0], abs=1e-3, nan_ok=True)
    assert published(load_model("stock")) == []
    state.load[:] = math.nan
    assert published() == []


def test_on_a_real_pendulum_the_known_load_lies_between_the_efforts_up_and_down(data_dir):
    """Friction adds to the motor's work on the way up, and takes from it on the way down."""
    maker, ratios = CaseMaker("pendulum"), {1: [], 0: [], -1: []}
    for found in find_inputs([data_dir / "pendulum" / "validate"]):
        case = maker.make(*found.read(""))
        motors, load = Motors(case.model, case.rig.joint_names), case.rig.pendulum
        level_nm = (load.mass_kg + load.arm_mass_kg / 2) * 9.81 * load.length_m
        for state in case.recording.states():
            gravity_nm = level_nm * math.sin(state.position[0])
            if state.torque_enabled[0] and abs(gravity_nm) > 0.3:
                (effort_nm,) = motors.effort_nm(state, state.load, state.velocity)
                ratios[np.sign(state.velocity[0] * gravity_nm)].append(effort_nm / gravity_nm)
    assert 0 < np.median(ratios[-1]) < 1 < np.median(ratios[1])
