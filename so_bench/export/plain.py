"""A servo as plain MuJoCo has it: a position actuator on a hinge with dry and viscous friction."""

import math
from typing import NamedTuple

from so_bench.export.subject import Subject

NOTES = ("it has no load-dependent friction", "torque is limited to the data sheet's stall")


class PlainServo(NamedTuple):
    """torque = clamp(kp (delayed goal - angle) - kv speed, stall) - damping speed - friction."""

    kp: float  # N m/rad
    kv: float  # N m s/rad
    damping: float  # N m s/rad
    friction_nm: float
    armature: float  # kg m^2
    delay_s: float
    stall_nm: float
    backlash_rad: float


def servos_of(subject: Subject) -> list[PlainServo]:
    return [
        PlainServo(s.kp, s.kv, s.damping, s.friction_nm, s.armature, s.delay_s, nm, s.backlash_rad)
        for s, nm in zip(subject.servos, subject.stall_nm, strict=True)
    ]


def numbers(*values: float) -> str:
    return " ".join(f"{value:.5g}" for value in values)


def joint_attributes(servo: PlainServo, step_s: float) -> dict[str, str]:
    return {
        "damping": numbers(servo.damping),
        "frictionloss": numbers(servo.friction_nm),
        "armature": numbers(servo.armature),
        # MuJoCo's usual friction is soft, and lets a held joint creep.
        "solreffriction": numbers(2 * step_s, 1),
        "solimpfriction": "0.9999 0.9999 0.001",
    }


def actuator_attributes(servo: PlainServo, step_s: float, gear: float = 1) -> dict[str, str]:
    """Those of a <position>."""
    values = {
        "kp": numbers(servo.kp / gear**2),
        "kv": numbers(servo.kv / gear**2),
        "forcerange": numbers(-servo.stall_nm / gear, servo.stall_nm / gear),
    }
    if servo.delay_s:
        samples = math.ceil(servo.delay_s / step_s) + 1
        values |= {"delay": numbers(servo.delay_s), "nsample": str(samples), "interp": "linear"}
    return values
