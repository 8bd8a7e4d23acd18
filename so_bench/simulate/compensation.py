"""Finds the goals that make a rig follow a path, by iterative learning control on the shadow.

The goals are played in the model, and each is moved by the error that followed it. That needs
nothing of a model but its motion, so it serves a learned one too.

The result leads the path by the servo's lag, and lies above it by the sag. A joint starts on a step
before it is due, and cannot follow it exactly.
"""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter1d

from so_bench.arrays import Floats, Ints
from so_bench.control.guard import WRITABLE_SETTINGS
from so_bench.model.parameters import ServoModel
from so_bench.notes import log
from so_bench.recording.goal_table import TabledGoals
from so_bench.replay import by_joint, write_columns
from so_bench.simulate.goals import Conditions, Goals, guarded, of_sweep
from so_bench.simulate.motion import run_shadow, tool_tip_errors_mm
from so_bench.state import Settings
from so_bench.sweep.goal_table import table_as_sweep
from so_bench.sweep.plan import parse_sweep
from so_bench.sweep.preflight import LIMIT_MARGIN_RAD

_ROUNDS = 15
_GAIN = 0.8  # the share of an error that one round takes on
_SMOOTHING_S = 0.05  # quicker errors are left alone: chasing those makes the rounds diverge
_USUAL_LAG_S, _LONGEST_LAG_S = 0.1, 0.3
_STILL_RAD = np.radians(1)
_SLACK_RAD = np.radians(0.1)  # limits are whole counts


def write_compensated(
    goals: Goals, path: Path, rate_hz: float, progress: Callable[[float], None]
) -> tuple[Goals, dict[str, Any]]:
    """Write the table that makes the rig follow `goals`. Returns it, and the errors for JSON."""
    conditions, names = goals.conditions, goals.case.rig.joint_names
    wanted_rad, stated = _wanted_path(goals, rate_hz), _stated_settings(goals)
    time_s = np.arange(len(wanted_rad)) / rate_hz

    def as_played(goal_rad: Floats, under: Conditions = conditions) -> Goals:
        content = table_as_sweep(TabledGoals(names, time_s, goal_rad, stated), path.stem)
        return of_sweep(parse_sweep(content, path), under, rate_hz)

    def follow(goal_rad: Floats, under: Conditions = conditions) -> Floats:
        played = as_played(goal_rad, under)
        return run_shadow(played.case, band=False)[0].recording.position[played.shown]

    free = conditions._replace(model=_without_surface(conditions.model))
    goal_rad = _learn(wanted_rad, functools.partial(follow, under=free), free, rate_hz, progress)
    columns = {"time_s": time_s} | by_joint(names, {"goal_rad": goal_rad})
    for key, value in stated.items():
        columns[".".join(filter(None, key))] = np.full(len(time_s), value)
    write_columns(path, columns, goals.case.recording.path)
    figures: dict[str, Any] = {"file": str(path)}
    for label, each in (("before", wanted_rad), ("after", goal_rad)):
        error_mm = tool_tip_errors_mm(goals.case, follow(each), wanted_rad)
        mean_mm, peak_mm = float(error_mm.mean()), float(error_mm.max())
        figures[label] = {"tool_tip_mean_mm": mean_mm, "tool_tip_peak_mm": peak_mm}
    return as_played(goal_rad), figures


def _without_surface(model: ServoModel) -> ServoModel:
    """Where a table stops the tool, each round would else press it harder into that table."""
    return model.model_copy(update={"body": model.body.model_copy(update={"surface": None})})


def _wanted_path(goals: Goals, rate_hz: float) -> Floats:
    """The goals as the guard would pass them on, a row a tick."""
    time_s, goal_rad = goals.time_s[goals.shown], goals.case.recording.goal[goals.shown]
    ticks_s = np.arange(max(round(time_s[-1] * rate_hz), 1) + 1) / rate_hz
    rows = np.searchsorted(time_s, ticks_s + 0.5 / rate_hz).clip(1) - 1
    return guarded(goal_rad[rows], goals.case.rig, goals.conditions.limits_rad, rate_hz)


def _stated_settings(goals: Goals) -> dict[tuple[str, str], int]:
    """Those at the motion's start. Goals that suit one gain overshoot at a higher one."""
    recording, fitted = goals.case.recording, goals.case.model.fitted
    settings, *later = goals.settings
    if later or not recording.torque_enabled[goals.shown].all():
        log.warning(
            "the compensated goals keep the motion's first servo settings, and torque stays on "
            "throughout"
        )
    stated: dict[tuple[str, str], int] = {}
    own = goals.case.model.assumed_settings(Settings.assumed(len(recording.joint_names)))
    for name in WRITABLE_SETTINGS:
        values = getattr(settings, name)
        # A fitted ramp is the servos' own, and a jaw must keep a torque limit that it has.
        is_own = name == "torque_limit" or (
            "acceleration" in name and fitted and fitted.assumed_ramp
        )
        rows = zip(recording.joint_names, values, getattr(own, name), strict=True)
        needed = {(joint, name): v for joint, v, usual in rows if not is_own or v != usual}
        is_shared = len(needed) == len(values) and len(set(values)) == 1
        stated |= {("", name): values[0]} if is_shared else needed
    return stated


def _learn(
    wanted_rad: Floats,
    follow: Callable[[Floats], Floats],
    conditions: Conditions,
    rate_hz: float,
    progress: Callable[[float], None],
) -> Floats:
    """Each joint's goals from the round in which its error was least."""
    room_rad = _room_rad(wanted_rad, conditions)
    best_rad = goal_rad = guarded(wanted_rad, conditions.rig, room_rad, rate_hz)
    position_rad = follow(goal_rad)
    least_rad = np.abs(wanted_rad - position_rad).mean(axis=0)
    lags = _lags(wanted_rad, position_rad, rate_hz)
    for done in range(_ROUNDS):
        progress(done / _ROUNDS)
        steps_rad = [
            _ahead(
                gaussian_filter1d(error, max(_SMOOTHING_S * rate_hz, lag / 3), mode="nearest"), lag
            )
            for error, lag in zip((wanted_rad - position_rad).T, lags, strict=True)
        ]
        goal_rad = goal_rad + _GAIN * np.transpose(steps_rad)
        goal_rad = guarded(goal_rad, conditions.rig, room_rad, rate_hz)
        position_rad = follow(goal_rad)
        error_rad = np.abs(wanted_rad - position_rad).mean(axis=0)
        best_rad = np.where(error_rad < least_rad, goal_rad, best_rad)
        least_rad = np.minimum(error_rad, least_rad)
    return best_rad


def _room_rad(wanted_rad: Floats, conditions: Conditions) -> Floats:
    """The guard's limits, less the margin that a sweep needs wherever the path keeps that too."""
    inwards = np.array([[1], [-1]])
    ends_rad = np.array([wanted_rad.min(axis=0), wanted_rad.max(axis=0)])
    keeps_margin = inwards * (ends_rad - conditions.limits_rad) >= LIMIT_MARGIN_RAD
    if near := np.compress(~keeps_margin.all(axis=0), conditions.rig.joint_names).tolist():
        log.warning(
            f"`so-bench sweep` may refuse the compensated goals: the path takes {', '.join(near)} "
            "within 5° of a limit. `api.connect` can play them"
        )
    margin_rad = keeps_margin * LIMIT_MARGIN_RAD + _SLACK_RAD
    return np.asarray(conditions.limits_rad + inwards * margin_rad)


def _lags(wanted_rad: Floats, position_rad: Floats, rate_hz: float) -> Ints:
    """In ticks, how far each joint trails its goal. One that stands still does not show it."""
    shifts = range(round(_LONGEST_LAG_S * rate_hz) + 1)
    misfits = [np.std(wanted_rad - _ahead(position_rad, ticks), axis=0) for ticks in shifts]
    is_still = np.ptp(wanted_rad, axis=0) < _STILL_RAD
    return np.where(is_still, round(_USUAL_LAG_S * rate_hz), np.argmin(misfits, axis=0))


def _ahead(values: Floats, ticks: int) -> Floats:
    return values[np.minimum(np.arange(len(values)) + ticks, len(values) - 1)]
