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
        str,
        typer.Argument(
            metavar="MODEL",
            help="A file from `so-bench fit`, or the name of a shipped model or of a rig from "
            "`so-bench setup`.",
        ),
    ],
    file_format: Annotated[
        str,
        typer.Option(
            "--format",
            metavar="|".join(FORMATS),
            help="mjcf: a MuJoCo file. urdf: a URDF with damping, friction and link masses. bam: "
            "parameters for better-actuator-models. ranges: JSON ranges to randomise over in "
            "training. onnx: a model fitted with --rung net or delta.",
        ),
    ],
    out: Annotated[Path, typer.Option("--out", metavar="FILE", help="The file to write.")],
    into: Annotated[
        Path | None,
        typer.Option(
            "--into",
            metavar="FILE.xml",
            help="With --format mjcf: copy this MJCF of yours, and change only its servos' "
            "parameters.",
        ),
    ] = None,
    rig: Annotated[
        str,
        typer.Option(
            "--rig",
            metavar="R",
            help="The robot to export. Default: the kind that the model was fitted on, or else "
            "so101.",
        ),
    ] = "",
    joint: Annotated[
        str,
        typer.Option(
            "--joint",
            metavar="J",
            help="With --format bam: export this joint's parameters instead of the shared ones.",
        ),
    ] = "",
    supply: Annotated[
        float | None,
        typer.Option(
            "--supply", metavar="VOLTS", help="The supply to export for. Default: the model's."
        ),
    ] = None,
    gains: Annotated[
        str,
        typer.Option(
            "--gains",
            metavar="P,I,D",
            help="The gains to export for. Default: the fit's, or else LeRobot's.",
        ),
    ] = "",
    calibration: opt.Calibration = "",
    as_json: opt.Json = False,
) -> None:
    """Export a model for another simulator.

    It says what the format leaves out. For mjcf and bam it also measures how far the export is
    from the full model. The supply and the gains are built into the file.

    \b
    Example:
      so-bench export my_arm.json --format mjcf --into scene.xml --out fitted.xml
    """
    output = Output(as_json)
    options = RigOptions(rig, calibration, supply, gains)._asdict()
    with output.notes():
        result = api.export(model, file_format, out, joint=joint, into=into, **options)
    output.line(f"Wrote {out}: {result.description}.")
    if result.loss_deg is not None:
        output.line(
            f"On the sweep `gate`, the export is {result.loss_deg:.3f}° from the full model, on "
            "average."
        )
    output.json(result.as_json())
