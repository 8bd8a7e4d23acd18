"""What rviz draws, as plain shapes in the rig's base frame. Imports no ROS."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from so_bench.arrays import Floats
from so_bench.rig.description import Description
from so_bench.view.geometry import Camera, Kinematics, outline, placement

Colour = tuple[float, float, float, float]

INSIDE_BAND: Colour = (0.1, 0.85, 0.55, 1.0)
OUTSIDE_BAND: Colour = (1.0, 0.3, 0.2, 1.0)
NOT_JUDGED: Colour = (0.7, 0.7, 0.7, 1.0)
GAP: Colour = (1.0, 0.8, 0.1, 1.0)

TOOL_TIP = "tool tip"

_DISC_M = 0.07  # wider than a servo, which would hide it
_DISC_M_PER_DEG = 0.01
_LARGEST_DISC_M = 0.12
_DISC_THICKNESS_M = 0.006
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
    axes: dict[str, Floats]
    tool_m: Floats


class Skeleton:
    """A description's shapes, ready to be posed."""

    def __init__(self, description: Description) -> None:
        self._description, self._kinematics = description, Kinematics(description)
        self._shapes = [
            (link.name, shape, placement(shape))
            for link in description.links
            for shape in link.shapes
        ]

    def pose(self, angles_rad: Mapping[str, float], colour: Colour, margin_m: float = 0) -> Pose:
        """A hinge that is not in `angles_rad` stays at zero. Shapes grow `margin_m` a side."""
        frames, hinges_m, axes = self._kinematics.frames(angles_rad), {}, {}
        for link in self._description.links:
            if hinge := link.hinge:
                hinges_m[hinge.name] = frames[link.name][:3, 3]
                axes[hinge.name] = frames[link.name][:3, :3] @ hinge.axis
        items = []
        if self._shapes:
            placed = np.array([frames[link] @ mount for link, _, mount in self._shapes])
            quaternions = Rotation.from_matrix(placed[:, :3, :3]).as_quat()
            for k, (link_name, shape, _) in enumerate(self._shapes):
                kind, size_m = outline(shape)
                size_m = tuple(extent_m + 2 * margin_m for extent_m in size_m)
                items.append(
                    Item(link_name, kind, placed[k, :3, 3], size_m, colour, quaternions[k])
                )
        return Pose(items, hinges_m, axes, self._kinematics.tool_m(frames))


class Readout:
    """Lines of text in the camera's upper left, where the rig does not cover them."""

    def __init__(self, camera: Camera) -> None:
        right = np.array([-math.sin(camera.yaw_rad), math.cos(camera.yaw_rad), 0])
        ahead = np.cross([0, 0, 1], right)
        up = np.array([0, 0, math.cos(camera.pitch_rad)]) + math.sin(camera.pitch_rad) * ahead
        self._height_m = 0.028 * camera.distance_m
        self._top_m = camera.focus_m + camera.distance_m * (0.38 * up - 0.28 * right)
        self._step_m = -1.1 * self._height_m * up

    def line(self, row: int, group: str, text: str, colour: Colour) -> Item:
        space_m = 0.5 * self._height_m  # rviz's own is as wide as the scene
        at_m = self._top_m + row * self._step_m
        return Item(group, "text", at_m, (space_m, 0, self._height_m), colour, text=text)


def error_colour(error_rad: float, band_rad: tuple[float, float], is_scored: bool) -> Colour:
    low_rad, high_rad = band_rad
    if not is_scored or math.isnan(low_rad + high_rad + error_rad):
        return NOT_JUDGED
    return INSIDE_BAND if low_rad <= error_rad <= high_rad else OUTSIDE_BAND


def error_disc(name: str, pose: Pose, error_rad: float, colour: Colour) -> Item:
    """A flattened sphere about the joint's axis, which grows with the error."""
    error_deg = 0 if math.isnan(error_rad) else abs(math.degrees(error_rad))
    diameter_m = min(_DISC_M + error_deg * _DISC_M_PER_DEG, _LARGEST_DISC_M)
    x, y, z = pose.axes[name] * math.copysign(1, pose.axes[name][2])
    from_z = np.array([-y, x, 0, 1 + z]) / math.sqrt(2 + 2 * z)
    size_m = (diameter_m, diameter_m, _DISC_THICKNESS_M)
    return Item(name, "sphere", pose.hinges_m[name], size_m, colour, from_z)


def error_text(name: str, error_rad: float) -> str:
    # rviz's font has no degree sign.
    figure = "no reading" if math.isnan(error_rad) else f"{math.degrees(error_rad):+.2f} deg"
    return f"{name}  {figure}"


def gap_line(real_m: Floats, shadow_m: Floats) -> Item:
    return Item(TOOL_TIP, "line", shadow_m, (0.005, 0, 0), GAP, line_m=real_m - shadow_m)


def gap_text(gap_m: float) -> str:
    figure = "no reading" if math.isnan(gap_m) else f"{gap_m * 1000:.1f} mm"
    return f"{TOOL_TIP}  {figure}"
