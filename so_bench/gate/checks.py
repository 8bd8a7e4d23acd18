"""Compares a recording's readings with their limits."""

import math
from collections.abc import Collection, Iterator, Sequence

from so_bench.gate.limits import Bound, Limits
from so_bench.gate.rules import Rules
from so_bench.gate.signals import SIGNALS, Key, Reading, Readings, Role, Signal
from so_bench.gate.verdict import Check, Status, quantity
from so_bench.measure.catalogue import QUANTITIES
from so_bench.rig.rig import Rig


def check_readings(
    readings: Readings,
    rules: Rules,
    rig: Rig,
    recording: str,
    roles: Collection[Role] = tuple(Role),
) -> list[Check]:
    """A limit on a signal that was not read is an error, and never a pass."""
    usual = _bounds(rules.defaults(rig), rig.joint_names, readings)
    bounds = {key: bound for key, bound in usual.items() if key in readings}
    bounds |= _bounds(rules.limits, rig.joint_names, readings)
    return [
        compare(key, SIGNALS[key.name], readings.get(key, Reading(None)), bound, recording)
        for key, bound in bounds.items()
        if SIGNALS[key.name].role in roles
    ]


def misplaced_limits(rules: Rules, joints: Sequence[str]) -> Iterator[str]:
    """A message for each limit that no run of this rig could be checked against."""
    for complaint in rules.limits.unknown_joints(joints):
        yield f"a limit is set on an {complaint}"
    for name in sorted(rules.limits.signals()):
        if SIGNALS[name].needs_baseline and rules.baseline is None:
            yield f"a limit is set on {name}, which is measured against a baseline; give --baseline"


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


def _bounds(limits: Limits, joints: Sequence[str], readings: Readings) -> dict[Key, Bound]:
    bounds = {Key(name): bound for name, bound in limits.rig.items()}
    for joint in joints:
        for name, bound in limits.all_joints.items():
            # These are read on some joints only: those that the sweep measures, or all but jaws.
            is_partial = name in QUANTITIES or name == "start_pose_deg"
            is_elsewhere = is_partial and any(key.name == name for key in readings)
            if Key(name, joint) in readings or not is_elsewhere:
                bounds[Key(name, joint)] = bound
        bounds |= {
            Key(name, joint): bound for name, bound in limits.joints.get(joint.lower(), {}).items()
        }
    return bounds
