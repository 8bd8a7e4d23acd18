"""Judges what each servo measures and flags: its supply, its heat and its faults."""

import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from so_bench.bus import registers as reg
from so_bench.bus.registers import Status
from so_bench.bus.servo_type import type_for_supply, variants_of
from so_bench.inspection.findings import Finding
from so_bench.inspection.found_servo import FoundServo, fault_names
from so_bench.state import Level

MAX_TEMPERATURE_C = 65.0  # the firmware cuts the drive at 70, and an arm then falls

_RUNS_FROM_V = 2.0  # a servo that answers has more than this, whatever it reads
_MOST_LEAD_DROP_V = 1.5  # between servos on one supply


def check_health(servos: Sequence[FoundServo]) -> Iterator[Finding]:
    """Each `reading` must be a median, since single ones glitch."""
    for servo in (each for each in servos if each.variants):
        ranges = Counter(each.accepted_v for each in servos if each.variants == servo.variants)
        factory_v = [each.factory_limits_v for each in servo.variants]
        usual_v = max(ranges, key=lambda each: (ranges[each], each in factory_v))
        subject, reading = servo.subject, servo.reading
        unexplained = int(reading.status)
        voltage = _misreading(servo, servos) or _harmful_supply(servo)
        if voltage := voltage or _check_voltage_limits(servo, usual_v):
            if voltage.level == Level.ERROR:
                unexplained &= ~int(Status.VOLTAGE)
            yield voltage
        if reading.temperature_c >= MAX_TEMPERATURE_C or reading.status & Status.TEMPERATURE:
            unexplained &= ~int(Status.TEMPERATURE)
            text = (
                f"{subject} is at {reading.temperature_c} °C, and switches its motor off above "
                f"{servo[reg.MAX_TEMPERATURE]} °C (register 13)"
            )
            yield subject.finding("too_hot", text)
        if unexplained:
            faults = ", ".join(f"{name} fault" for name in fault_names(unexplained))
            yield subject.finding("faulted_servo", f"{subject} answers, but reports: {faults}")


def _misreading(servo: FoundServo, servos: Sequence[FoundServo]) -> Finding | None:
    """All share one supply, so a servo that disagrees with the rest is at fault itself."""
    own_v = servo.reading.voltage_v
    credible_v = [v for each in servos if (v := each.reading.voltage_v) >= _RUNS_FROM_V]
    if credible_v:
        supply_v = statistics.median_high(credible_v)
        if abs(own_v - supply_v) <= _MOST_LEAD_DROP_V:
            return None
        evidence = f"but other servos on the same supply read {supply_v:g} V"
    elif len(servos) == 1:
        evidence = "which must be wrong, since it could not answer on so little"
    else:
        return None
    lowest_v, highest_v = servo.accepted_v
    return servo.subject.finding(
        "odd_voltage_reading",
        f"{servo.subject} reads {own_v:g} V (register 62), {evidence}",
        fails=not max(lowest_v, _RUNS_FROM_V) <= own_v <= highest_v,
        register=reg.PRESENT_VOLTAGE,
    )


def _harmful_supply(servo: FoundServo) -> Finding | None:
    subject, supply_v = servo.subject, servo.reading.voltage_v
    limit_v, strongest = servo.accepted_v[1], servo.variants[-1]
    # The voltage limit is believed over the rig file when it shows a variant in danger.
    by_limit = type_for_supply(limit_v, variants_of(servo[reg.MODEL]) or servo.variants)
    for suspect in (by_limit, strongest) if limit_v >= by_limit.rated_v else (strongest,):
        is_for_another = type_for_supply(supply_v).rated_v > suspect.rated_v
        if is_for_another and supply_v > suspect.supply_range_v[1]:
            text = f"{_supply_and_limits(servo)}: it is a {suspect.rated_v:g} V servo"
            return subject.finding("7v4_servo_on_12v", text, rated_v=f"{suspect.rated_v:g}")
    if supply_v > (most_v := strongest.supply_range_v[1]):
        name = servo.stated.name if servo.stated else strongest.part
        text = f"{subject} gets {supply_v:g} V, and no {name} takes more than {most_v:g} V"
        return subject.finding("supply_out_of_range", text)
    return None


def _check_voltage_limits(servo: FoundServo, usual_v: tuple[float, float]) -> Finding | None:
    """`usual_v` is what most servos of its type on this bus accept."""
    subject, supply_v, weakest = servo.subject, servo.reading.voltage_v, servo.variants[0]
    lowest_v, highest_v = servo.accepted_v
    trips, gets = not lowest_v <= supply_v <= highest_v, _supply_and_limits(servo)
    limit = reg.MIN_VOLTAGE if supply_v < lowest_v or lowest_v != usual_v[0] else reg.MAX_VOLTAGE
    is_as_new = any(highest_v == each.voltage_limits_v[1] for each in servo.variants)
    is_unsure = len(servo.variants) > 1 and not is_as_new
    choices = " or ".join(f"a {each.rated_v:g} V" for each in servo.variants)
    unsure = f"{gets} (register 14), which does not tell whether it is {choices} servo"
    remedy = _voltage_blanks(servo)

    if is_unsure and supply_v > weakest.supply_range_v[1]:
        text = f"{unsure}. A supply of {round(supply_v)} V can burn out a {weakest.rated_v:g} V one"
        return subject.finding(
            "unsure_variant", text, fails=trips, register=reg.MAX_VOLTAGE, **remedy
        )
    if lowest_v <= supply_v < (least_v := weakest.supply_range_v[0]):
        text = f"{subject} gets {supply_v:g} V, and an {weakest.part} needs {least_v:g} V or more"
        return subject.finding("supply_out_of_range", text)
    if servo.accepted_v != usual_v:
        text = f"{gets}, while the other servos accept {usual_v[0]:g} to {usual_v[1]:g} V"
        return subject.finding("odd_voltage_limit", text, fails=trips, register=limit, **remedy)
    is_too_low = highest_v < weakest.rated_v or not (is_as_new or is_unsure)
    if (supply_v > highest_v and is_too_low) or supply_v < lowest_v > weakest.voltage_limits_v[0]:
        text = f"{gets}, and no new servo has those limits"
        return subject.finding("odd_voltage_limit", text, fails=True, register=limit, **remedy)
    if trips:
        return subject.finding("supply_out_of_range", gets)
    if is_unsure and type_for_supply(highest_v, servo.variants) is not weakest:
        text = f"{unsure}. On this supply it is assumed to be a {weakest.rated_v:g} V one"
        return subject.finding("assumed_variant", text, register=reg.MAX_VOLTAGE, **remedy)
    return None


def _supply_and_limits(servo: FoundServo) -> str:
    (lowest_v, highest_v), supply_v = servo.accepted_v, servo.reading.voltage_v
    gets = "" if lowest_v <= supply_v <= highest_v else f" gets {supply_v:g} V but"
    return f"{servo.subject}{gets} accepts {lowest_v:g} to {highest_v:g} V"


def _voltage_blanks(servo: FoundServo) -> dict[str, Any]:
    """What the remedies say of the variants that the servo may be."""
    variants, units = servo.variants, reg.UNITS_PER_VOLT
    return {
        "rated_v": f"{variants[0].rated_v:g}",
        "names": " or ".join(each.name for each in variants),
        "lowest": f"{variants[0].voltage_limits_v[0] * units:.0f}",
        "highest": " or ".join(
            f"{each.voltage_limits_v[1] * units:.0f} for a {each.rated_v:g} V servo"
            for each in variants
        ),
    }
