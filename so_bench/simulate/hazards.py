"""Where a predicted motion saturates, overloads or overheats a servo.

Hazards are found on the model itself, not over its band. Feetech publishes no thermal figures, so
heat rests on the assumption that sweeps are checked with, from cold and with no pause to cool. It
is good for comparing motions, and errs on the hot side of the one real log that could check it.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from so_bench.arrays import Floats
from so_bench.bus.registers import MAX_DUTY
from so_bench.control.stops import Monitor
from so_bench.inspection.health_checks import MAX_TEMPERATURE_C
from so_bench.model.plant import fitted_spec
from so_bench.recording.case import Case
from so_bench.recording.recording import Recording
from so_bench.rig.gravity import Gravity
from so_bench.simulate.goals import Goals
from so_bench.simulate.results import Hazard
from so_bench.sweep.preflight import IDLE_C, STALL_SHARE, THERMAL_TIME_S, warmed


def find_hazards(predicted: Case, goals: Goals) -> tuple[tuple[Hazard, ...], Floats]:
    """The first of each kind on each joint, and every sample's temperatures in °C."""
    recording, rig = predicted.recording, predicted.rig
    gravity = Gravity(rig, fitted_spec(rig, predicted.model))
    weight_nm = np.abs([gravity.holding_torque(pose) for pose in recording.position])
    weight_nm *= recording.torque_enabled & goals.shown[:, None]
    temperature_c = _temperatures_c(recording, goals, weight_nm)
    found = (
        *_saturation(recording, goals),
        *_stops(recording, goals),
        *_weights(weight_nm, goals),
        *_overheating(temperature_c, goals),
    )
    first: dict[tuple[str, str], Hazard] = {}
    for hazard in sorted(found, key=lambda each: each.time_s):
        first.setdefault((hazard.kind, hazard.joint), hazard)
    return tuple(first.values()), temperature_c


def endurance_s(time_s: Floats, temperature_c: Floats) -> Floats:
    """By joint, about how long a motion can be repeated from cold. Infinite if for ever."""
    settled_share = -np.expm1(-max(time_s[-1] - time_s[0], 1e-9) / THERMAL_TIME_S)
    rise_c = (temperature_c[-1] - IDLE_C) / settled_share
    with np.errstate(divide="ignore"):
        left = np.maximum(1 - (MAX_TEMPERATURE_C - IDLE_C) / np.abs(rise_c), 0)
        return np.asarray(-THERMAL_TIME_S * np.log(left))


def _saturation(recording: Recording, goals: Goals) -> Iterator[Hazard]:
    limit = np.array([each.torque_limit for each in recording.settings or ()]) / 1000
    is_saturated = np.abs(recording.load) >= np.minimum(limit, MAX_DUTY) - 1e-9
    is_saturated &= recording.torque_enabled & goals.shown[:, None]
    lasting_s = np.diff(recording.time_s, prepend=0) @ is_saturated
    for k in np.flatnonzero(lasting_s):
        name, start_s = recording.joint_names[k], float(goals.time_s[is_saturated[:, k].argmax()])
        text = (
            f"{name} would saturate at {start_s:.2f} s, and be at its torque limit for "
            f"{lasting_s[k]:.2f} s in all"
        )
        yield Hazard("saturation", name, start_s, text)


def _stops(recording: Recording, goals: Goals) -> Iterator[Hazard]:
    """The guard's own rules, which act just before the firmware's overload protection."""
    rig, _, types, supply_v, *_ = goals.conditions
    monitor = Monitor(rig, supply_v, [each.max_current_a for each in types])
    stopped: set[str] = set()
    ticks = zip(recording.states(), goals.time_s.tolist(), strict=True)
    for state, now_s in itertools.compress(ticks, goals.shown):
        for stop in monitor.check(state):
            for name in sorted(set(stop.joints) - stopped):
                text = f"{name} would overload at {now_s:.2f} s: the guard stops for {stop.kind}"
                yield Hazard("overload", name, now_s, text)
            stopped.update(stop.joints)


def _weights(weight_nm: Floats, goals: Goals) -> Iterator[Hazard]:
    """The rule that a sweep is refused by. It needs no motor in the model."""
    rig, _, types, supply_v, *_ = goals.conditions
    for name, servo, torque_nm in zip(rig.joint_names, types, weight_nm.T, strict=True):
        stall_nm = servo.stall_torque_at(supply_v)
        if (is_over := torque_nm > STALL_SHARE * stall_nm).any():
            start_s = float(goals.time_s[is_over.argmax()])
            text = (
                f"{name} would overload at {start_s:.2f} s: it carries up to "
                f"{torque_nm.max():.2f} N·m, over {STALL_SHARE:.0%} of its stall torque of "
                f"{stall_nm:.2f} N·m on {supply_v:.3g} V"
            )
            yield Hazard("overload", name, start_s, text)


def _temperatures_c(recording: Recording, goals: Goals, weight_nm: Floats) -> Floats:
    """From cold. Friction may carry part of a weight, but that is not counted on."""
    _, _, types, supply_v, *_ = goals.conditions
    # By the data sheet, like the continuous torque. A fit's motor constants are only effective.
    stall_nm, rated_v, free_rad_s = np.transpose(
        [(each.stall_torque_nm, each.rated_v, each.no_load_speed_rad_s) for each in types]
    )
    drive = recording.load.clip(-MAX_DUTY, MAX_DUTY) * supply_v / rated_v
    motor_nm = stall_nm * (drive - recording.velocity / free_rad_s) * recording.torque_enabled
    torque_nm = np.fmax(np.abs(motor_nm), weight_nm) * goals.shown[:, None]
    shares = torque_nm / [each.continuous_torque_nm for each in types]
    temperature_c: Floats = np.full_like(shares, IDLE_C)
    for k, step_s in enumerate(np.diff(recording.time_s).tolist(), 1):
        temperature_c[k] = warmed(temperature_c[k - 1], shares[k], step_s)
    return temperature_c


def _overheating(temperature_c: Floats, goals: Goals) -> Iterator[Hazard]:
    for name, own_c in zip(goals.case.rig.joint_names, temperature_c.T, strict=True):
        if (is_hot := own_c >= MAX_TEMPERATURE_C).any():
            start_s = float(goals.time_s[is_hot.argmax()])
            text = (
                f"{name} would overheat at about {start_s:.0f} s: the guard stops at "
                f"{MAX_TEMPERATURE_C:g} °C"
            )
            yield Hazard("overheating", name, start_s, text)
