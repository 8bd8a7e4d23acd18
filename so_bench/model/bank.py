"""Servos on the hinges of a MuJoCo model."""

from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np

from so_bench.arrays import Floats, Ints
from so_bench.errors import BenchError
from so_bench.files import unknown
from so_bench.model import servo
from so_bench.model.engine import engine_of
from so_bench.model.kernel import physics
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
        physics: those and the simulation, as compiled code takes them.
        advance: steps both for a duration in s, setting the time step to fit.
    """

    def __init__(
        self,
        model: mujoco.MjModel,
        data: mujoco.MjData,
        joint_names: Sequence[str],
        servo_model: ServoModel,
    ) -> None:
        self._model, self._data = model, data
        self._names, self._servo_model = tuple(joint_names), servo_model
        self.servos = np.zeros(len(joint_names), servo.SERVO)
        self._bind()

        if servo_model.stiff_friction:
            model.dof_solref[self.dof_index] = _STIFF_SOLREF
            model.dof_solimp[self.dof_index, :2] = _STIFF_IMPEDANCE
        self.set_parameters([servo_model.for_joint(name) for name in joint_names])
        self.set_settings(Settings.assumed(len(joint_names)))
        self.set_supply(servo_model.supply_v)
        self.reset()

    def __getstate__(self) -> tuple[Any, ...]:
        """Without the addresses of this simulation, at which a copy would move the original."""
        return self._model, self._data, self._names, self._servo_model, self.servos

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._model, self._data, self._names, self._servo_model, servos = state
        self.servos = np.require(servos, servo.SERVO, ["C", "W"])
        self._bind()

    def _bind(self) -> None:
        """Point the compiled code at the simulation and the servos."""
        model, data, count = self._model, self._data, len(self._names)
        addresses = np.array([_addresses(model, name) for name in self._names], dtype=np.int64)
        self.qpos_index, self.dof_index = addresses.T[:2]
        self.physics = physics.Physics(
            engine_of(model, data),
            self.servos,
            addresses,
            data.qpos,
            data.qvel,
            data.qfrc_bias,
            data.qfrc_applied,
            model.dof_frictionloss,
            pushed_nm=np.zeros(model.nv),
            friction_nm=np.zeros(model.nv + model.ntendon),
        )
        self._angles, self._goals = np.zeros(count), np.zeros(count)
        self._is_sent = np.zeros(count, dtype=bool)
        self._read = physics.read_all.bind(self.physics, self._angles)
        self._send = physics.command_all.bind(self.physics, self._is_sent, self._goals)
        self._update = physics.update.bind(self.physics)
        self.advance = physics.advance.bind(self.physics)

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

    def command(self, goals: Floats, joints: Ints | None = None, after_s: float = 0.0) -> None:
        """Send goals in rad to `joints` (default: all), `after_s` from now. NaN is torque off."""
        if joints is None:
            self._goals[:] = goals
            self._is_sent.fill(True)
        else:
            self._is_sent.fill(False)
            self._goals[joints], self._is_sent[joints] = goals, True
        self._send(after_s)

    def reset(self) -> None:
        """Switch every servo off and forget its goals."""
        for record, position in zip(self.servos, self.position, strict=True):
            servo.switch_off(record, position)

    def stop(self, position: Floats | None = None) -> None:
        """Bring the joints to rest with no torque on them, at `position` (rad) or in place."""
        data, addresses = self._data, self.physics.addresses
        plays = addresses[addresses[:, 2] >= 0]
        dofs = np.r_[self.dof_index, plays[:, 3]]
        data.qvel[dofs] = data.qacc_warmstart[dofs] = data.qfrc_applied[self.dof_index] = 0
        self._model.dof_frictionloss[self.dof_index] = self.servos["friction_base"]
        if position is not None:
            data.qpos[self.qpos_index], data.qpos[plays[:, 2]] = position, 0
        mujoco.mj_forward(self._model, data)

    @property
    def position(self) -> Floats:
        """What each encoder reads, in rad."""
        self._read()
        return self._angles.copy()

    def update(self) -> None:
        """Set the torques and friction for the coming step of `model.opt.timestep`."""
        self._update()


def _addresses(model: mujoco.MjModel, name: str) -> tuple[int, int, int, int]:
    names = [model.joint(k).name for k in range(model.njnt)]
    if name not in names:
        raise BenchError(unknown("joint", name, names))
    joint = model.joint(name)
    if name + BACKLASH_SUFFIX not in names:
        return joint.qposadr[0], joint.dofadr[0], -1, -1
    play = model.joint(name + BACKLASH_SUFFIX)
    return joint.qposadr[0], joint.dofadr[0], play.qposadr[0], play.dofadr[0]
