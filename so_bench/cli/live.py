"""`so-bench sweep`, `run` and `follow`."""

from typing import Annotated

import typer

from so_bench.cli import options as opt
from so_bench.interrupts import uninterrupted


def sweep(
    rig: opt.Rig,
    port: opt.Port = "",
    sweep: Annotated[
        str,
        typer.Option(
            "--sweep",
            metavar="S",
            help="quick, gate, identify; a measurement: step, frequency, backlash, friction, "
            "stiffness, inertia, heating, gripper, touch; or a sweep file.",
        ),
    ] = "quick",
    rate: opt.Rate = 100.0,
    model: opt.Model = "",
    out: opt.Out = None,
    calibration: opt.Calibration = "",
    namespace: opt.Namespace = "bench",
    network: opt.Network = False,
    remote: opt.Remote = False,
    rviz: opt.Rviz = False,
    plotjuggler: opt.PlotJuggler = False,
    yes: opt.Yes = False,
    seed: opt.Seed = 0,
    fault: opt.Faults = None,
    adapter_latency: opt.AdapterLatency = 1.0,
    realtime: opt.Realtime = False,
    pin: opt.Pin = None,
    dry_run: Annotated[
        bool,
        typer.Option("--dry-run", help="Only run the sweep in the model, and print the result."),
    ] = False,
    as_json: opt.Json = False,
) -> None:
    """Run a rig through a sweep, shadow it, and record a bag."""
    with uninterrupted():
        from so_bench.cli.supervise import drive, print_dry_run
        from so_bench.ros.runtime.graph import Options

    options = Options(
        "sweep",
        rig=rig,
        port=port,
        sweep=sweep,
        rate=rate,
        model=model,
        out=str(out or ""),
        calibration=calibration,
        namespace=namespace,
        network=network,
        remote=remote,
        rviz=rviz,
        plotjuggler=plotjuggler,
        yes=yes,
        seed=seed,
        fault=tuple(fault or ()),
        adapter_latency=adapter_latency,
        realtime=realtime,
        pin=-1 if pin is None else pin,
    )
    raise typer.Exit((print_dry_run if dry_run else drive)(options, as_json))


def run(
    rig: opt.Rig,
    port: opt.Port = "",
    rate: opt.Rate = 100.0,
    model: opt.Model = "",
    out: opt.Out = None,
    calibration: opt.Calibration = "",
    namespace: opt.Namespace = "bench",
    network: opt.Network = False,
    remote: opt.Remote = False,
    rviz: opt.Rviz = False,
    plotjuggler: opt.PlotJuggler = False,
    yes: opt.Yes = False,
    seed: opt.Seed = 0,
    fault: opt.Faults = None,
    adapter_latency: opt.AdapterLatency = 1.0,
    realtime: opt.Realtime = False,
    pin: opt.Pin = None,
    avoid_collisions: Annotated[
        bool,
        typer.Option(
            "--avoid-collisions",
            help="Stop short of the table and of the arm itself. Otherwise you are only warned.",
        ),
    ] = False,
    as_json: opt.Json = False,
) -> None:
    """Follow the topics `command` and `joint_trajectory` until Ctrl-C, shadowing and recording."""
    with uninterrupted():
        from so_bench.cli.supervise import drive
        from so_bench.ros.runtime.graph import Options

    options = Options(
        "run",
        rig=rig,
        port=port,
        rate=rate,
        model=model,
        out=str(out or ""),
        calibration=calibration,
        namespace=namespace,
        network=network,
        remote=remote,
        rviz=rviz,
        plotjuggler=plotjuggler,
        yes=yes,
        seed=seed,
        fault=tuple(fault or ()),
        adapter_latency=adapter_latency,
        realtime=realtime,
        pin=-1 if pin is None else pin,
        avoid_collisions=avoid_collisions,
    )
    raise typer.Exit(drive(options, as_json))


def follow(
    out: opt.Out = None,
    namespace: opt.Namespace = "bench",
    network: opt.Network = False,
    rviz: opt.Rviz = False,
    plotjuggler: opt.PlotJuggler = False,
    as_json: opt.Json = False,
) -> None:
    """Shadow and record a run that another host started with --remote."""
    with uninterrupted():
        from so_bench.cli.supervise import drive
        from so_bench.ros.runtime.graph import Options

    options = Options(
        "follow",
        out=str(out or ""),
        namespace=namespace,
        network=network,
        rviz=rviz,
        plotjuggler=plotjuggler,
    )
    raise typer.Exit(drive(options, as_json))
