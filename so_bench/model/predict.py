"""What a rig does when told to stand still."""

from dataclasses import dataclass

from so_bench.arrays import Floats
from so_bench.model.parameters import ServoModel
from so_bench.model.plant import Plant
from so_bench.rig.rig import Rig
from so_bench.state import Settings

SETTLING_S = 3.0


@dataclass(frozen=True)
class Hold:
    """A rig SETTLING_S after starting at rest on its goal. Arrays are per joint."""

    sag_m: float  # the tool tip's drop
    error_rad: Floats  # position minus goal
    holding_torque_nm: Floats  # what gravity asks of each joint


def predict_hold(
    rig: Rig, model: ServoModel, pose_rad: Floats, settings: Settings, supply_v: float
) -> Hold:
    plant = Plant(rig, model)
    plant.bank.set_settings(settings)
    plant.bank.set_supply(supply_v)
    plant.start_at(pose_rad)
    plant.hold()
    plant.advance(SETTLING_S)
    drop = plant.tool_position(pose_rad) - plant.tool_position(plant.position)
    torque = plant.data.qfrc_bias[plant.bank.dof_index]
    return Hold(float(drop[2]), plant.position - pose_rad, torque)
