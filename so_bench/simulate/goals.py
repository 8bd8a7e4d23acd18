"""Goals to simulate, from a sweep or from a recording, in the form that the shadow takes."""

import itertools
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from so_bench.arrays import Bools, Floats
from so_bench.bus.servo_type import ServoType
from so_bench.control.segments import Segment, glide, overridden
from so_bench.model.parameters import ServoModel
from so_bench.prediction import with_payload
from so_bench.recording.case import Case
from so_bench.recording.importers.samples import from_samples
from so_bench.rig.joint_map import expected_limits
from so_bench.rig.rig import Rig
from so_bench.state import Settings
from so_bench.sweep.measuring_motions import Grip, Touch
from so_bench.sweep.plan import Sweep, compile_sweep, parse_sweep, slewed, zero_tick

Gains = tuple[int, int, int] | None

_CATCH_S = 1.0  # as long as the driver takes to catch a dropped pendulum
_WORTH_A_NOTE_RAD = np.radians(0.5)


class Conditions(NamedTuple):
    """What goals are played under."""

    rig: Rig
    model: ServoModel
    servo_types: tuple[ServoType, ...]
    supply_v: float
    settings: Settings  # wherever a sweep sets none
    limits_rad: Floats  # the guard's: lower and upper, by joint


@dataclass(frozen=True)
class Goals:
    """`case` holds no reading but the pose to start from, so the shadow can use none.

    The samples that are not `shown` only lead to the motion, as unfolding does.
    """

    case: Case
    conditions: Conditions
    time_s: Floats  # of each sample, on the clock that a gate's arrivals use
    shown: Bools

    @property
    def settings(self) -> list[Settings]:
        """Those in use, in order. A sweep's sample at 0 s comes before its first row."""
        used = [*itertools.compress(self.case.recording.settings or (), self.shown)]
        return [*dict.fromkeys(used[1:] or used)]


def of_sweep(sweep: Sweep, conditions: Conditions, rate_hz: float, gains: Gains = None) -> Goals:
    """As the driver plays it: unfolding first, and every goal through the guard's limits."""
    rig, (lower_rad, upper_rad) = conditions.rig, conditions.limits_rad
    names = rig.joint_names
    rest_rad = np.clip([joint.folded_rad for joint in rig.joints], lower_rad, upper_rad)
    ready_rad = np.array([joint.ready_rad for joint in rig.joints])
    unfolding = np.vstack([rest_rad, glide(rest_rad, ready_rad, rate_hz), ready_rad])
    segments, ticks = [Segment(0, "", unfolding)], [np.arange(-len(unfolding), 0)]
    for segment in compile_sweep(sweep, rig, rate_hz):
        if sweep.is_table and segment.label == "return":
            break
        if segment.torque_enabled and not segments[-1].torque_enabled:
            catching = np.tile(segment.goals[0], (round(_CATCH_S * rate_hz), 1))
            segments.append(replace(segment, goals=catching))
            ticks.append(np.full(len(catching), ticks[-1][-1]))
        segments.append(segment.within_limits(names, lower_rad, upper_rad))
        ticks.append(np.arange(segment.first_tick, segment.end_tick))
    time_s = (np.concatenate(ticks) - zero_tick(sweep, rig, rate_hz)) / rate_hz
    shown = (time_s >= 0) & (np.diff(time_s, prepend=-np.inf) > 0)

    asked_rad = np.vstack([each.goals for each in segments])
    goal_rad = guarded(asked_rad, rig, conditions.limits_rad, rate_hz)
    start_rad = np.full_like(goal_rad, np.nan)
    start_rad[0] = rest_rad
    lengths = [len(each.goals) for each in segments]
    has_torque = np.repeat([[each.torque_enabled] * len(names) for each in segments], lengths, 0)
    samples = np.arange(len(goal_rad)) / rate_hz, goal_rad, start_rad
    recording = from_samples(
        sweep.name, Path(sweep.origin), names, *samples, torque_enabled=has_torque
    )
    recording.supply_v = np.full(len(recording), conditions.supply_v)
    recording.settings = [
        settings
        for each in segments
        for settings in [_with_gains(overridden(conditions.settings, names, each.overrides), gains)]
        * len(each.goals)
    ]
    recording.notes += sweep.notes
    beyond_rad = np.maximum(lower_rad - asked_rad, asked_rad - upper_rad).max(axis=0)
    recording.notes += [
        f"the guard would cut goals of {names[k]} by up to {np.degrees(beyond_rad[k]):.1f}°, to "
        f"its limits of {np.degrees(lower_rad[k]):.0f}° to {np.degrees(upper_rad[k]):.0f}°"
        for k in np.flatnonzero(beyond_rad > _WORTH_A_NOTE_RAD)
    ]
    if any(isinstance(each, Touch | Grip) for each in sweep.motions):
        recording.notes.append(
            "the sweep's touch or grip meets nothing: a simulation has no object to press on"
        )
    return Goals(Case(recording, rig, conditions.model), conditions, time_s, shown)


def of_recording(
    case: Case, payload_kg: float | None, supply_v: float | None, gains: Gains
) -> Goals:
    """Its goals at their own times, from its first pose. What is given outranks what it states."""
    old, rig = case.recording, with_payload(case.rig, payload_kg)
    assert old.settings is not None
    assert old.supply_v is not None
    start_rad = old.position[old.valid.argmax(axis=0), np.arange(len(rig.joints))]
    goal_rad = np.where(np.isnan(old.goal), start_rad, old.goal)
    position, velocity = np.full((2, *goal_rad.shape), np.nan)
    position[0], velocity[0] = start_rad, old.velocity[0]
    notes = [each for each in old.notes if each not in old.condition_notes]
    time_s, shown = old.time_s, np.ones(len(old), dtype=bool)
    if old.info and old.info.sweep and old.sweep_tick is not None and old.sweep_tick.max() >= 0:
        zero = zero_tick(parse_sweep(old.info.sweep, old.path), rig, old.info.rate_hz)
        time_s = (np.maximum.accumulate(old.sweep_tick) - zero) / old.info.rate_hz
        shown = old.sweep_tick >= max(min(zero, old.sweep_tick.max()), 0)
    if rig.falls_when_limp and not old.torque_enabled[shown].all():
        notes.append("kept torque on where the recording has it off: a limp arm is not modelled")
    settings = {each: _with_gains(each, gains) for each in set(old.settings)}
    recording = replace(
        old,
        tick=np.arange(len(old)),  # a gap would start the shadow over
        goal=goal_rad,
        position=position,
        velocity=velocity,
        valid=~np.isnan(position),
        contact=np.zeros_like(old.contact),
        torque_enabled=old.torque_enabled | rig.falls_when_limp,
        settings=[settings[each] for each in old.settings],
        supply_v=np.full(len(old), supply_v) if supply_v else old.supply_v,
        notes=notes,
    )
    found = old.info.calibration if old.info else None
    conditions = Conditions(
        rig,
        case.model,
        old.info.servo_types if old.info else case.model.servo_types(rig),
        supply_v or float(np.median(old.supply_v)),
        settings[old.settings[int(shown.argmax())]],
        np.array([found.lower_rad, found.upper_rad]) if found else expected_limits(rig),
    )
    return Goals(Case(recording, rig, case.model), conditions, time_s, shown)


def guarded(goal_rad: Floats, rig: Rig, limits_rad: Floats, rate_hz: float) -> Floats:
    """Goals, a row a tick, within `limits_rad` and each joint's top speed."""
    return slewed(goal_rad.clip(*limits_rad), rig, rate_hz)


def _with_gains(settings: Settings, gains: Gains) -> Settings:
    if gains is None:
        return settings
    p, i, d = ((each,) * len(settings.p) for each in gains)
    return settings._replace(p=p, i=i, d=d)
