"""The plain spring, damper and dry friction that come closest to a servo model."""

import math
from typing import NamedTuple

import numpy as np

from so_bench.bus.registers import DUTY_PER_RAD, MAX_DUTY
from so_bench.model import servo
from so_bench.model.parameters import ServoModel, ServoParameters
from so_bench.model.plant import Plant
from so_bench.rig.rig import Rig
from so_bench.state import Settings

_SLIDING_RAD_S = 0.5  # fast enough to be clear of stiction
_PENDULUM_RAD = 0.7


class LinearServo(NamedTuple):
    """One joint at given gains and supply."""

    kp: float  # N m/rad
    kv: float  # N m s/rad, from back-EMF
    damping: float  # N m s/rad, from viscous friction
    friction_nm: float  # dry, while sliding under the usual load
    armature: float  # kg m^2
    delay_s: float
    backlash_rad: float
    top_speed_rad_s: float  # of the motor, at full duty with no load; inf for a PD actuator


def linear_servo(
    rig: Rig, model: ServoModel, settings: Settings, supply_v: float
) -> list[LinearServo]:
    rows = zip(rig.joint_names, settings.p, usual_loads_nm(rig, model), strict=True)
    return [
        linearised(model.for_joint(name), model.law, p, supply_v, load_nm)
        for name, p, load_nm in rows
    ]


def usual_loads_nm(rig: Rig, model: ServoModel) -> list[float]:
    """Gravity's torque on each joint in an arm's ready pose, or with a pendulum raised 40°."""
    plant = Plant(rig, model)
    pose_rad = [joint.ready_rad if rig.pendulum is None else _PENDULUM_RAD for joint in rig.joints]
    plant.start_at(np.array(pose_rad))
    return list(np.abs(plant.data.qfrc_bias[plant.bank.dof_index]).tolist())


def linearised(
    parameters: ServoParameters, law: str, p: int, supply_v: float, load_nm: float
) -> LinearServo:
    """One servo with the gain register `p`, under `load_nm`."""
    kp, kv, top_speed_rad_s = parameters.kp, parameters.kv, math.inf
    if law != "pd":
        stall_nm = parameters.kt * supply_v / parameters.resistance
        kp = DUTY_PER_RAD * p * parameters.error_gain_ratio * stall_nm
        kv = parameters.kt**2 / parameters.resistance
        # At a steady speed the motor's torque is what dry and viscous friction take.
        kept = 1 - min(parameters.load_friction_motor, 1)
        spare_nm = max(MAX_DUTY * stall_nm * kept - parameters.friction_base, 0)
        top_speed_rad_s = spare_nm and spare_nm / (kv * kept + parameters.friction_viscous)
    lifting, lowering = (_motor_torque(parameters, load_nm, direction) for direction in (1, -1))
    return LinearServo(
        kp=kp,
        kv=kv,
        damping=parameters.friction_viscous,
        friction_nm=(lifting - lowering) / 2,
        armature=parameters.armature,
        delay_s=parameters.command_delay,
        backlash_rad=parameters.backlash,
        top_speed_rad_s=top_speed_rad_s,
    )


def _motor_torque(parameters: ServoParameters, load_nm: float, direction: int) -> float:
    """What lifts (1) or lowers (-1) the load steadily. Friction in turn depends on it."""
    torque_nm = load_nm
    for _ in range(50):
        torque_nm = load_nm + direction * servo.friction_budget(
            parameters, torque_nm, -load_nm, _SLIDING_RAD_S
        )
    return torque_nm
