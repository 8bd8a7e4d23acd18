"""`so-bench baseline`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from so_bench import api
from so_bench.cli import options as opt
from so_bench.cli.output import Output, describe_source
from so_bench.gate.verdict import quantity
from so_bench.reading import RigOptions


def baseline(
    inputs: Annotated[
        list[Path], typer.Argument(metavar="INPUT...", help="Good runs, or folders of them.")
    ],
    out: Annotated[Path, Option("--out", metavar="FILE", help="The baseline to write.")],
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
    as_json: opt.Json = False,
) -> None:
    """Make a gate's limits from a few runs of a healthy rig.

    It also prints the smallest fault that those limits should catch. Give the file to `so-bench
    gate --baseline`.

    \b
    Example:
      so-bench baseline good_runs --out baseline.yaml
    """
    output = Output(as_json)
    options = RigOptions.of(
        rig, calibration, supply, gains, arm, states, commands, acceleration, speed
    )._asdict()
    with output.following("making the baseline") as progress:
        result = api.baseline(inputs, out, model=model, progress=progress, **options).as_json()
    _print_smallest_faults(result["detects"], output)
    about = f"{describe_source(result['source'])}; model {result['model']}"
    output.line(f"baseline: {out} ({len(result['runs'])} runs; {about})")
    output.json(result)


def _print_smallest_faults(faults: list[dict[str, Any]], output: Output) -> None:
    cells = {}
    for fault in faults:
        cell = "unseen" if fault["size"] is None else quantity(fault["size"], fault["unit"])
        cells[fault["joint"], fault["kind"]] = cell
    joints = list(dict.fromkeys(joint for joint, _ in cells if joint))
    kinds = list(dict.fromkeys(kind for joint, kind in cells if joint))
    output.line("The smallest faults that these limits detect:")
    rows = ([joint, *(cells.get((joint, kind), "-") for kind in kinds)] for joint in joints)
    output.table(("joint", *kinds), rows)
    output.line(", ".join(f"{kind} {cell}" for (joint, kind), cell in cells.items() if not joint))
    if "slip" not in kinds:
        output.line("A slipped horn is not tested: these runs touch no stop or datum.")
