"""What a rig does when told to stand still, and how sure that is.

Friction lets a joint rest anywhere within a range. A slow approach stops at either edge of it, so
both are given. A sudden approach overshoots into the range, and ends between the two.
"""

import itertools
from typing import NamedTuple

import numpy as np

from so_bench.arrays import Floats
from so_bench.model.band import with_supply_scaled
from so_bench.model.parameters import ServoModel, Spread
from so_bench.model.plant import Plant
from so_bench.rig.rig import Rig
from so_bench.state import Settings

SETTLING_S = 3.0

_APPROACH_RAD = 0.15
_APPROACH_S = 1.5
_APPROACH_STEPS = 75


class Hold(NamedTuple):
    """Drops of the tool tip below the goal in m, and per-joint arrays."""

    sag_m: float  # SETTLING_S after starting at rest on the goal
    from_above_m: float  # after approaching the goal slowly from above
    from_below_m: float
    error_rad: Floats  # position minus goal
    holding_torque_nm: Floats  # what the motor gives; friction holds the rest
    gravity_torque_nm: Floats


class Prediction(NamedTuple):
    """The model's own answer, and each figure's extremes over friction and supply."""

    nominal: Hold
    low: Hold
    high: Hold


def predict_hold(
    rig: Rig, model: ServoModel, pose_rad: Floats, settings: Settings, supply_v: float
) -> Prediction:
    model.refuse_if_learned("predict")
    plant = Plant(rig, model)
    plant.bank.set_settings(settings)
    plant.bank.set_supply(supply_v)
    spreads = [model.spread.get(name, Spread()).or_published() for name in rig.joint_names]
    holds = []
    for friction, supply in [(0, 0), *itertools.product((-1, 1), repeat=2)]:
        plant.bank.set_parameters(
            [
                with_supply_scaled(
                    model.for_joint(name).with_friction_scaled(
                        max(1 + friction * spread.friction, 0)
                    ),
                    max(1 + supply * spread.supply, 0.2),
                )
                for name, spread in zip(rig.joint_names, spreads, strict=True)
            ]
        )
        holds.append(_hold(plant, pose_rad))
    columns = list(zip(*holds, strict=True))
    low, high = (Hold(*(extreme(each, axis=0) for each in columns)) for extreme in (np.min, np.max))
    return Prediction(holds[0], low, high)


def _hold(plant: Plant, pose_rad: Floats) -> Hold:
    lift = _lift_per_rad(plant, pose_rad)
    upwards = np.sign(lift) * (np.abs(lift) > 1e-3) * _APPROACH_RAD
    from_above_m, from_below_m, sag_m = (
        _settle(plant, pose_rad + side * upwards, pose_rad) for side in (1, -1, 0)
    )
    motor_nm = np.array(plant.bank.servos["motor_torque"])
    gravity_nm = plant.data.qfrc_bias[plant.bank.dof_index]
    return Hold(sag_m, from_above_m, from_below_m, plant.position - pose_rad, motor_nm, gravity_nm)


def _settle(plant: Plant, start_rad: Floats, goal_rad: Floats) -> float:
    plant.start_at(start_rad)
    plant.hold()
    if (start_rad != goal_rad).any():
        for goal in np.linspace(start_rad, goal_rad, _APPROACH_STEPS):
            plant.bank.command(goal)
            plant.advance(_APPROACH_S / _APPROACH_STEPS)
    plant.advance(SETTLING_S)
    return float((plant.tool_position(goal_rad) - plant.tool_position(plant.position))[2])


def _lift_per_rad(plant: Plant, pose_rad: Floats) -> Floats:
    nudges = 1e-4 * np.eye(len(pose_rad))
    rises = [
        plant.tool_position(pose_rad + each) - plant.tool_position(pose_rad - each)
        for each in nudges
    ]
    return np.asarray(np.array(rises)[:, 2] / 2e-4)
