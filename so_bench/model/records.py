"""Fills the compiled code's servo records from parameters and register values.

BAM's law and a PD actuator serve as they are at LeRobot's settings. Both follow a goal speed, and
an acceleration below LeRobot's. BAM's law also follows P, I and the torque limit, and adds the part
of D, the dead band and the start-up force that is above LeRobot's. A PD actuator ignores those.
"""

from collections.abc import Sequence

import numpy as np

from so_bench.arrays import Floats
from so_bench.bus.servo_type import type_for_supply
from so_bench.model.parameters import ServoModel, ServoParameters, current_per_volt
from so_bench.model.servo import Servos
from so_bench.rig.encoder import RAD_PER_COUNT
from so_bench.state import Settings

RAMP_UNIT_RAD_S2 = 100 * RAD_PER_COUNT


def write_parameters(
    servos: Servos, parameters: Sequence[ServoParameters], model: ServoModel
) -> None:
    model.refuse_if_learned("a scene or an actuator that runs the servo's law")
    for name in ServoParameters.model_fields:
        servos[name] = [getattr(each, name) for each in parameters]
    unknown = np.isnan(servos["current_per_volt"])
    servos["current_per_volt"][unknown] = current_per_volt(type_for_supply(model.supply_v))
    if model.law != "pd":
        servos["kp"] = 0
    if model.law != "firmware":  # no fit found these, so they have their documented size
        servos["derivative_ratio"] = servos["dead_band_ratio"] = servos["startup_ratio"] = 1


def law_settings(settings: Settings, law: str) -> dict[str, Floats]:
    """The registers in SI units, as `law` follows them: `servo.SETTINGS` after the supply."""
    if law != "firmware":
        settings = _beyond_lerobot(settings)
    ramp, speed = np.array(settings.ramp), np.abs(settings.goal_velocity)
    return {
        "p": np.array(settings.p, dtype=np.float64),
        "i": np.array(settings.i, dtype=np.float64),
        "d": np.array(settings.d, dtype=np.float64),
        "acceleration": np.where(ramp > 0, ramp * RAMP_UNIT_RAD_S2, np.inf),
        "speed_limit": np.where(speed > 0, np.maximum(speed, 50) * RAD_PER_COUNT, np.inf),
        "duty_limit": np.array(settings.torque_limit) / 1000,
        "dead_band": np.array(settings.dead_band) * RAD_PER_COUNT,
        "startup_duty": np.array(settings.startup_force) / 1000,
    }


def _beyond_lerobot(settings: Settings) -> Settings:
    """`settings` without what the parameters of a BAM or PD model already stand for."""
    usual = Settings.assumed(1)

    def excess(name: str) -> tuple[int, ...]:
        return tuple(max(value - getattr(usual, name)[0], 0) for value in getattr(settings, name))

    # A slower ramp is followed whole, since it alone then sets the pace.
    ramp = tuple(each if each < usual.ramp[0] else 0 for each in settings.ramp)
    return settings._replace(
        d=excess("d"),
        dead_band=excess("dead_band"),
        startup_force=excess("startup_force"),
        acceleration=ramp,
        max_acceleration=ramp,
    )
