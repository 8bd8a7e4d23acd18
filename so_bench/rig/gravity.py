"""What holding a pose costs each joint, and what each has to move."""

import mujoco
import numpy as np

from so_bench.arrays import Floats
from so_bench.rig.mjcf import TOOL_SITE, build_spec
from so_bench.rig.rig import Rig


class Gravity:
    """Torques in N m, one per joint, signed like the angles."""

    def __init__(self, rig: Rig, fitted: mujoco.MjSpec | None = None) -> None:
        spec = fitted or build_spec(rig.description, payload_kg=rig.payload_kg)
        self._model = model = spec.compile()
        self._data = mujoco.MjData(model)
        self._joints = [model.joint(name).id for name in rig.joint_names]
        self._tool = model.site(TOOL_SITE).id

    def holding_torque(self, pose_rad: Floats, payload_kg: float = 0.0) -> Floats:
        """For the rig as described, with a further `payload_kg` at its tool."""
        model, data = self._model, self._data
        data.qpos[self._joints] = pose_rad
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        own_nm, tool_jacobian = np.empty(model.nv), np.empty((3, model.nv))
        mujoco.mj_rne(model, data, 0, own_nm)
        mujoco.mj_jacSite(model, data, tool_jacobian, None, self._tool)
        return np.asarray((own_nm - payload_kg * model.opt.gravity @ tool_jacobian)[self._joints])

    def inertia_and_lever(self, pose_rad: Floats, joint: int) -> tuple[float, float]:
        """The inertia of all that the joint carries in kg m², and its distance to the tool in m."""
        model, data, index = self._model, self._data, self._joints[joint]
        data.qpos[self._joints] = pose_rad
        mujoco.mj_forward(model, data)
        column = np.zeros(model.nv)
        mujoco.mj_mulM(model, data, column, np.eye(model.nv)[index])
        lever_m = np.cross(data.xaxis[index], data.site_xpos[self._tool] - data.xanchor[index])
        return float(column[index]), float(np.linalg.norm(lever_m))
