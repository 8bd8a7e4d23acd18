"""The layouts and the scene, which need no ROS."""

import math
from xml.etree import ElementTree

import mujoco
import numpy as np
import pytest
import yaml
from scipy.spatial.transform import Rotation

from so_bench.rig.load import load_rig
from so_bench.rig.mjcf import TOOL_SITE, build_spec
from so_bench.ros import scene
from so_bench.ros.layouts import plotjuggler_layout, rviz_layout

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
    pose = scene.Skeleton(rig.description).pose(angles_rad, scene.SOLID)
    assert pose.tool_m == pytest.approx(data.site(TOOL_SITE).xpos)
    for joint, position_m in pose.hinges_m.items():
        assert position_m == pytest.approx(data.joint(joint).xanchor)
    assert np.array([item.position_m for item in pose.items]) == pytest.approx(data.geom_xpos)
    turns = Rotation.from_quat([item.quaternion_xyzw for item in pose.items]).as_matrix()
    assert turns.reshape(-1, 9) == pytest.approx(data.geom_xmat, abs=1e-9)


@pytest.mark.parametrize(
    ("error_rad", "band_rad", "is_scored", "colour", "text"),
    [
        (0.01, (-0.02, 0.02), True, scene.INSIDE_BAND, "+0.6deg"),
        (-0.03, (-0.02, 0.02), True, scene.OUTSIDE_BAND, "-1.7deg"),
        (-0.03, (-0.02, 0.02), False, scene.NOT_JUDGED, "-1.7deg"),
        (0.01, (math.nan, math.nan), True, scene.NOT_JUDGED, "+0.6deg"),
        (math.nan, (-0.02, 0.02), True, scene.NOT_JUDGED, "no reading"),
    ],
)
def test_a_joints_marker_is_coloured_by_its_band(error_rad, band_rad, is_scored, colour, text):
    ball, label = scene.joint_error("j", np.zeros(3), error_rad, band_rad, is_scored)
    assert (ball.colour, label.text) == (colour, text)
    assert min(ball.size_m) > 0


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
    assert f"/no/joint_states/{name}/position" in [curve.get("name") for curve in curves]
    options = yaml.safe_load(rviz_layout(rig, "/no"))["Visualization Manager"]["Global Options"]
    assert options["Fixed Frame"] == "no/world"


@pytest.mark.parametrize("viewer", ["rviz", "plotjuggler"])
def test_a_missing_viewer_is_named_before_anything_starts(cli, monkeypatch, tmp_path, viewer):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path))
    code, _, err = cli("sweep", "--rig", "pendulum", f"--{viewer}")
    assert code == 2
    assert f"install ros-jazzy-{viewer}" in err
