"""Experiments on the control law, and on what the telemetry means while the shaft moves."""

import math
import statistics
from collections.abc import Iterator

from so_bench.bus import registers as reg
from so_bench.doctor.probe.guard import MAX_DUTY_LIMIT
from so_bench.doctor.probe.shaft import (
    RAMP_S,
    STEP_COUNTS,
    WORKING_DUTY_LIMIT,
    Reading,
    Sample,
    Shaft,
)
from so_bench.errors import BenchError

_PULSE_S = 0.06  # about the time in which back-EMF takes the current down
_FEWEST_CURRENT_UNITS = 3
_LOOP_RATES_HZ = (1000, 1400)


def step(shaft: Shaft) -> Iterator[Reading]:
    """Address 67 during a step. It comes first, as it also shows that the shaft is free."""
    samples = shaft.step_to(shaft.away)
    moved = shaft.direction * (shaft.position() - shaft.home)
    if moved < STEP_COUNTS / 2:
        raise BenchError(
            f"{shaft.servo.subject} moved {moved} of {STEP_COUNTS} counts, so it is loaded or "
            "blocked; free it, or turn it to the middle of its travel"
        )
    low, high = sorted((shaft.home, shaft.away))
    between = {each.setpoint for each in samples if low + 2 < each.setpoint < high - 2}
    lead = statistics.median(
        abs(each.setpoint - each.position) for each in samples[: len(samples) // 2 + 1]
    )
    value = "other"
    if abs(samples[-1].setpoint - shaft.away) <= 1 and lead > 2:
        value = "ramped_setpoint" if len(between) > 2 else "goal"
    evidence = f"{len(between)} values on the way, {lead:.0f} counts from the shaft"
    yield Reading("address_67", value, evidence)
    shaft.step_to(shaft.home)


def duty_pulses(shaft: Shaft) -> Iterator[Reading]:
    """The signs of load and current, and which current is reported, from short pulses at rest.

    The winding's current grows with the duty, and the supply's with its square.
    """
    weak, strong = MAX_DUTY_LIMIT // 2, MAX_DUTY_LIMIT
    peaks: dict[tuple[int, bool], Sample] = {}  # by duty limit, and whether towards higher counts
    for limit in (weak, strong):
        for goal in (shaft.away, shaft.home):
            shaft.aim_without_duty(goal)
            samples = shaft.allow_duty(limit, _PULSE_S)
            is_up = goal == max(shaft.home, shaft.away)
            peaks[limit, is_up] = max(samples, key=lambda each: (abs(each.current), abs(each.load)))
            shaft.record(RAMP_S)

    up, down = peaks[strong, True], peaks[strong, False]
    value = ("bit_10_up" if up.load < 0 else "bit_10_down") if up.load * down.load < 0 else None
    yield Reading("load_sign", value, f"load {up.load} driving up, {down.load} driving down")

    currents = f"current {up.current} driving up, {down.current} driving down"
    weak_units, strong_units = (
        statistics.mean(abs(peaks[limit, is_up].current) for is_up in (True, False))
        for limit in (weak, strong)
    )
    if weak_units < _FEWEST_CURRENT_UNITS or strong_units <= weak_units:
        for point in ("current_sign", "current", "current_scale"):
            yield Reading(point, None, f"too little current to tell: {currents}")
        return
    yield Reading(
        "current_sign", "signed" if min(up.current, down.current) < 0 else "none", currents
    )
    exponent = math.log(strong_units / weak_units) / math.log(strong / weak)
    is_supply = exponent > 1.5
    evidence = f"it grows as duty to the power {exponent:.1f}"
    yield Reading("current", "supply" if is_supply else "winding", evidence)

    servo = shaft.servo.servo_type
    stall_a = servo.stall_current_a * shaft.servo.reading.voltage_v / servo.rated_v
    expected_a = stall_a * (strong / reg.FULL_DUTY) ** (2 if is_supply else 1)
    evidence = "rough: from the data sheet's stall current, not an ammeter"
    yield Reading("current_scale", f"{1000 * expected_a / strong_units:.1f} mA", evidence)


def torque_on(shaft: Shaft) -> Iterator[Reading]:
    """Whether torque alone sends the servo to its old goal. That goal is put near, for safety."""
    shaft.aim_without_duty(shaft.away, wait_s=0)
    shaft.guard.release()
    shaft.guard.set(reg.TORQUE_LIMIT, WORKING_DUTY_LIMIT)
    before = shaft.position()
    shaft.guard.torque_on_without_goal()
    shaft.record(RAMP_S)
    moved = shaft.direction * (shaft.position() - before)
    value = "swing" if moved > STEP_COUNTS / 3 else "hold"
    yield Reading("torque_on", value, f"moved {moved} counts towards a stale goal")
    shaft.step_to(shaft.home)


def startup_force(shaft: Shaft) -> Iterator[Reading]:
    """Whether address 25 is the force's high byte. A 1 there would add 25.6 % to a 5 % duty."""
    limit = 200
    with shaft.settings({reg.INTEGRAL_LIMIT: 1}):
        shaft.aim_without_duty(shaft.position() + shaft.direction * 8, wait_s=0.1)
        load = max(abs(each.load) for each in shaft.allow_duty(limit, 0.01))
    value = None if not load else "word" if load > 0.75 * limit else "byte"
    yield Reading("startup_force", value, f"load {load} for 8 counts of error")


def loop_rate(shaft: Shaft) -> Iterator[Reading]:
    """The control loop's rate. Each tick adds I/500 of the error to the duty, and P gives P/4."""
    p_gain, i_gain, error_counts = 8, 2, 50
    pulses = []  # how long the error stood, and the load per count of it
    for gain, wait_s in ((0, RAMP_S), (i_gain, RAMP_S), (i_gain, RAMP_S + 0.5)):
        shaft.step_to(shaft.home)
        with shaft.settings({reg.P_GAIN: p_gain, reg.I_GAIN: gain, reg.STARTUP_FORCE: 0}):
            goal = shaft.position() + shaft.direction * error_counts
            start_s = shaft.sample().time_s
            shaft.aim_without_duty(goal, wait_s)
            first = shaft.allow_duty(MAX_DUTY_LIMIT, 0)[0]
        pulses.append(
            (first.time_s - start_s, abs(first.load) / max(abs(goal - first.position), 1))
        )
    (_, proportional), (short_s, less), (long_s, more) = pulses
    if not proportional or long_s <= short_s:
        yield Reading("loop_hz", None, "the load did not follow the error")
        return
    rate_hz = (more - less) / (long_s - short_s) / proportional * (p_gain / 4) / (i_gain / 500)
    nearest = min(_LOOP_RATES_HZ, key=lambda each: abs(each - rate_hz))
    value = str(nearest) if abs(rate_hz / nearest - 1) < 0.15 else None
    yield Reading("loop_hz", value, f"the integral grows as at {rate_hz:.0f} Hz")
