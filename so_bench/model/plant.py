"""A rig in MuJoCo, moved by its servos."""

import functools
import math
from typing import Any

import mujoco
import numpy as np

from so_bench.arrays import Floats, Ints
from so_bench.errors import BenchError
from so_bench.model.bank import BACKLASH_SUFFIX, ServoBank
from so_bench.model.dynamics import HingeTree
from so_bench.model.learned import LearnedDelta
from so_bench.model.parameters import Body, ServoModel, Surface
from so_bench.model.servo import MAX_STEP_S, PLAY_ARMATURE, PLAY_DAMPING
from so_bench.rig.mjcf import TABLE_GEOM, TOOL_SITE, build_spec
from so_bench.rig.rig import Rig

_TIP_RADIUS_M = 0.005
_FASTEST_TIP_M_S = 1.5
_REST_SLACK_M = 0.005  # for sag and play, and for an arm that is folded a little differently
_HARD_SOLREF = (2 * MAX_STEP_S, 1.0)
_HARD_SOLIMP = (0.999, 0.999, 0.001, 0.5, 2.0)
# A rig is one island, with none of the rest. Looking for them takes a tenth of a step.
_UNUSED_STAGES = sum(
    int(getattr(mujoco.mjtDisableBit, f"mjDSBL_{stage}"))
    for stage in ("ISLAND", "ACTUATION", "EQUALITY", "SENSOR")
)


class UnstableError(BenchError):
    """A simulation blew up, so nothing that it computed means anything."""

    def __init__(self, what: str) -> None:
        super().__init__(
            f"the simulation of {what} blew up; check the model's parameters, above all its "
            "gains against its armature, and the rig's masses"
        )


class Plant:
    """The rig's links and servos. Arrays follow `rig.joint_names`. It starts at zero, limp.

    Args:
        backlash_rad: each joint's total play, instead of the model's.
        stops_rad: (joints, 2) hard stops. None, like an infinite entry, lets a joint turn freely.
        table: whether the links collide with the rig's table.
        rest_rad: a pose in which the links lie on each other. With it, they collide.
        surface: whether the tool tip meets the surface that the model's fit found, if any.
    """

    def __init__(
        self,
        rig: Rig,
        servo_model: ServoModel,
        *,
        backlash_rad: Floats | None = None,
        stops_rad: Floats | None = None,
        table: bool = False,
        rest_rad: Floats | None = None,
        surface: bool = False,
    ) -> None:
        spec = fitted_spec(rig, servo_model, shapes=table or rest_rad is not None, table=table)
        plays_rad = np.array([servo_model.for_joint(name).backlash for name in rig.joint_names])
        if rest_rad is not None:
            _allow_resting_overlaps(spec, dict(zip(rig.joint_names, rest_rad, strict=True)))
        else:
            for geom in spec.geoms:
                geom.contype, geom.conaffinity = (0, 1) if geom.name == TABLE_GEOM else (1, 0)
        self._surface = servo_model.body_for(rig.design).surface if surface else None
        is_free = not spec.geoms and stops_rad is None
        if self._surface:
            _add_surface(spec, self._surface)
        for k, name in enumerate(rig.joint_names):
            if stops_rad is not None:
                _limit(_joint(spec, name), *np.clip(stops_rad[k], -1e3, 1e3))
            if backlash_rad is not None or plays_rad[k]:
                add_play(spec, name, (plays_rad if backlash_rad is None else backlash_rad)[k])
        spec.option.disableflags |= _UNUSED_STAGES
        self.model = spec.compile()
        self.data = mujoco.MjData(self.model)
        self.bank = ServoBank(self.model, self.data, rig.joint_names, servo_model.without_network())
        self._tree = HingeTree(self.model, self.data) if is_free else None
        network = servo_model.network
        self._learned = LearnedDelta(network, rig.joint_names) if network else None
        self._spare = mujoco.MjData(self.model)  # for kinematics that leave the simulation alone
        self._tool = self.model.site(TOOL_SITE).id
        self._model_name = servo_model.name
        mujoco.mj_forward(self.model, self.data)

    @property
    def position(self) -> Floats:
        """What each encoder reads, in rad."""
        return self.bank.position

    @property
    def velocity(self) -> Floats:
        """Each output gear's speed, in rad/s."""
        return np.asarray(self.data.qvel[self.bank.dof_index])

    @property
    def load(self) -> Floats:
        """Each servo's duty, -1..1; NaN under a law that has none."""
        return np.array(self.bank.servos["duty"])

    @property
    def current(self) -> Floats:
        """What each servo draws, in A; NaN under a law that has no motor."""
        return np.array(self.bank.servos["current"])

    def place(self, joints: Ints, position: Floats, velocity: Floats | float = 0.0) -> None:
        """Put `joints` at `position` (rad) and `velocity` (rad/s), their controllers untouched."""
        self.data.qvel[self.bank.dof_index[joints]] = velocity
        moved_rad = position - self.position[joints]
        self.data.qpos[self.bank.qpos_index[joints]] += moved_rad
        if self._learned:
            self._learned.shift(joints, moved_rad)
        mujoco.mj_forward(self.model, self.data)

    def start_at(self, position: Floats) -> None:
        """Start over at rest at `position` (rad), with torque off."""
        mujoco.mj_resetData(self.model, self.data)
        self.place(np.arange(len(self.bank.servos)), position)
        self.bank.reset()
        if self._learned:
            self._learned.restart()

    def hold(self) -> None:
        """Switch torque on at once, with the goal where each joint is."""
        self.bank.servos["goal"] = self.position

    def advance(self, duration_s: float) -> None:
        """Integrate exactly `duration_s`, in equal steps of at most MAX_STEP_S."""
        if not 0 < duration_s < math.inf:
            return
        servos = self.bank.servos
        tree = self._tree if self._tree and not self._may_touch(duration_s) else None
        if self._learned:
            step = functools.partial(tree.advance, servos) if tree else self.bank.advance
            is_stable = self._learned.advance(servos, self.data, step, duration_s)
        elif tree:
            is_stable = tree.advance(servos, duration_s)
        else:
            is_stable = self.bank.advance(duration_s)
        if not is_stable:
            raise UnstableError(f"the model {self._model_name}")

    def _may_touch(self, duration_s: float) -> bool:
        """Whether the tool tip could reach the surface in that time."""
        if self._surface is None:
            return False
        above_m = self.tool_position(self.position)[2] - self._surface.height_m
        return bool(above_m < _TIP_RADIUS_M + _FASTEST_TIP_M_S * duration_s)

    def tool_position(self, position: Floats) -> Floats:
        """Where the tool tip is, in m in the base frame, with the joints at `position` (rad)."""
        self._spare.qpos[self.bank.qpos_index] = position
        mujoco.mj_kinematics(self.model, self._spare)
        return np.array(self._spare.site_xpos[self._tool])


def fitted_spec(
    rig: Rig, model: ServoModel, *, shapes: bool = False, table: bool = False
) -> mujoco.MjSpec:
    """The rig's links, with the masses, payload and zeros that `model` found for them."""
    body = model.body_for(rig.design)
    spec = build_spec(
        rig.description,
        shapes=shapes,
        table_height_m=rig.table_height_m if table else None,
        payload_kg=rig.payload_kg + body.payload_kg,
    )
    for link in spec.bodies:
        scale_link(link, link.name, body)
    for joint in spec.joints:
        joint.ref = -body.zero_rad.get(joint.name, 0.0)
    return spec


def scale_link(link: Any, name: str, found: Body) -> None:
    """Give `link`, a body of a spec or of a compiled model, the mass that was found for `name`."""
    factor = found.link_mass.get(name, 1.0)
    link.mass *= factor
    link.inertia = link.inertia * factor + link.mass * found.gyration_m2


def _allow_resting_overlaps(spec: mujoco.MjSpec, rest_rad: dict[str, float]) -> None:
    """Shapes are coarser than the parts, so those that meet at rest touch only further in."""
    model = spec.compile()
    model.opt.enableflags |= mujoco.mjtEnableBit.mjENBL_OVERRIDE
    model.opt.o_margin = _REST_SLACK_M
    data = mujoco.MjData(model)
    for name, angle_rad in rest_rad.items():
        data.joint(name).qpos = angle_rad
    mujoco.mj_kinematics(model, data)
    mujoco.mj_collision(model, data)
    depths_m: dict[tuple[str, ...], float] = {}
    for contact in data.contact:
        pair = tuple(model.geom(each).name for each in contact.geom)
        if TABLE_GEOM not in pair:
            depths_m[pair] = max(depths_m.get(pair, 0.0), _REST_SLACK_M - contact.dist)
    for (first, second), depth_m in depths_m.items():
        spec.add_pair(geomname1=first, geomname2=second, margin=-depth_m, gap=depth_m)


def _add_surface(spec: mujoco.MjSpec, surface: Surface) -> None:
    """A soft plane that only the tool tip touches."""
    tool, untouchable = spec.site(TOOL_SITE), {"contype": 0, "conaffinity": 0}
    tool.parent.add_geom(
        name="tip", size=[_TIP_RADIUS_M, 0, 0], pos=tool.pos, mass=0, **untouchable
    )
    spec.worldbody.add_geom(
        name="surface",
        type=mujoco.mjtGeom.mjGEOM_PLANE,
        size=[0.5, 0.5, 0.05],
        pos=[0, 0, surface.height_m - _TIP_RADIUS_M],
        **untouchable,
    )
    spec.add_pair(
        geomname1="tip",
        geomname2="surface",
        friction=[max(surface.friction, 1e-3)] * 2 + [0.0] * 3,
        solref=[-surface.stiffness, -1.0],
        solimp=[0.5, 0.5, 0.001, 0.5, 2.0],
    )


def _joint(spec: mujoco.MjSpec, name: str) -> mujoco.MjsJoint:
    """In MuJoCo 3.11, `spec.joint(name)` finds the wrong one once a compiled spec gains a joint."""
    return next(joint for joint in spec.joints if joint.name == name)


def _limit(joint: mujoco.MjsJoint, lower_rad: float, upper_rad: float) -> None:
    joint.limited = mujoco.mjtLimited.mjLIMITED_TRUE
    joint.range = (lower_rad, upper_rad)
    joint.solref_limit = _HARD_SOLREF
    joint.solimp_limit = _HARD_SOLIMP


def add_play(spec: mujoco.MjSpec, name: str, backlash_rad: float) -> None:
    """Give a hinge backlash: a second, unactuated hinge in series."""
    joint = _joint(spec, name)
    play = joint.parent.add_joint(
        name=name + BACKLASH_SUFFIX,
        type=mujoco.mjtJoint.mjJNT_HINGE,
        axis=joint.axis,
        pos=joint.pos,
        armature=PLAY_ARMATURE,
        damping=PLAY_DAMPING,
        # A user's scene has defaults of its own, which a new joint would inherit.
        **dict.fromkeys(("frictionloss", "stiffness", "ref", "springref", "margin"), 0.0),
    )
    half = max(backlash_rad / 2, 1e-6)  # MuJoCo refuses an empty range
    if spec.compiler.degree:
        half = math.degrees(half)
    _limit(play, -half, half)
