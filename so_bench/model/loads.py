"""What the rest of a rig does to each joint, so that a joint can be simulated alone."""

from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from so_bench.arrays import Floats

GRAVITY = np.array([0.0, 0.0, -9.81])  # m/s^2

_NEXT, _LAST = np.array([1, 2, 0]), np.array([2, 0, 1])


class Frames(NamedTuple):
    """Poses from `mj_kinematics`, with any leading axes. Everything is in the base frame."""

    anchor: Floats  # (..., joints, 3) in m
    axis: Floats  # (..., joints, 3)
    centre: Floats  # (..., bodies, 3) in m, of mass
    rotation: Floats  # (..., bodies, 9), of the principal axes


class LinkLoads:
    """Each body's share of each joint's load. Results are (..., joints, bodies)."""

    def __init__(self, model: mujoco.MjModel, joint_names: Sequence[str]) -> None:
        self.joint_ids = np.array([model.joint(name).id for name in joint_names])
        self._mass, self._inertia = model.body_mass.copy(), model.body_inertia.copy()
        self.carries = np.zeros((len(joint_names), model.nbody), dtype=bool)
        for row, joint in zip(self.carries, self.joint_ids, strict=True):
            row[model.jnt_bodyid[joint]] = True
            for body in range(model.jnt_bodyid[joint] + 1, model.nbody):  # parents come first
                row[body] = row[model.body_parentid[body]]

    def frames(self, data: mujoco.MjData) -> Frames:
        return Frames(
            data.xanchor[self.joint_ids], data.xaxis[self.joint_ids], data.xipos, data.ximat
        )

    def levers(self, frames: Frames) -> Floats:
        """How each centre of mass moves as each joint turns: (..., joints, bodies, 3) in m/rad."""
        arms = frames.centre[..., None, :, :] - frames.anchor[..., :, None, :]
        return np.asarray(_cross(frames.axis[..., :, None, :], arms) * self.carries[..., None])

    def gravity(self, levers: Floats) -> Floats:
        """In N m."""
        return np.asarray(levers @ GRAVITY * self._mass)

    def slope(self, levers: Floats, axis: Floats) -> Floats:
        """How gravity's torque changes as what `levers` moves turns about `axis`, in N m/rad."""
        return np.asarray((levers * _cross(GRAVITY, axis)[..., None, :]).sum(axis=-1) * self._mass)

    def inertia(self, levers: Floats, frames: Frames) -> Floats:
        """About each joint's axis, in kg m^2."""
        rotation = frames.rotation.reshape(*frames.rotation.shape[:-1], 3, 3)
        along = np.einsum("...ji,...bik->...jbk", frames.axis, rotation)
        spin = (along**2 * self._inertia).sum(axis=-1) * self.carries
        return np.asarray((levers**2).sum(axis=-1) * self._mass + spin)


def _cross(a: Floats, b: Floats) -> Floats:
    """np.cross takes five times as long on the few vectors of one tick."""
    return np.asarray(a[..., _NEXT] * b[..., _LAST] - a[..., _LAST] * b[..., _NEXT])
