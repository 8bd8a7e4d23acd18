"""Whether an arm may be resting on the table or on itself, which the shadow does not simulate."""

import math

import mujoco

from so_bench.arrays import Floats
from so_bench.rig.mjcf import TOOL_SITE
from so_bench.rig.rig import Rig

_NEAR_TABLE_M = 0.015  # the jaws reach this far below the tool tip
_NEAR_FOLD_RAD = math.radians(15)


class Resting:
    """Judges from the simulated pose alone, so it reads no measurement."""

    def __init__(self, rig: Rig, model: mujoco.MjModel) -> None:
        self._tool = model.site(TOOL_SITE).id
        has_table = rig.table_height_m is not None
        self._lowest_m = (rig.table_height_m or 0) + _NEAR_TABLE_M if has_table else -math.inf
        # Folded links lie on each other where their joints are at the ends of their ranges.
        self._folds_rad = {
            k: joint.folded_rad
            for k, joint in enumerate(rig.joints)
            if rig.parking == "fold"
            and not joint.is_gripper
            and min(abs(joint.folded_rad - end) for end in joint.range_rad) < _NEAR_FOLD_RAD
        }

    def is_possible(self, data: mujoco.MjData, position: Floats) -> bool:
        """`data` has its kinematics done for `position`, in rad."""
        if data.site_xpos[self._tool, 2] < self._lowest_m:
            return True
        folds = self._folds_rad.items()
        return bool(folds) and all(abs(position[k] - rad) < _NEAR_FOLD_RAD for k, rad in folds)
