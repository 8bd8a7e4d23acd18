"""`so-bench fit`."""

import time
from pathlib import Path
from typing import Annotated, Any

import typer

from so_bench import api
from so_bench.cli import options as opt
from so_bench.cli.command import Command
from so_bench.cli.output import Output, describe_source, number
from so_bench.errors import BenchError, FileError
from so_bench.interrupts import deferred_interrupts, interruptible
from so_bench.reading import RigOptions
from so_bench.recording.inputs import find_inputs
from so_bench.saving import can_save

_RUNG_HELP = (
    "The kind of model: full (every effect); pd (a PD actuator), dc (a motor) or m1 to m6 (BAM's "
    "friction models); scales (only rescale the gain and friction of --model); net (an actuator "
    "network); or delta (a learned correction to the goals, on top of --model). net and delta need "
    "the extra `learn`."
)
_WITHOUT_HELP = (
    "Effects to leave out, separated by commas: ramp (the acceleration limit), derivative (the D "
    "term), dead_band, startup_force, command_delay, read_delay, supply_sag, coast_braking "
    "(braking with torque off), backlash, links (masses, payload and joint zeros), surface (a "
    "table that the tool pressed on) or per_joint (separate parameters for each joint)."
)


class FitCommand(Command):
    """Lets `--validate` take several inputs, as a shell's `*` gives them."""

    def parse_args(self, ctx: typer.Context, args: list[str]) -> list[str]:  # type: ignore[override]
        spelt_out: list[str] = []
        is_listing = False
        for word in args:
            if word.startswith("-"):
                is_listing = word.partition("=")[0] == "--validate"
            elif is_listing and spelt_out[-1] != "--validate":
                spelt_out.append("--validate")
            spelt_out.append(word)
        return super().parse_args(ctx, spelt_out)


def fit(
    inputs: opt.Inputs,
    out: Annotated[Path, typer.Option("--out", metavar="FILE", help="The model file to write.")],
    rig: opt.OptionalRig = "",
    validate: Annotated[
        list[Path] | None,
        typer.Option(
            "--validate",
            metavar="INPUT...",
            help="Recordings of the same arm to test the model on. They are not fitted. Default: "
            "a fifth of the input is held out for that.",
        ),
    ] = None,
    rung: Annotated[str, typer.Option("--rung", metavar="NAME", help=_RUNG_HELP)] = "full",
    without: Annotated[
        str,
        typer.Option("--without", metavar="EFFECTS", help=_WITHOUT_HELP),
    ] = "",
    model: Annotated[
        str,
        typer.Option(
            "--model",
            metavar="M",
            help="The model to start from. Parameters that the recordings say little about stay "
            "near it. Default: the model from `so-bench setup`, or else the shipped one.",
        ),
    ] = "",
    supply: opt.Supply = None,
    gains: opt.Gains = "",
    calibration: opt.Calibration = "",
    arm: opt.Arm = "",
    states: opt.States = "",
    commands: opt.Commands = None,
    acceleration: opt.Acceleration = None,
    speed: opt.Speed = None,
    seed: Annotated[
        int,
        typer.Option(
            "--seed",
            metavar="N",
            min=0,
            help="The seed that chooses the held-out data and the stretches that are fitted.",
        ),
    ] = 0,
    as_json: opt.Json = False,
) -> None:
    """Fit a servo model to recordings.

    It prints the model's error on data that it was not fitted to, and each joint's stiffness,
    friction, delay, backlash and top speed with 90 % intervals. Other commands take the result as
    --model FILE. Ctrl-C stops early and keeps the best model so far. No hardware is used.

    \b
    Example:
      so-bench fit path/to/data_set --out my_arm.json
    """
    output = Output(as_json)
    with deferred_interrupts():  # no signal may come between a model and its file
        try:
            with interruptible(), output.following("fitting", log_stages=True) as progress:
                _check_out(out, inputs + (validate or []))
                fitted = api.fit(
                    inputs,
                    validate=validate,
                    rung=rung,
                    without=without,
                    model=model,
                    seed=seed,
                    progress=progress,
                    **RigOptions.of(
                        rig, calibration, supply, gains, arm, states, commands, acceleration, speed
                    )._asdict(),
                )
        except KeyboardInterrupt:
            raise BenchError("interrupted before the first step, so nothing was written") from None
        fitted.save(out)
        _print_fit(fitted, out, output)


def _check_out(out: Path, inputs: list[Path]) -> None:
    """Now, rather than after minutes of fitting."""
    if out.resolve() in {each.path.resolve() for each in find_inputs(inputs)}:
        raise FileError(f"{out} is one of the recordings; choose another --out")
    if not can_save(out):
        raise FileError(f"cannot write a file at {out}; choose another --out")


def _print_fit(fitted: api.Model, out: Path, output: Output) -> None:
    model, results = fitted._model, fitted.as_json()
    assert model.fitted is not None
    if fitted.mae_deg is not None:
        _print_errors(results["held_out"], output)
        if estimated := ", ".join(results["estimated"]):
            output.line(
                f"Estimated from the held-out samples too: {estimated}. That can flatter the error."
            )
    print_figures(results, output)
    if model.network:
        on_top = f" on top of {results['start']}" if model.network.output == "delta" else ""
        output.line(f"This is {model.network.kind}{on_top}.")
    if results["kept_start"]:
        output.line(f"This is {results['start']}, unchanged. To improve on it, record more motion.")
    elif model.fitted.rung == "scales":
        output.line(f"This is {results['start']} with its gain and friction rescaled.")
    if surface := model.body.surface:
        output.line(
            f"The tip pressed on a surface at {1000 * surface.height_m:.0f} mm, so the model "
            "includes that surface."
        )
    if results["interrupted"]:
        output.note(
            "warning: interrupted; the file holds the best model so far, whose error was not "
            "measured"
        )
    source = describe_source(results["source"])
    output.line(f"Wrote {out} ({source}; {time.process_time():.0f} CPU seconds).")
    if model.network:
        output.line("`so-bench export --format onnx` exports it for another simulator.")
    else:
        output.line("`so-bench report` shows the raw parameters in that file.")
    output.json(results | {"out": str(out)})


def _print_errors(held_out: dict[str, Any], output: Output) -> None:
    models, default = held_out["models"], held_out["default"]
    ours, theirs = (number(models[name]["following_mae_deg"], 3) for name in ("fitted", default))
    stuck = "".join(
        f"without {name}, which does not follow; " for name in models["fitted"]["stuck"]
    )
    share = models["fitted"]["scored_share"]
    output.line(
        f"Held-out error {ours}°, against {theirs}° for the default, {default} "
        f"({stuck}{held_out['what']}; {share:.1%} of their samples scored).\n"
    )
    rows = [
        (
            name,
            *(number(each["joints"][name]["mae_deg"], 3) for each in models.values()),
            f"{row['scored_share']:.1%}",
            "-" if row["band_coverage"] is None else f"{row['band_coverage']:.1%}",
        )
        for name, row in models["fitted"]["joints"].items()
    ]
    rows.append(("mae_deg", *(number(each["mae_deg"], 3) for each in models.values()), "", ""))
    output.table(("mean error °", *models, "scored", "in band"), rows)


def print_figures(results: dict[str, Any], output: Output) -> None:
    from so_bench.report.fit_results import describe_figures

    headings, rows, notes = describe_figures(results)
    output.line("")
    # A unit or an interval goes on a line of its own, so that the table fits 80 columns.
    if rows:
        output.table(
            ["\n".join(each.rsplit(" ", 1)) for each in headings],
            ([name, *(c.replace(" (", "\n").rstrip(")") for c in cells)] for name, *cells in rows),
        )
    for note in notes:
        output.line(note)
