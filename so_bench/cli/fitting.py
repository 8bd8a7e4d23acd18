"""Loads a fit's input, shows its progress, and reports what it found."""

import math
import os
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from so_bench.cli.output import Output, describe_source, number, save
from so_bench.errors import BenchError, FileError
from so_bench.fit import unknowns
from so_bench.fit.fitter import Recipe
from so_bench.fit.job import fit_model
from so_bench.interrupts import deferred_interrupts, interruptible
from so_bench.model.parameters import ServoModel, default_model_name, load_model
from so_bench.recording.case import Case, CaseMaker
from so_bench.recording.inputs import Input, find_inputs


class FitRequest(NamedTuple):
    """The command line's options."""

    inputs: Sequence[Path]
    validate: Sequence[Path]
    maker: CaseMaker
    start: str
    rung: str
    without: tuple[str, ...]
    seed: int
    out: Path


@deferred_interrupts()  # no signal may come between a model and its file
def run_fit(request: FitRequest, as_json: bool) -> None:
    output = Output(as_json)
    try:
        with interruptible():
            model, notes = _fit(request, output)
    except KeyboardInterrupt:
        raise BenchError("interrupted before the first step, so nothing was written") from None
    save(request.out, model.model_dump_json(indent=1) + "\n")
    _report(model, request.out, notes, output)


def _fit(request: FitRequest, output: Output) -> tuple[ServoModel, list[str]]:
    unknowns.chosen(request.rung, request.without)
    in_rung = set(unknowns.chosen(request.rung, ()))
    for effect in request.without:
        is_absent = in_rung.isdisjoint(unknowns.EFFECTS[effect]) and effect != "per_joint"
        if is_absent and request.rung != "full":
            output.note(f"warning: ignored --without {effect}: the rung {request.rung} lacks it")
    found = find_inputs(request.inputs), find_inputs(request.validate)
    _check_paths(request.out, *found)
    cases, validation = (
        [request.maker.make(r) for each in inputs for r in each.read()] for inputs in found
    )
    if len({(case.rig.design, case.rig.joint_names) for case in cases + validation}) > 1:
        raise BenchError("the recordings are of different kinds of rig; fit each kind on its own")
    notes = _notes(cases + validation)
    for note in notes:
        output.note(f"note: {note}")
    supply_v = float(np.median([np.median(case.recording.supply_v) for case in cases]))  # type: ignore[arg-type]
    start = load_model(request.start or default_model_name(supply_v))
    if start.law == "pd" and request.rung not in ("pd", "scales"):
        raise BenchError(
            f"{start.name} has no motor to start the rung {request.rung} from; leave out --model"
        )

    with output.progress() as bar:
        task, last_stage = bar.add_task("fitting", total=1), ""

        def show(stage: str, share: float, error_rad: float) -> None:
            nonlocal last_stage
            error = "" if math.isnan(error_rad) else f", {math.degrees(error_rad):.3f}°"
            bar.update(task, description=f"{stage}{error}", completed=min(share, 0.99))
            if bar.disable and stage != last_stage:  # a log gets a line a stage
                output.note(f"fitting: {stage}")
            last_stage = stage

        recipe = Recipe(start, request.rung, request.without, request.seed)
        return fit_model(cases, validation, recipe, request.out.name, show), notes


def _check_paths(out: Path, inputs: Sequence[Input], validation: Sequence[Input]) -> None:
    """Now, rather than after minutes of fitting."""
    fitted_on = {each.path.resolve() for each in inputs}
    for each in validation:
        if each.path.resolve() in fitted_on:
            raise BenchError(
                f"{each.path} is both an input and in --validate, so it would prove nothing"
            )
    if out.resolve() in fitted_on | {each.path.resolve() for each in validation}:
        raise FileError(f"{out} is one of the recordings; choose another --out")
    folder = next(each for each in out.absolute().parents if each.exists())
    if out.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        raise FileError(f"cannot write a file at {out}; choose another --out")


def _notes(cases: Sequence[Case]) -> list[str]:
    # The shadow's own choice of model plays no part in a fit.
    texts = (note for case in cases for note in case.recording.notes)
    counts = Counter(note for note in texts if "--model" not in note and "extrapolated" not in note)
    notes = [f"{note} ({count} of {len(cases)} recordings)" for note, count in counts.items()]
    if dropped := sum(int((~case.recording.valid).sum()) for case in cases):
        notes.append(f"left out {dropped} invalid samples in all")
    return notes


def _report(model: ServoModel, out: Path, notes: list[str], output: Output) -> None:
    assert model.fitted is not None
    results, source = model.fitted.results, model.fitted.source
    shared = results["intervals"].get("shared", {})
    output.table(
        ("shared by all joints" if model.joints else "parameter", "value", "90 % interval"),
        (
            (name, f"{row['value']:.4g}", f"{row['low']:.3g} to {row['high']:.3g}")
            for name, row in shared.items()
        ),
    )
    if model.fitted.rung == "scales":
        output.line(f"This is {results['start']} with its gain and friction rescaled.")
    if surface := model.body.surface:
        output.line(
            f"The tip pressed on a surface at {1000 * surface.height_m:.0f} mm; the shadow has it."
        )
    wanted: dict[str, list[str]] = {}
    for each in results["unidentified"]:
        is_some = 0 < len(each["joints"]) < len(results["against_start"])
        where = f" ({', '.join(each['joints'])})" if is_some else ""
        wanted.setdefault(each["sweep"], []).append(each["name"] + where)
    if wanted:
        output.line("\nNot identified, and the sweep that would:")
    for sweep, names in wanted.items():
        output.line(f"  {sweep}: {', '.join(names)}")
    output.line("")
    output.table(
        (f"against {results['start']}", "gain ×", "friction ×"),
        (
            (name, *map(number, row.values(), (3, 3)))
            for name, row in results["against_start"].items()
        ),
    )
    models = results.get("held_out", {}).get("models", {})
    if models and models["fitted"]["mae_deg"] is not None:
        output.line(f"\nMean error in degrees on {results['held_out']['what']}:")
        _print_errors(models, output)
    if results["interrupted"]:
        output.note("warning: interrupted; the file holds the best model so far, unjudged")
    output.line(f"Wrote {out} ({describe_source(source)}; {time.process_time():.0f} CPU seconds).")
    fitted = models.get("fitted", {"mae_deg": None, "joints": {}})
    output.json(fitted | results | {"out": str(out), "source": source, "notes": notes})


def _print_errors(models: dict[str, Any], output: Output) -> None:
    rows = [
        (
            name,
            *(number(each["joints"][name]["mae_deg"], 3) for each in models.values()),
            "-" if row["band_coverage"] is None else f"{row['band_coverage']:.1%}",
            f"{number(row['band_score_deg'])} / {number(row['constant_band_score_deg'])}",
        )
        for name, row in models["fitted"]["joints"].items()
    ]
    rows.append(("mae_deg", *(number(each["mae_deg"], 3) for each in models.values()), "", ""))
    output.table(("joint", *models, "in band", "score / constant"), rows)
