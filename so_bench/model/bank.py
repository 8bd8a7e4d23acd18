"""Servos on the hinges of a MuJoCo model."""

from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np
from numba import float64
from numpy.typing import ArrayLike

from so_bench.arrays import Floats, Ints
from so_bench.errors import BenchError
from so_bench.files import unknown
from so_bench.model import servo
from so_bench.model.jit import compiled, reads, writes
from so_bench.model.parameters import ServoModel, ServoParameters
from so_bench.model.records import law_settings, write_parameters
from so_bench.model.servo import SERVO, Servos
from so_bench.state import Settings

BACKLASH_SUFFIX = "/backlash"

# MuJoCo raises the time constant to two steps, which stops a held joint within one.
_STIFF_SOLREF = (1e-9, 1.0)
_STIFF_IMPEDANCE = 0.9999
_BAD_STATE = slice(int(mujoco.mjtWarning.mjWARN_BADQPOS), int(mujoco.mjtWarning.mjWARN_BADQACC) + 1)


class ServoBank:
    """Drives the hinges `joint_names` as servos. Call its `step` in place of `mj_step`.

    It owns those joints' armature, damping, frictionloss and qfrc_applied. A hinge named
    `<joint>/backlash` is taken as that joint's play, and the encoder reads through it.

    Attributes:
        servos: one record per joint, with the fields of `servo.SERVO`.
        pushed_nm: what contacts and stops put on each dof, as `find_pushes` last found it.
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
        self.servos = np.zeros(len(joint_names), SERVO)
        self.servos[list(servo.ADDRESSES)] = [_addresses(model, name) for name in joint_names]
        self._bind()

        if servo_model.stiff_friction:
            model.dof_solref[self.dof_index] = _STIFF_SOLREF
            model.dof_solimp[self.dof_index, :2] = _STIFF_IMPEDANCE
        self.set_parameters([servo_model.for_joint(name) for name in joint_names])
        self.set_settings(Settings.assumed(len(joint_names)))
        self.set_supply(servo_model.supply_v)
        self.reset()

    def __getstate__(self) -> tuple[Any, ...]:
        """Without the views of MuJoCo's arrays, which a copy would turn into separate arrays."""
        return self._model, self._data, self._servo_model, self.servos

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._model, self._data, self._servo_model, servos = state
        self.servos = np.require(servos, SERVO, ["C", "W"])
        self._bind()

    def _bind(self) -> None:
        """Look up MuJoCo's arrays once, since that takes as long as the servos' arithmetic."""
        model, data = self._model, self._data
        self.qpos_index, self.dof_index = self.servos["qpos"].copy(), self.servos["dof"].copy()
        self.pushed_nm, self._is_pushed = np.zeros(model.nv), False
        self._every_joint, self._column = np.arange(len(self.servos)), self.servos[:, None]
        self._motion = (self.servos, data.qpos, data.qvel)
        forces = (data.qfrc_bias, self.pushed_nm, data.qfrc_applied, model.dof_frictionloss)
        self._arrays = (*self._motion, *forces)
        self._option, self._bad_states = model.opt, data.warning.number[_BAD_STATE]

    def set_parameters(self, parameters: Sequence[ServoParameters]) -> None:
        """Give each joint its physical parameters; also fine in mid-run."""
        write_parameters(self.servos, parameters, self._servo_model)
        self._model.dof_armature[self.dof_index] = self.servos["armature"]
        self._model.dof_damping[self.dof_index] = self.servos["friction_viscous"]
        self._model.dof_frictionloss[self.dof_index] = self.servos["friction_base"]
        mujoco.mj_setConst(self._model, mujoco.MjData(self._model))

    def set_settings(self, settings: Settings) -> None:
        """Follow the servos' registers."""
        for name, values in law_settings(settings, self._servo_model.law).items():
            self.servos[name] = values

    def set_supply(self, volts: float | Floats) -> None:
        self.servos["supply"] = volts

    def command(self, goals: ArrayLike, joints: Ints | None = None) -> None:
        """Send goals in rad to `joints` (default: all). NaN is torque off."""
        joints = self._every_joint if joints is None else joints
        send_goals(self._column, joints, np.asarray(goals, np.float64), self._data.time)

    def reset(self) -> None:
        """Switch every servo off and forget its goals."""
        for record, position in zip(self.servos, self.position, strict=True):
            servo.switch_off(record, position)

    def stop(self, position: Floats | None = None) -> None:
        """Bring the joints to rest with no torque on them, at `position` (rad) or in place."""
        data, plays = self._data, self.servos[self.servos["play_dof"] >= 0]
        dofs = np.r_[self.dof_index, plays["play_dof"]]
        data.qvel[dofs] = data.qacc_warmstart[dofs] = data.qfrc_applied[self.dof_index] = 0
        self._model.dof_frictionloss[self.dof_index] = self.servos["friction_base"]
        if position is not None:
            data.qpos[self.qpos_index], data.qpos[plays["play_qpos"]] = position, 0
        mujoco.mj_forward(self._model, data)

    @property
    def position(self) -> Floats:
        """What each encoder reads, in rad."""
        angles = np.empty(len(self.servos))
        _read_encoders(*self._motion, angles)
        return angles

    def step(self, count: int = 1) -> None:
        """Advance the servos and the whole simulation by `count` of its time steps."""
        model, data, arrays, step_s = self._model, self._data, self._arrays, self._option.timestep
        for _ in range(count):
            self.find_pushes()
            _drive(*arrays, data.time, step_s)
            mujoco.mj_step(model, data)

    def advance(self, duration_s: float) -> bool:
        """Integrate exactly `duration_s`. Returns whether the simulation has stayed stable."""
        count = servo.steps_in(duration_s)
        self._option.timestep = duration_s / count
        self.step(count)
        # After a blow-up MuJoCo goes on from its zero pose, which can look fine.
        return not any(self._bad_states.tolist())

    def find_pushes(self) -> None:
        """Update `pushed_nm` with the force of every constraint but joint friction."""
        data = self._data
        if data.nefc > data.nf:
            forces, first = data.efc_force.copy(), data.ne  # equalities come first, then friction
            forces[first : first + data.nf] = 0
            mujoco.mj_mulJacTVec(self._model, data, self.pushed_nm, forces)
            self._is_pushed = True
        elif self._is_pushed:
            self.pushed_nm[:], self._is_pushed = 0, False


def _addresses(model: mujoco.MjModel, name: str) -> tuple[int, int, int, int]:
    names = [model.joint(k).name for k in range(model.njnt)]
    if name not in names:
        raise BenchError(unknown("joint", name, names))
    joint = model.joint(name)
    if name + BACKLASH_SUFFIX not in names:
        return joint.qposadr[0], joint.dofadr[0], -1, -1
    play = model.joint(name + BACKLASH_SUFFIX)
    return joint.qposadr[0], joint.dofadr[0], play.qposadr[0], play.dofadr[0]


@compiled(writes(SERVO), *[writes(float)] * 3)
def _read_encoders(servos: Servos, qpos: Floats, qvel: Floats, angles: Floats) -> None:
    for joint in range(len(servos)):
        angles[joint] = servo.encoder(servos[joint], qpos, qvel)


_drive = compiled(writes(SERVO), *[writes(float)] * 6, float64, float64)(servo.drive)


@compiled(writes(SERVO, 2), reads(int), reads(float), float64, boundscheck=True)
def send_goals(servos: Servos, joints: Ints, goals: Floats, time_s: float) -> None:
    """Send each of `joints` its goal at `time_s`. `servos` has a row of servos for each joint."""
    for k in range(len(joints)):
        for column in range(servos.shape[1]):
            servo.enqueue(servos[joints[k], column], time_s, goals[k])
