"""Servos on the hinges of a MuJoCo model."""

from collections.abc import Sequence

import mujoco
import numpy as np

from so_bench.arrays import Floats, Ints
from so_bench.errors import BenchError
from so_bench.files import unknown
from so_bench.model import servo
from so_bench.model.parameters import ServoModel, ServoParameters
from so_bench.model.records import law_settings, write_parameters
from so_bench.state import Settings

BACKLASH_SUFFIX = "/backlash"

# MuJoCo raises the time constant to two steps, which stops a held joint within one.
_STIFF_SOLREF = (1e-9, 1.0)
_STIFF_IMPEDANCE = 0.9999


class ServoBank:
    """Drives the hinges `joint_names` as servos. Call `update()` before every `mj_step`.

    It owns those joints' armature, damping, frictionloss and qfrc_applied. A hinge named
    `<joint>/backlash` is taken as that joint's play, and the encoder reads through it.

    Attributes:
        servos: one record per joint, with the fields of `servo.SERVO`.
    """

    def __init__(
        self,
        model: mujoco.MjModel,
        data: mujoco.MjData,
        joint_names: Sequence[str],
        servo_model: ServoModel,
    ) -> None:
        self._model, self._data = model, data
        self._servo_model = servo_model
        self._all = np.arange(len(joint_names))
        self._addresses = np.array([_addresses(model, name) for name in joint_names])
        self.qpos_index, self.dof_index = self._addresses.T[:2]
        self.servos = np.zeros(len(joint_names), servo.SERVO)
        # Looking these up on every step would cost as much as the step itself.
        self._state = (data.qpos, data.qvel)
        self._outputs = (data.qfrc_applied, model.dof_frictionloss)
        self._bias: Floats = data.qfrc_bias
        self._options = model.opt

        if servo_model.stiff_friction:
            model.dof_solref[self.dof_index] = _STIFF_SOLREF
            model.dof_solimp[self.dof_index, :2] = _STIFF_IMPEDANCE
        self.set_parameters([servo_model.for_joint(name) for name in joint_names])
        self.set_settings(Settings.assumed(len(joint_names)))
        self.set_supply(servo_model.supply_v)
        self.reset(self._all)

    def set_parameters(self, parameters: Sequence[ServoParameters]) -> None:
        """Give each joint its physical parameters; also fine in mid-run."""
        write_parameters(self.servos, parameters, self._servo_model)
        self._model.dof_armature[self.dof_index] = self.servos["armature"]
        self._model.dof_damping[self.dof_index] = self.servos["friction_viscous"]
        self._model.dof_frictionloss[self.dof_index] = self.servos["friction_base"]
        mujoco.mj_setConst(self._model, mujoco.MjData(self._model))

    def set_settings(self, settings: Settings) -> None:
        """Follow the servos' registers, as far as the law knows them."""
        for name, values in law_settings(settings, self._servo_model.law).items():
            self.servos[name] = values

    def set_supply(self, volts: float | Floats) -> None:
        self.servos["supply"] = volts

    def command(self, goals: Floats, joints: Ints | None = None, after_s: float = 0.0) -> None:
        """Send goals in rad to `joints` (default: all), `after_s` from now. NaN is torque off."""
        servo.command_all(
            self.servos,
            self._all if joints is None else joints,
            self._data.time + after_s,
            np.asarray(goals, dtype=np.float64),
        )

    def reset(self, joints: Ints) -> None:
        """Switch `joints` off and forget their goals."""
        servo.seed_all(self.servos, joints, self.position[joints])

    @property
    def position(self) -> Floats:
        """What each encoder reads, in rad."""
        return np.asarray(servo.read_all(self.servos, self._addresses, *self._state))

    def update(self) -> None:
        """Set the torques and friction for the coming step of `model.opt.timestep`."""
        servo.drive_all(
            self.servos,
            self._addresses,
            *self._state,
            self.opposing_torque(),
            *self._outputs,
            self._data.time,
            self._options.timestep,
        )

    def opposing_torque(self) -> Floats:
        """Minus what gravity, motion, contacts and stops put on each dof, in N m."""
        data = self._data
        if data.nefc == data.nf:
            return self._bias
        forces = data.efc_force.copy()
        forces[data.ne : data.ne + data.nf] = 0
        torque = np.zeros(self._model.nv)
        mujoco.mj_mulJacTVec(self._model, data, torque, forces)
        return self._bias - torque


def _addresses(model: mujoco.MjModel, name: str) -> tuple[int, int, int, int]:
    names = [model.joint(k).name for k in range(model.njnt)]
    if name not in names:
        raise BenchError(unknown("joint", name, names))
    joint = model.joint(name)
    if name + BACKLASH_SUFFIX not in names:
        return joint.qposadr[0], joint.dofadr[0], -1, -1
    play = model.joint(name + BACKLASH_SUFFIX)
    return joint.qposadr[0], joint.dofadr[0], play.qposadr[0], play.dofadr[0]
