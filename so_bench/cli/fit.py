"""`so-bench fit`."""

from pathlib import Path
from typing import Annotated

import typer

from so_bench.cli import options as opt
from so_bench.cli.command import Command

_RUNG_HELP = "full; the simpler pd, dc, m1 … m6; or scales: two factors, on gain and friction."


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
            help="Judge on these. By default a fifth of the input is held out.",
        ),
    ] = None,
    rung: Annotated[str, typer.Option("--rung", metavar="NAME", help=_RUNG_HELP)] = "full",
    without: Annotated[
        str,
        typer.Option(
            "--without", metavar="EFFECTS", help="Effects to leave out, like backlash,ramp."
        ),
    ] = "",
    model: Annotated[
        str,
        typer.Option(
            "--model",
            metavar="M",
            help="Where to start, and the priors' centre. By default the shipped one.",
        ),
    ] = "",
    supply: opt.Supply = None,
    gains: opt.Gains = "",
    calibration: opt.Calibration = "",
    seed: Annotated[
        int,
        typer.Option("--seed", metavar="N", min=0, help="Picks the starts, and what is held out."),
    ] = 0,
    as_json: opt.Json = False,
) -> None:
    """Fit a servo model to recordings, for `--model FILE`. Ctrl-C keeps the best so far."""
    from so_bench.cli.fitting import FitRequest, run_fit
    from so_bench.recording.case import CaseMaker

    maker = CaseMaker.of_options(rig, calibration, model, supply, gains)
    effects = tuple(each.strip().lower() for each in without.split(",") if each.strip())
    run_fit(
        FitRequest(inputs, validate or [], maker, model, rung.lower(), effects, seed, out), as_json
    )
