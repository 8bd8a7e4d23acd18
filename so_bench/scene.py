"""Puts the full servo model into your own MuJoCo scene. This module is public."""

import copy
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from so_bench.arrays import Floats
from so_bench.errors import BenchError
from so_bench.files import unknown
from so_bench.model.bank import ServoBank
from so_bench.model.parameters import load_model
from so_bench.model.plant import add_play
from so_bench.recording.case import check_supply, parse_gains
from so_bench.state import LEROBOT_GAINS, Settings

__all__ = ["BenchError", "Servos"]

_LONGEST_STEP_S = 0.02  # the motor's own damping is integrated explicitly


class Servos:
    """STS3215 servos on the hinges of a scene. They start out holding where they are.

    A copy of `spec` is compiled, in which those hinges lose their actuators and get the model's
    armature, friction and backlash. The scene's own links, limits and contacts stay.
    `copy` and `pickle` give a simulation of its own, which goes on as this one would.

    Args:
        servo_model: a shipped model's name, a fitted file or a BAM parameter file.
        joints: by default every hinge that has an actuator, in the actuators' order.
        supply_v: by default the model's nominal.
        gains: P, I and D as register values; by default LeRobot's.
        acceleration: register 41, in 100 counts/s^2. The usual ROS driver sets 50, which is also
            the factory's limit. By default, and at 0, LeRobot's 254 or the ramp that a fit found.
        goal_velocity: register 46, in counts/s; 0 is the servo's top speed.

    Attributes:
        model, data: the compiled scene, for rendering and for everything else in it.
        joints: the order of every per-joint array.
    """

    def __init__(
        self,
        spec: mujoco.MjSpec,
        servo_model: str | Path = "sts3215-7v4",
        *,
        joints: Sequence[str] | None = None,
        supply_v: float | None = None,
        gains: tuple[int, int, int] = LEROBOT_GAINS,
        acceleration: int = 0,
        goal_velocity: int = 0,
    ) -> None:
        if not isinstance(spec, mujoco.MjSpec):
            raise BenchError("give the scene as a mujoco.MjSpec: mujoco.MjSpec.from_file(path)")
        if spec.option.timestep > _LONGEST_STEP_S:
            raise BenchError(f"the scene's time step must be {_LONGEST_STEP_S} s or less")
        parameters, spec = load_model(str(servo_model)), spec.copy()
        supply_v = check_supply(supply_v) or parameters.supply_v
        pid = parse_gains(",".join(map(str, gains))) or LEROBOT_GAINS
        hinges = [each.name for each in spec.joints if each.type == mujoco.mjtJoint.mjJNT_HINGE]
        driving = [
            a
            for a in spec.actuators
            if a.trntype == mujoco.mjtTrn.mjTRN_JOINT and a.target in hinges
        ]
        self.joints = tuple(dict.fromkeys(joints or (each.target for each in driving)))
        if not self.joints:
            raise BenchError("no hinge of the scene has an actuator; name the servos' in `joints`")
        keyed = spec.compile() if spec.keys else None
        for key in spec.keys:  # their sizes are about to change
            key.qpos = key.qvel = key.act = key.ctrl = []
        is_kept = [each not in driving or each.target not in self.joints for each in spec.actuators]
        for name in self.joints:
            if name not in hinges:
                raise BenchError(unknown("hinge", name, hinges))
            if backlash_rad := parameters.for_joint(name).backlash:
                add_play(spec, name, backlash_rad)
        replaced = [each for each in driving if each.target in self.joints]
        names = {each.name for each in replaced}
        sensors = [
            s
            for s in spec.sensors
            if s.objtype == mujoco.mjtObj.mjOBJ_ACTUATOR and s.objname in names
        ]
        for element in (*sensors, *replaced):
            spec.delete(element)
        self.model = spec.compile()
        if keyed is not None:
            _copy_keyframes(keyed, self.model, is_kept)
        self.data = mujoco.MjData(self.model)
        self._bank = ServoBank(self.model, self.data, self.joints, parameters)
        count = len(self.joints)
        settings = Settings.assumed(count, pid)._replace(
            acceleration=(_register("acceleration", acceleration, 254),) * count,
            goal_velocity=(_register("goal_velocity", goal_velocity, 32767),) * count,
        )
        if not acceleration:
            settings = parameters.assumed_settings(settings)
        for caveat in parameters.caveats(supply_v, [settings]):
            warnings.warn(caveat, stacklevel=2)
        self._bank.set_settings(settings)
        self._bank.set_supply(supply_v)
        self.reset()

    def __copy__(self) -> Self:
        return copy.deepcopy(self)  # as MuJoCo's own objects do

    def reset(self, position: ArrayLike | None = None) -> None:
        """Hold at rest at `position` in rad; by default wherever `data` now has the joints."""
        angles = None if position is None else self._per_joint(position)
        if angles is not None and not np.isfinite(angles).all():
            raise BenchError(f"cannot reset to {angles.tolist()}: give finite angles in rad")
        self._bank.stop(angles)
        self._bank.reset()
        self._bank.servos["goal"] = self.position

    def command(self, goals: ArrayLike | Mapping[str, float]) -> None:
        """Send goals in rad: one per joint, or some by name. NaN switches a servo's torque off."""
        if not isinstance(goals, Mapping):
            self._bank.command(_checked(self._per_joint(goals)))
            return
        for name in goals:
            if name not in self.joints:
                raise BenchError(unknown("joint", name, self.joints))
        indices = np.array([self.joints.index(name) for name in goals], dtype=np.int64)
        self._bank.command(_checked(np.array(list(goals.values()), dtype=np.float64)), indices)

    def step(self, count: int = 1) -> None:
        """Advance the whole scene by `count` of its time steps, which should be 2 ms or less."""
        self._bank.step(count)

    @property
    def position(self) -> Floats:
        """What the encoders read, in rad."""
        return self._bank.position

    @property
    def load(self) -> Floats:
        """Duty, -1..1."""
        return np.array(self._bank.servos["duty"])

    @property
    def current(self) -> Floats:
        """In A, drawn from the supply."""
        return np.array(self._bank.servos["current"])

    def _per_joint(self, values: ArrayLike) -> Floats:
        array = np.atleast_1d(np.asarray(values, dtype=np.float64))
        if array.shape != (len(self.joints),):
            raise BenchError(
                f"give one angle for each of {', '.join(self.joints)}; got {array.size}"
            )
        return array


def _copy_keyframes(old: mujoco.MjModel, new: mujoco.MjModel, is_kept: list[bool]) -> None:
    """`new` has backlash joints that `old` lacks, and only those of its actuators that are kept."""
    known = {old.joint(k).name for k in range(old.njnt)}
    plays = [k for k in range(new.njnt) if new.joint(k).name not in known]
    new.key_qpos[:, np.delete(np.arange(new.nq), new.jnt_qposadr[plays])] = old.key_qpos
    new.key_qvel[:, np.delete(np.arange(new.nv), new.jnt_dofadr[plays])] = old.key_qvel
    new.key_ctrl[:] = old.key_ctrl[:, np.repeat(is_kept, old.actuator_ctrlnum).astype(bool)]
    new.key_act[:] = old.key_act[:, np.repeat(is_kept, old.actuator_actnum).astype(bool)]


def _register(name: str, value: int, highest: int) -> int:
    if value not in range(highest + 1):
        raise BenchError(f"{name} takes a whole number from 0 to {highest}; got {value!r}")
    return int(value)


def _checked(goals: Floats) -> Floats:
    if np.isinf(goals).any():
        raise BenchError(f"a goal is an angle in rad, or NaN for torque off; got {goals.tolist()}")
    return goals
