"""The verdict on one recording. It depends on nothing but the recording and the rules."""

from collections.abc import Iterator, Sequence
from functools import cache

from so_bench.gate.causes import rank_causes, supply_cause
from so_bench.gate.changes import Changes
from so_bench.gate.checks import check_readings, compare
from so_bench.gate.conditions import Conditions, digest
from so_bench.gate.observe import observe, observe_arrival, observe_start
from so_bench.gate.reference import Reference
from so_bench.gate.rules import Rules
from so_bench.gate.signals import SIGNALS, Key, Readings, Role
from so_bench.gate.trial import Trial
from so_bench.gate.verdict import Check, Findings, stop_label
from so_bench.measure.catalogue import QUANTITIES
from so_bench.recording.run_info import RunInfo
from so_bench.rig.rig import Rig
from so_bench.rig.unit import marks_in

_CUT_SHORT = "the sweep was cut short"  # stored bags hold these words too

# When the guard ends a sweep for one of these, the rig has been tested, and has failed.
_FAULTS_OF_THE_RIG = (
    *("stall", "over_current", "encoder_error", "over_temperature"),
    *("under_voltage", "over_voltage", "servo_error", "overload", "no_motion"),
)


def judge_start(info: RunInfo, rules: Rules) -> Findings:
    """Whether a rig is ready to be tested, before it moves. `judge_trial` checks this again."""
    conditions = Conditions.of_run(info.source, info.rig, info.model, info)
    findings = _no_findings(conditions, info.rig, rules)
    findings.problems = _mismatches(conditions, info.rig.joint_names, rules)
    if not findings.problems:
        readings = observe_start(info)
        findings.checks = check_readings(readings, rules, info.rig, "", [Role.START])
        findings.problems = [check.text for check in findings.with_status("error")]
        findings.causes = list(supply_cause(findings.checks, rules.baseline))
    return findings


def judge_trial(trial: Trial, rules: Rules) -> Findings:
    recording, baseline = trial.recording, rules.baseline
    conditions = Conditions.of_trial(trial)
    findings = _no_findings(conditions, trial.rig, rules)
    findings.notes += recording.notes
    findings.problems = _mismatches(conditions, recording.joint_names, rules)
    if findings.problems:
        return findings

    readings = observe(trial)
    reference = baseline.reference if baseline else Reference.of_model(trial.case.model, trial.rig)
    changes = cache(lambda: Changes(trial, reference))
    if baseline is not None:
        readings |= changes().readings
    checks = check_readings(readings, rules, trial.rig, recording.name)
    checks += _arrivals(trial, rules)
    if baseline is not None:
        checks += _settings(baseline.conditions, conditions, trial)
    if stops := list(_stops(trial)):
        # Signals that are missing because of the stop are not reported as well.
        checks = stops + [check for check in checks if check.value is not None]
    else:
        findings.problems += _incompleteness(trial, readings)
    findings.checks = checks = [check for check in checks if not _is_excused(check, conditions)]
    findings.problems += [check.text for check in findings.with_status("error")]
    is_trusted = not any(
        check.name in SIGNALS and SIGNALS[check.name].role == Role.DATA
        for check in findings.with_status("error")
    )
    if is_trusted and findings.word != "pass" and (trial.judged.any() or stops):
        findings.causes = rank_causes(trial, checks, changes(), baseline)
    else:
        findings.causes = list(supply_cause(checks, baseline))
    findings.not_tested = list(_not_tested(checks, trial, has_baseline=baseline is not None))
    if baseline and baseline.conditions.rate_hz not in (None, conditions.rate_hz):
        findings.notes.append(f"the baseline's runs were at {baseline.conditions.rate_hz:g} Hz")
    return findings


def _no_findings(run: Conditions, rig: Rig, rules: Rules) -> Findings:
    # Servos have no serial number, but no two arms have the same calibration.
    rig_id = digest([run.rig, run.zero_counts or marks_in(rig.calibration) or None])
    return Findings(limits_used=rules.origins, rig_id=rig_id, model_id=run.model_digest)


def _is_excused(check: Check, run: Conditions) -> bool:
    """Whether it is a fitted change that is missing from a recording that is not a sweep."""
    is_fitted = check.name in SIGNALS and SIGNALS[check.name].is_fitted_change
    return is_fitted and check.value is None and run.sweep is None


def _not_tested(checks: Sequence[Check], trial: Trial, *, has_baseline: bool) -> Iterator[str]:
    def without(*names: str) -> list[str]:
        done = {check.joint for check in checks if check.name in names and check.value is not None}
        return [joint for joint in trial.rig.joint_names if joint not in done]

    def on(joints: list[str]) -> str:
        return "" if len(joints) == len(trial.rig.joints) else f" on {', '.join(joints)}"

    if untouched := without("touch_deg"):
        yield (
            f"A slipped horn{on(untouched)}: the servos cannot sense one. To test for it, make a "
            "baseline and run the gate with --sweep touch."
        )
    if unlimited := without("error_mean_deg", "error_peak_deg"):
        yield f"Divergence from the shadow{on(unlimited)}: no limit on it was checked."
    if not has_baseline:
        yield "Small changes of friction, gain, backlash and payload: those need --baseline."
    elif idle := without("friction_ratio"):
        yield f"Friction, gain and backlash{on(idle)}: this motion is too small to fit them."


def _mismatches(run: Conditions, joints: tuple[str, ...], rules: Rules) -> list[str]:
    """Why the baseline or the limits do not apply to this run."""
    baseline = rules.baseline
    problems = baseline.conditions.differences(run) if baseline else []
    if baseline and not problems and set(baseline.reference.joints) != set(joints):
        problems.append("the baseline's reference does not have this rig's joints")
    return problems or list(rules.misplaced(joints))


def _incompleteness(trial: Trial, readings: Readings) -> Iterator[str]:
    """Why the recording is not a whole run, if it is not."""
    recording = trial.recording
    problem = (recording.outcome or {}).get("problem")
    if unplayed_s := trial.unplayed_s():
        reason = "" if not problem or problem in _CUT_SHORT else f": {problem}"
        yield f"{_CUT_SHORT} by {unplayed_s:.1f} s{reason}"
    elif problem:
        yield f"the run did not end cleanly: {problem}"
    elif recording.info is not None and recording.outcome is None:
        yield "the bag stops before its run did"
    elif not any(key.name in ("error_mean_deg", *QUANTITIES) for key in readings):
        yield "no sample could be scored: all were invalid, or taken with torque off or in contact"


def _arrivals(trial: Trial, rules: Rules) -> Iterator[Check]:
    arrivals = [(each, limits) for limits in rules.limits for each in limits.arrivals]
    for number, (arrival, limits) in enumerate(arrivals, 1):
        signal, reading = arrival.signal(number), observe_arrival(trial, arrival)
        bound = arrival.within_mm.with_margin(limits.marginal_percent)
        yield compare(Key("arrival_mm"), signal, reading, bound, trial.recording.name)


def _settings(wanted: Conditions, found: Conditions, trial: Trial) -> Iterator[Check]:
    """A failed check for each register that differs from the baseline's."""
    if wanted.settings is None or found.settings is None:
        return
    name, start_s = trial.recording.name, float(trial.time_s[trial.judged][0])
    for joint, own in found.settings.items():
        for key, value in own.items():
            was = wanted.settings.get(joint, {}).get(key, value)
            if value != was:
                label = f"setting {key}"
                text = f"{joint}: {label} is {value} from {start_s:.2f} s; the baseline's is {was}"
                yield Check(
                    "setting", label, joint, name, "fail", value, "", was, was, start_s, text
                )


def _stops(trial: Trial) -> Iterator[Check]:
    recording = trial.recording
    for tick, event in recording.events:
        if event.kind == "stop" and event.data.get("cause") in _FAULTS_OF_THE_RIG:
            time_s = recording.time_of(tick)
            for joint in event.data.get("joints") or [None]:
                text = f"at {time_s:.2f} s the guard {event.text}"
                label = stop_label(event.data["cause"])
                yield Check(
                    "stop", label, joint, recording.name, "fail", 1, "", None, 0, time_s, text
                )
