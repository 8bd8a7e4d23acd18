"""What zero looks like for each joint, and which way is positive, in words."""

import numpy as np

from so_bench.rig.directions import axes_at_zero
from so_bench.rig.rig import Rig

# By the hinge's axis at the zero pose: x is forward, y to the arm's left and z up.
_TURNS = (
    ("clockwise, from behind", "anticlockwise, from behind"),
    ("forward and down", "up and back"),
    ("anticlockwise, from above", "clockwise, from above"),
)


def joint_hints(rig: Rig) -> dict[str, tuple[str, str]]:
    """Each joint's zero and its positive direction. The latter is taken from the rig's model."""
    if rig.pendulum is not None:
        zero = "where it hung at the start" if rig.pendulum.zero_count is None else "straight down"
        return {rig.joint_names[0]: (zero, "either way will do")}
    axes, hints = axes_at_zero(rig.description), {}
    for joint in rig.joints:
        if joint.is_gripper:
            closed_deg = np.degrees(rig.description.hinges[joint.name].range_rad[0])
            hints[joint.name] = (joint.at_zero or f"closed reads {closed_deg:.0f}°", "opening")
        else:
            axis = axes[joint.name].direction
            nearest = int(np.argmax(np.abs(axis)))
            zero = joint.at_zero or "the zero pose of its URDF or MJCF"
            hints[joint.name] = (zero, _TURNS[nearest][int(axis[nearest] < 0)])
    return hints
