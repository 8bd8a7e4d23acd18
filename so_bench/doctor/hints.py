"""What zero looks like for each joint, and which way is positive, in words."""

import numpy as np
from scipy.spatial.transform import Rotation

from so_bench.rig.rig import Rig

_ZEROS = {
    "shoulder_pan": "the arm points straight ahead",
    "shoulder_lift": "the upper arm is upright",
    "elbow_flex": "the elbow is at a right angle",
    "wrist_flex": "the hand continues the forearm",
    "wrist_roll": "as held when calibrating",
}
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
    grippers = {joint.name for joint in rig.joints if joint.is_gripper}
    frames: dict[str | None, Rotation] = {None: Rotation.identity()}
    hints = {}
    for link in rig.description.links:
        frames[link.name] = frames[link.parent] * Rotation.from_euler("xyz", link.rpy_rad)
        if (hinge := link.hinge) is None:
            continue
        if hinge.name in grippers:
            closed_deg = np.degrees(hinge.range_rad[0])
            hints[hinge.name] = (f"closed reads {closed_deg:.0f}°", "opening")
        else:
            axis = frames[link.name].apply(hinge.axis)
            nearest = int(np.argmax(np.abs(axis)))
            zero = _ZEROS[hinge.name] if rig.kind != "custom" else "as its model is at zero"
            hints[hinge.name] = (zero, _TURNS[nearest][int(axis[nearest] < 0)])
    return hints
