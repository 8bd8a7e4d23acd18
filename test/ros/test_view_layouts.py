"""The layouts and the scene, which need no ROS."""

import math
from xml.etree import ElementTree

import mujoco
import numpy as np
import pytest
import yaml
from scipy.spatial.transform import Rotation

from so_bench.recording.bag.robot_description import SOLID
from so_bench.rig.load import load_rig
from so_bench.rig.mjcf import TOOL_SITE, build_spec
from so_bench.ros.view import scene
from so_bench.ros.view.layouts import plotjuggler_layout, rviz_layout
from so_bench.view.geometry import camera

RIGS = ["pendulum", "so101", "so100"]


@pytest.mark.parametrize("name", RIGS)
def test_the_drawn_rig_is_where_mujoco_has_it(name):
    rig = load_rig(name)
    model = build_spec(rig.description, shapes=True).compile()
    data = mujoco.MjData(model)
    angles_rad = {joint: 0.7 - 0.3 * k for k, joint in enumerate(rig.joint_names)}
    for joint, angle_rad in angles_rad.items():
        data.joint(joint).qpos = angle_rad
    mujoco.mj_kinematics(model, data)
    pose = scene.Skeleton(rig.description).pose(angles_rad, SOLID)
    assert pose.tool_m == pytest.approx(data.site(TOOL_SITE).xpos)
    for joint, position_m in pose.hinges_m.items():
        assert position_m == pytest.approx(data.joint(joint).xanchor)
        disc = scene.error_disc(joint, pose, 0.01, scene.INSIDE_BAND)
        normal = Rotation.from_quat(disc.quaternion_xyzw).apply([0, 0, 1])
        assert abs(normal @ data.joint(joint).xaxis) == pytest.approx(1)
    assert np.array([item.position_m for item in pose.items]) == pytest.approx(data.geom_xpos)
    turns = Rotation.from_quat([item.quaternion_xyzw for item in pose.items]).as_matrix()
    assert turns.reshape(-1, 9) == pytest.approx(data.geom_xmat, abs=1e-9)


@pytest.mark.parametrize(
    ("error_rad", "band_rad", "is_scored", "colour", "text"),
    [
        (0.01, (-0.02, 0.02), True, scene.INSIDE_BAND, "j  +0.57 deg"),
        (-0.03, (-0.02, 0.02), True, scene.OUTSIDE_BAND, "j  -1.72 deg"),
        (-0.03, (-0.02, 0.02), False, scene.NOT_JUDGED, "j  -1.72 deg"),
        (0.01, (math.nan, math.nan), True, scene.NOT_JUDGED, "j  +0.57 deg"),
        (math.nan, (-0.02, 0.02), True, scene.NOT_JUDGED, "j  no reading"),
    ],
)
def test_a_joints_marker_is_coloured_by_its_band(error_rad, band_rad, is_scored, colour, text):
    assert scene.error_colour(error_rad, band_rad, is_scored) == colour
    assert scene.error_text("j", error_rad) == text


def test_a_disc_grows_with_the_error_up_to_a_limit_and_stays_without_a_reading():
    pose = scene.Skeleton(load_rig("pendulum").description).pose({}, SOLID)
    lost, none, some, huge, huger = (
        scene.error_disc("pendulum", pose, error_rad, scene.NOT_JUDGED).size_m[0]
        for error_rad in (math.nan, 0, -0.02, 1, 2)
    )
    assert 0 < lost == none < some < huge == huger


@pytest.mark.parametrize("name", RIGS)
def test_the_readout_is_within_rvizs_first_view(name):
    rig = load_rig(name)
    manager = yaml.safe_load(rviz_layout(rig, "/bench"))["Visualization Manager"]
    orbit = manager["Views"]["Current"]
    to_camera = Rotation.from_euler("ZY", [orbit["Yaw"], -orbit["Pitch"]]).inv()
    for row in range(len(rig.joints) + 2):
        line = scene.Readout(camera(rig)).line(row, "j", "a b", SOLID)
        near_m, right_m, up_m = to_camera.apply(
            line.position_m - list(orbit["Focal Point"].values())
        )
        half_view_m = math.tan(math.radians(45 / 2)) * (orbit["Distance"] - near_m)
        assert max(abs(right_m), abs(up_m)) + line.size_m[2] / 2 < half_view_m
        assert 0 < line.size_m[0] < line.size_m[2]  # the width of a space


def test_plotjuggler_gets_short_legends_in_the_titles_unit_and_all_from_the_view_node():
    root = ElementTree.fromstring(plotjuggler_layout(load_rig("so101"), "/bench"))
    plots = {
        (tab.get("tab_name"), area.get("name")): {
            each.get("alias"): float(each.find("options").get("value_scale"))
            for each in area.iter("transform")
        }
        for tab in root.iter("Tab")
        for area in tab.iter("DockArea")
    }
    degrees = pytest.approx(180 / math.pi)
    assert plots["Position", "gripper, °"] == dict.fromkeys(["command", "real", "shadow"], degrees)
    assert plots["Error", "gripper, °"]["error"] == degrees
    assert plots["Signals", "load, %"]["gripper"] == 100
    assert all(curve.get("name").startswith("/bench/view/") for curve in root.iter("curve"))


@pytest.mark.parametrize("name", RIGS)
def test_each_splitter_counts_its_children_as_plotjuggler_trusts_it_to(name):
    root = ElementTree.fromstring(plotjuggler_layout(load_rig(name), "/bench"))
    assert len(root.findall("tabbed_widget/Tab/Container/DockSplitter")) == 3
    for splitter in root.iter("DockSplitter"):
        assert int(splitter.get("count")) == len(splitter) == len(splitter.get("sizes").split(";"))


def test_a_users_names_stay_text():
    rig, name = load_rig("pendulum"), '<a b="&">'
    rig = rig.model_copy(update={"joints": (rig.joints[0].model_copy(update={"name": name}),)})
    curves = ElementTree.fromstring(plotjuggler_layout(rig, "/no")).iter("curve")
    assert f"/no/view/joint_real/{name}/position" in [curve.get("name") for curve in curves]
    options = yaml.safe_load(rviz_layout(rig, "/no"))["Visualization Manager"]["Global Options"]
    assert options["Fixed Frame"] == "no/world"


@pytest.mark.parametrize("viewer", ["rviz", "plotjuggler"])
def test_a_missing_viewer_is_named_before_anything_starts(cli, monkeypatch, tmp_path, viewer):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path))
    code, _, err = cli("sweep", "--rig", "pendulum", f"--{viewer}")
    assert code == 2
    assert f"install ros-jazzy-{viewer}" in err
