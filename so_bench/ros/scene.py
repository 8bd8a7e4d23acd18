"""What rviz draws, as plain shapes in the rig's base frame. Imports no ROS."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from so_bench.arrays import Floats
from so_bench.rig.description import Description, Link, Shape

Colour = tuple[float, float, float, float]

SOLID: Colour = (0.85, 0.85, 0.8, 1.0)
GHOST: Colour = (0.35, 0.7, 0.95, 0.35)
INSIDE_BAND: Colour = (0.0, 0.65, 0.45, 0.9)
OUTSIDE_BAND: Colour = (0.9, 0.25, 0.1, 0.9)
NOT_JUDGED: Colour = (0.7, 0.7, 0.7, 0.9)
GAP: Colour = (1.0, 0.8, 0.1, 1.0)

_BALL_M = 0.012
_BALL_M_PER_DEG = 0.008
_LARGEST_BALL_M = 0.08
_TEXT_M = 0.012
_LABEL_OFFSET_M = np.array([0.0, -0.06, 0.02])
_UPRIGHT = np.array([0.0, 0.0, 0.0, 1.0])


class Item(NamedTuple):
    """A box, cylinder, sphere, text or line. `size_m` is the full extent along x, y and z."""

    group: str
    kind: str
    position_m: Floats
    size_m: tuple[float, ...]
    colour: Colour
    quaternion_xyzw: Floats = _UPRIGHT
    text: str = ""
    line_m: Floats = np.zeros(3)  # from `position_m` to the line's other end


class Pose(NamedTuple):
    """A description at some joint angles."""

    items: list[Item]
    hinges_m: dict[str, Floats]
    tool_m: Floats


class Skeleton:
    """Forward kinematics, so that the view needs neither robot_state_publisher nor MuJoCo."""

    def __init__(self, description: Description) -> None:
        self._description = description
        self._mounts = {link.name: _placement(link) for link in description.links}
        self._shapes = [
            (link.name, shape, _placement(shape))
            for link in description.links
            for shape in link.shapes
        ]

    def pose(self, angles_rad: Mapping[str, float], colour: Colour) -> Pose:
        """A hinge that is not in `angles_rad` stays at zero."""
        frames: dict[str | None, Floats] = {None: np.eye(4)}
        hinges_m = {}
        for link in self._description.links:
            frames[link.name] = frame = frames[link.parent] @ self._mounts[link.name]
            if hinge := link.hinge:
                turn = Rotation.from_rotvec(np.multiply(hinge.axis, angles_rad.get(hinge.name, 0)))
                frame[:3, :3] = frame[:3, :3] @ turn.as_matrix()
                hinges_m[hinge.name] = frame[:3, 3]
        items = []
        if self._shapes:
            placed = np.array([frames[link] @ placement for link, _, placement in self._shapes])
            quaternions = Rotation.from_matrix(placed[:, :3, :3]).as_quat()
            for k, (link_name, shape, _) in enumerate(self._shapes):
                kind, size_m = _outline(shape)
                items.append(
                    Item(link_name, kind, placed[k, :3, 3], size_m, colour, quaternions[k])
                )
        tool = self._description.tool
        return Pose(items, hinges_m, (frames[tool.link] @ [*tool.position_m, 1])[:3])


def joint_error(
    name: str, at_m: Floats, error_rad: float, band_rad: tuple[float, float], is_scored: bool
) -> Iterator[Item]:
    """A ball that grows with the error and is coloured by the band, and the figure beside it."""
    low_rad, high_rad = band_rad
    colour = NOT_JUDGED
    if is_scored and not math.isnan(low_rad + high_rad + error_rad):
        colour = INSIDE_BAND if low_rad <= error_rad <= high_rad else OUTSIDE_BAND
    error_deg = math.degrees(error_rad)
    is_lost = math.isnan(error_deg)
    diameter_m = min(
        _BALL_M + (0 if is_lost else abs(error_deg) * _BALL_M_PER_DEG), _LARGEST_BALL_M
    )
    yield Item(name, "sphere", at_m, (diameter_m,) * 3, colour)
    # rviz's font has no degree sign.
    yield label(name, at_m, "no reading" if is_lost else f"{error_deg:+.1f}deg", colour)


def tool_gap(real_m: Floats, shadow_m: Floats, gap_m: float) -> Iterator[Item]:
    yield Item("tool tip", "line", shadow_m, (0.003, 0, 0), GAP, line_m=real_m - shadow_m)
    text = "no reading" if math.isnan(gap_m) else f"{gap_m * 1000:.1f}mm"
    yield label("tool tip", real_m, text, GAP)


def label(group: str, near_m: Floats, text: str, colour: Colour) -> Item:
    return Item(group, "text", near_m + _LABEL_OFFSET_M, (0, 0, _TEXT_M), colour, text=text)


def _placement(part: Link | Shape) -> Floats:
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("xyz", part.rpy_rad).as_matrix()
    matrix[:3, 3] = part.position_m
    return matrix


def _outline(shape: Shape) -> tuple[str, tuple[float, ...]]:
    if shape.kind == "box":
        return "box", shape.size_m
    diameter_m = 2 * shape.size_m[0]
    if shape.kind == "sphere":
        return "sphere", (diameter_m,) * 3
    caps_m = diameter_m if shape.kind == "capsule" else 0  # rviz has no capsule
    return "cylinder", (diameter_m, diameter_m, shape.size_m[1] + caps_m)
