"""A whole fit: hold data out, fit, set the band, and compare with the shipped models.

If rescaling the start model leaves only the encoder's rounding, `full` stops there: more unknowns
could only fit noise. If `full` does worse on the held-out part than the start model, that model is
kept. Recordings given to --validate only judge, and never decide which model is kept.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from so_bench.arrays import Bools
from so_bench.errors import BenchError
from so_bench.fit.findings import Findings
from so_bench.fit.fitter import Fitter, Progress, Recipe
from so_bench.fit.holdout import hold_out
from so_bench.fit.spread import calibrate
from so_bench.model import band
from so_bench.model.network import LEARN_EXTRA
from so_bench.model.parameters import ServoModel, load_model
from so_bench.model.plant import UnstableError
from so_bench.model.score import Score, combine
from so_bench.recording.case import Case, typical_default
from so_bench.replay import replay_case
from so_bench.rig.encoder import RAD_PER_COUNT
from so_bench.state import Settings

LEARNED_RUNGS = ("net", "delta")

_PROBED_S = 60.0
_ROUNDING_RAD = 0.3 * RAD_PER_COUNT  # rounding alone gives a mean error of a quarter count


def fit_model(
    cases: Sequence[Case], validation: Sequence[Case], recipe: Recipe, name: str, progress: Progress
) -> ServoModel:
    """Fit `cases`. Without `validation`, part of them is held out. Results are in `.fitted`.

    Ctrl-C ends it early, with the best model so far and `interrupted` among its results.
    """
    is_learned = recipe.rung in LEARNED_RUNGS
    if recipe.rung == "net" or (recipe.start.law if is_learned else recipe.law) != "firmware":
        cases = [_without_assumed_ramp(case) for case in cases]
    held = [np.ones(len(case.recording), dtype=bool) for case in validation]
    counts = [np.ones(len(case.recording), dtype=bool) for case in cases]
    may_keep_start = recipe.rung == "full" and not validation  # `validation` only ever judges
    held_out = f"{len(validation)} recordings given to --validate"
    if not validation:
        held, held_out = hold_out([case.recording for case in cases], recipe.seed)
        validation, counts = cases, [~each for each in held]
    used = [k for k, each in enumerate(counts) if each.any()]
    cases, counts = [cases[k] for k in used], [counts[k] for k in used]

    if recipe.rung == "full" and _two_factors_suffice(cases, counts, recipe):
        recipe = replace(recipe, rung="scales")
    fitter = (learner_class() if is_learned else Fitter)(cases, counts, recipe, progress)
    results: dict[str, Any] = {
        "interrupted": False,
        "kept_start": False,
        "without": list(recipe.without),
    }
    model = None
    try:
        fitter.run()
        model = fitter.model()
        model, constant_rad = calibrate(
            model, cases, counts, lambda share: progress("band", share, math.nan)
        )
        results["held_out"] = {"what": held_out} | _compare(
            model, recipe.start, constant_rad, validation, held, progress
        )
        if may_keep_start and is_worse(results["held_out"], recipe.start):
            fitter = Fitter(cases, counts, replace(recipe, rung="scales"), progress)  # not run
            model, results["kept_start"] = fitter.model(), True
            results["held_out"] |= _compare(model, recipe.start, {}, validation, held, progress)
    except KeyboardInterrupt:
        results["interrupted"] = True
        if not fitter.has_stepped:
            raise
        model = model or fitter.model()
    if is_learned:  # a network has no physical figures
        unfitted = [name for name in cases[0].rig.joint_names if name not in fitter.joints]
        results |= {"start": recipe.start.name, "not_fitted": unfitted}
    else:
        results |= Findings(fitter, model, recipe.start, cases[0]).results()
    assert model.fitted is not None
    return model.model_copy(
        update={"name": name, "fitted": model.fitted.model_copy(update={"results": results})}
    )


def learner_class() -> type[Fitter]:
    """Only training needs the extra `learn`."""
    try:
        from so_bench.fit.learner import Learner
    except ModuleNotFoundError as error:
        raise BenchError(f"training needs {error.name}, {LEARN_EXTRA}") from None
    return Learner


def is_worse(held_out: dict[str, Any], start: ServoModel) -> bool:
    ours, theirs = (
        held_out["models"][name]["following_mae_deg"] for name in ("fitted", _label(start))
    )
    return None not in (ours, theirs) and ours > theirs


def _label(start: ServoModel) -> str:
    return "start" if start.name == "fitted" else start.name


def _without_assumed_ramp(case: Case) -> Case:
    """A ramp that one fit found belongs to that model. Other models must not inherit it."""
    fitted = case.model.fitted
    if fitted is None or fitted.assumed_ramp is None:
        return case
    usual = fitted.model_copy(update={"assumed_ramp": (Settings.assumed(1).ramp[0], 1)})
    return case.with_model(case.model.model_copy(update={"fitted": usual}))


def _two_factors_suffice(cases: Sequence[Case], counts: Sequence[Bools], recipe: Recipe) -> bool:
    """Whether the start model, rescaled, leaves only the encoder's rounding to fit."""
    stride = math.ceil(sum(case.recording.time_s[-1] for case in cases) / _PROBED_S)
    probe = replace(recipe, rung="scales", without=("per_joint",))
    try:
        fitter = Fitter(cases[::stride], counts[::stride], probe, lambda *_: None)
        fitter.run()
    except BenchError:  # too little data in these few, or the start model blows up
        return False
    return fitter.solution.error_rad < _ROUNDING_RAD


def _compare(
    model: ServoModel,
    start: ServoModel,
    constant_rad: dict[str, float],
    cases: Sequence[Case],
    held: Sequence[Bools],
    progress: Progress,
) -> dict[str, Any]:
    default = typical_default(cases)
    others = {each.name: each for each in (default, load_model("stock"))}
    others[_label(start)] = start
    figures: dict[str, list[dict[str, Any]]] = {name: [] for name in ("fitted", *others)}
    names = cases[0].rig.joint_names
    constant = np.array([constant_rad.get(name, np.nan) for name in names])
    constant_sum_rad = np.zeros(len(names))
    for k, (case, mask) in enumerate(zip(cases, held, strict=True)):
        progress("judging", k / len(cases), math.nan)
        if not mask.any():
            continue
        result = replay_case(case.with_model(model), band=True, counts=mask)
        figures["fitted"].append(result.figures)
        scores = band.interval_score(case.recording.position - result.shadow_rad, constant)
        constant_sum_rad += np.where(result.scored & mask[:, None], scores, 0).sum(axis=0)
        for name, other in others.items():
            try:
                other_case = _without_assumed_ramp(case).with_model(other)
                figures[name].append(replay_case(other_case, counts=mask).figures)
            except UnstableError:  # another model's failure must not cost the fit
                figures[name].append(Score(case.rig, unstable=True).figures())
    models = {name: combine(each) for name, each in figures.items()}
    for name, total_rad in zip(names, constant_sum_rad, strict=True):
        if row := models["fitted"]["joints"].get(name):
            is_known = row["scored_samples"] and math.isfinite(total_rad)
            row["constant_band_score_deg"] = (
                math.degrees(total_rad / row["scored_samples"]) if is_known else None
            )
    return {"models": models, "default": default.name}
