"""Sets the band and the current's scale, from the finished shadow's own errors.

For each joint, the band's six sizes are those with the best interval score on the fitted data.
With less than a minute of it, the start model's sizes are mixed in.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import minimize

from so_bench.arrays import Bools, Floats
from so_bench.bus.servo_type import type_for_supply
from so_bench.model import band
from so_bench.model.parameters import ServoModel, ServoParameters, Spread, current_per_volt
from so_bench.model.shadow import Shadow
from so_bench.recording.case import Case
from so_bench.replay import divergences
from so_bench.rig.encoder import RAD_PER_COUNT

_MOST_SAMPLES = 50_000  # a joint
_ENOUGH_S = 60.0  # on less data a fit's own errors are too small to set the band alone
_LEAST_TRAVEL_RAD = 0.03
_MOST_COVERAGE = 0.92
_MOST_SPREAD = 10  # times the published ranges, for a cause that the data hardly shows
_LEAST = np.r_[np.zeros(band.CAUSES), RAD_PER_COUNT / 2]  # a reading is rounded by up to this


def calibrate(
    model: ServoModel,
    cases: Sequence[Case],
    counts: Sequence[Bools],
    on_case: Callable[[float], None],
) -> tuple[ServoModel, dict[str, float]]:
    """Returns the model, and for comparison each joint's constant 90 % band in rad."""
    rig, parts = cases[0].rig, []
    stride = sum(len(case.recording) for case in cases) // _MOST_SAMPLES + 1
    for k in range(0, len(cases), stride):
        on_case(k / len(cases))
        parts.append(_errors(cases[k].with_model(model), counts[k]))
    seconds = sum(
        c.recording.time_s[-1] * each.mean() for c, each in zip(cases, counts, strict=True)
    )
    trust = min(seconds / _ENOUGH_S, 1)
    samples = np.concatenate(parts)
    # Errors come in runs as long as a recording, so a band set on few is too narrow for the next.
    coverage = min(band.COVERAGE * (1 + 0.5 / len(parts)), _MOST_COVERAGE)
    spread, constant_rad, joints = dict(model.spread), {}, {}
    for j, name in enumerate(rig.joint_names):
        error, predicted_a, measured_a, *sensitivity = samples[~np.isnan(samples[:, j, 0]), j].T
        joints[name] = _with_current(model, name, predicted_a, measured_a)
        if len(error) and _has_moved(cases, j):  # else the start's band says more
            own = best_spread(error, np.transpose(sensitivity), coverage)
            usual = dict(model.spread.get(name, Spread()))
            spread[name] = Spread(**{k: trust * v + (1 - trust) * usual[k] for k, v in own})
            constant_rad[name] = float(np.quantile(np.abs(error), band.COVERAGE))
    changes = {"joints": joints} if model.joints else {"servo": joints[rig.joint_names[0]]}
    return model.model_copy(update=changes | {"spread": spread}), constant_rad


def _has_moved(cases: Sequence[Case], joint: int) -> bool:
    goals = np.concatenate([case.recording.goal[:, joint] for case in cases])
    return bool(np.nanmax(goals) - np.nanmin(goals) > _LEAST_TRAVEL_RAD)


def _errors(case: Case, counts: Bools) -> Floats:
    """(samples, joints, 8): error or NaN, predicted and measured current, and the sensitivities."""
    recording = case.recording
    samples = np.empty((*recording.position.shape, 3 + band.CAUSES), dtype=np.float32)
    samples[..., 2] = recording.current
    follows = ~np.isin(case.rig.joint_names, recording.stuck)
    shadow = Shadow(case.rig, case.model, short_horizon=False)
    assert shadow.free.ensemble is not None
    for row, is_counted, result in zip(samples, counts, divergences(case, shadow), strict=True):
        row[:, 0] = np.where(result.scored & is_counted & follows, result.error, np.nan)
        row[:, 1], row[:, 3:] = result.shadow_current, shadow.free.ensemble.sensitivity
    return np.asarray(samples)


def _with_current(
    model: ServoModel, joint: str, predicted_a: Floats, measured_a: Floats
) -> ServoParameters:
    """Scale the current by the ratio with the least absolute error: a weighted median."""
    parameters, drawing = model.for_joint(joint), (predicted_a > 0) & ~np.isnan(measured_a)
    if not drawing.any():
        return parameters
    ratios = measured_a[drawing] / predicted_a[drawing]
    order = np.argsort(ratios)
    weights = predicted_a[drawing][order].cumsum()
    ratio = float(np.clip(ratios[order[np.searchsorted(weights, weights[-1] / 2)]], 0.2, 5))
    per_volt = parameters.current_per_volt or current_per_volt(type_for_supply(model.supply_v))
    # The fit found the supply's sag as the product of these two.
    changes = {
        "current_per_volt": per_volt * ratio,
        "supply_resistance": parameters.supply_resistance / ratio,
    }
    return parameters.model_copy(update=changes)


def best_spread(error_rad: Floats, sensitivity: Floats, coverage: float) -> Spread:
    """The spread with the best interval score, scaled to cover that share of `error_rad`."""
    thinned = slice(None, None, len(error_rad) // _MOST_SAMPLES + 1)
    error_rad, sensitivity = error_rad[thinned], sensitivity[thinned]
    # In these units each cause alone gives a band of the usual error's size, or else is absent.
    usual_rad = max(float(np.quantile(np.abs(error_rad), band.COVERAGE)), _LEAST[-1])
    sizes = np.r_[np.sqrt(sensitivity.mean(axis=0)), 1.0]
    unit = np.divide(usual_rad, sizes, out=np.zeros_like(sizes), where=sizes > 0)
    most = np.r_[_MOST_SPREAD * band.as_row(Spread())[:-2], np.inf, np.inf]

    def row_of(shares: Floats) -> Floats:
        return np.asarray(np.clip(np.abs(shares) * unit, _LEAST, most))

    def score(shares: Floats) -> float:
        width = band.half_width(sensitivity, row_of(shares))
        return float(band.interval_score(error_rad, width).mean() / usual_rad)

    row = row_of(minimize(score, np.full(len(unit), 0.45), method="Nelder-Mead").x)
    row *= np.quantile(np.abs(error_rad) / band.half_width(sensitivity, row), coverage)
    row = np.maximum(row, _LEAST)
    return Spread(**dict(zip(Spread.model_fields, row.tolist(), strict=True)))
