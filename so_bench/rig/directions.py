"""Tells whether a model of an SO-100 or SO-101 turns its joints the way LeRobot counts them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from so_bench.arrays import Floats
from so_bench.rig.description import Description

MIRRORED_FINDING = (
    "the model's axis is the mirror of LeRobot's, so this joint turns the opposite way to the "
    "real arm's. Negate the joint's axis and range in the model"
)
# The lengths that decide are 20 mm and more on both arms. Much less is another mechanism.
_CLEAR_M = 0.005


class Axis(NamedTuple):
    """A hinge in the world: a point on it, and its unit direction."""

    anchor_m: Floats
    direction: Floats


def axes_at_zero(description: Description) -> dict[str, Axis]:
    """Links' rotations are left out: an imported one has none, and a shipped one under 3°."""
    origins_m: dict[str | None, Floats] = {None: np.zeros(3)}
    axes = {}
    for link in description.links:
        origins_m[link.name] = origins_m[link.parent] + link.position_m
        if link.hinge:
            axes[link.hinge.name] = Axis(origins_m[link.name], np.array(link.hinge.axis))
    return axes


def mirrored_joints(axes: Mapping[str, Axis]) -> list[str]:
    """`axes` has LeRobot's names. The arm may be in any pose, and mounted any way up.

    Positive angles pan to the right, pitch forward and down, roll anticlockwise as seen from the
    wrist, and open the jaw.
    """
    names = ("shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper")
    if not axes.keys() >= set(names):
        return []
    pan, lift, elbow, flex, roll, jaw = (axes[name] for name in names)
    # The lift is above the pan and ahead of it, and the jaw is hinged on the side that it opens to.
    shoulder_m, wrist_m = lift.anchor_m - pan.anchor_m, roll.anchor_m - flex.anchor_m
    height_m, reach_m = pan.direction @ shoulder_m, roll.direction @ wrist_m
    up = pan.direction * np.sign(height_m) * (abs(height_m) > _CLEAR_M)
    outwards = roll.direction * np.sign(reach_m) * (abs(reach_m) > _CLEAR_M)
    left_m = np.cross(up, shoulder_m)
    agreement_m = (
        -height_m,
        *(each.direction @ left_m for each in (lift, elbow, flex)),
        -reach_m,
        np.cross(jaw.direction, outwards) @ (jaw.anchor_m - roll.anchor_m),
    )
    return [name for name, each in zip(names, agreement_m, strict=True) if each < -_CLEAR_M]
