"""Where a rig's links are at given angles, and where a viewer first looks at them from."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from so_bench.arrays import Floats
from so_bench.rig.description import Description, Link, Mesh, Shape
from so_bench.rig.rig import Rig


class Kinematics:
    """Forward kinematics, so that a viewer needs neither robot_state_publisher nor MuJoCo."""

    def __init__(self, description: Description) -> None:
        self._description = description
        self._mounts = {link.name: placement(link) for link in description.links}

    def frames(self, angles_rad: Mapping[str, float | Floats]) -> dict[str, Floats]:
        """Each link's 4 x 4 pose, or one for each sample. A hinge that is left out is at zero."""
        samples = np.broadcast_shapes(*map(np.shape, angles_rad.values()))
        world = np.broadcast_to(np.eye(4), (*samples, 4, 4))
        frames: dict[str, Floats] = {}
        for link in self._description.links:
            parent = world if link.parent is None else frames[link.parent]
            frames[link.name] = frame = parent @ self._mounts[link.name]
            if hinge := link.hinge:
                turn = np.multiply.outer(angles_rad.get(hinge.name, 0.0), hinge.axis)
                frame[..., :3, :3] = frame[..., :3, :3] @ Rotation.from_rotvec(turn).as_matrix()
        return frames

    def tool_m(self, frames: Mapping[str, Floats]) -> Floats:
        tool = self._description.tool
        return np.asarray((frames[tool.link] @ [*tool.position_m, 1])[..., :3])


class Camera(NamedTuple):
    """A viewer's first view of a rig."""

    focus_m: tuple[float, float, float]
    distance_m: float
    yaw_rad: float = 5.0
    pitch_rad: float = 0.3


def camera(rig: Rig) -> Camera:
    description = rig.description
    offsets_m = [*(link.position_m for link in description.links), description.tool.position_m]
    reach_m = max(sum(math.hypot(*offset) for offset in offsets_m), 0.2)
    if rig.kind == "custom":  # it may stand, hang or lie
        kinematics = Kinematics(description)
        frames = kinematics.frames({joint.name: joint.ready_rad for joint in rig.joints})
        points_m = [kinematics.tool_m(frames), *(each[:3, 3] for each in frames.values())]
        x, y, z = (np.min(points_m, axis=0) + np.max(points_m, axis=0)).tolist()
        return Camera((x / 2, y / 2, z / 2), 2 * reach_m)
    if rig.pendulum is None:
        return Camera((0.2 * reach_m, 0, 0.42 * reach_m), 1.6 * reach_m)
    return Camera((0, 0, 0), 3.2 * reach_m)


def placement(part: Link | Shape | Mesh) -> Floats:
    """The 4 x 4 pose in the frame that holds the part."""
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("xyz", part.rpy_rad).as_matrix()
    matrix[:3, 3] = part.position_m
    return matrix


def outline(shape: Shape) -> tuple[str, tuple[float, ...]]:
    """A box, sphere or cylinder, and its full extent along x, y and z. rviz has no capsule."""
    if shape.kind == "box":
        return "box", shape.size_m
    diameter_m = 2 * shape.size_m[0]
    if shape.kind == "sphere":
        return "sphere", (diameter_m,) * 3
    caps_m = diameter_m if shape.kind == "capsule" else 0
    return "cylinder", (diameter_m, diameter_m, shape.size_m[1] + caps_m)
