"""Sets the band and the current's scale, from the finished shadow's own errors."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import minimize

from so_bench.arrays import Bools, Floats
from so_bench.model import band
from so_bench.model.parameters import ServoModel, ServoParameters, Spread
from so_bench.model.records import data_sheet_current_per_volt
from so_bench.model.shadow import Shadow
from so_bench.recording.case import Case
from so_bench.rig.encoder import RAD_PER_COUNT

_MOST_SAMPLES = 25_000  # a joint
_LEAST = np.array([0.0, 0.0, 0.0, RAD_PER_COUNT / 2])  # a reading is rounded by up to this


def calibrate(
    model: ServoModel,
    cases: Sequence[Case],
    counts: Sequence[Bools],
    on_case: Callable[[float], None],
) -> tuple[ServoModel, dict[str, float]]:
    """Returns the model, and for comparison each joint's constant 90 % band in rad."""
    rig, parts = cases[0].rig, []
    stride = sum(len(case.recording) for case in cases) // (_MOST_SAMPLES * len(rig.joints)) + 1
    for k in range(0, len(cases), stride):
        on_case(k / len(cases))
        parts.append(_errors(cases[k].with_model(model), counts[k]))
    samples = np.concatenate(parts)
    spread, constant_rad, joints = {}, {}, {}
    for j, name in enumerate(rig.joint_names):
        error, predicted_a, measured_a, *sensitivity = samples[~np.isnan(samples[:, j, 0]), j].T
        joints[name] = _with_current(model, name, predicted_a, measured_a)
        if len(error):
            spread[name] = _spread(error, np.transpose(sensitivity))
            constant_rad[name] = float(np.quantile(np.abs(error), band.COVERAGE))
    changes = {"joints": joints} if model.joints else {"servo": joints[rig.joint_names[0]]}
    return model.model_copy(update=changes | {"spread": spread}), constant_rad


def _errors(case: Case, counts: Bools) -> Floats:
    """(samples, joints, 6): error or NaN, predicted and measured current, and the sensitivities."""
    shadow = Shadow(case.rig, case.model, short_horizon=False)
    rows = np.empty((*case.recording.position.shape, 6), dtype=np.float32)
    rows[..., 2] = case.recording.current
    for row, state, counted in zip(rows, case.recording.states(), counts, strict=True):
        result = shadow.step(state)
        row[:, 0] = np.where(result.scored & counted, result.error, np.nan)
        row[:, 1], row[:, 3:] = result.shadow_current, shadow.band_sensitivity
    return np.asarray(rows)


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
    per_volt = parameters.current_per_volt or data_sheet_current_per_volt(model.supply_v)
    # The fit found the supply's sag as the product of these two.
    changes = {
        "current_per_volt": per_volt * ratio,
        "supply_resistance": parameters.supply_resistance / ratio,
    }
    return parameters.model_copy(update=changes)


def _spread(error_rad: Floats, sensitivity: Floats) -> Spread:
    """The spread with the best interval score, scaled to cover 90 % of `error_rad`."""
    thinned = slice(None, None, len(error_rad) // _MOST_SAMPLES + 1)
    error_rad, sensitivity = error_rad[thinned], sensitivity[thinned]
    unit = band.as_row(Spread())

    def score(shares: Floats) -> float:
        width = band.half_width(sensitivity, np.maximum(shares * unit, _LEAST))
        return float(band.interval_score(error_rad, width).mean() / unit[3])

    shares = minimize(score, np.full(4, 0.5), method="Nelder-Mead", bounds=[(0, 50)] * 4).x
    row = np.maximum(shares * unit, _LEAST)
    row *= np.quantile(np.abs(error_rad) / band.half_width(sensitivity, row), band.COVERAGE)
    friction, supply, delay_s, floor_rad = row.tolist()
    return Spread(friction=friction, supply=supply, delay_s=delay_s, floor_rad=floor_rad)
