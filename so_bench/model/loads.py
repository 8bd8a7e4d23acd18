"""What the rest of a rig does to each joint, so that a joint can be simulated alone."""

from collections.abc import Sequence

import mujoco
import numpy as np

from so_bench.arrays import Bools, Floats, Ints
from so_bench.model.jit import compiled, reads, writes
from so_bench.model.vectors import GRAVITY, add, cross, dot, get


class Links:
    """The bodies of a MuJoCo model, with the masses that they have now.

    Attributes:
        carries: (joints, bodies), whether the joint moves the body.
        moves: (joints, joints), whether the first moves the second, or is the second.
    """

    def __init__(self, model: mujoco.MjModel, joint_names: Sequence[str]) -> None:
        self.joint_ids = np.array([model.joint(name).id for name in joint_names], dtype=np.int64)
        self.carries = np.zeros((len(joint_names), model.nbody), dtype=bool)
        bodies = model.jnt_bodyid[self.joint_ids]
        for row, own in zip(self.carries, bodies, strict=True):
            row[own] = True
            for body in range(own + 1, model.nbody):  # parents come first
                row[body] = row[model.body_parentid[body]]
        self.moves = self.carries[:, bodies]
        self._masses = (model.body_mass.copy(), model.body_inertia.copy())

    def shares(self, data: mujoco.MjData) -> Floats:
        """Each body's load on each joint in `data`'s pose, as (joints, bodies, 6).

        The six are gravity's torque in N m, its slope in N m/rad, the inertia in kg m^2, and the
        body's mass times the velocity of its centre as the joint turns, a vector in kg m/rad.
        """
        shares = np.zeros((*self.carries.shape, 6))
        pose = (data.xanchor, data.xaxis, data.xipos, data.ximat)
        _fill_shares(self.joint_ids, self.carries, *self._masses, *pose, shares)
        return shares

    def coupling(self, momenta: Floats, axes: Floats) -> Floats:
        """How gravity's torque on a joint changes with another's angle, in N m/rad.

        Both arguments are (..., joints, 3): the vectors of `shares` summed over the bodies, and
        the joints' axes. The result is (..., joints, joints), and zero between branches.
        """
        on_outer = momenta @ np.cross(GRAVITY, axes).swapaxes(-1, -2)
        return np.where(self.moves.T, on_outer, on_outer.swapaxes(-1, -2) * self.moves)


@compiled(reads(int), reads(bool, 2), reads(float), *[writes(float, 2)] * 5, writes(float, 3))
def _fill_shares(
    joint_ids: Ints,
    carries: Bools,
    body_mass: Floats,
    body_inertia: Floats,
    xanchor: Floats,
    xaxis: Floats,
    xipos: Floats,
    ximat: Floats,
    shares: Floats,
) -> None:
    for joint in range(len(joint_ids)):
        axis, anchor = get(xaxis[joint_ids[joint]]), get(xanchor[joint_ids[joint]])
        for body in range(len(body_mass)):
            if not carries[joint, body]:
                continue
            lever = cross(axis, add(get(xipos[body]), anchor, -1.0))  # m/rad
            share, mass_kg = shares[joint, body], body_mass[body]
            share[0] = dot(lever, GRAVITY) * mass_kg
            share[1] = dot(lever, cross(GRAVITY, axis)) * mass_kg
            share[2] = dot(lever, lever) * mass_kg
            for k in range(3):
                along = dot(axis, (ximat[body, k], ximat[body, 3 + k], ximat[body, 6 + k]))
                share[2] += along * along * body_inertia[body, k]
                share[3 + k] = lever[k] * mass_kg
