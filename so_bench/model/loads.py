"""A MuJoCo model's links, laid out for `kernel.loads`."""

from collections.abc import Sequence

import mujoco
import numpy as np

from so_bench.model.kernel.loads import Links


def links_of(model: mujoco.MjModel, data: mujoco.MjData, joint_names: Sequence[str]) -> Links:
    """With the masses as they are now, and the poses that `data` has at any time."""
    joint_ids = np.array([model.joint(name).id for name in joint_names], dtype=np.int64)
    carries = np.zeros((len(joint_names), model.nbody), dtype=bool)
    for row, joint in zip(carries, joint_ids, strict=True):
        row[model.jnt_bodyid[joint]] = True
        for body in range(model.jnt_bodyid[joint] + 1, model.nbody):  # parents come first
            row[body] = row[model.body_parentid[body]]
    masses = (model.body_mass.copy(), model.body_inertia.copy())
    return Links(joint_ids, carries, *masses, data.xanchor, data.xaxis, data.xipos, data.ximat)
