"""The servos of a compiled MJCF, reduced to the figures that can be held against a real one."""

import math
from typing import NamedTuple

import mujoco
import numpy as np

from so_bench.hinges import actuators_of, gear_of, has_backlash_range, hinge_ids
from so_bench.recording.importers.samples import ARM_JOINT_SPELLINGS
from so_bench.rig.directions import Axis
from so_bench.rig.rig import Rig, RigJoint


class Servo(NamedTuple):
    """A driven hinge, at the joint. `joint` is the rig's, where its name tells which."""

    name: str
    joint: RigJoint | None
    axis: Axis
    range_rad: tuple[float, float] | None
    command_range: tuple[float, float] | None  # of a position actuator
    stiffness_nm_rad: float | None  # of a position actuator
    torque_limit_nm: float | None  # None without an actuator, infinite without a limit
    gear: float
    armature_kg_m2: float
    friction_nm: float
    creep_rad_s: float

    @property
    def grips(self) -> bool:
        return self.joint is not None and self.joint.is_gripper


def find_servos(model: mujoco.MjModel, rig: Rig) -> list[Servo]:
    """The hinges with an actuator, or in a model without actuators, all but the backlash."""
    drives = {joint: on for joint in range(model.njnt) if (on := actuators_of(model, joint))}
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    return [
        _servo(model, data, joint, drives.get(joint, []), rig)
        for joint in hinge_ids(model)
        if joint in drives or not (drives or has_backlash_range(model, joint))
    ]


def has_backlash(model: mujoco.MjModel) -> bool:
    return any(has_backlash_range(model, joint) for joint in hinge_ids(model))


def _servo(
    model: mujoco.MjModel, data: mujoco.MjData, joint: int, actuators: list[int], rig: Rig
) -> Servo:
    name, dof = model.joint(joint).name or f"joint {joint}", model.jnt_dofadr[joint]
    springs = [k for k in actuators if _stiffness_nm_rad(model, k) > 0]
    limit_nm = sum(_torque_limit_nm(model, k) for k in actuators)
    if model.jnt_actfrclimited[joint]:
        limit_nm = min(limit_nm, float(np.abs(model.jnt_actfrcrange[joint]).max()))
    return Servo(
        name=name,
        joint=_rig_joint(name, rig),
        axis=Axis(data.xanchor[joint].copy(), data.xaxis[joint].copy()),
        range_rad=tuple(model.jnt_range[joint]) if model.jnt_limited[joint] else None,
        command_range=_command_range(model, springs[0]) if springs else None,
        stiffness_nm_rad=sum(_stiffness_nm_rad(model, k) for k in springs) if springs else None,
        torque_limit_nm=limit_nm if actuators else None,
        gear=gear_of(model, actuators[0]) if actuators else 1.0,
        armature_kg_m2=float(model.dof_armature[dof]) + _rotor_kg_m2(model, actuators),
        friction_nm=float(model.dof_frictionloss[dof]),
        creep_rad_s=_creep_rad_s(model, dof),
    )


def _rig_joint(name: str, rig: Rig) -> RigJoint | None:
    """Scenes with several arms put a prefix on each name."""

    def plain(text: str) -> str:
        return "_" + text.lower().removesuffix("_joint").replace("/", "_")

    joints = {joint.name: joint for joint in rig.joints}
    joints |= {old: joints[new] for old, new in ARM_JOINT_SPELLINGS.items() if new in joints}
    endings = [each for each in joints if plain(name).endswith(plain(each))]
    return joints[max(endings, key=len)] if endings else None


def _command_range(model: mujoco.MjModel, actuator: int) -> tuple[float, float] | None:
    """Of its first input. `actuator_ctrlrange` has a row for each."""
    first = model.actuator_ctrladr[actuator]
    is_limited = model.actuator_ctrlnum[actuator] and model.actuator_ctrllimited[first]
    return tuple(model.actuator_ctrlrange[first]) if is_limited else None


def _rotor_kg_m2(model: mujoco.MjModel, actuators: list[int]) -> float:
    """MuJoCo also takes armature on the actuator."""
    return float(sum(model.actuator_armature[k] * gear_of(model, k) ** 2 for k in actuators))


def _stiffness_nm_rad(model: mujoco.MjModel, actuator: int) -> float:
    if model.actuator_biastype[actuator] != mujoco.mjtBias.mjBIAS_AFFINE:
        return 0.0
    return float(-model.actuator_biasprm[actuator, 1] * gear_of(model, actuator) ** 2)


def _torque_limit_nm(model: mujoco.MjModel, actuator: int) -> float:
    force = math.inf
    if model.actuator_forcelimited[actuator]:
        force = np.abs(model.actuator_forcerange[actuator]).max()
    is_motor = model.actuator_biastype[actuator] == mujoco.mjtBias.mjBIAS_NONE
    if is_motor and (commands := _command_range(model, actuator)):
        force = min(force, np.abs(model.actuator_gainprm[actuator, 0] * np.array(commands)).max())
    return float(force * gear_of(model, actuator))


def _creep_rad_s(model: mujoco.MjModel, dof: int) -> float:
    """The speed of a joint under the largest load that its friction ought to hold still.

    MuJoCo's soft constraint resists with damping · speed / R, where R = (1 - d) / d / inertia.
    """
    if model.opt.noslip_iterations:
        return 0.0
    impedance, top_impedance = np.clip(model.dof_solimp[dof, :2], 1e-4, 0.9999)
    time_constant_s, direct_damping = model.dof_solref[dof]
    if time_constant_s > 0:
        damping = 2 / (top_impedance * max(time_constant_s, 2 * model.opt.timestep))
    else:
        damping = max(-direct_damping, 1e-9) / top_impedance
    softness = (1 - impedance) / impedance * model.dof_invweight0[dof]
    return float(model.dof_frictionloss[dof] * softness / damping)
