"""Judges what each servo measures and flags: its supply, its heat and its faults."""

import statistics
from collections import Counter
from collections.abc import Iterator, Sequence

from so_bench.bus import registers as reg
from so_bench.bus.registers import Status
from so_bench.inspection.findings import Finding
from so_bench.inspection.found_servo import FoundServo, fault_names
from so_bench.state import Level

MAX_TEMPERATURE_C = 65.0  # the firmware cuts the drive at 70, and an arm then falls

# The voltage limits of a new servo: the lower one, and the upper one of each variant.
_LOWEST_V, _RATED_7V4_V, _RATED_12V_V = 4.0, 8.0, 14.0
_FACTORY_ACCEPTED_V = ((_LOWEST_V, _RATED_7V4_V), (_LOWEST_V, _RATED_12V_V))
_NOMINAL_7V4_V = 7.4
_SAFE_FOR_7V4_V = 8.4  # a full two-cell battery
_TWELVE_VOLTS_FROM_V = 9.5
_RUNS_FROM_V = 2.0  # a servo that answers has more than this, whatever it reads
_MOST_LEAD_DROP_V = 1.5  # between servos on one supply


def rated_voltage(limit_v: float, supply_v: float) -> float:
    """The factory's voltage limit for the variant that a servo is taken for.

    No register names the variant, and only the factory's own limits are a sign of it. With any
    other the supply decides: one that would harm a 7.4 V servo is first put to the user.
    """
    is_12v = limit_v == _RATED_12V_V or (
        limit_v >= _TWELVE_VOLTS_FROM_V and supply_v > _SAFE_FOR_7V4_V
    )
    return _RATED_12V_V if is_12v else _RATED_7V4_V


def check_health(servos: Sequence[FoundServo]) -> Iterator[Finding]:
    """Each `reading` must be a median, since single ones glitch."""
    known = [servo for servo in servos if servo.is_sts3215]
    ranges = Counter(servo.accepted_v for servo in known)
    for servo in known:
        usual_v = max(ranges, key=lambda each: (ranges[each], each in _FACTORY_ACCEPTED_V))
        subject, reading = servo.subject, servo.reading
        unexplained = int(reading.status)
        if voltage := _misreading(servo, servos) or _voltage_finding(servo, usual_v):
            if voltage.level == Level.ERROR:
                unexplained &= ~int(Status.VOLTAGE)
            yield voltage
        if reading.temperature_c >= MAX_TEMPERATURE_C or reading.status & Status.TEMPERATURE:
            unexplained &= ~int(Status.TEMPERATURE)
            text = (
                f"{subject} is at {reading.temperature_c} °C, and goes limp above "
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
        evidence = f"where other servos on the same wires read {supply_v:g} V"
    elif len(servos) == 1:
        evidence = "yet it could not answer on so little"
    else:
        return None
    lowest_v, highest_v = servo.accepted_v
    return servo.subject.finding(
        "odd_voltage_reading",
        f"{servo.subject} reads {own_v:g} V (register 62), {evidence}",
        fails=not max(lowest_v, _RUNS_FROM_V) <= own_v <= highest_v,
        register=reg.PRESENT_VOLTAGE,
    )


def _voltage_finding(servo: FoundServo, usual_v: tuple[float, float]) -> Finding | None:
    subject, supply_v = servo.subject, servo.reading.voltage_v
    lowest_v, highest_v = servo.accepted_v
    trips = not lowest_v <= supply_v <= highest_v
    accepts = f"accepts {lowest_v:g} to {highest_v:g} V"
    gets = f"{subject} gets {supply_v:g} V but {accepts}" if trips else f"{subject} {accepts}"
    limit = reg.MIN_VOLTAGE if supply_v < lowest_v or lowest_v != usual_v[0] else reg.MAX_VOLTAGE
    is_unsure = highest_v not in (_RATED_7V4_V, _RATED_12V_V)
    unsure = f"{gets} (register 14), which does not tell whether it is a 7.4 V or a 12 V servo"

    if _NOMINAL_7V4_V <= highest_v < _TWELVE_VOLTS_FROM_V <= supply_v:
        return subject.finding("7v4_servo_on_12v", f"{gets}: it is a 7.4 V servo")
    if supply_v > _RATED_12V_V:
        text = f"{subject} gets {supply_v:g} V, and no STS3215 takes more than {_RATED_12V_V:g} V"
        return subject.finding("supply_out_of_range", text)
    if is_unsure and supply_v > _SAFE_FOR_7V4_V:
        text = f"{unsure}. A supply of {round(supply_v)} V can burn out a 7.4 V one"
        return subject.finding("unsure_variant", text, fails=trips, register=reg.MAX_VOLTAGE)
    if servo.accepted_v != usual_v:
        text = f"{gets}, the others {usual_v[0]:g} to {usual_v[1]:g} V"
        return subject.finding("odd_voltage_limit", text, fails=trips, register=limit)
    if trips and (highest_v < _NOMINAL_7V4_V or supply_v < lowest_v > _LOWEST_V):
        text = f"{gets}, unlike any new servo"
        return subject.finding("odd_voltage_limit", text, fails=True, register=limit)
    if trips:
        return subject.finding("supply_out_of_range", gets)
    if is_unsure and highest_v >= _TWELVE_VOLTS_FROM_V:
        text = f"{unsure}. On this supply it is taken for a 7.4 V one"
        return subject.finding("assumed_variant", text, register=reg.MAX_VOLTAGE)
    return None
