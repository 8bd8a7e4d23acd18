"""Judges each servo's settings and health, alone and beside the others."""

from collections import Counter
from collections.abc import Iterator, Sequence

from so_bench.bus import registers as reg
from so_bench.bus.registers import Phase, Status
from so_bench.control.survey import MAX_TEMPERATURE_C
from so_bench.doctor.findings import WHOLE, Finding
from so_bench.doctor.servo import FoundServo, fault_names

_FACTORY_ACCEPTED_V = ((4.0, 8.0), (4.0, 14.0))
_LOW_VARIANT_V = 7.4
_TWELVE_VOLTS_FROM_V = 9.5
_USUAL_PHASE = Phase.FINE_VELOCITY | Phase.ZERO_VELOCITY_IS_MAXIMUM


def check_servos(servos: Sequence[FoundServo]) -> Iterator[Finding]:
    known = []
    for servo in servos:
        if (model := servo[reg.MODEL]) == reg.STS3215_MODEL:
            known.append(servo)
        else:  # its registers may mean something else
            text = f"{servo.subject} is model {model}, not an STS3215 ({reg.STS3215_MODEL})"
            yield servo.subject.finding("wrong_model", text)
    yield from _check_firmware(known)
    ranges = Counter(servo.accepted_v for servo in known)
    for servo in known:
        usual_v = max(ranges, key=lambda each: (ranges[each], each in _FACTORY_ACCEPTED_V))
        yield from _check_health(servo, usual_v)
        yield from _check_settings(servo)


def _check_firmware(servos: Sequence[FoundServo]) -> Iterator[Finding]:
    owners: dict[str, list[str]] = {}
    for servo in servos:
        owners.setdefault(servo.firmware, []).append(str(servo.servo_id))
    if len(owners) > 1:
        versions = "; ".join(f"{version} on ID {', '.join(ids)}" for version, ids in owners.items())
        yield WHOLE.finding("mixed_firmware", f"mixed firmware may garble replies: {versions}")


def _check_health(servo: FoundServo, usual_v: tuple[float, float]) -> Iterator[Finding]:
    subject, reading = servo.subject, servo.reading
    unexplained = int(reading.status)
    if voltage := _voltage_finding(servo, usual_v):
        unexplained &= ~int(Status.VOLTAGE)
        yield voltage
    if reading.temperature_c >= MAX_TEMPERATURE_C:
        unexplained &= ~int(Status.TEMPERATURE)
        yield subject.finding("too_hot", f"{subject} is at {reading.temperature_c} °C")
    if unexplained:
        faults = ", ".join(fault_names(unexplained))
        yield subject.finding("faulted_servo", f"{subject} answers, but reports a fault: {faults}")


def _voltage_finding(servo: FoundServo, usual_v: tuple[float, float]) -> Finding | None:
    """The model number is the same for both variants. Only the voltage limit tells them apart."""
    subject, supply_v = servo.subject, servo.reading.voltage_v
    lowest_v, highest_v = servo.accepted_v
    is_faulted = not lowest_v <= supply_v <= highest_v or bool(
        servo.reading.status & Status.VOLTAGE
    )
    accepts = f"accepts {lowest_v:g} to {highest_v:g} V"
    if _LOW_VARIANT_V <= highest_v < _TWELVE_VOLTS_FROM_V <= supply_v:
        text = f"{subject} is a 7.4 V servo on {supply_v:g} V; it {accepts}"
        return subject.finding("7v4_servo_on_12v", text)
    if servo.accepted_v != usual_v:
        text = f"{subject} {accepts}, the others {usual_v[0]:g} to {usual_v[1]:g} V"
    elif is_faulted and (highest_v < _LOW_VARIANT_V or lowest_v > _FACTORY_ACCEPTED_V[0][0]):
        text = f"{subject} {accepts}, unlike any new servo"
    elif is_faulted:
        return subject.finding(
            "supply_out_of_range", f"{subject} gets {supply_v:g} V but {accepts}"
        )
    else:
        return None
    if is_faulted:
        text += f", so it reports a voltage fault at {supply_v:g} V"
    return subject.finding("odd_voltage_limit", text, fails=is_faulted)


def _check_settings(servo: FoundServo) -> Iterator[Finding]:
    subject, position, phase = servo.subject, servo.reading.position, servo[reg.PHASE]
    if mode := servo[reg.MODE]:
        yield subject.finding("wrong_mode", f"{subject} is in mode {mode}, not position control")
    is_turns_out = not 0 <= position < reg.COUNTS_PER_TURN
    if is_turns_out or phase & Phase.MULTI_TURN:
        text = f"{subject} counts whole turns, and reads {position}"
        yield subject.finding("multi_turn", text, fails=is_turns_out)
    if phase & _USUAL_PHASE != _USUAL_PHASE:
        text = f"{subject} has Phase {phase}: it may not move, or misreport its speed"
        yield subject.finding("odd_phase", text)
    if servo[reg.TORQUE_ENABLE]:
        yield subject.finding("torque_on", f"{subject} has torque on")
    if not servo[reg.LOCK]:
        yield subject.finding("eeprom_unlocked", f"{subject} has its EEPROM unlocked")
