"""`so-bench report`."""

from pathlib import Path
from typing import Annotated

import typer

from so_bench.cli import options as opt
from so_bench.cli.output import Output
from so_bench.reading import RigOptions
from so_bench.report.page_path import check_page_path
from so_bench.report.subject import Arguments, page_for
from so_bench.saving import save


def report(
    subject: Annotated[
        Path,
        typer.Argument(
            metavar="INPUT",
            help="A recording, a model file, a gate's folder, or a folder of recordings or gates.",
        ),
    ],
    out: Annotated[Path, typer.Option("--out", metavar="FILE.html", help="The page to write.")],
    rig: opt.OptionalRig = "",
    model: opt.Model = "",
    supply: opt.Supply = None,
    gains: opt.Gains = "",
    calibration: opt.Calibration = "",
    arm: opt.Arm = "",
    states: opt.States = "",
    commands: opt.Commands = None,
    acceleration: opt.Acceleration = None,
    speed: opt.Speed = None,
) -> None:
    """Plot a recording, a fit or a gate on one HTML page.

    The page is one file, and works offline.

    \b
    Example:
      so-bench report bags/first --out first.html
    """
    check_page_path(out, [subject, *(Path(each) for each in (rig, model, calibration) if each)])
    output = Output()
    options = RigOptions.of(
        rig, calibration, supply, gains, arm, states, commands, acceleration, speed
    )
    with output.progress() as progress:
        page = page_for(
            subject,
            Arguments(model=model, **options._asdict()),
            warn=lambda text: output.note(f"warning: {text}"),
            track=lambda inputs: progress.track(inputs, description="reading"),
        )
    save(out, page)
    output.note(f"Wrote {out} ({len(page) / 1e3:,.0f} kB).")
