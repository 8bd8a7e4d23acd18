"""`so-bench export`."""

from pathlib import Path
from typing import Annotated

import typer

from so_bench import api
from so_bench.cli import options as opt
from so_bench.cli.output import Output
from so_bench.export.job import FORMATS
from so_bench.reading import RigOptions


def export(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="A shipped model's name, or a model file.")
    ],
    file_format: Annotated[
        str, typer.Option("--format", metavar="|".join(FORMATS), help="What to write.")
    ],
    out: Annotated[Path, typer.Option("--out", metavar="FILE", help="Where to write it.")],
    into: Annotated[
        Path | None,
        typer.Option(
            "--into", metavar="FILE.xml", help="For mjcf: copy this file, with its servos changed."
        ),
    ] = None,
    rig: Annotated[
        str,
        typer.Option(
            "--rig", metavar="R", help="By default the kind it was fitted on, else so101."
        ),
    ] = "",
    joint: Annotated[
        str, typer.Option("--joint", metavar="J", help="For bam: this joint's own servo.")
    ] = "",
    supply: opt.Supply = None,
    gains: opt.Gains = "",
    calibration: opt.Calibration = "",
    as_json: opt.Json = False,
) -> None:
    """Hand a model to other tools, and measure the accuracy that loses."""
    output = Output(as_json)
    options = RigOptions(rig, calibration, supply, gains)._asdict()
    with output.notes():
        result = api.export(model, file_format, out, joint=joint, into=into, **options)
    output.line(f"Wrote {out}: {result.description}.")
    if result.loss_deg is not None:
        output.line(
            f"On the sweep `gate` it is {result.loss_deg:.3f}° from the full model, on average."
        )
    output.json(result.as_json())
