"""What is exported, and how the accuracy that a format loses is measured.

The loss is the mean distance between the export and the full model on the sweep `gate`.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from so_bench.arrays import Floats
from so_bench.model.equivalent import LinearServo, linear_servo
from so_bench.model.parameters import ServoModel
from so_bench.model.plant import Plant
from so_bench.rig.rig import Rig
from so_bench.state import Settings
from so_bench.sweep.plan import compile_sweep, load_sweep, slewed

TICK_S = 0.02

_GRIPPER_SHARE = 0.5  # LeRobot's cap on the gripper's torque


class Export(NamedTuple):
    """A file's text, and its mean distance from the full model where that has a meaning."""

    text: str
    notes: tuple[str, ...]
    loss_deg: float | None = None
    beside: tuple[tuple[Path, str], ...] = ()  # other files that it reads, each with its text
    data: bytes = b""  # in place of `text`, for a binary format


@dataclass(frozen=True)
class Subject:
    """A model on a rig, at the gains and supply that a format without them has built in."""

    model: ServoModel
    rig: Rig
    settings: Settings
    supply_v: float
    joint: str = ""  # for a format that holds one servo

    @cached_property
    def servos(self) -> list[LinearServo]:
        return linear_servo(self.rig, self.model, self.settings, self.supply_v)

    @property
    def stall_nm(self) -> list[float]:
        return [
            servo.stall_torque_at(self.supply_v) * (_GRIPPER_SHARE if joint.is_gripper else 1)
            for joint, servo in zip(self.rig.joints, self.model.servo_types(self.rig), strict=True)
        ]

    @cached_property
    def goals(self) -> Floats:
        """The powered part of the sweep `gate`, a row every TICK_S, slewed as the guard would."""
        segments = compile_sweep(load_sweep("gate", self.rig), self.rig, 1 / TICK_S)
        goals = np.vstack([each.goals for each in segments if each.torque_enabled])
        return slewed(goals, self.rig, 1 / TICK_S)

    def play(
        self, model: ServoModel, settings: Settings | None = None, motions: Floats | None = None
    ) -> Floats:
        """The angles under `goals`, or under several `motions` that each begin at rest."""
        plant = Plant(self.rig, model)
        plant.bank.set_settings(settings or self.settings)
        plant.bank.set_supply(self.supply_v)
        played = self.goals[None] if motions is None else motions
        positions = np.empty_like(played)
        for goals, rows in zip(played, positions, strict=True):
            plant.start_at(goals[0])
            plant.hold()
            for goal, row in zip(goals, rows, strict=True):
                plant.bank.command(goal)
                plant.advance(TICK_S)
                row[:] = plant.position
        return positions[0] if motions is None else positions

    def loss_deg(self, positions: Floats) -> float:
        """`mae_deg` of `positions`, one row for each of `goals`, against the full model."""
        counted = [
            joint.name == self.joint if self.joint else not joint.is_gripper
            for joint in self.rig.joints
        ]
        return float(np.degrees(np.abs(positions - self.play(self.model))[:, counted].mean()))
