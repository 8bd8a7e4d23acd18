"""A servo's registers as it leaves the factory, and the readings of disputed behaviour."""

from collections.abc import Iterable, Mapping

from so_bench.bus import registers as reg
from so_bench.bus.servo_type import ServoType
from so_bench.rig.encoder import RAD_PER_COUNT
from so_bench.virtual.faults import Fault, parse_fault

# A key of the fault "disputed", and the reading in force.
Readings = Mapping[str, float | str]

_FACTORY = {
    reg.FIRMWARE_MAJOR: 3,
    reg.FIRMWARE_MINOR: 10,
    reg.ID: 1,
    reg.RESPONSE_LEVEL: 1,
    reg.MAX_POSITION: 4095,
    reg.MAX_TEMPERATURE: 70,
    reg.MAX_TORQUE: 1000,
    reg.PHASE: 12,
    reg.UNLOAD_MASK: 44,
    reg.LED_MASK: 47,
    reg.P_GAIN: 32,
    reg.D_GAIN: 32,
    reg.STARTUP_FORCE: 16,
    reg.DEAD_BAND_CW: 1,
    reg.DEAD_BAND_CCW: 1,
    reg.ANGULAR_RESOLUTION: 1,
    reg.PROTECTIVE_TORQUE: 20,
    reg.PROTECTION_TIME: 200,
    reg.OVERLOAD_THRESHOLD: 80,
    reg.SPEED_P_GAIN: 10,
    reg.OVER_CURRENT_TIME: 200,
    reg.MOVING_THRESHOLD: 1,
    reg.DERIVATIVE_WINDOW: 20,
    reg.VELOCITY_FACTOR: 50,
    reg.MIN_VELOCITY: 1,
    reg.MAX_VELOCITY: 68,
    reg.MAX_ACCELERATION: 50,
    reg.ACCELERATION_MULTIPLIER: 1,
}
# A dump of two new servos, Waveshare's register map and Feetech's own table differ on these.
_DISPUTED_DEFAULTS = {
    "dump": {reg.PROTECTION_CURRENT: 310, reg.HOMING_OFFSET: 85, reg.SPEED_I_GAIN: 200},
    "waveshare": {reg.PROTECTION_CURRENT: 500, reg.SPEED_I_GAIN: 10},
    "table": {reg.PROTECTION_CURRENT: 511, reg.SPEED_I_GAIN: 10, reg.GOAL_TIME: 1000},
}


def readings_from(faults: Iterable[Fault]) -> Readings:
    """The usual readings, but for those that any of `faults` changes."""
    usual = parse_fault("disputed").values
    readings = dict(usual)
    for fault in faults:
        readings |= {key: value for key, value in fault.values.items() if value != usual[key]}
    return readings


def factory_table(servo: ServoType, readings: Readings) -> bytearray:
    """Addresses 0-86 of a new servo, as it would load them at power-up."""
    table = bytearray(reg.TABLE_SIZE)
    values = _FACTORY | _DISPUTED_DEFAULTS[str(readings["defaults"])]
    values[reg.MODEL] = servo.model_number
    values[reg.MIN_VOLTAGE], values[reg.MAX_VOLTAGE] = (
        round(limit_v * reg.UNITS_PER_VOLT) for limit_v in servo.voltage_limits_v
    )
    if servo.model_source == "data_sheet":  # its speed limit is not known, so it is the motor's
        steps = servo.no_load_speed_rad_s / RAD_PER_COUNT / values[reg.VELOCITY_FACTOR]
        values[reg.MAX_VELOCITY] = min(round(steps), reg.MAX_VELOCITY.maximum)
    values[reg.LOCK] = int(readings["lock"])
    values[reg.RETURN_DELAY] = 250 if readings["return_delay"] == "used" else 0
    put(table, values)
    return table


def put(table: bytearray, values: Mapping[reg.Register, int]) -> None:
    for register, value in values.items():
        table[register.address : register.address + register.size] = register.encode(value)
