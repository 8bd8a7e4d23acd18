"""The event that an environment with servos needs."""

import torch
from mjlab.envs import ManagerBasedRlEnv
from mjlab.managers.event_manager import EventTermCfg, RecomputeLevel, requires_model_fields

from so_bench.errors import BenchError
from so_bench.mjlab.actuator import ServoActuator

_RANDOMIZED = ("dof_armature", "dof_damping", "body_mass", "body_inertia")


def servo_event(randomize: float = 0.0) -> EventTermCfg:
    """Has mjlab keep joint friction for each environment, which the servos then set at every step.

    Args:
        randomize: above 0, each reset draws new servos and link masses from this share of the
            model's ranges, up to 1. That sets the hinges' armature and damping too. mjlab's seed
            decides the draws.
    """
    if not 0 <= randomize <= 1:
        raise BenchError(f"randomize takes a share of the ranges, from 0 to 1; got {randomize!r}")
    if randomize:
        return EventTermCfg(func=_randomize, mode="reset", params={"scale": randomize})
    return EventTermCfg(func=_own_friction, mode="startup")


@requires_model_fields("dof_frictionloss")
def _own_friction(_env: ManagerBasedRlEnv, _env_ids: torch.Tensor | None) -> None:
    """The decorator does the work."""


@requires_model_fields("dof_frictionloss", *_RANDOMIZED, recompute=RecomputeLevel.set_const)
def _randomize(env: ManagerBasedRlEnv, env_ids: torch.Tensor, scale: float) -> None:
    for entity in env.scene.entities.values():
        for actuator in entity.actuators:
            if isinstance(actuator, ServoActuator):
                actuator.randomize(env_ids, scale)
