"""Where a live viewer first looks."""

import math
from pathlib import Path

import numpy as np
import pytest

from so_bench.rig.load import load_rig
from so_bench.view.geometry import Kinematics, camera

LEG = Path(__file__).parents[2] / "examples" / "leg" / "leg.yaml"
HALF_FIELD_RAD = 0.39  # rviz's, which is narrower than Rerun's


@pytest.mark.parametrize("name", ["so101", "pendulum", str(LEG)])
def test_every_joint_and_the_tool_are_in_view(name):
    rig = load_rig(name)
    kinematics = Kinematics(rig.description)
    frames = kinematics.frames({joint.name: joint.ready_rad for joint in rig.joints})
    points_m = np.array([kinematics.tool_m(frames), *(each[:3, 3] for each in frames.values())])
    focus_m, distance_m, yaw_rad, pitch_rad = camera(rig)
    back = math.cos(pitch_rad) * np.array([np.cos(yaw_rad), np.sin(yaw_rad), np.tan(pitch_rad)])
    rays_m = focus_m + distance_m * back - points_m
    assert np.arccos(rays_m @ back / np.linalg.norm(rays_m, axis=1)).max() < HALF_FIELD_RAD
