"""The band: how far from the shadow a healthy rig may be, given what is uncertain about it.

An ensemble runs beside the shadow, with friction, supply and delay each probed on its own. Its
members are single joints under the shadow's loads, so all of them cost less than one more MuJoCo.
"""

from collections.abc import Sequence

import numpy as np

from so_bench.arrays import Floats, Ints
from so_bench.model import servo
from so_bench.model.loads import LinkLoads
from so_bench.model.parameters import ServoModel, ServoParameters, Spread
from so_bench.model.plant import Plant
from so_bench.model.records import stiffness, write_parameters

COVERAGE = 0.9
PROBE = Spread(friction=0.3, supply=0.08, delay_s=0.005)


def with_supply_scaled(parameters: ServoParameters, scale: float) -> ServoParameters:
    """The same servo on `scale` times the voltage: kt/R grows, and the back-EMF's kt²/R stays."""
    changes = {
        "kt": parameters.kt / scale,
        "resistance": parameters.resistance / scale**2,
        "kp": parameters.kp * scale,
    }
    return parameters.model_copy(update=changes)


def _members_of(nominal: ServoParameters) -> list[ServoParameters]:
    return [
        nominal,
        *(nominal.with_friction_scaled(1 + sign * PROBE.friction) for sign in (-1, 1)),
        *(with_supply_scaled(nominal, 1 + sign * PROBE.supply) for sign in (-1, 1)),
        nominal.model_copy(update={"command_delay": nominal.command_delay + PROBE.delay_s}),
    ]


def _sensitivities(positions: Floats) -> Floats:
    """From (..., members) in rad to (..., 3): rad² per unit² of friction, supply and delay."""
    squares = (positions[..., 1:] - positions[..., :1]) ** 2
    return np.asarray(squares @ _SENSITIVITY)


_SENSITIVITY = np.array(
    [[0.5, 0, 0], [0.5, 0, 0], [0, 0.5, 0], [0, 0.5, 0], [0, 0, 1]]
) / np.square([PROBE.friction, PROBE.supply, PROBE.delay_s])


def as_row(spread: Spread) -> Floats:
    return np.array(
        [spread.friction, spread.supply, spread.delay_s, spread.contact, spread.floor_rad]
    )


def half_width(sensitivity: Floats, spread: Floats) -> Floats:
    """In rad. `spread` is `as_row`'s, and the causes add in quadrature."""
    return np.asarray(np.sqrt((sensitivity * spread[..., :-1] ** 2).sum(-1) + spread[..., -1] ** 2))


def interval_score(error: Floats, half_width_rad: Floats | float) -> Floats:
    """Width plus a penalty for each miss (Gneiting and Raftery, 2007). Lower is better."""
    miss = np.maximum(np.abs(error) - half_width_rad, 0)
    return np.asarray(2 * half_width_rad + 2 / (1 - COVERAGE) * miss)


class Ensemble:
    """Follows a plant: give it the plant's commands and seeds, and `advance` after the plant."""

    def __init__(self, plant: Plant, joint_names: Sequence[str], model: ServoModel) -> None:
        self._plant = plant
        self._links = LinkLoads(plant.model, joint_names)
        members = [_members_of(model.for_joint(name)) for name in joint_names]
        self._members = np.zeros((len(members), len(members[0])), servo.SERVO)
        self._flat = self._members.reshape(-1)
        self._indices = np.arange(self._flat.size).reshape(self._members.shape)
        write_parameters(self._flat, [each for row in members for each in row], model)
        self._spread = np.array([as_row(model.spread.get(name, Spread())) for name in joint_names])
        self._loads = np.zeros((len(members), 4))
        self._time_s = 0.0
        self.copy_settings()
        self.sensitivity = np.zeros((len(members), 4))  # friction, supply, delay, contact

    def start(self) -> None:
        self._time_s = self._plant.data.time
        self._members["play"] = 0
        position = np.repeat(self._plant.position, self._members.shape[1])
        servo.seed_all(self._flat, self._indices.ravel(), position)
        self.place(np.arange(len(self._members)), self._plant.position, 0 * self._plant.position)

    def copy_settings(self) -> None:
        for name in servo.SETTINGS:
            self._members[name] = self._plant.bank.servos[name][:, None]
        self._stiffness = np.maximum(stiffness(self._plant.bank.servos), 1e-3)

    def command(self, goals: Floats, joints: Ints, after_s: float = 0.0) -> None:
        repeated = np.repeat(goals, self._members.shape[1])
        servo.command_all(
            self._flat, self._indices[joints].ravel(), self._time_s + after_s, repeated
        )

    def place(self, joints: Ints, position: Floats, velocity: Floats) -> None:
        servo.place_all(self._members, joints, position, velocity)

    def advance(self) -> Floats:
        """Catch up with the plant. Returns the band's half width for each joint, in rad."""
        plant, links = self._plant, self._links
        frames = links.frames(plant.data)
        levers = links.levers(frames)
        self._loads[:, 0] = -plant.bank.opposing_torque()[plant.bank.dof_index]
        self._loads[:, 1] = links.slope(levers, frames.axis).sum(axis=-1)
        self._loads[:, 2] = links.inertia(levers, frames).sum(axis=-1)
        self._loads[:, 3] = plant.position
        since_s, self._time_s = self._time_s, plant.data.time
        positions = servo.advance_ensemble(
            self._members, since_s, self._time_s - since_s, self._loads
        )
        pushed_nm = self._loads[:, 0] + plant.data.qfrc_bias[plant.bank.dof_index]
        self.sensitivity[:, :3] = _sensitivities(positions)
        self.sensitivity[:, 3] = (pushed_nm / self._stiffness) ** 2
        return half_width(self.sensitivity, self._spread)
