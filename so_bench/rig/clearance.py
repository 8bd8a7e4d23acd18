"""How close a pose comes to the table, and whether its links run into each other.

Only the table and the rig itself are known. The SO arms' shapes are boxes that enclose the
published meshes, so they err towards a collision and understate the distance to the table.
"""

from typing import NamedTuple

import mujoco
import numpy as np

from so_bench.arrays import Floats
from so_bench.rig.mjcf import TABLE_GEOM, build_spec
from so_bench.rig.rig import Rig

TABLE_MARGIN_M = 0.02

_FAR_M = 1.0
_UPRIGHT = 0.999  # the cosine of 2.6°
_ROUNDING_M = 1e-9
_UNFOLDING_SLACK_M = 0.015  # the shapes are boxes, and a folded arm rests on its own links
_UNFOLDING_POSES = 40


class Clearance(NamedTuple):
    """Distances in m, and the links they belong to."""

    table_m: float  # negative below the table; a large value without one
    table_link: str
    overlap_m: float  # the deepest between two links; 0 if none touch
    overlap_links: str

    def worst(self, other: "Clearance") -> "Clearance":
        return Clearance(*min(self[:2], other[:2]), *max(self[2:], other[2:]))

    def problems(self, before: "Clearance | None" = None) -> dict[str, str]:
        """What is too close, by kind, unless it was as close `before`."""
        table_m, overlap_m = (before.table_m, before.overlap_m) if before else (_FAR_M, 0.0)
        found = {}
        if self.table_m < min(TABLE_MARGIN_M, table_m - _ROUNDING_M):
            found["table"] = f"{self.table_link} within {1000 * TABLE_MARGIN_M:.0f} mm of the table"
        if self.overlap_m > overlap_m + _ROUNDING_M:
            found["collision"] = f"{self.overlap_links} into a collision"
        return found


class ClearanceChecker:
    """Judges poses with the rig's collision shapes."""

    def __init__(self, rig: Rig) -> None:
        spec = build_spec(rig.description, shapes=True, table_height_m=rig.table_height_m)
        self._model = model = spec.compile()
        self._data = mujoco.MjData(model)
        self._qpos_index = [model.joint(name).qposadr[0] for name in rig.joint_names]
        self._ready = np.array([joint.ready_rad for joint in rig.joints])
        self._table = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_GEOM, TABLE_GEOM)
        # The base stands on the table, and a link with only upright hinges just turns above it.
        fixed = {
            model.body(link or "world").id
            for link, hinges in rig.description.hinges_above().items()
            if all(abs(hinge.axis[2]) > _UPRIGHT for hinge in hinges)
        }
        movable = (g for g in range(model.ngeom) if model.geom_bodyid[g] not in fixed)
        self._moving = list(movable) if self._table >= 0 else []

    def check(self, pose_rad: Floats) -> Clearance:
        model, data = self._model, self._data
        data.qpos[self._qpos_index] = pose_rad
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)
        heights = (
            (mujoco.mj_geomDistance(model, data, self._table, geom, _FAR_M, None), geom)
            for geom in self._moving
        )
        table_m, lowest = min(heights, default=(_FAR_M, -1))
        contacts = zip(data.contact.dist.tolist(), data.contact.geom.tolist(), strict=True)
        overlaps = ((-gap_m, *pair) for gap_m, pair in contacts if self._table not in pair)
        overlap_m, *pair = max(overlaps, default=(0.0,))
        links = " and ".join(map(self._link, pair))
        return Clearance(table_m, self._link(lowest), max(overlap_m, 0.0), links)

    def find_obstacle(self, start_rad: Floats) -> str | None:
        """What unfolding would run into. A contact that only lessens is fine."""
        start, *path = map(self.check, np.linspace(start_rad, self._ready, _UNFOLDING_POSES))
        for clearance in path:
            if clearance.table_m < min(start.table_m, 0) - _UNFOLDING_SLACK_M:
                obstacle = f"{clearance.table_link} would hit the table"
            elif clearance.overlap_m > start.overlap_m + _UNFOLDING_SLACK_M:
                obstacle = f"{clearance.overlap_links} would collide"
            else:
                continue
            return f"{obstacle} on the way to the ready pose; fold the arm by hand first"
        return None

    def _link(self, geom: int) -> str:
        return str(self._model.body(self._model.geom_bodyid[geom]).name) if geom >= 0 else ""
