"""`so-bench replay`."""

import dataclasses
from pathlib import Path
from typing import Annotated

import typer

from so_bench import api
from so_bench.cli import options as opt
from so_bench.cli.output import Output, number
from so_bench.cli.supervise import supervise
from so_bench.errors import BenchError
from so_bench.model.score import Figures
from so_bench.reading import RigOptions, as_model
from so_bench.recording.case import CaseMaker
from so_bench.recording.inputs import find_inputs
from so_bench.replay import replay_case, write_csv
from so_bench.replay_summary import ReplaySummary
from so_bench.run_config import Options, configure


def replay(
    context: typer.Context,
    inputs: opt.Inputs,
    rig: opt.OptionalRig = "",
    model: opt.Model = "",
    csv: Annotated[
        Path | None,
        typer.Option(
            "--csv",
            metavar="DIR",
            help="Write a CSV file of goal, position and shadow for each recording.",
        ),
    ] = None,
    live: Annotated[
        bool, typer.Option("--live", help="Play through the ROS graph, at the recorded pace.")
    ] = False,
    band: Annotated[
        bool,
        typer.Option("--band", help="Also say how often the error stays inside the model's band."),
    ] = False,
    out: opt.Out = None,
    supply: opt.Supply = None,
    gains: opt.Gains = "",
    calibration: opt.Calibration = "",
    arm: opt.Arm = "",
    states: opt.States = "",
    commands: opt.Commands = None,
    acceleration: opt.Acceleration = None,
    speed: opt.Speed = None,
    namespace: opt.Namespace = "bench",  # noqa: ARG001 (read from the context)
    network: opt.Network = False,
    remote: opt.Remote = False,
    rerun: opt.Rerun = False,
    rviz: opt.Rviz = False,
    plotjuggler: opt.PlotJuggler = False,
    as_json: opt.Json = False,
) -> None:
    """Test a model on recordings, and print its error.

    The model gets the recorded commands, and its positions are compared with the recorded ones. No
    hardware is used.

    \b
    Example:
      so-bench replay bags/first --model stock
    """
    if out and not live:
        raise BenchError("--out names the bag of a --live replay; for tables, use --csv DIR")
    if rerun and not live:
        raise BenchError("--rerun needs --live; to look at a recording, use `so-bench view`")
    if (network or remote or rviz or plotjuggler) and not live:
        raise BenchError("--network, --remote, --rviz and --plotjuggler need --live")
    output = Output(as_json)
    options = RigOptions.of(
        rig, calibration, supply, gains, arm, states, commands, acceleration, speed
    )
    if live:
        maker, run = options.case_maker(as_model(model)), Options.of("replay", context.params)
        with output.notes():
            figures = _replay_live(inputs, maker, csv, run, output)
    else:
        with output.following("replaying") as progress:
            result = api.replay(
                inputs, model=model, csv=csv, band=band, progress=progress, **options._asdict()
            )
        figures = result.as_json()
    for heading, parts in (("recording", figures["recordings"]), ("arm", figures["arms"])):
        if len(parts) > 1:
            rows = (
                (name, number(row["mae_deg"], 3), f"{row['scored_share']:.1%}")
                for name, row in parts.items()
            )
            output.table((heading, "mae_deg", "scored"), rows)
            output.line("")
    output.errors(figures, figures["source"], figures["model"])
    if stuck := ", ".join(figures["stuck"]):
        error = number(figures["following_mae_deg"], 3)
        output.line(f"Not following: {stuck}. The other joints' mean error is {error}°.")
    if estimated := ", ".join(figures["estimated"]):
        output.line(
            f"Estimated from the same samples, so the error may look too good: {estimated}."
        )
    output.json(figures)


def _replay_live(
    paths: list[Path], maker: CaseMaker, csv: Path | None, live: Options, output: Output
) -> Figures:
    """Each recording goes through a graph of its own. The first that fails ends the command."""
    summary = ReplaySummary()
    recordings = (
        (found, index, recording)
        for found in find_inputs(paths)
        for index, recording in enumerate(found.read(live.arm))
    )
    for count, (found, index, recording) in enumerate(recordings, 1):
        case = maker.make(recording)
        if csv is not None:
            file = csv / f"{summary.name_for(case)}.csv"
            write_csv(file, case.recording, replay_case(case).shadow_rad)
        out = f"{live.out}_{count}" if live.out and count > 1 else live.out
        graph = dataclasses.replace(live, input=str(found.path), index=index, out=out)
        exit_code, figures = supervise(configure(graph), output)
        if exit_code:
            output.json(figures)
            raise typer.Exit(exit_code)
        if figures["bag"]:
            output.line(f"bag: {figures['bag']}")
        summary.add(case, figures)
    return summary.finish()
