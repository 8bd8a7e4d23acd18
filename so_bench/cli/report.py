"""`so-bench report`."""

from pathlib import Path
from typing import Annotated

import typer

from so_bench.cli import options as opt
from so_bench.cli.output import Output
from so_bench.errors import FileError
from so_bench.reading import RigOptions
from so_bench.report.subject import Arguments, page_for
from so_bench.saving import can_save, save


def report(
    subject: Annotated[
        Path,
        typer.Argument(
            metavar="INPUT",
            help="A recording or a folder of them, a model file, or a gate's folder or gate.json.",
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
    """Write one HTML page that works offline, for a recording, a fit or a gate."""
    _check_out(out, [subject, *(Path(each) for each in (rig, model, calibration) if each)])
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


def _check_out(out: Path, inputs: list[Path]) -> None:
    """Before the work. An older page may be replaced, but no other kind of file."""
    try:
        if not can_save(out):
            raise FileError(f"cannot write a file at {out}; give --out a name like report.html")
        if not out.is_file():
            return
        with out.open("rb") as stream:
            head = stream.read(64)
        is_input = any(out.resolve().is_relative_to(each.expanduser().resolve()) for each in inputs)
    except OSError as error:
        raise FileError(f"cannot write {out}: {error.strerror}") from None
    is_page = head.lower().startswith(b"<!doctype html")
    if is_input and not is_page:
        raise FileError(f"{out} is part of the input; choose another --out")
    if head and not is_page and out.suffix.lower() not in (".html", ".htm"):
        raise FileError(f"{out} exists and is not a page; choose another --out")
