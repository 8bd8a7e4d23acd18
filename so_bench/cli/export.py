"""`so-bench export`."""

import importlib
from pathlib import Path
from typing import Annotated

import typer

from so_bench.cli import options as opt
from so_bench.errors import BenchError

_FORMATS = ("mjcf", "urdf", "bam", "ranges")


def export(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="A shipped model's name, or a model file.")
    ],
    file_format: Annotated[
        str, typer.Option("--format", metavar="|".join(_FORMATS), help="What to write.")
    ],
    out: Annotated[Path, typer.Option("--out", metavar="FILE", help="Where to write it.")],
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
    from so_bench.cli.output import Output, describe_source, save
    from so_bench.export.subject import Subject
    from so_bench.files import unknown
    from so_bench.model.parameters import load_model
    from so_bench.recording.case import check_supply, ignored_by, parse_gains
    from so_bench.rig.load import load_rig
    from so_bench.state import Settings

    output, file_format = Output(as_json), file_format.lower()
    if file_format not in _FORMATS:
        raise BenchError(unknown("format", file_format, _FORMATS))
    loaded = load_model(model)
    if out.exists() and Path(model).exists() and out.samefile(model):
        raise BenchError(f"{out} is the model itself; choose another --out")
    machine = load_rig(
        rig or (loaded.fitted.rig if loaded.fitted else "so101"), calibration or None, driven=False
    )
    if joint and (file_format != "bam" or joint not in machine.joint_names):
        raise BenchError(
            f"--joint goes with --format bam, and takes one of {', '.join(machine.joint_names)}"
        )
    pid = parse_gains(gains) or loaded.usual_gains()
    settings = loaded.assumed_settings(Settings.assumed(len(machine.joints), pid))
    subject = Subject(loaded, machine, settings, check_supply(supply) or loaded.supply_v, joint)
    result = importlib.import_module(f"so_bench.export.{file_format}").export(subject)
    save(out, result.text)

    for caveat in loaded.caveats(subject.supply_v, [settings], machine.design):
        output.note(f"warning: {caveat}")
    for note in (*ignored_by(loaded, gains=gains), *result.notes):
        output.note(f"note: {note}")
    origin = (
        f", fitted on a {describe_source('virtual')}"
        if loaded.fitted and loaded.fitted.source == "virtual"
        else ""
    )
    output.line(
        f"Wrote {out}: {loaded.name}{origin}, on the {machine.name} "
        f"at {subject.supply_v:g} V and P = {pid[0]}."
    )
    if result.loss_deg is not None:
        output.line(
            f"On the sweep `gate` it is {result.loss_deg:.3f}° from the full model, on average."
        )
    output.json(
        {"out": str(out), "format": file_format, "loss_deg": result.loss_deg, "notes": result.notes}
    )
