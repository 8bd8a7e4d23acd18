"""Tells which hinges of a user's MuJoCo scene are a rig's joints, and which are their backlash."""

import math
from collections.abc import Collection, Iterable
from typing import NamedTuple

import mujoco
import numpy as np

from so_bench.model.parameters import ServoModel
from so_bench.recording.importers.samples import ARM_JOINT_SPELLINGS

_MAX_BACKLASH_RAD = math.radians(5)
_FEWEST_JOINTS = 3  # with the same prefix and suffix, before a name as common as "pitch" counts


class Match(NamedTuple):
    """A hinge's name in parts. The hinges of one arm have the same prefix and suffix."""

    prefix: str
    joint: str  # as the rig spells it
    suffix: str


def match_joints(hinges: Iterable[str], joints: Collection[str]) -> dict[str, Match]:
    """The `hinges` that are one of `joints`: `left/elbow_flex`, `elbow_flex_2` or `Elbow`."""
    spellings = {old: new for old, new in ARM_JOINT_SPELLINGS.items() if new in joints}
    spellings |= {joint.lower(): joint for joint in joints}
    found = {}
    for hinge in hinges:
        if spelling := max(
            (each for each in spellings if each in hinge.lower()), key=len, default=""
        ):
            prefix, _, suffix = hinge.lower().rpartition(spelling)
            found[hinge] = Match(prefix, spellings[spelling], suffix)
    arms = [(match.prefix, match.suffix) for match in found.values()]
    return {
        hinge: match
        for hinge, match in found.items()
        if hinge.lower().removesuffix("_joint").endswith(match.joint.lower())
        or arms.count((match.prefix, match.suffix)) >= min(_FEWEST_JOINTS, len(joints))
    }


def hinge_ids(model: mujoco.MjModel) -> list[int]:
    return [int(k) for k in np.flatnonzero(model.jnt_type == mujoco.mjtJoint.mjJNT_HINGE)]


def has_backlash_range(model: mujoco.MjModel, joint: int) -> bool:
    return bool(model.jnt_limited[joint] and np.ptp(model.jnt_range[joint]) < _MAX_BACKLASH_RAD)


def actuators_of(model: mujoco.MjModel, joint: int) -> list[int]:
    on_joints = (int(mujoco.mjtTrn.mjTRN_JOINT), int(mujoco.mjtTrn.mjTRN_JOINTINPARENT))
    drives = np.isin(model.actuator_trntype, on_joints) & (model.actuator_trnid[:, 0] == joint)
    return [int(k) for k in np.flatnonzero(drives)]


def gear_of(model: mujoco.MjModel, actuator: int) -> float:
    """`actuator_gear` has a row for each output, which MuJoCo 3.11's named access overlooks."""
    return abs(float(model.actuator_gear[model.actuator_outadr[actuator], 0]))


def half_play_rad(model: ServoModel, joint: str) -> float | None:
    """The range of a joint's backlash hinge, either way. None if the model does not know it."""
    backlash_rad = model.for_joint(joint).backlash
    # Only this law is fitted with backlash, so its zero is a finding. MuJoCo refuses no range.
    return max(backlash_rad / 2, 1e-6) if backlash_rad or model.law == "firmware" else None


def backlash_of(model: mujoco.MjModel, joint: int) -> int | None:
    """An unactuated hinge of small range on the same body and axis, if the scene has one."""
    for other in np.flatnonzero(model.jnt_bodyid == model.jnt_bodyid[joint]).tolist():
        if (
            other != joint
            and model.jnt_type[other] == mujoco.mjtJoint.mjJNT_HINGE
            and has_backlash_range(model, other)
            and np.allclose(model.jnt_axis[other], model.jnt_axis[joint])
            and not actuators_of(model, other)
        ):
            return int(other)
    return None
