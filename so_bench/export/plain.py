"""A servo as plain MuJoCo has it: a position actuator on a hinge with dry and viscous friction."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from so_bench.arrays import Floats
from so_bench.export.subject import TICK_S
from so_bench.model.servo import MAX_STEP_S

LONGEST_DELAY_S = 0.15
_IMPEDANCE = 0.9999  # MuJoCo's usual friction is soft, and lets a held joint creep


class PlainServo(NamedTuple):
    """torque = clamp(kp (delayed goal - angle) - kv speed, stall) - damping speed - friction."""

    kp: float  # N m/rad
    kv: float  # N m s/rad
    damping: float  # N m s/rad
    friction_nm: float
    armature: float  # kg m^2
    delay_s: float
    stall_nm: float
    half_play_rad: float | None  # only for a file that has a backlash hinge

    def stable_at(self, step_s: float) -> "PlainServo":
        """MuJoCo's usual integrator takes `kv` explicitly, so the hinge gets what is too much."""
        kv = min(self.kv, self.armature / step_s)
        return self._replace(kv=kv, damping=self.damping + self.kv - kv)


def notes_on(servos: Sequence[PlainServo]) -> tuple[str, ...]:
    notes = [
        (
            "in the export, friction does not depend on the load, and torque is limited to the "
            "data sheet's stall torque"
        )
    ]
    if delay_s := max(each.delay_s for each in servos):
        notes.append(
            f"the exported actuators have a delay of up to {delay_s * 1000:.0f} ms. After a "
            "reset, MuJoCo gives them a goal of 0 for that long; call mj_initCtrlHistory to set "
            "another"
        )
    return tuple(notes)


def numbers(*values: float) -> str:
    return " ".join(f"{value:.5g}" for value in values)


def joint_attributes(servo: PlainServo, step_s: float) -> dict[str, str]:
    return {
        "damping": numbers(servo.damping),
        "frictionloss": numbers(servo.friction_nm),
        "armature": numbers(servo.armature),
        "solreffriction": numbers(2 * step_s, 1),
        "solimpfriction": numbers(_IMPEDANCE, _IMPEDANCE, 0.001),
    }


def actuator_attributes(servo: PlainServo, step_s: float, gear: float = 1) -> dict[str, str]:
    """Those of a <position>."""
    values = {
        "kp": numbers(servo.kp / gear**2),
        "kv": numbers(servo.kv / gear**2),
        "forcerange": numbers(-servo.stall_nm / gear, servo.stall_nm / gear),
    }
    if servo.delay_s:
        samples = math.ceil(2 * servo.delay_s / step_s) + 1  # with room to randomise it
        values |= {"delay": numbers(servo.delay_s), "nsample": str(samples), "interp": "linear"}
    return values


class PlainRig:
    """Plain servos on the hinges `joint_names` of bare links, as a file would have them."""

    def __init__(self, links: mujoco.MjSpec, joint_names: Sequence[str]) -> None:
        links.option.timestep = MAX_STEP_S
        links.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_ISLAND  # a tenth of a step
        self._samples = math.ceil(LONGEST_DELAY_S / MAX_STEP_S) + 1
        for name in joint_names:
            actuator = links.add_actuator(target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
            actuator.set_to_position(kp=1)
            actuator.forcerange, actuator.nsample, actuator.interp = (-1, 1), self._samples, 1
        self._model = model = links.compile()
        self._data = mujoco.MjData(model)
        self._hinges = model.actuator_trnid[:, 0]  # which is also their place in qpos and qvel
        model.dof_solref[:], model.dof_solimp[:, :2] = (2 * MAX_STEP_S, 1), _IMPEDANCE

    def play(self, servos: Sequence[PlainServo], motions: Floats) -> Floats:
        """The angles under `motions`, goals as (motions, ticks, joints), each begun at rest."""
        model, data, hinges = self._model, self._data, self._hinges
        columns = np.transpose([each[:-1] for each in servos])
        kp, kv, damping, friction_nm, armature, delay_s, stall_nm = columns
        model.actuator_gainprm[:, 0], model.actuator_biasprm[:, 1:3] = kp, -np.c_[kp, kv]
        model.actuator_delay[:], model.actuator_forcerange[:] = delay_s, np.c_[-stall_nm, stall_nm]
        model.dof_damping[hinges], model.dof_armature[hinges] = damping, armature
        model.dof_frictionloss[hinges] = friction_nm
        mujoco.mj_setConst(model, data)
        angles, steps = np.empty_like(motions), round(TICK_S / MAX_STEP_S)
        ctrl, qpos = data.ctrl, data.qpos
        for goals, rows in zip(motions, angles, strict=True):
            mujoco.mj_resetData(model, data)
            qpos[hinges] = goals[0]
            for k, goal in enumerate(goals[0]):
                mujoco.mj_initCtrlHistory(model, data, k, None, np.full(self._samples, goal))
            for goal, row in zip(goals, rows, strict=True):
                ctrl[:] = goal
                mujoco.mj_step(model, data, steps)
                row[:] = qpos
        return angles[..., hinges]
