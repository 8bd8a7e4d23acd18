"""From a user's recordings and options to a fitted model: what is checked, assumed and told."""

import math
from collections import Counter
from collections.abc import Sequence

from so_bench.errors import BenchError
from so_bench.files import unknown
from so_bench.fit import unknowns
from so_bench.fit.fitter import Recipe
from so_bench.fit.job import LEARNED_RUNGS, fit_model, is_worse, learner_class
from so_bench.model.parameters import ServoModel
from so_bench.notes import Progress, log, with_counts
from so_bench.recording.case import Case, typical_default
from so_bench.replay import estimated_from
from so_bench.results import Model


def check_rung(rung: str, without: Sequence[str]) -> None:
    if rung in LEARNED_RUNGS:
        if without:
            raise BenchError(f"the rung {rung} has no effects to leave out; remove --without")
        learner_class()  # now, rather than after reading the recordings
        return
    if rung not in unknowns.RUNGS:
        raise BenchError(unknown("rung", rung, (*unknowns.RUNGS, *LEARNED_RUNGS)))
    unknowns.chosen(rung, without)  # raises for an effect that it does not know
    in_rung = set(unknowns.chosen(rung, ()))
    for effect in without:
        is_absent = in_rung.isdisjoint(unknowns.EFFECTS[effect]) and effect != "per_joint"
        if is_absent and rung != "full":
            log.warning(f"ignored --without {effect}: the rung {rung} lacks it")


def fit_cases(
    cases: list[Case],
    validation: list[Case],
    start: ServoModel | None,
    rung: str,
    without: tuple[str, ...],
    seed: int,
    progress: Progress,
) -> Model:
    fitted_on = {(case.recording.path.resolve(), case.recording.name) for case in cases}
    for each in (case.recording for case in validation):
        if (each.path.resolve(), each.name) in fitted_on:
            raise BenchError(
                f"{each.path} is both an input and in --validate, so it would prove nothing; give "
                "it as only one of them"
            )
    if len({(case.rig.design, case.rig.joint_names) for case in cases + validation}) > 1:
        raise BenchError("the recordings are of different kinds of rig; fit each kind on its own")
    notes = _notes(cases + validation)
    for note in notes:
        log.info(note)
    start = start or typical_default(cases)
    if start.network:
        raise BenchError(
            f"{start.name} is {start.network.kind}, and a fit starts only from a physical model; "
            "give one as --model, or leave out --model"
        )
    if start.law == "pd" and rung not in ("pd", "scales", *LEARNED_RUNGS):
        raise BenchError(
            f"{start.name} is a PD actuator with no motor, so the rung {rung} cannot start from "
            "it; leave out --model"
        )

    if rung == "net" or (rung == "delta" and start.law == "pd"):
        _warn_of_mixed_gains(cases)

    def show(stage: str, share: float, error_rad: float) -> None:
        error = "" if math.isnan(error_rad) else f", {math.degrees(error_rad):.3f}°"
        progress(stage + error, min(share, 0.99))

    model = fit_model(cases, validation, Recipe(start, rung, without, seed), "fitted", show)
    assert model.fitted is not None
    results = model.fitted.results
    models = results.get("held_out", {}).get("models", {})
    figures = models.get("fitted", {"mae_deg": None, "joints": {}})
    default = models.get(results.get("held_out", {}).get("default"), {}).get("following_mae_deg")
    if results["kept_start"]:
        log.warning(
            f"the fit did worse on the held-out data than {start.name}, so {start.name} is kept "
            "unchanged"
        )
    elif rung == "delta" and models and is_worse(results["held_out"], start):
        log.warning(f"{start.name} does better on the held-out data without the delta")
    elif rung in ("full", "net") and default and (figures["following_mae_deg"] or 0) > default:
        log.warning(
            "the default does better on the held-out data than this fit; record more, or more "
            "varied, motion"
        )
    estimated = dict.fromkeys(
        "start model" if each == "model" else each
        for case in validation or cases
        for each in estimated_from(case)
    )
    content = figures | results | {"source": model.fitted.source, "notes": notes}
    content["estimated"] = list(estimated)
    return Model(figures["mae_deg"], results["interrupted"], model, _json=content)


def _warn_of_mixed_gains(cases: Sequence[Case]) -> None:
    settings = {each for case in cases for each in case.recording.settings or ()}
    if len({(each.p, each.i, each.d) for each in settings}) > 1:
        log.warning(
            "the recordings are at several gains, and a network learns one set; fit only those "
            "at the gains that you will use"
        )


def _notes(cases: Sequence[Case]) -> list[str]:
    # The shadow's own choice of model plays no part in a fit.
    texts = (note for case in cases for note in case.recording.notes)
    counts = Counter(note for note in texts if "--model" not in note and "extrapolated" not in note)
    notes = with_counts(counts.items(), len(cases))
    if dropped := sum(int((~case.recording.valid).sum()) for case in cases):
        notes.append(f"left out {dropped} invalid samples in all")
    return notes
