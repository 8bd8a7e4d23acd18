"""The servos of every environment, as tensors that the kernel in `law.py` works on in place."""

import math
from typing import Any

import numpy as np
import torch
import warp as wp

from so_bench.errors import BenchError
from so_bench.mjlab import law
from so_bench.model.servo import ADDRESSES, Servos


class ServoBatch:
    """Copies of `servos` in each environment of mjlab's `model` and `data`.

    Attributes:
        constants: a tensor of (environments, joints) for each parameter and setting of the law.
        state: the same for the fields of `law.State`.
    """

    def __init__(
        self, servos: Servos, model: Any, data: Any, step_s: float, longest_delay_s: float
    ) -> None:
        self._model, self._data, self._device = model, data, data.qpos.wp_array.device
        shape, device = (data.nworld, len(servos)), data.qpos.device

        def table(names: tuple[str, ...], dtype: torch.dtype) -> torch.Tensor:
            values = np.column_stack([servos[name] for name in names])
            return torch.tensor(values, dtype=dtype, device=device)

        self._constants = table(law.CONSTANTS, torch.float32).repeat(data.nworld, 1, 1)
        self._addresses = table(ADDRESSES, torch.int32)
        self._states = torch.zeros((2, *shape, len(law.STATE)), device=device)  # now, and next
        self._goals = torch.zeros(shape, device=device)
        ring = math.ceil(longest_delay_s / step_s) + 1
        self.constants = dict(zip(law.CONSTANTS, self._constants.unbind(-1), strict=True))
        self.state = dict(zip(law.STATE, self._states[0].unbind(-1), strict=True))
        self._next_torque = self._states[1, ..., law.STATE.index("motor_torque")]
        arrays = (data.qpos, data.qvel, data.qfrc_bias, data.qfrc_constraint)
        rows = (data.ne, data.nf, data.efc.id, data.efc.force)
        self._arguments = arguments = [  # the launch holds only their addresses
            self._structs(self._constants, law.Servo),
            self._structs(self._addresses, law.Addresses),
            self._structs(self._states[0], law.State),
            wp.from_torch(self._goals),
            step_s,
            *(each.wp_array for each in (*arrays, *rows)),
            wp.zeros((*shape, ring), dtype=float, device=self._device),
            self._structs(self._states[1], law.State),
            model.dof_frictionloss.wp_array,
        ]
        self._launch = wp.launch(law.drive, shape, arguments, device=self._device, record_cmd=True)

    def _structs(self, tensor: torch.Tensor, struct: Any) -> Any:
        """A view that has one struct for each row of `tensor`. Every field takes four bytes."""
        shape = tuple(tensor.shape[:-1])
        return wp.array(ptr=tensor.data_ptr(), dtype=struct, shape=shape, device=self._device)

    @property
    def position(self) -> torch.Tensor:
        """What the encoders read, in rad."""
        qpos, dof, play_qpos, play_dof = self._addresses.unbind(-1)
        data, delay_s = self._data, self.constants["read_delay"]
        play = data.qpos[:, play_qpos] - delay_s * data.qvel[:, play_dof]
        return data.qpos[:, qpos] - delay_s * data.qvel[:, dof] + play.where(play_dof >= 0, 0.0)

    def compute(self, goals: torch.Tensor) -> torch.Tensor:
        """The motors' torques for the coming step, in N m. Also sets MuJoCo's friction for it.

        No time passes until `advance`: mjlab computes once more, for every environment, whenever
        one of them is reset.
        """
        friction = self._model.dof_frictionloss.wp_array  # mjlab replaces it as it expands it
        if friction.shape[0] != len(self._goals):
            raise BenchError(
                "each environment needs its own joint friction: add `servo_event()` to the events"
            )
        self._goals.copy_(goals)
        self._launch.set_param_by_name("dof_frictionloss", friction)
        self._launch.launch()
        return self._next_torque

    def advance(self) -> None:
        self._states[0] = self._states[1]

    def reset(self, env_ids: torch.Tensor | slice) -> None:
        self._states[:, env_ids] = 0
