"""Names the likely causes of a failed gate, and ranks them."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from so_bench.gate.baseline import Baseline
from so_bench.gate.blocking import blocked_joints
from so_bench.gate.changes import Changes
from so_bench.gate.signals import FITTED_KINDS, SIGNALS, Key, Readings
from so_bench.gate.trial import Trial
from so_bench.gate.verdict import Cause, Check, quantity, stop_label
from so_bench.measure.catalogue import QUANTITIES

_LEAST_SHARE = 0.05  # of the change in motion; a cause that explains less is not listed
_MODEL_MISFIT_DEG = 0.7  # how far a shipped model may be from a healthy joint, on average
_RATTLE = 0.2  # added backlash may leave this share of its size as error after the fit
# Friction of over this many times the usual may leave this share of its effect to other causes.
_STICKING_RATIO, _STICK_SLIP = 2.0, 0.3
_ROUGH = {"backlash_change_deg": "rattles", "friction_ratio": "sticks"}
_OF_SUPPLY = ("supply_v", "voltage_sag_v")
_WEAK_SUPPLY = 0.85  # of the model's nominal voltage; used where there is no baseline
_SYMPTOMS = ("shift_deg", "offset_deg", "unexplained_peak_deg", "unexplained_deg")
_MEASURED_UNITS = {"backlash": "°", "friction": "×"}
# A stop for one of these needs no further explanation.
_STOPS = {
    "no_motion": "was commanded and never moved; `so-bench doctor` checks its registers",
    "overload": "tripped its servo's overload protection",
    "over_temperature": "overheated",
    "encoder_error": "reports an encoder fault",
    "servo_error": "reports a fault of its own; see `so-bench doctor`",
}


def rank_causes(
    trial: Trial, checks: Sequence[Check], changes: Changes, baseline: Baseline | None
) -> list[Cause]:
    """Causes that the readings show directly come first, then those found by fitting."""
    failed = [check for check in checks if check.status == "fail"]
    # Only in a sweep is the error small enough to tell when a change began.
    if failed and trial.sweep is not None and not _is_plain_backlash(failed):
        changes = changes.narrowed()
    read = [*blocked_joints(trial, failed, changes), *_stops(failed), *_slip(checks, baseline)]
    read += [*_settings(failed), *supply_cause(checks, baseline)]
    # The fit is meaningless if a joint does not move.
    if not failed or any(cause.kind in ("blocked", "no_motion") for cause in read):
        return read
    if not read and baseline is None:
        read += _supply_below_nominal(trial)
    fitted = _fitted(trial, checks, changes, baseline)
    named = {(cause.kind, cause.joint) for cause in fitted}
    read += [each for each in _measured(failed, baseline) if (each.kind, each.joint) not in named]
    nothing = _unknown(trial, failed[0].joint, None, "no known cause explains the failed checks")
    return read + fitted or [nothing]


def _is_plain_backlash(failed: Sequence[Check]) -> bool:
    """Whether only backlash failed. It shows in parts of a sweep even if it was always there."""
    names = {check.name for check in failed}
    return "backlash_change_deg" in names and not names & {"unexplained_deg", "shift_deg"}


def supply_cause(checks: Sequence[Check], baseline: Baseline | None) -> list[Cause]:
    """A supply that is out of range, sags, or stopped the run. The servos measure it."""

    def cause(check: Check, change_v: float | None, text: str) -> list[Cause]:
        return [Cause("supply", None, change_v, "V", None, check.recording, text)]

    beyond = {c: c.value for c in checks if c.status in ("fail", "error") and c.value is not None}
    for check, supply_v in beyond.items():
        if check.name in ("supply_v", "start_supply_v"):
            typical = _typical(check, baseline)
            change_v = supply_v - (typical or check.limit or 0.0)
            side = "below" if change_v < 0 else "above"
            usual = "the baseline" if typical else "its limit"
            text = f"the supply is {supply_v:.1f} V, {abs(change_v):.1f} V {side} {usual}"
            return cause(check, change_v, text)
    if sags := [check for check in beyond if check.name == "voltage_sag_v"]:
        worst = max(sags, key=beyond.__getitem__)
        # A sound supply sags further too, when more current is drawn.
        if beyond[worst] > (worst.max or 0.0) * _current_ratio(checks, baseline):
            typical = _typical(worst, baseline)
            text = f"the supply sags by {worst.value:.1f} V at {worst.time_s:.1f} s"
            text += "" if typical is None else f", and by {typical:.1f} V in the baseline"
            return cause(worst, (typical or 0) - beyond[worst], f"{text}; check it and its leads")
    for check in beyond:
        if check.label in (stop_label("under_voltage"), stop_label("over_voltage")):
            return cause(check, None, check.text)
    return []


def _current_ratio(checks: Sequence[Check], baseline: Baseline | None) -> float:
    """The joints' peak currents over the baseline's, and at least 1."""
    peaks = [check for check in checks if check.name == "current_peak_a"]
    usual_a = sum(_typical(check, baseline) or 0.0 for check in peaks)
    return max(sum(check.value or 0.0 for check in peaks) / usual_a, 1.0) if usual_a else 1.0


def _stops(failed: Sequence[Check]) -> Iterator[Cause]:
    for kind, what in _STOPS.items():
        for check in failed:
            if check.label == stop_label(kind):
                text = f"{check.joint or 'a joint'} {what}"
                yield Cause(kind, check.joint, None, "", None, check.recording, text)


def _supply_below_nominal(trial: Trial) -> Iterator[Cause]:
    voltage, nominal_v = trial.recording.voltage, trial.case.model.supply_v
    supply_v = float(np.nanmedian(voltage)) if np.isfinite(voltage).any() else nominal_v
    if supply_v < _WEAK_SUPPLY * nominal_v:
        text = f"the supply is {supply_v:.1f} V, and the model was made at {nominal_v:g} V"
        yield Cause("supply", None, supply_v - nominal_v, "V", None, trial.recording.name, text)


def _slip(checks: Sequence[Check], baseline: Baseline | None) -> Iterator[Cause]:
    for check in (each for each in checks if each.name == "touch_deg"):
        typical = _typical(check, baseline)
        if check.value is None and typical is not None:
            text = f"{check.joint} no longer finds its datum: a large slip, or the datum is gone"
            yield Cause("slip", check.joint, None, "°", None, check.recording, text)
        elif check.status == "fail" and check.value is not None:
            ends = [each for each in (check.min, check.max) if each is not None]
            slip_deg = check.value - (sum(ends) / len(ends) if typical is None else typical)
            text = (
                f"{check.joint} touches {slip_deg:+.1f}° from where it did, so its horn has "
                "slipped or the datum has moved"
            )
            yield Cause("slip", check.joint, slip_deg, "°", None, check.recording, text)


def _settings(failed: Sequence[Check]) -> Iterator[Cause]:
    for check in failed:
        if check.name == "setting":
            ratio = check.value / check.max if check.max and check.value is not None else None
            text = f"{check.joint} ran with {check.label} = {check.value}, not {check.max}"
            yield Cause("gain", check.joint, ratio, "×", None, check.recording, text)


def _measured(failed: Sequence[Check], baseline: Baseline | None) -> list[Cause]:
    """A cause for each joint whose bench measurement of backlash or friction failed."""
    causes: dict[tuple[str, str | None], Cause] = {}
    for check in failed:
        kind = check.name.partition("_")[0]
        if check.name in QUANTITIES and kind in _MEASURED_UNITS and check.value is not None:
            size, text = (
                None,
                f"{kind} on {check.joint} measures {quantity(check.value, check.unit)}",
            )
            if typical := _typical(check, baseline):
                size = check.value - typical if kind == "backlash" else check.value / typical
                text += f", and was {quantity(typical, check.unit)}"
            cause = Cause(
                kind, check.joint, size, _MEASURED_UNITS[kind], None, check.recording, text
            )
            causes.setdefault((kind, check.joint), cause)
    return list(causes.values())


def _typical(check: Check, baseline: Baseline | None) -> float | None:
    return baseline.typical.get(check.joint or "rig", {}).get(check.name) if baseline else None


def _fitted(
    trial: Trial, checks: Sequence[Check], changes: Changes, baseline: Baseline | None
) -> list[Cause]:
    """The fitted changes that exceed day-to-day variation, by how much error each explains.

    That is how much the error grows when the change is left out of the fit.
    """
    readings = changes.readings
    statuses = {Key(check.name, check.joint): check.status for check in checks}
    weights_deg: dict[Key, float] = {}
    for key, (value, _, _) in readings.items():
        if key.name in FITTED_KINDS and value is not None:
            everyday = SIGNALS[key.name].least_change * (1 if baseline else 2)
            is_large = abs(value - SIGNALS[key.name].unchanged) > everyday
            status = None if changes.span_s else statuses.get(key)  # checks cover the whole run
            if is_large if status is None else status != "pass":
                weights_deg[key] = max(changes.explained_deg(key), 0.0)
    weights_deg |= _unexplained_deg(readings, statuses, baseline)
    if baseline is None:  # a healthy joint differs from a shipped model too
        weights_deg = {key: each for key, each in weights_deg.items() if _has_symptom(key, checks)}
    rough = _merge_side_effects(weights_deg, readings)
    total_deg = sum(weights_deg.values())
    causes = []
    for key in sorted(weights_deg, key=weights_deg.__getitem__, reverse=True):
        share = weights_deg[key] / total_deg if total_deg else 0.0
        value, time_s, _ = readings[key]
        assert value is not None
        if share < _LEAST_SHARE:
            break
        if key.name in FITTED_KINDS:
            kind, unit = FITTED_KINDS[key.name], SIGNALS[key.name].unit
            text = _describe(key, value)
            if key in rough:
                text += f" (it {_ROUGH[key.name]}, so that is a rough figure)"
            if changes.span_s:
                text += ", seen from {:.0f} to {:.0f} s".format(*changes.span_s)
            causes.append(Cause(kind, key.joint, value, unit, share, trial.recording.name, text))
        else:
            text = (
                f"no known cause explains why {key.joint} is {value:.1f}° off near {time_s:.1f} s"
            )
            causes.append(_unknown(trial, key.joint, share, text, value))
    return causes


def _has_symptom(key: Key, checks: Sequence[Check]) -> bool:
    """Whether a check failed that the change `key` could explain."""
    failed = {c.joint for c in checks if c.status == "fail" and c.name not in _OF_SUPPLY}
    return bool(failed) and (key.joint in (None, *failed) or failed == {None})


def _merge_side_effects(weights_deg: dict[Key, float], readings: Readings) -> set[Key]:
    """Counts what no model follows, rattle and stick-slip, with the change that brings it about.

    Returns the changes that took on such error.
    """
    merged = set()
    for key in [key for key in weights_deg if key.name in ("gain_ratio", *_SYMPTOMS)]:
        for main in (Key(name, key.joint) for name in _ROUGH):
            if key not in weights_deg or main not in weights_deg:
                continue
            size = readings[main].value or 0.0
            if main.name == "friction_ratio":
                most_deg = _STICK_SLIP * weights_deg[main] * (size > _STICKING_RATIO)
            else:
                most_deg = _RATTLE * size * (key.name in _SYMPTOMS)
            if weights_deg[key] < most_deg:
                weights_deg[main] += weights_deg.pop(key)
                merged.add(main)
    return merged


def _unexplained_deg(
    readings: Readings, statuses: Mapping[Key, str], baseline: Baseline | None
) -> dict[Key, float]:
    """For each failed joint, the error that the best fit leaves, less what is usual."""
    left: dict[Key, float] = {}
    for key, (value, _, _) in readings.items():
        if key.name != "unexplained_deg" or value is None:
            continue
        typical = baseline.typical.get(key.joint or "", {}) if baseline else {}
        excess_deg = value - typical.get(key.name, _MODEL_MISFIT_DEG)
        failed = [name for name in _SYMPTOMS if statuses.get(Key(name, key.joint)) == "fail"]
        if excess_deg > 0 and (failed or baseline is None):
            # The peak stands for the mean, which hides a brief error.
            name = failed[0] if failed and failed[0] != key.name else "unexplained_peak_deg"
            left[Key(name, key.joint)] = excess_deg
    return left


def _describe(key: Key, value: float) -> str:
    if key.name == "payload_change_g":
        return f"a payload {abs(value):.0f} g {'heavier' if value > 0 else 'lighter'}"
    if key.name == "backlash_change_deg":
        return f"{abs(value):.1f}° {'more' if value > 0 else 'less'} backlash on {key.joint}"
    return f"{FITTED_KINDS[key.name]} × {value:.2f} on {key.joint}"


def _unknown(
    trial: Trial, joint: str | None, share: float | None, text: str, size_deg: float | None = None
) -> Cause:
    return Cause("unknown", joint, size_deg, "°", share, trial.recording.name, f"unknown; {text}")
