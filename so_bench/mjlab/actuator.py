"""The actuator and its configuration."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mujoco
import torch
from mjlab.actuator import ActuatorCmd, XmlActuator, XmlActuatorCfg
from mjlab.entity import Entity

from so_bench.errors import BenchError
from so_bench.mjlab.batch import ServoBatch
from so_bench.mjlab.draws import Draws
from so_bench.mjlab.mounting import Template, add_backlash, mount, servo_hinges
from so_bench.model.servo import ADDRESSES
from so_bench.state import LEROBOT_GAINS


@dataclass(kw_only=True)
class ServoActuatorCfg(XmlActuatorCfg):
    """STS3215 servos on the hinges that match `target_names_expr`.

    The environment also needs `servo_event()`, and a time step of 2 ms or less. An actuator that
    the MJCF has on such a hinge becomes a plain motor. For another model or torque limit on some
    joints, give those a configuration of their own.

    Attributes:
        servo_model: a shipped model's name, or a model file.
        supply_v: in V; by default the model's nominal.
        gains: P, I and D as register values; by default LeRobot's.
        acceleration: register 41, in 100 counts/s^2. 0 is LeRobot's 254, or the ramp of a fit.
        goal_velocity: register 46, in counts/s; 0 is the servo's top speed.
        torque_limit: register 48, in 0.1 % of full duty. By default LeRobot's: 500 on a gripper,
            and 1000 elsewhere.
        fitted_links: whether the links get the masses and zeros that the fit found.
    """

    servo_model: str | Path = "sts3215-7v4"
    supply_v: float | None = None
    gains: tuple[int, int, int] = LEROBOT_GAINS
    acceleration: int = 0
    goal_velocity: int = 0
    torque_limit: int | None = None
    fitted_links: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("armature", "frictionloss", "viscous_damping"):
            if getattr(self, name) is not None:
                raise BenchError(f"leave out {name}: it comes from the servo model")
        if self.transmission_type != "joint":
            raise BenchError(
                "a servo drives a joint, not a tendon or a site; leave out transmission_type"
            )

    def build(self, entity: Entity, target_ids: list[int], _names: list[str]) -> "ServoActuator":
        joints = [j.name for j in entity.spec.joints if j.type != mujoco.mjtJoint.mjJNT_FREE]
        hinges = servo_hinges(entity.spec.copy().compile(), [joints[k] for k in target_ids])
        ids = [k for k in target_ids if joints[k] in hinges]
        return ServoActuator(self, entity, ids, [entity.joint_names[k] for k in ids])

    def with_backlash(self, spec: mujoco.MjSpec) -> mujoco.MjSpec:
        """A copy of `spec` with a hinge `<joint>_backlash` wherever the model has backlash.

        Call it in the entity's `spec_fn`, since mjlab lets no actuator add a joint.
        """
        pattern = re.compile("|".join(self.target_names_expr))
        joints = [j.name for j in spec.joints if j.type == mujoco.mjtJoint.mjJNT_HINGE]
        matched = [name for name in joints if pattern.fullmatch(name.rpartition("/")[2])]
        plays, spec = servo_hinges(spec.copy().compile(), matched), spec.copy()
        add_backlash(spec, _template(self, spec, plays), plays)
        return spec


def _template(cfg: ServoActuatorCfg, spec: mujoco.MjSpec, hinges: Iterable[str]) -> Template:
    return Template(
        spec,
        cfg.servo_model,
        joints=list(hinges),
        supply_v=cfg.supply_v,
        gains=cfg.gains,
        acceleration=cfg.acceleration,
        goal_velocity=cfg.goal_velocity,
        torque_limit=cfg.torque_limit,
        fitted_links=cfg.fitted_links,
    )


class ServoActuator(XmlActuator):
    """Takes position targets as the servos' goals, in rad. NaN switches a servo's torque off.

    Every tensor is (environments, joints), in the order of `target_names`.

    mjlab counts a backlash hinge as a joint of its own, so observe `position`, not `joint_pos`.
    The servos set their hinges' friction at every step, so `dr.joint_friction` has no effect.
    Without an environment, call `sim.expand_model_fields(("dof_frictionloss",))` in place of
    `servo_event`, and `scene.update` after each `sim.step`: that advances the servos' time.
    """

    def edit_spec(self, spec: mujoco.MjSpec, target_names: list[str]) -> None:
        scene = spec.copy().compile()
        # mjlab names all that matched, backlash hinges included.
        plays = servo_hinges(scene, target_names)
        template = _template(self.cfg, spec, plays)
        mount(spec, scene, template, plays)
        self._records, self._widths = template.records.copy(), template.widths
        joints = spec.joints
        self._hinges = [
            (joints[scene.joint(hinge).id], None if play is None else joints[play])
            for hinge, play in plays.items()
        ]
        super().edit_spec(spec, list(plays))

    def initialize(self, mj_model: mujoco.MjModel, model: Any, data: Any, device: str) -> None:
        super().initialize(mj_model, model, data, device)

        def addresses(joint: mujoco.MjsJoint | None) -> tuple[int, int]:
            if joint is None:
                return -1, -1
            return mj_model.jnt_qposadr[joint.id], mj_model.jnt_dofadr[joint.id]

        records = self._records
        records[list(ADDRESSES)] = [addresses(own) + addresses(play) for own, play in self._hinges]
        self._model = model
        self._draws = Draws(records, self._widths, device)
        longest_s = max(self._draws.longest_delay_s, records["release_delay"].max())
        self._batch = ServoBatch(records, model, data, mj_model.opt.timestep, longest_s)
        self._dofs = torch.tensor(records["dof"].tolist(), device=device)
        self._links = torch.tensor(mj_model.dof_bodyid[records["dof"]].tolist(), device=device)
        self._mass_kg = model.body_mass[:, self._links].clone()
        self._inertia_kg_m2 = model.body_inertia[:, self._links].clone()

    def compute(self, cmd: ActuatorCmd) -> torch.Tensor:
        return self._batch.compute(cmd.position_target)

    def update(self, _dt: float) -> None:
        self._batch.advance()

    def reset(self, env_ids: torch.Tensor | slice | None = None) -> None:
        """Forget all goals. The next step starts by holding wherever the joints then are."""
        super().reset(env_ids)
        self._batch.reset(slice(None) if env_ids is None else env_ids)

    def randomize(self, env_ids: torch.Tensor, scale: float) -> None:
        """Draw other servos and link masses. `servo_event` calls it, and has mjlab follow up."""
        changes, link_mass = self._draws.draw(len(env_ids), scale)
        for name, values in changes.items():
            self.parameters[name][env_ids] = values
        model, rows = self._model, env_ids[:, None]
        model.dof_armature[rows, self._dofs] = changes["armature"]
        model.dof_damping[rows, self._dofs] = changes["friction_viscous"]
        model.body_mass[rows, self._links] = self._mass_kg[env_ids] * link_mass
        model.body_inertia[rows, self._links] = self._inertia_kg_m2[env_ids] * link_mass[..., None]

    @property
    def parameters(self) -> dict[str, torch.Tensor]:
        """Each environment's servo parameters, under their names in a model file."""
        return self._batch.constants

    @property
    def position(self) -> torch.Tensor:
        """The angles at the encoders, in rad: not rounded, and with the backlash."""
        return self._batch.position

    @property
    def load(self) -> torch.Tensor:
        """Duty over the last step, -1..1."""
        return self._batch.state["duty"].clone()

    @property
    def current(self) -> torch.Tensor:
        """In A, drawn from the supply over the last step."""
        return self._batch.state["current"].clone()
