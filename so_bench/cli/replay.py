"""`so-bench replay`."""

from pathlib import Path
from typing import Annotated

import typer

from so_bench.cli import options as opt


def replay(
    inputs: opt.Inputs,
    rig: opt.OptionalRig = "",
    model: opt.Model = "",
    csv: Annotated[
        Path | None,
        typer.Option(
            "--csv", metavar="DIR", help="Write goal, position and shadow, a file a recording."
        ),
    ] = None,
    live: Annotated[
        bool, typer.Option("--live", help="Play through the ROS graph, at the recorded pace.")
    ] = False,
    band: Annotated[
        bool, typer.Option("--band", help="Also run the band's ensemble, and score it.")
    ] = False,
    out: opt.Out = None,
    supply: opt.Supply = None,
    gains: opt.Gains = "",
    calibration: opt.Calibration = "",
    namespace: opt.Namespace = "bench",
    network: opt.Network = False,
    remote: opt.Remote = False,
    rviz: opt.Rviz = False,
    plotjuggler: opt.PlotJuggler = False,
    as_json: opt.Json = False,
) -> None:
    """Run the shadow over recordings, and print how far off it is."""
    from so_bench.cli.replaying import replay_all
    from so_bench.errors import BenchError
    from so_bench.recording.case import CaseMaker
    from so_bench.ros.runtime.graph import Options

    if out and not live:
        raise BenchError("--out names the bag of a --live replay; for tables, use --csv DIR")
    if (network or remote or rviz or plotjuggler) and not live:
        raise BenchError("--network, --remote, --rviz and --plotjuggler need --live")
    maker = CaseMaker.of_options(rig, calibration, model, supply, gains)
    graph = Options(
        "replay",
        rig=rig,
        model=model,
        out=str(out or ""),
        supply=supply or 0.0,
        gains=gains,
        calibration=calibration,
        namespace=namespace,
        network=network,
        remote=remote,
        rviz=rviz,
        plotjuggler=plotjuggler,
    )
    raise typer.Exit(replay_all(inputs, maker, csv, graph if live else None, as_json, band=band))
