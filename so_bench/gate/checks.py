"""Compares a recording's readings with their limits."""

import math
from collections.abc import Collection

from so_bench.gate.limits import Bound
from so_bench.gate.rules import Rules
from so_bench.gate.signals import SIGNALS, Key, Reading, Readings, Role, Signal
from so_bench.gate.verdict import Check, Status, quantity
from so_bench.rig.rig import Rig


def check_readings(
    readings: Readings,
    rules: Rules,
    rig: Rig,
    recording: str,
    roles: Collection[Role] = tuple(Role),
) -> list[Check]:
    """A limit on a signal that was not read is an error, and never a pass."""
    return [
        compare(key, SIGNALS[key.name], readings.get(key, Reading(None)), bound, recording)
        for key, bound in rules.bounds(rig, readings).items()
        if SIGNALS[key.name].role in roles
    ]


def compare(key: Key, signal: Signal, reading: Reading, bound: Bound, recording: str) -> Check:
    subject = f"{key.joint}, {signal.label}" if key.joint else signal.label
    status: Status = "error"
    if reading.value is not None and not math.isfinite(reading.value):
        reading = Reading(None, note=f"it comes out as {reading.value}")  # JSON has no NaN
    if reading.value is None:
        reason = reading.note or "the recording does not hold it"
        text = f"{subject} ({key.name}) has a limit, but was not measured: {reason}"
    else:
        status = bound.judge(reading.value)
        limits = [
            quantity(each, signal.unit) for each in (bound.min, bound.max) if each is not None
        ]
        side = "" if len(limits) == 2 else "at least " if bound.max is None else "at most "
        when = "" if reading.time_s is None else f" at {reading.time_s:.2f} s"
        value = quantity(reading.value, signal.unit)
        text = f"{subject}: {value}{when}; allowed: {side}{' to '.join(limits)}"
        if status == "fail" and signal.role != Role.RIG:
            status = "error"
    return Check(
        name=key.name,
        label=signal.label,
        joint=key.joint,
        recording=recording,
        status=status,
        value=reading.value,
        unit=signal.unit,
        min=bound.min,
        max=bound.max,
        time_s=reading.time_s,
        text=text,
    )
