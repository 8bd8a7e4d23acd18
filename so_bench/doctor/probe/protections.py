"""Experiments that trip a protection by tightening its threshold, never by straining the servo."""

from collections.abc import Iterator

from so_bench.bus import registers as reg
from so_bench.bus.registers import Status
from so_bench.doctor.probe.shaft import STEP_COUNTS, Reading, Shaft

_ANGLE_BIT = 0x10
_STALLING_DUTY_LIMIT = 15  # 0.1 %: too little to turn the gears, so friction is the obstacle
_OVERLOAD_SETTINGS = {reg.OVERLOAD_THRESHOLD: 1, reg.PROTECTIVE_TORQUE: 1, reg.PROTECTION_TIME: 50}
_TRIP_S = 0.8
_REACTION_S = 0.1


def voltage_fault(shaft: Shaft) -> Iterator[Reading]:
    shaft.step_to(shaft.home)
    limit = round((shaft.servo.reading.voltage_v - 0.5) * reg.UNITS_PER_VOLT)
    with shaft.settings({reg.MAX_VOLTAGE: limit}):
        is_flagged = shaft.record(2 * _REACTION_S)[-1].status & Status.VOLTAGE
        before = shaft.position()
        shaft.step_to(shaft.away)
        moved = abs(shaft.position() - before)
    if is_flagged:
        value = "flag" if moved > STEP_COUNTS / 3 else "unload"
        mask = shaft.servo[reg.UNLOAD_MASK]
        yield Reading(
            "voltage_fault",
            value,
            f"moved {moved} counts with the voltage fault set; unload mask {mask}",
        )
    else:
        yield Reading("voltage_fault", None, "a limit below the supply raised no flag")


def angle_bit(shaft: Shaft) -> Iterator[Reading]:
    shaft.step_to(shaft.home)
    limit = reg.MAX_POSITION if shaft.direction > 0 else reg.MIN_POSITION
    with shaft.settings({limit: (shaft.home + shaft.away) // 2}):
        status = shaft.step_to(shaft.away)[-1].status
        shaft.step_to(shaft.home)
    value = "used" if status & _ANGLE_BIT else "reserved"
    yield Reading("angle_bit", value, f"status {status:#04x} with a goal beyond the limit")


def overload(shaft: Shaft) -> Iterator[Reading]:
    """What clears an overload. It comes last, since the flag may stay until a power cycle."""

    def is_overloaded(after_s: float) -> bool:
        return bool(shaft.record(after_s)[-1].status & Status.OVERLOAD)

    with shaft.settings({reg.TORQUE_LIMIT: _STALLING_DUTY_LIMIT, **_OVERLOAD_SETTINGS}):
        shaft.engage()
        shaft.guard.aim(shaft.away)
        is_tripped = is_overloaded(_TRIP_S)
        shaft.guard.aim(shaft.away - shaft.direction)  # a new goal that asks for as much
        survives_goal = is_overloaded(_REACTION_S)
        shaft.guard.aim(shaft.home)
        shaft.guard.release()
        survives_release = is_overloaded(_REACTION_S)
    if not is_tripped:
        yield Reading("overload_clears", None, "a threshold of 1 % did not trip it")
    elif not survives_goal:
        yield Reading("overload_clears", "goal", "cleared by a new goal, still stalled")
    elif not survives_release:
        yield Reading(
            "overload_clears",
            "demand",
            "not cleared by a new goal, but cleared once the servo stopped pushing",
        )
    else:
        yield Reading("overload_clears", "power", "not cleared by a new goal, nor by torque off")
