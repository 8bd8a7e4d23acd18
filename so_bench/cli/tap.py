"""`so-bench tap`."""

# ruff: noqa: ARG001 (the parameters are read from the context)

from pathlib import Path
from typing import Annotated

import typer

from so_bench.cli import options as opt
from so_bench.interrupts import uninterrupted


def tap(
    context: typer.Context,
    rig: opt.Rig,
    port: Annotated[str, typer.Option("--port", metavar="DEV", help="The servos' serial port.")],
    link: Annotated[
        Path, typer.Option("--link", metavar="PATH", help="The port to give the other program.")
    ],
    out: opt.Out = None,
    rate: Annotated[
        float, typer.Option("--rate", metavar="HZ", help="Polls per second while the bus is idle.")
    ] = 100.0,
    model: opt.Model = "",
    calibration: opt.Calibration = "",
    namespace: opt.Namespace = "bench",
    network: opt.Network = False,
    remote: opt.Remote = False,
    rerun: opt.Rerun = False,
    rviz: opt.Rviz = False,
    plotjuggler: opt.PlotJuggler = False,
    as_json: opt.Json = False,
) -> None:
    """Shadow and record an arm while LeRobot drives it.

    The tap opens the arm's port, and offers --link in its place. Give that link to LeRobot, or to
    any other program, as its port. The tap itself only reads the servos. Ctrl-C ends it.

    \b
    Example:
      so-bench tap --rig so101 --port /dev/ttyACM0 --link /tmp/arm
    """
    with uninterrupted():
        from so_bench.cli.supervise import drive
        from so_bench.ros.runtime.tap_options import tap_options
        from so_bench.run_config import Options

    raise typer.Exit(drive(tap_options(Options.of("tap", context.params)), as_json))
