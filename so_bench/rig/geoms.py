"""A MuJoCo geom as one of our shapes."""

import itertools
import math
from typing import Any

import mujoco
import numpy as np

from so_bench.arrays import Floats

_ROUND_KINDS = {
    int(mujoco.mjtGeom.mjGEOM_SPHERE): "sphere",
    int(mujoco.mjtGeom.mjGEOM_CAPSULE): "capsule",
    int(mujoco.mjtGeom.mjGEOM_CYLINDER): "cylinder",
}


def outline(model: mujoco.MjModel, data: mujoco.MjData, geom: int) -> Floats:
    """A mesh's vertices, or the corners of any other geom's bounding box, in the world."""
    if model.geom_type[geom] == mujoco.mjtGeom.mjGEOM_MESH:
        mesh = model.geom_dataid[geom]
        local = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
    else:
        centre, half = model.geom_aabb[geom].reshape(2, 3)
        local = centre + half * np.array(list(itertools.product((-1, 1), repeat=3)))
    return np.asarray(local @ data.geom_xmat[geom].reshape(3, 3).T + data.geom_xpos[geom])


def shape_of(
    model: mujoco.MjModel, data: mujoco.MjData, geom: int, origin: Floats
) -> dict[str, Any]:
    axes = data.geom_xmat[geom].reshape(3, 3)
    if kind := _ROUND_KINDS.get(int(model.geom_type[geom])):
        radius_m, half_length_m = model.geom_size[geom, :2].tolist()
        return {
            "kind": kind,
            "size_m": [radius_m] if kind == "sphere" else [radius_m, 2 * half_length_m],
            "position_m": (data.geom_xpos[geom] - origin).tolist(),
            "rpy_rad": roll_pitch_yaw(axes),
        }
    # A mesh's own axes are its principal ones, which often box it more loosely than its body's.
    points = outline(model, data, geom) - origin
    body_axes = data.xmat[model.geom_bodyid[geom]].reshape(3, 3)
    axes = min(axes, body_axes, key=lambda frame: np.ptp(points @ frame, axis=0).prod())
    low, high = (points @ axes).min(axis=0), (points @ axes).max(axis=0)
    return {
        "size_m": np.maximum(high - low, 1e-6).tolist(),
        "position_m": (axes @ (low + high) / 2).tolist(),
        "rpy_rad": roll_pitch_yaw(axes),
    }


def roll_pitch_yaw(rotation: Floats) -> tuple[float, float, float]:
    """Roll is taken from what yaw leaves, which stays exact at a pitch of ±90°."""
    yaw = math.atan2(rotation[1, 0], rotation[0, 0])
    pitch = math.atan2(-rotation[2, 0], math.hypot(rotation[0, 0], rotation[1, 0]))
    unyawed_y = math.cos(yaw) * rotation[1] - math.sin(yaw) * rotation[0]
    return math.atan2(-unyawed_y[2], unyawed_y[1]), pitch, yaw
