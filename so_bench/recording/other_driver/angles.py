"""Each joint's zero and sign in another driver's messages, from the URDF that it publishes."""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple, Self
from xml.etree import ElementTree

import mujoco
import numpy as np

from so_bench.arrays import Floats
from so_bench.rig.calibration import ARM_JOINTS
from so_bench.rig.directions import Axis, mirrored_joints
from so_bench.rig.rig import Rig
from so_bench.rig.urdf import Drive, to_urdf

_ROUNDING_RAD = math.radians(0.1)  # URDFs write a quarter turn as 1.57
_LENGTH_TOLERANCE = 0.1
_PARALLEL_SINE = 0.5


class Angles(NamedTuple):
    """By joint: the rig's angle = sign · the driver's angle + zero_rad."""

    sign: Floats
    zero_rad: Floats

    @classmethod
    def unchanged(cls, rig: Rig) -> Self:
        return cls(np.ones(len(rig.joints)), np.zeros(len(rig.joints)))

    def describe(self, rig: Rig) -> str:
        changes = [
            f"{name} = {'-' * (sign < 0)}its angle {math.degrees(zero_rad):+.1f}°"
            for name, sign, zero_rad in zip(
                rig.joint_names, *map(np.ndarray.tolist, self), strict=True
            )
            if sign < 0 or zero_rad
        ]
        return ", ".join(changes) or "they match the rig's"


def angles_from_urdf(urdf: str, joints: Mapping[str, int], rig: Rig) -> Angles:
    """`joints` has the rig's index for each of the driver's names. Raises ValueError, with why.

    A joint's zero shows in the angle between the axes before and after it. The first and the last
    joint have only one neighbour, so they keep the driver's zero; gravity hardly depends on it.
    """
    if not set(rig.joint_names) >= set(ARM_JOINTS[:-1]):
        raise ValueError("that works only for an SO-100 or SO-101")
    ours = _axes(to_urdf(rig.description, dict.fromkeys(rig.joint_names, Drive(0, 0))))
    found = _axes(urdf)
    theirs = {rig.joint_names[k]: found[name] for name, k in joints.items() if name in found}
    if missing := [name for name in ARM_JOINTS[:-1] if name not in theirs]:
        raise ValueError(f"it has no hinge for {', '.join(missing)}")
    chain = [name for name in ARM_JOINTS if name in theirs]
    (our_axes, our_signs), (their_axes, their_signs) = (
        _as_lerobot_turns(each, chain) for each in (ours, theirs)
    )
    for pair in pairwise(range(1, 4)):  # the upper arm and the forearm
        our_m, their_m = (
            np.linalg.norm(_across(axes[pair[0]], axes[pair[1]])) for axes in (our_axes, their_axes)
        )
        if abs(their_m / our_m - 1) > _LENGTH_TOLERANCE:
            raise ValueError(f"its links are not those of the rig {rig.name}")
    angles = Angles.unchanged(rig)
    for k, name in enumerate(chain):
        joint = rig.joint_names.index(name)
        angles.sign[joint] = our_signs[k] * their_signs[k]
        if 0 < k < len(chain) - 1:
            our_rad, their_rad = (_bend(*axes[k - 1 : k + 2]) for axes in (our_axes, their_axes))
            zero_rad = math.remainder(their_rad - our_rad, math.tau)
            angles.zero_rad[joint] = our_signs[k] * zero_rad * (abs(zero_rad) > _ROUNDING_RAD)
    return angles


def _as_lerobot_turns(axes: Mapping[str, Axis], chain: list[str]) -> tuple[list[Axis], list[int]]:
    """The axes of `chain` in LeRobot's directions, and -1 for each that had to be turned round."""
    no_jaw = Axis(np.zeros(3), np.zeros(3))
    mirrored = mirrored_joints({ARM_JOINTS[-1]: no_jaw, **axes})
    signs = [-1 if name in mirrored else 1 for name in chain]
    rows = zip((axes[name] for name in chain), signs, strict=True)
    return [Axis(axis.anchor_m, sign * axis.direction) for axis, sign in rows], signs


def _bend(before: Axis, axis: Axis, after: Axis) -> float:
    """The angle in rad about `axis`, from one neighbour to the other."""
    start, end = _across(axis, before), _across(axis, after)
    return math.atan2(np.cross(start, end) @ axis.direction, start @ end)


def _across(axis: Axis, other: Axis) -> Floats:
    """Square to `axis`: the way to `other` in m if they are parallel, and else its direction."""
    is_parallel = np.linalg.norm(np.cross(axis.direction, other.direction)) < _PARALLEL_SINE
    vector = other.anchor_m - axis.anchor_m if is_parallel else other.direction
    return np.asarray(vector - (vector @ axis.direction) * axis.direction)


def _axes(urdf: str) -> dict[str, Axis]:
    """Each hinge at zero, in the root's frame. MuJoCo's own reader would ask for the meshes."""
    try:
        robot = ElementTree.fromstring(urdf.strip())
    except ElementTree.ParseError as error:
        raise ValueError(f"it is not XML ({error})") from None
    by_child = {_attribute(each, "child", "link"): each for each in robot.findall("joint")}
    axes = {}
    for hinge in by_child.values():
        if hinge.get("type") not in ("revolute", "continuous"):
            continue
        anchor_m, direction = np.zeros(3), _vector(hinge, "axis", "xyz", "1 0 0")
        above, joint = dict(by_child), hinge
        while True:
            quaternion, rotation = np.empty(4), np.empty((3, 3))
            mujoco.mju_euler2Quat(quaternion, _vector(joint, "origin", "rpy"), "XYZ")
            mujoco.mju_quat2Mat(rotation.reshape(9), quaternion)
            anchor_m = rotation @ anchor_m + _vector(joint, "origin", "xyz")
            direction = rotation @ direction
            if (parent := _attribute(joint, "parent", "link")) not in above:
                break
            joint = above.pop(parent)
        axes[hinge.get("name", "")] = Axis(anchor_m, direction / (np.linalg.norm(direction) or 1))
    return axes


def _attribute(joint: ElementTree.Element, tag: str, key: str) -> str:
    element = joint.find(tag)
    return "" if element is None else element.get(key, "")


def _vector(joint: ElementTree.Element, tag: str, key: str, default: str = "0 0 0") -> Floats:
    x, y, z = map(float, (_attribute(joint, tag, key) or default).split())
    return np.array([x, y, z])
