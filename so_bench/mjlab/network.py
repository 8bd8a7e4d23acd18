"""An actuator network as mjlab's own `LearnedMlpActuatorCfg`."""

import math
import os
import re
from pathlib import Path

import numpy as np
import torch
from mjlab.actuator import LearnedMlpActuatorCfg

from so_bench.errors import BenchError
from so_bench.model.network import LAG_S, JointWeights
from so_bench.model.parameters import load_model

__all__ = ["network_actuators"]

_NO_LIMIT_RAD_S = 1e6  # the joint's damping already stands for the motor's back-EMF


def network_actuators(
    model: str | os.PathLike[str],
    folder: str | os.PathLike[str],
    *,
    timestep: float,
    prefix: str = "",
) -> tuple[LearnedMlpActuatorCfg, ...]:
    """An actuator for each joint of a `fit --rung net`, with its TorchScript file in `folder`.

    mjlab adds a motor to each joint, so delete the MJCF's own actuators.

    Args:
        model: the model file.
        timestep: the simulation's, in s. It must divide 10 ms, and be at most 5 ms, since mjlab
            keeps a sample of the history for each step.
        prefix: what stands before the model's joint names in the robot's MJCF.
    """
    loaded = load_model(os.fspath(model))
    network = loaded.network
    if network is None or network.output != "torque":
        raise BenchError(f"{loaded.name} is not an actuator network; fit one with --rung net")
    stride = round(LAG_S / timestep) if timestep > 0 else 0
    if stride < 2 or not math.isclose(stride * timestep, LAG_S, rel_tol=1e-6):
        raise BenchError(
            f"the timestep must go into {LAG_S:g} s a whole number of times, and at least twice, "
            f"like 0.002; got {timestep:g}"
        )
    length, actuators = (network.samples - 1) * stride + 1, []
    files = Path(folder).expanduser().absolute()
    files.mkdir(parents=True, exist_ok=True)
    for k, (joint, weights) in enumerate(network.joints.items()):
        file, servo = files / f"joint_{k}.pt", loaded.for_joint(joint)
        torch.jit.trace(_Network(weights, stride), torch.zeros(1, 2 * length)).save(str(file))
        actuators.append(
            LearnedMlpActuatorCfg(
                target_names_expr=(re.escape(prefix + joint),),
                network_file=str(file),
                history_length=length,
                input_order="pos_vel",
                pos_scale=1.0,
                vel_scale=1.0,
                torque_scale=1.0,
                effort_limit=servo.max_torque,
                saturation_effort=servo.max_torque,
                velocity_limit=_NO_LIMIT_RAD_S,
                armature=servo.armature,
                viscous_damping=servo.friction_viscous,
                frictionloss=servo.friction_base,
            )
        )
    return tuple(actuators)


class _Network(torch.nn.Module):
    """Takes every step's errors and then velocities, newest first, and uses each `stride`th."""

    def __init__(self, weights: JointWeights, stride: int) -> None:
        super().__init__()
        self._stride = stride
        for name, value in weights:
            self.register_buffer(name, torch.from_numpy(np.array(value, dtype=np.float32)))

    def forward(self, history: torch.Tensor) -> torch.Tensor:
        x = history.unflatten(1, (2, -1))[:, :, :: self._stride].flatten(1)
        hidden = torch.nn.functional.softsign(x @ self.w1 + self.b1)
        hidden = torch.nn.functional.softsign(hidden @ self.w2 + self.b2)
        return x @ self.linear + hidden @ self.w3 + self.b3
