"""Derives a baseline from a few good runs."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from so_bench.arrays import Floats
from so_bench.errors import BenchError
from so_bench.gate.baseline import Baseline, SmallestFault
from so_bench.gate.changes import Changes
from so_bench.gate.conditions import have_the_same_goals, shared_conditions
from so_bench.gate.judge import judge_trial
from so_bench.gate.limits import Bound, Bounds, Limits, shipped_limits
from so_bench.gate.observe import observe
from so_bench.gate.outliers import find_outlier
from so_bench.gate.reference_fit import fit_reference
from so_bench.gate.rules import Rules
from so_bench.gate.signals import FITTED_KINDS, SIGNALS, Key, Readings
from so_bench.gate.tolerance import bounds_of_repeats, bounds_of_varied_motions, rounded, scatter
from so_bench.gate.trial import Trial
from so_bench.measure.catalogue import QUANTITIES
from so_bench.model.parameters import ServoModel
from so_bench.notes import log
from so_bench.rig.rig import Rig

FEW_RUNS = 3
_LARGEST_FAULT = 10.0  # as a ratio or in degrees; a limit beyond that detects nothing
_NINE_IN_TEN = 1.28  # standard deviations
_DAILY_SCATTER = 0.25  # of a signal's least change; assumed where the runs scatter less
_LEAST_RESPONSE = 0.3  # a fit that finds less than this share of a fault does not see it

_FAULTS = FITTED_KINDS | {
    "supply_v": "supply",
    "offset_deg": "offset",
    "shift_deg": "shift",
    "touch_deg": "slip",
}


def derive_baseline(trials: Sequence[Trial], on_progress: Callable[[float], None]) -> Baseline:
    """`on_progress` gets the share done."""
    conditions = shared_conditions(trials)
    steps = 2 * len(trials) + 2 * len(trials[0].rig.joints) + 4
    done = iter(range(1, steps + 1))

    def step() -> None:
        on_progress(next(done, steps) / steps)

    for trial in trials:
        _refuse_if_bad(trial)
        step()
    reference = fit_reference(trials, step)
    changes, runs = [], []
    for trial in trials:
        changes.append(Changes(trial, reference))
        runs.append(observe(trial) | changes[-1].readings)
        step()
    _refuse_if_incomplete(trials, runs)
    series = _series(runs, trials[0].rig)
    are_repeats = bool(conditions.sweep) or have_the_same_goals(trials)
    # Only repeats of one motion can be expected to agree.
    if are_repeats and (outlier := find_outlier([str(t.recording.path) for t in trials], series)):
        if conditions.sweep:
            raise BenchError(outlier)
        log.warning(outlier)  # such runs may differ only in how they began
    bounds = (bounds_of_repeats if are_repeats else bounds_of_varied_motions)(series)
    shipped = shipped_limits(trials[0].rig)
    hottest = shipped.all_joints["start_temperature_c"].with_margin(shipped.marginal_percent)
    for key in bounds:  # warm runs must not raise the shipped limit on the starting temperature
        if key.name == "start_temperature_c" and (bounds[key].max or 0) > (hottest.max or 0):
            bounds[key] = hottest
    by_owner: dict[str | None, Bounds] = {None: {}}
    typical: dict[str, dict[str, float]] = {}
    for key, bound in bounds.items():
        by_owner.setdefault(key.joint, {})[key.name] = bound
        typical.setdefault(key.joint or "rig", {})[key.name] = rounded(series[key].mean())
    joints = {name: by_owner[name] for name in trials[0].rig.joint_names if name in by_owner}
    fullest = max(
        changes, key=lambda each: sum(r.value is not None for r in each.readings.values())
    )
    return Baseline(
        runs=tuple(trial.recording.name for trial in trials),
        detects=_smallest_faults(series, bounds, fullest, step),
        limits=Limits(rig=by_owner[None], joints=joints),
        typical=typical,
        conditions=conditions,
        reference=reference,
        model=_without_results(trials[0].case.model),
    )


def _without_results(model: ServoModel) -> ServoModel:
    """A fit's results are long, and the shadow does not use them."""
    fitted = model.fitted and model.fitted.model_copy(update={"results": {}})
    return model.model_copy(update={"fitted": fitted, "seen": ()})


def _refuse_if_bad(trial: Trial) -> None:
    result = judge_trial(trial, Rules(judges_rig=False))
    if problems := result.problems + [c.text for c in result.checks if c.status == "fail"]:
        raise BenchError(f"{trial.recording.path} is not a good run: {problems[0]}; leave it out")


def _series(runs: Sequence[Readings], rig: Rig) -> dict[Key, Floats]:
    """The signals that every run holds, and the fitted changes that enough of them show."""
    # A joint that turns all the way round, such as a wrist's roll, may rest at any angle.
    unlimited = {Key("start_pose_deg", joint.name) for joint in rig.joints if joint.turns_fully}
    series = {}
    for key in runs[0]:
        values = [run[key].value for run in runs if key in run and run[key].value is not None]
        needed = min(len(runs), FEW_RUNS) if SIGNALS[key.name].is_fitted_change else len(runs)
        if len(values) >= needed and key not in unlimited:
            series[key] = np.array(values)
    return series


def _refuse_if_incomplete(trials: Sequence[Trial], runs: Sequence[Readings]) -> None:
    """Refuses a run that lacks a measurement. Its limit would otherwise be dropped silently."""
    taken = {key for run in runs for key in run if run[key].value is not None}
    for trial, run in zip(trials, runs, strict=True):
        for key, reading in run.items():
            if reading.value is not None and not math.isfinite(reading.value):
                raise BenchError(
                    f"{trial.recording.path} is not a good run: its {key.name} of "
                    f"{key.joint or 'the rig'} comes out as {reading.value}; leave it out"
                )
            if key.name in QUANTITIES and key in taken and reading.value is None:
                raise BenchError(
                    f"{trial.recording.path} has no {key.name} of {key.joint}, as the other runs "
                    f"do: {reading.note}; leave it out"
                )


def _smallest_faults(
    series: dict[Key, Floats], bounds: dict[Key, Bound], changes: Changes, step: Callable[[], None]
) -> tuple[SmallestFault, ...]:
    """For each signal: the way to its limit plus its scatter, over the share that a fit finds."""
    faults = []
    for name, kind in _FAULTS.items():
        signal, is_fall = SIGNALS[name], kind in ("gain", "supply")
        needed = {}
        for key in (key for key in series if key.name == name):
            limit = bounds[key].min if is_fall else bounds[key].max
            assert limit is not None
            spread = max(scatter(series[key]), _DAILY_SCATTER * signal.least_change)
            distance = abs(limit - series[key].mean()) + _NINE_IN_TEN * spread
            # An offset may oppose the error that a joint already has, instead of adding to it.
            distance += 2 * series[key].mean() * (kind in ("offset", "shift"))
            needed[key] = -distance if is_fall else distance
        responses = dict.fromkeys(needed, 1.0)
        if needed and signal.is_fitted_change:
            responses = _responses(changes, needed, signal.unchanged)
            step()
        # The fit also has joints that moved too little to get a limit.
        for key in dict.fromkeys([*needed, *(key for key in changes.keys if key.name == name)]):
            shown = None
            if responses.get(key, 0.0) >= _LEAST_RESPONSE:
                size = signal.unchanged + needed[key] / responses[key]
                if kind == "payload":
                    shown = round(size, 0)
                elif size < _LARGEST_FAULT and (size > 0 or not signal.unchanged):
                    shown = round(size, 2)
            faults.append(SmallestFault(kind=kind, joint=key.joint, size=shown, unit=signal.unit))
    return tuple(faults)


def _responses(changes: Changes, sizes: dict[Key, float], neutral: float) -> dict[Key, float]:
    """Simulates faults of about `sizes` in a run, and returns the share of each that is found."""
    before, responses = changes.readings, dict.fromkeys(sizes, 0.0)
    added = {
        key: max(neutral + size, 0.2) if neutral else size
        for key, size in sizes.items()
        if key in before and before[key].value is not None
    }
    after = changes.with_fault(added).readings
    for key, size in added.items():
        was, now = (each[key].value or 0.0 for each in (before, after))
        share = math.log(now / was) / math.log(size) if neutral else (now - was) / size
        responses[key] = min(share, 1.0)
    return responses
