"""The plain spring, damper and dry friction that come closest to a servo model."""

from typing import NamedTuple

import numpy as np

from so_bench.model import servo
from so_bench.model.parameters import ServoModel
from so_bench.model.plant import Plant
from so_bench.rig.rig import Rig
from so_bench.state import Settings

_SLIDING_RAD_S = 0.5  # fast enough to be clear of stiction
_PENDULUM_RAD = 0.7


class LinearServo(NamedTuple):
    """One joint at given gains and supply, under its usual load."""

    kp: float  # N m/rad
    kv: float  # N m s/rad, from back-EMF
    damping: float  # N m s/rad, from viscous friction
    friction_nm: float  # net of what the start-up force gives and the dead band takes
    armature: float  # kg m^2
    delay_s: float


def linear_servo(
    rig: Rig, model: ServoModel, settings: Settings, supply_v: float
) -> list[LinearServo]:
    """The usual load is gravity's in an arm's ready pose, or with a pendulum raised 40°."""
    plant = Plant(rig, model)
    plant.bank.set_settings(settings)
    plant.bank.set_supply(supply_v)
    plant.start_at(
        np.array(
            [joint.ready_rad if rig.pendulum is None else _PENDULUM_RAD for joint in rig.joints]
        )
    )
    loads_nm = np.abs(plant.data.qfrc_bias[plant.bank.dof_index])
    found = []
    for record, load_nm in zip(plant.bank.servos, loads_nm, strict=True):
        kp = servo.stiffness(record)
        stall_nm = record["kt"] * supply_v / record["resistance"]
        kv = record["kt"] ** 2 / record["resistance"]
        offset_nm = stall_nm * record["startup_duty"] * record["startup_ratio"]
        offset_nm -= kp * record["dead_band"] * record["dead_band_ratio"]
        if model.law == "pd":
            kv = record["kv"]
        lifting, lowering = (_motor_torque(record, load_nm, direction) for direction in (1, -1))
        # The offset follows the motor's sign, so it offsets friction only where that reverses.
        friction_nm = max((lifting - lowering) / 2 - offset_nm * (lowering < 0), 0)
        delay_s = record["command_delay"]
        values = (
            kp,
            kv,
            record["friction_viscous"],
            friction_nm,
            record["armature"],
            delay_s,
        )
        found.append(LinearServo(*map(float, values)))
    return found


def _motor_torque(record: servo.Servo, load_nm: float, direction: int) -> float:
    """What lifts (1) or lowers (-1) the load steadily. Friction in turn depends on it."""
    torque_nm = load_nm
    for _ in range(50):
        torque_nm = load_nm + direction * servo.friction_budget(
            record, torque_nm, -load_nm, _SLIDING_RAD_S
        )
    return torque_nm
