"""`so-bench gate`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from so_bench.cli import options as opt


def gate(
    rig: opt.OptionalRig = "",
    port: Annotated[str, Option("--port", metavar="DEV", help="The servos' serial port.")] = "",
    virtual: Annotated[
        bool,
        Option("--virtual", help="Test a virtual rig: the gate's own, or the one behind --port."),
    ] = False,
    bag: Annotated[
        Path | None,
        Option("--bag", metavar="INPUT", help="Judge a recording instead, or a folder of them."),
    ] = None,
    limits: Annotated[
        Path | None, Option("--limits", metavar="FILE", help="Outranks the baseline's limits.")
    ] = None,
    baseline: Annotated[
        Path | None, Option("--baseline", metavar="FILE", help="From `so-bench baseline`.")
    ] = None,
    model: opt.Model = "",
    sweep: Annotated[
        str,
        Option("--sweep", metavar="S", help="At most 60 s. By default the baseline's, or gate."),
    ] = "",
    junit: Annotated[
        Path | None, Option("--junit", metavar="FILE", help="Also write the JUnit XML here.")
    ] = None,
    out: Annotated[
        Path | None,
        Option("--out", metavar="DIR", help="For the results. A run's default is under gates/."),
    ] = None,
    rate: Annotated[
        float | None, Option("--rate", metavar="HZ", help="By default the baseline's, or 100.")
    ] = None,
    calibration: opt.Calibration = "",
    supply: opt.Supply = None,
    gains: opt.Gains = "",
    namespace: opt.Namespace = "bench",
    rviz: opt.Rviz = False,
    plotjuggler: opt.PlotJuggler = False,
    yes: opt.Yes = False,
    seed: opt.Seed = 0,
    fault: opt.Faults = None,
    realtime: opt.Realtime = False,
    pin: opt.Pin = None,
    as_json: opt.Json = False,
) -> None:
    """Judge a rig, and say what changed. Exits 0 for a pass, 1 for a fail, 2 if it cannot test."""
    from so_bench.cli.gate_request import GateRequest
    from so_bench.cli.gating import run_gate
    from so_bench.ros.runtime.graph import Options

    graph = Options(
        "sweep",
        rig=rig,
        port=port,
        sweep=sweep,
        model=model,
        calibration=calibration,
        namespace=namespace,
        rviz=rviz,
        plotjuggler=plotjuggler,
        yes=yes,
        seed=seed,
        fault=tuple(fault or ()),
        realtime=realtime,
        pin=-1 if pin is None else pin,
    )
    request = GateRequest(graph, virtual, rate, bag, supply, gains, limits, baseline, junit, out)
    raise typer.Exit(run_gate(request, as_json))
