"""The signals that a recording shows as it is, with no baseline."""

import math
from collections.abc import Callable

import numpy as np

from so_bench.arrays import Bools, Floats
from so_bench.gate.limits import Arrival
from so_bench.gate.signals import Key, Reading, Readings
from so_bench.gate.trial import Trial
from so_bench.measure.catalogue import measure
from so_bench.recording.run_info import RunInfo
from so_bench.sweep.plan import zero_tick

_GLITCH_S = 0.05
_TEMPERATURE_S = 1.0  # its register flickers between whole degrees
_HOLE_INTERVALS = 4  # a gap of this many sample intervals is lost data, and not jitter

_Statistic = Callable[[Trial, Floats, Floats], tuple[float, float]]  # value, time in s


def observe_start(info: RunInfo) -> Readings:
    """What is known before anything moves."""
    readings = {Key("start_supply_v"): Reading(info.supply_v, 0.0)}
    # A played recording and a tap's bag may not say how the rig was found.
    for joint, angle_rad in zip(info.rig.joints, info.position_rad, strict=False):
        if not joint.is_gripper and info.sweep is not None:
            away_deg = math.degrees(angle_rad - joint.folded_rad)
            readings[Key("start_pose_deg", joint.name)] = Reading(away_deg, 0.0)
    for joint, temperature_c in zip(info.rig.joints, info.temperature_c, strict=False):
        readings[Key("start_temperature_c", joint.name)] = Reading(temperature_c, 0.0)
    return readings


def observe(trial: Trial) -> Readings:
    """Every signal that needs no baseline. Those that the recording lacks are left out."""
    recording, shadow, readings = trial.recording, trial.shadow, Readings()
    if recording.info is not None:
        readings |= observe_start(recording.info)
    if not trial.judged.any():
        return readings

    def take(key: Key, values: Floats, statistic: _Statistic, counts: Bools | None = None) -> None:
        """Adds a reading. `counts` marks the samples to use; by default, all that are not NaN."""
        rows = trial.judged & (~np.isnan(values) if counts is None else counts)
        if not np.isfinite(values[rows]).all():
            readings[key] = Reading(math.nan)
        elif rows.any():
            readings[key] = Reading(*statistic(trial, values[rows], trial.time_s[rows]))

    error_deg = np.degrees(np.abs(recording.position - shadow.shadow_rad))
    is_whole = recording.valid
    if trial.sweep is not None:  # our driver reads these on every tick
        is_whole = is_whole & ~np.isnan(recording.voltage + recording.temperature)
    for k, joint in enumerate(recording.joint_names):
        readings[Key("lost_percent", joint)] = _lost(trial, is_whole[:, k])
        take(Key("error_mean_deg", joint), error_deg[:, k], _mean, shadow.scored[:, k])
        take(Key("error_peak_deg", joint), error_deg[:, k], _peak, shadow.scored[:, k])
        take(Key("current_rms_a", joint), np.abs(recording.current[:, k]), _rms)
        take(Key("current_peak_a", joint), np.abs(recording.current[:, k]), _peak)
        take(Key("temperature_rise_c", joint), recording.temperature[:, k], _rise)
        take(Key("voltage_sag_v", joint), recording.voltage[:, k], _sag)
    apart_mm = 1000 * np.linalg.norm(
        trial.tool_tip_m - trial.tool_tips_m(shadow.shadow_rad), axis=1
    )
    has_tip = shadow.scored[:, trial.tool_joints[:1]].all(axis=1) & ~np.isnan(
        trial.tool_tip_m[:, 0]
    )
    take(Key("tool_tip_mean_mm"), apart_mm, _mean, has_tip)
    take(Key("tool_tip_peak_mm"), apart_mm, _peak, has_tip)
    take(Key("supply_v"), np.fmax.reduce(recording.voltage, axis=1), _median)
    if recording.source != "recording" and recording.lateness_s is not None:
        take(Key("late_percent"), np.where(recording.late, 100.0, 0.0), _mean)  # type: ignore[arg-type]
        take(Key("late_peak_ms"), 1000 * recording.lateness_s, _highest)
    for measurement in measure(trial.case):
        for each in measurement.quantities:
            readings[Key(each.name, each.joint)] = Reading(each.value, each.time_s, each.note)
    return readings


def observe_arrival(trial: Trial, arrival: Arrival) -> Reading:
    """The tool tip's distance from the datum in mm, over the last tenth of a second."""
    recording, clock_s = trial.recording, trial.time_s
    if trial.sweep is not None and recording.info is not None and recording.sweep_tick is not None:
        rate_hz = recording.info.rate_hz  # the clock counts ticks, since late ones stretch a sweep
        clock_s = (recording.sweep_tick - zero_tick(trial.sweep, trial.rig, rate_hz)) / rate_hz
    rows = trial.judged & arrival.window(clock_s) & ~np.isnan(trial.tool_tip_m[:, 0])
    if not rows.any():
        return Reading(None, note=f"there is no reading {arrival.at_s:g} s into the run")
    tip_mm = 1000 * np.median(trial.tool_tip_m[rows], axis=0)
    return Reading(math.dist(tip_mm, arrival.datum_mm), float(trial.time_s[rows][-1]))


def _lost(trial: Trial, valid: Bools) -> Reading:
    """The share of lost samples, counting ticks that a bag lacks and holes in a table."""
    recording = trial.recording
    skipped = np.maximum(np.diff(recording.tick) - 1, 0)
    if recording.info is None:  # in our own bags, a hole in time is lateness
        intervals = np.rint(np.diff(trial.time_s) / trial.interval_s)
        skipped = np.maximum(skipped, np.where(intervals >= _HOLE_INTERVALS, intervals - 1, 0))
    missing = np.r_[0, skipped][trial.judged]
    lost = missing + ~valid[trial.judged]
    percent = 100 * lost.sum() / (len(lost) + missing.sum())
    return Reading(float(percent), trial.worst_second(lost, trial.time_s[trial.judged]))


def _mean(trial: Trial, values: Floats, time_s: Floats) -> tuple[float, float]:
    return float(values.mean()), trial.worst_second(values, time_s)


def _rms(trial: Trial, values: Floats, time_s: Floats) -> tuple[float, float]:
    square, when_s = _mean(trial, values**2, time_s)
    return math.sqrt(square), when_s


def _median(trial: Trial, values: Floats, time_s: Floats) -> tuple[float, float]:
    return float(np.median(values)), trial.worst_second(-values, time_s)


def _highest(_trial: Trial, values: Floats, time_s: Floats) -> tuple[float, float]:
    return float(values.max()), float(time_s[values.argmax()])


def _peak(trial: Trial, values: Floats, time_s: Floats) -> tuple[float, float]:
    return _highest(trial, trial.steady(values, _GLITCH_S), time_s)


def _rise(trial: Trial, values: Floats, time_s: Floats) -> tuple[float, float]:
    steady = trial.steady(values, _TEMPERATURE_S)
    return _highest(trial, steady - steady[0], time_s)


def _sag(trial: Trial, values: Floats, time_s: Floats) -> tuple[float, float]:
    steady = trial.steady(values, _GLITCH_S)
    return _highest(trial, np.quantile(steady, 0.95) - steady, time_s)
