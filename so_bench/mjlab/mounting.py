"""Prepares an entity's MjSpec, by copying what `Servos` makes of the same hinges."""

import math
import warnings
from typing import Any

import mujoco
import numpy as np

from so_bench.errors import BenchError
from so_bench.hinges import actuators_of, backlash_of
from so_bench.model import servo
from so_bench.model.bank import BACKLASH_SUFFIX
from so_bench.model.plant import add_play
from so_bench.model.ranges import Widths
from so_bench.scene import Servos

_OFF = mujoco.mjtLimited.mjLIMITED_FALSE
# Of joint friction. Any stiffer, and Warp's single-precision solver needs more iterations.
_HIGHEST_IMPEDANCE = 0.999


class Template(Servos):
    """One environment's servos on the CPU. It reads the options, so they mean the same here."""

    @property
    def records(self) -> servo.Servos:
        return self._bank.servos

    @property
    def widths(self) -> list[Widths]:
        return [widths for _, widths in self._nominal]


def servo_hinges(scene: mujoco.MjModel, matched: list[str]) -> dict[str, int | None]:
    """Those of `matched` that are no other's backlash, each with the id of its backlash hinge."""
    plays = {name: backlash_of(scene, scene.joint(name).id) for name in matched}
    return {n: play for n, play in plays.items() if scene.joint(n).id not in plays.values()}


def add_backlash(spec: mujoco.MjSpec, template: Template, plays: dict[str, int | None]) -> None:
    """Add the backlash hinges that `template` has and `spec` lacks. `mount` gives their range."""
    for (hinge, play), record in zip(plays.items(), template.records, strict=True):
        if record.backlash and play is None:
            add_play(spec, hinge, 0.0)
            added = next(each for each in spec.joints if each.name == hinge + BACKLASH_SUFFIX)
            added.name = f"{hinge}_backlash"  # mjlab drops all before a slash
    for key, qpos, qvel in zip(
        spec.keys, template.model.key_qpos, template.model.key_qvel, strict=True
    ):
        key.qpos, key.qvel = qpos, qvel


def mount(
    spec: mujoco.MjSpec, scene: mujoco.MjModel, template: Template, plays: dict[str, int | None]
) -> None:
    """Give each hinge a plain motor and its servo's mechanics. `scene` is `spec`, compiled."""
    joints, actuators = spec.joints, spec.actuators
    for (hinge, play), record in zip(plays.items(), template.records, strict=True):
        before, wanted = scene.joint(hinge), template.model.joint(hinge)
        joint, existing = joints[before.id], actuators_of(scene, before.id)
        if len(existing) > 1:
            raise BenchError(f"{hinge} has {len(existing)} actuators; leave it one or none")
        # An actuator that is there stays, for the sensors and keyframes that count on it.
        _make_motor(actuators[existing[0]] if existing else spec.add_actuator(name=hinge), hinge)
        joint.armature, joint.frictionloss = record.armature, record.friction_base
        joint.damping[0], joint.actfrclimited = record.friction_viscous, _OFF
        joint.solref_friction = template.model.dof_solref[record.dof]
        joint.solimp_friction = template.model.dof_solimp[record.dof]
        joint.solimp_friction[:2] = np.minimum(joint.solimp_friction[:2], _HIGHEST_IMPEDANCE)
        joint.ref = wanted.qpos0[0] / _unit_rad(joint)
        link = template.model.body(wanted.bodyid[0])
        if not np.array_equal(link.inertia, scene.body_inertia[before.bodyid[0]]):
            _copy_inertia(joint.parent, link)
        if record.backlash and play is not None:
            joints[play].range = np.array([-0.5, 0.5]) * record.backlash / _unit_rad(joints[play])
        elif record.backlash:
            warnings.warn(
                f"{hinge} runs without its model's backlash: have the entity's spec_fn pass the "
                "spec through ServoActuatorCfg.with_backlash",
                stacklevel=2,
            )


def _make_motor(actuator: mujoco.MjsActuator, hinge: str) -> None:
    """Whatever the file or its defaults say, `ctrl` is then the torque on `hinge`."""
    actuator.set_to_motor()
    actuator.trntype, actuator.target = mujoco.mjtTrn.mjTRN_JOINT, hinge
    actuator.gear[0], actuator.damping[:] = 1, 0
    actuator.ctrllimited = actuator.forcelimited = actuator.actlimited = _OFF
    actuator.armature = actuator.delay = actuator.nsample = actuator.inheritrange = 0


def _copy_inertia(body: mujoco.MjsBody, compiled: Any) -> None:
    body.mass, body.inertia = compiled.mass[0], compiled.inertia
    body.ipos, body.iquat = compiled.ipos, compiled.iquat
    body.explicitinertial, body.fullinertia[0] = True, math.nan  # NaN is MuJoCo's "not given"


def _unit_rad(joint: mujoco.MjsJoint) -> float:
    return math.radians(1) if joint.compiler.degree else 1.0
