"""Servos on the hinges of a MuJoCo model."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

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
from so_bench.rig.encoder import RAD_PER_COUNT
from so_bench.state import Settings

BACKLASH_SUFFIX = "/backlash"

# MuJoCo raises the time constant to two steps, which stops a held joint within one.
_STIFF_SOLREF = (1e-9, 1.0)
_STIFF_IMPEDANCE = 0.9999
_BAD_STATE = slice(int(mujoco.mjtWarning.mjWARN_BADQPOS), int(mujoco.mjtWarning.mjWARN_BADQACC) + 1)
_PHYSICS = mujoco.mjtState.mjSTATE_INTEGRATION
_VELOCITY_WINDOW_S = 0.02


class BankState(NamedTuple):
    """Copies of MuJoCo's state and of the bank's arrays."""

    physics: Floats
    servos: Servos
    meters: Floats
    bias_nm: Floats
    pushed_nm: Floats


class ServoBank:
    """Drives the hinges `joint_names` as servos. Call its `step` in place of `mj_step`.

    It owns those joints' armature, damping, frictionloss and qfrc_applied. A hinge named
    `<joint>/backlash` is taken as that joint's play, and the encoder reads through it.

    Args:
        servo_model: one for all joints, or one for each.
        plays: by joint, the id of a backlash hinge that has another name.

    Attributes:
        servos: one record per joint, with the fields of `servo.SERVO`.
        pushed_nm: what contacts and stops put on each dof, as `find_pushes` last found it.
        meters: a row per joint: the velocity register in rad/s, and its window's count and age.
    """

    def __init__(
        self,
        model: mujoco.MjModel,
        data: mujoco.MjData,
        joint_names: Sequence[str],
        servo_model: ServoModel | Sequence[ServoModel],
        plays: Mapping[str, int] | None = None,
    ) -> None:
        self._model, self._data, count = model, data, len(joint_names)
        models = [servo_model] * count if isinstance(servo_model, ServoModel) else servo_model
        self._groups = [
            (each, [k for k in range(count) if models[k] is each])
            for each in {id(each): each for each in models}.values()
        ]
        self.servos, self.meters = np.zeros(count, SERVO), np.zeros((count, 3))
        self.servos[list(servo.ADDRESSES)] = [
            _addresses(model, name, (plays or {}).get(name)) for name in joint_names
        ]
        self.pushed_nm, self._is_pushed, self._is_restored = np.zeros(model.nv), False, False
        self._bind()

        stiff = self.dof_index[[each.stiff_friction for each in models]]
        model.dof_solref[stiff], model.dof_solimp[stiff, :2] = _STIFF_SOLREF, _STIFF_IMPEDANCE
        self.set_parameters([m.for_joint(n) for m, n in zip(models, joint_names, strict=True)])
        self.set_settings(Settings.assumed(count))
        self.set_supply(np.array([each.supply_v for each in models]))
        self.reset()

    def __getstate__(self) -> dict[str, Any]:
        """Without the views of MuJoCo's arrays, which a copy would turn into separate arrays."""
        views = ("_column", "_motion", "_arrays", "_option", "_bad_states")
        return {name: value for name, value in vars(self).items() if name not in views}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.servos = np.require(self.servos, SERVO, ["C", "W"])
        self.meters, self.pushed_nm = self.meters.copy(), self.pushed_nm.copy()
        self._bind()

    def _bind(self) -> None:
        """Look up MuJoCo's arrays once, since that takes as long as the servos' arithmetic."""
        model, data = self._model, self._data
        self.qpos_index, self.dof_index = self.servos["qpos"].copy(), self.servos["dof"].copy()
        self._every_joint, self._column = np.arange(len(self.servos)), self.servos[:, None]
        self._motion = (self.servos, data.qpos, data.qvel)
        forces = (data.qfrc_bias, self.pushed_nm, data.qfrc_applied, model.dof_frictionloss)
        self._arrays = (*self._motion, *forces, self.meters, model.jnt_range, model.dof_jntid)
        self._is_coupled = bool(model.neq or model.ntendon or model.jnt_margin.any())
        self._option, self._bad_states = model.opt, data.warning.number[_BAD_STATE]

    def set_parameters(self, parameters: Sequence[ServoParameters]) -> None:
        """Give each joint its physical parameters; also fine in mid-run."""
        for servo_model, joints in self._groups:
            records = self.servos[joints]
            write_parameters(records, [parameters[k] for k in joints], servo_model)
            self.servos[joints] = records
        self._update_model()

    def _update_model(self) -> None:
        self._model.dof_armature[self.dof_index] = self.servos["armature"]
        self._model.dof_damping[self.dof_index] = self.servos["friction_viscous"]
        self._model.dof_frictionloss[self.dof_index] = self.servos["friction_base"]
        mujoco.mj_setConst(self._model, mujoco.MjData(self._model))

    def set_settings(self, settings: Settings) -> None:
        """Follow the servos' registers."""
        for servo_model, joints in self._groups:
            for name, values in law_settings(settings, servo_model.law).items():
                self.servos[name][joints] = values[joints]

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
        self.meters[:], self._is_restored, self._is_at_stop = 0, False, True

    def get_state(self) -> BankState:
        """All that the next steps depend on, apart from the model's links."""
        self.find_pushes()
        physics = np.empty(mujoco.mj_stateSize(self._model, _PHYSICS))
        mujoco.mj_getState(self._model, self._data, physics, _PHYSICS)
        loads = (self._data.qfrc_bias.copy(), self.pushed_nm.copy())
        return BankState(physics, self.servos.copy(), self.meters.copy(), *loads)

    def check_state(self, state: BankState) -> None:
        fits = len(state.physics) == mujoco.mj_stateSize(self._model, _PHYSICS)
        if not (fits and np.array_equal(state.servos["dof"], self.dof_index)):
            raise BenchError(
                "that state is of another scene; give one from Servos built with the same arguments"
            )

    def set_state(self, state: BankState) -> None:
        model, data = self._model, self._data
        is_same = all(
            np.array_equal(self.servos[name], state.servos[name])
            for name in ("armature", "friction_viscous")
        )
        self.servos[:], self.meters[:] = state.servos, state.meters
        if not is_same:
            self._update_model()
        mujoco.mj_setState(model, data, state.physics, _PHYSICS)
        mujoco.mj_forward(model, data)
        # A step takes its loads from the step before, and mj_forward has just replaced those.
        mujoco.mj_setState(model, data, state.physics, _PHYSICS)
        data.qfrc_bias[:], self.pushed_nm[:] = state.bias_nm, state.pushed_nm
        self._is_pushed = self._is_restored = self._is_at_stop = True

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
            # Backlash keeps its own limits active, but those put nothing on a servo's dof.
            if self._is_at_stop or self._is_coupled or data.ncon:
                self.find_pushes()
            elif self._is_pushed:
                self.pushed_nm[:], self._is_pushed = 0, False
            self._is_at_stop = _drive(*arrays, data.time, step_s)
            mujoco.mj_step(model, data)
            self._is_restored = False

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
        if self._is_restored:
            return
        if data.nefc > data.nf:
            forces, first = data.efc_force.copy(), data.ne  # equalities come first, then friction
            forces[first : first + data.nf] = 0
            mujoco.mj_mulJacTVec(self._model, data, self.pushed_nm, forces)
            self._is_pushed = True
        elif self._is_pushed:
            self.pushed_nm[:], self._is_pushed = 0, False


def _addresses(model: mujoco.MjModel, name: str, play_id: int | None) -> tuple[int, int, int, int]:
    names = [model.joint(k).name for k in range(model.njnt)]
    if name not in names:
        raise BenchError(unknown("joint", name, names))
    joint = model.joint(name)
    if play_id is None and name + BACKLASH_SUFFIX not in names:
        return joint.qposadr[0], joint.dofadr[0], -1, -1
    play = model.joint(name + BACKLASH_SUFFIX if play_id is None else play_id)
    return joint.qposadr[0], joint.dofadr[0], play.qposadr[0], play.dofadr[0]


@compiled(writes(SERVO), *[writes(float)] * 3)
def _read_encoders(servos: Servos, qpos: Floats, qvel: Floats, angles: Floats) -> None:
    for joint in range(len(servos)):
        angles[joint] = servo.encoder(servos[joint], qpos, qvel)


@compiled(
    writes(SERVO), *[writes(float)] * 6, *[writes(float, 2)] * 2, writes(np.int32), float64, float64
)
def _drive(
    servos: Servos,
    qpos: Floats,
    qvel: Floats,
    bias_nm: Floats,
    pushed_nm: Floats,
    applied_nm: Floats,
    friction_nm: Floats,
    meters: Floats,
    jnt_range: Floats,
    dof_jntid: Ints,
    time_s: float,
    step_s: float,
) -> bool:
    """`servo.drive`, and the velocity register: the counts moved in the last whole window.

    Returns whether any servo's hinge may meet its limit in the coming step.
    """
    is_at_stop = False
    for joint in range(len(servos)):
        low, high = jnt_range[dof_jntid[servos[joint].dof]]
        is_at_stop |= low < high and not low < qpos[servos[joint].qpos] < high
        meter = meters[joint]
        velocity, start_count, age_s = meter
        if age_s == 0 or age_s >= _VELOCITY_WINDOW_S - step_s / 2:
            count = np.rint(servo.encoder(servos[joint], qpos, qvel) / RAD_PER_COUNT)
            if age_s:
                steps = np.rint((count - start_count) * _VELOCITY_WINDOW_S / age_s)
                velocity = steps * RAD_PER_COUNT / _VELOCITY_WINDOW_S
            start_count, age_s = count, 0.0
        meter[0], meter[1], meter[2] = velocity, start_count, age_s + step_s
    servo.drive(servos, qpos, qvel, bias_nm, pushed_nm, applied_nm, friction_nm, time_s, step_s)
    return is_at_stop


@compiled(writes(SERVO, 2), reads(int), reads(float), float64, boundscheck=True)
def send_goals(servos: Servos, joints: Ints, goals: Floats, time_s: float) -> None:
    """Send each of `joints` its goal at `time_s`. `servos` has a row of servos for each joint."""
    for k in range(len(joints)):
        for column in range(servos.shape[1]):
            servo.enqueue(servos[joints[k], column], time_s, goals[k])
