"""The full servo model on the hinges of a user's MuJoCo scene."""

import copy
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from so_bench.arrays import Floats
from so_bench.errors import BenchError
from so_bench.files import unknown
from so_bench.model.bank import BankState, ServoBank
from so_bench.model.ranges import LINK_MASS, drawn_servo, widths_of
from so_bench.recording.case import check_supply, parse_gains
from so_bench.rig.encoder import RAD_PER_COUNT
from so_bench.scene.mounting import ModelNames, apply_fitted_links, choose_mounts, compile_for
from so_bench.state import LEROBOT_GAINS, Settings

_LONGEST_STEP_S = 0.02  # the motor's own damping is integrated explicitly
_FULL_TORQUE, _GRIPPER_TORQUE = 1000, 500  # register 48, as LeRobot leaves it


@dataclass(frozen=True, eq=False)
class ServosState:
    """What `Servos.get_state` gives and `set_state` takes. It can be pickled."""

    _bank: BankState
    _links: Floats


class Servos:
    """STS3215 servos on the hinges of a scene. They start out holding where they are.

    A copy of `spec` is compiled, in which those hinges lose their actuators and get the model's
    armature, friction and backlash. The scene's own links, limits, contacts and keyframes stay.
    A backlash hinge named `<joint>/backlash` is added where the scene has none. `copy` and
    `pickle` give a simulation of its own, which goes on as this one would.

    Args:
        spec: the scene. Its time step should be 2 ms or less.
        servo_model: a shipped model's name, a fit or its file, or a BAM parameter file. For arms
            that each have their own, those by the prefix of the arm's hinges.
        joints: by default every hinge that has an actuator, in the actuators' order. A mapping
            also says which joint of the model each hinge is, where its name does not.
        supply_v: in V; by default the model's nominal.
        gains: P, I and D as register values; by default LeRobot's.
        acceleration: register 41, in 100 counts/s^2. The usual ROS driver sets 50, which is also
            the factory's limit. By default, and at 0, LeRobot's 254 or the ramp that a fit found.
        goal_velocity: register 46, in counts/s; 0 is the servo's top speed.
        torque_limit: register 48, in 0.1 % of full duty, for all hinges or some by name. By
            default LeRobot's: 500 on a gripper, and 1000 elsewhere.
        fitted_links: whether the links get the masses and zeros that the fit found. Leave it
            off for an MJCF that was exported without --into, which has them already.

    Attributes:
        model, data: the compiled scene, for rendering and for everything else in it.
        joints: the hinges' names. Every array, in or out, has the shape (joints,) in this order.
    """

    def __init__(
        self,
        spec: mujoco.MjSpec,
        servo_model: ModelNames = "sts3215-7v4",
        *,
        joints: Sequence[str] | Mapping[str, str] | None = None,
        supply_v: float | None = None,
        gains: tuple[int, int, int] = LEROBOT_GAINS,
        acceleration: int = 0,
        goal_velocity: int = 0,
        torque_limit: int | Mapping[str, int] | None = None,
        fitted_links: bool = False,
    ) -> None:
        if not isinstance(spec, mujoco.MjSpec):
            raise BenchError("give the scene as a mujoco.MjSpec: mujoco.MjSpec.from_file(path)")
        if spec.option.timestep > _LONGEST_STEP_S:
            raise BenchError(f"the scene's time step must be {_LONGEST_STEP_S} s or less")
        pid = parse_gains(",".join(map(str, gains))) or LEROBOT_GAINS
        asked = Settings.assumed(1, pid)._replace(
            acceleration=(_register("acceleration", acceleration, 254),),
            goal_velocity=(_register("goal_velocity", goal_velocity, 32767),),
        )
        spec = spec.copy()
        scene = spec.compile()
        self._mounts = mounts = choose_mounts(scene, servo_model, joints)
        self.joints = tuple(each.hinge for each in mounts)
        self.model, plays = compile_for(spec, scene, mounts)
        if fitted_links:
            apply_fitted_links(self.model, mounts)
        self.data = mujoco.MjData(self.model)
        models = [each.model for each in mounts]
        self._bank = ServoBank(self.model, self.data, self.joints, models, plays)
        self._nominal = [(m.parameters, widths_of(m.model, m.match.joint)) for m in mounts]
        self._bodies = np.unique(self.model.dof_bodyid[self._bank.dof_index])
        self._nominal_links = self._links()

        rows = [asked if acceleration else each.assumed_settings(asked) for each in models]
        supplies_v = [check_supply(supply_v) or each.supply_v for each in models]
        caveats = (m.caveats(v, [row]) for m, v, row in zip(models, supplies_v, rows, strict=True))
        for caveat in dict.fromkeys(text for each in caveats for text in each):
            warnings.warn(caveat, stacklevel=2)
        settings = Settings(*(sum(column, ()) for column in zip(*rows, strict=True)))
        self._bank.set_settings(settings._replace(torque_limit=self._torque_limits(torque_limit)))
        self._bank.set_supply(np.array(supplies_v))
        self._bank.set_parameters([each.parameters for each in mounts])
        self.reset()

    def __copy__(self) -> Self:
        return copy.deepcopy(self)  # as MuJoCo's own objects do

    def reset(self, position: ArrayLike | None = None) -> None:
        """Hold at rest at `position`, (joints,) in rad; by default wherever `data` has the joints.

        Call it after `mj_resetData` or `mj_resetDataKeyframe`.
        """
        angles = None if position is None else self._per_joint(position)
        if angles is not None and not np.isfinite(angles).all():
            raise BenchError(f"cannot reset to {angles.tolist()}: give finite angles in rad")
        self._bank.stop(angles)
        self._bank.reset()
        self._bank.servos["goal"] = self.position

    def randomize(self, rng: np.random.Generator, scale: float = 1.0) -> None:
        """Draw each servo, and the mass of the link that it moves, from the model's ranges.

        Every draw is around the nominal, not around the last draw. `scale`, from 0 to 1, narrows
        the ranges; 0 gives the nominal back. Call `reset` afterwards.
        """
        if not hasattr(rng, "uniform"):
            raise BenchError(f"give a generator, such as np.random.default_rng(0); got {rng!r}")
        if not 0 <= scale <= 1:
            raise BenchError(f"scale takes a share of the ranges, from 0 to 1; got {scale!r}")
        factors = np.array([[LINK_MASS.draw(1, rng, scale)] for _ in self._bodies])
        self._set_links(self._nominal_links * factors)
        self._bank.set_parameters([drawn_servo(*each, rng, scale) for each in self._nominal])

    def get_state(self) -> ServosState:
        """The whole scene's state, with the controllers, the goals on their way and the draw.

        Your own changes to `model` are not part of it.
        """
        return ServosState(self._bank.get_state(), self._links())

    def set_state(self, state: ServosState) -> None:
        """Go on from a state of these servos, or of others on the same scene, exactly."""
        if not isinstance(state, ServosState):
            raise BenchError("give a state that `get_state` returned")
        self._bank.check_state(state._bank)
        if not np.array_equal(state._links, self._links()):
            self._set_links(state._links)
            mujoco.mj_setConst(self.model, mujoco.MjData(self.model))
        self._bank.set_state(state._bank)

    def command(self, goals: ArrayLike | Mapping[str, float]) -> None:
        """Send goals in rad: one per joint, or some by name. NaN switches a servo's torque off."""
        if not isinstance(goals, Mapping):
            self._bank.command(_checked(self._per_joint(goals)))
            return
        indices = np.array([self._index(name) for name in goals], dtype=np.int64)
        self._bank.command(_checked(np.array(list(goals.values()), dtype=np.float64)), indices)

    def step(self, count: int = 1) -> None:
        """Advance the whole scene by `count` of its time steps. Call it in place of `mj_step`."""
        self._bank.step(count)

    @property
    def position(self) -> Floats:
        """The angles at the encoders, in rad, not rounded."""
        return self._bank.position

    @property
    def velocity(self) -> Floats:
        """The joints' true speeds, in rad/s."""
        qvel, plays = self.data.qvel, self._bank.servos["play_dof"]
        return np.asarray(qvel[self._bank.dof_index] + np.where(plays >= 0, qvel[plays], 0))

    @property
    def encoder_position(self) -> Floats:
        """What the position registers say, in rad: whole counts of 0.088°."""
        return np.asarray(np.rint(self.position / RAD_PER_COUNT) * RAD_PER_COUNT)

    @property
    def encoder_velocity(self) -> Floats:
        """What the velocity registers say, in rad/s: the counts moved in 20 ms, every 20 ms."""
        return np.array(self._bank.meters[:, 0])

    @property
    def load(self) -> Floats:
        """Each motor's duty, from -1 to 1."""
        return np.array(self._bank.servos["duty"])

    @property
    def current(self) -> Floats:
        """What each servo draws from the supply, in A."""
        return np.array(self._bank.servos["current"])

    def _links(self) -> Floats:
        """A row for each link that a servo moves: its mass, and then its inertia."""
        model, bodies = self.model, self._bodies
        return np.column_stack((model.body_mass[bodies], model.body_inertia[bodies]))

    def _set_links(self, links: Floats) -> None:
        self.model.body_mass[self._bodies] = links[:, 0]
        self.model.body_inertia[self._bodies] = links[:, 1:]

    def _torque_limits(self, given: int | Mapping[str, int] | None) -> tuple[int, ...]:
        grips = (each.match.joint == "gripper" for each in self._mounts)
        limits = [_GRIPPER_TORQUE if each else _FULL_TORQUE for each in grips]
        if given is not None:
            by_name = given if isinstance(given, Mapping) else dict.fromkeys(self.joints, given)
            for name, limit in by_name.items():
                limits[self._index(name)] = _register("torque_limit", limit, _FULL_TORQUE)
        return tuple(limits)

    def _index(self, name: str) -> int:
        if name not in self.joints:
            raise BenchError(unknown("joint", name, self.joints))
        return self.joints.index(name)

    def _per_joint(self, values: ArrayLike) -> Floats:
        array = np.atleast_1d(np.asarray(values, dtype=np.float64))
        if array.shape != (len(self.joints),):
            raise BenchError(
                f"give one angle for each of {', '.join(self.joints)}; got {array.size}"
            )
        return array


def _register(name: str, value: int, highest: int) -> int:
    if value not in range(highest + 1):
        raise BenchError(f"{name} takes a whole number from 0 to {highest}; got {value!r}")
    return int(value)


def _checked(goals: Floats) -> Floats:
    if np.isinf(goals).any():
        raise BenchError(f"a goal is an angle in rad, or NaN for torque off; got {goals.tolist()}")
    return goals
