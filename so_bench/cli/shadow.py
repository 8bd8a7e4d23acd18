"""`so-bench shadow`."""

# ruff: noqa: ARG001 (the parameters are read from the context)

import typer

from so_bench.cli import options as opt
from so_bench.interrupts import uninterrupted


def shadow(
    context: typer.Context,
    rig: opt.Rig,
    states: opt.States = "",
    commands: opt.Commands = None,
    out: opt.Out = None,
    model: opt.Model = "",
    supply: opt.Supply = None,
    gains: opt.Gains = "",
    acceleration: opt.Acceleration = None,
    speed: opt.Speed = None,
    calibration: opt.Calibration = "",
    arm: opt.Arm = "",
    namespace: opt.Namespace = "bench",
    network: opt.Network = False,
    rerun: opt.Rerun = False,
    rviz: opt.Rviz = False,
    plotjuggler: opt.PlotJuggler = False,
    as_json: opt.Json = False,
) -> None:
    """Shadow and record an arm that your own ROS driver runs.

    It only listens to the driver's topics, and never opens the serial port. Ctrl-C ends it.

    \b
    Example:
      so-bench shadow --rig so101 --acceleration 50 --speed 2400
    """
    with uninterrupted():
        from so_bench.cli.supervise import drive
        from so_bench.run_config import Options

    raise typer.Exit(drive(Options.of("shadow", context.params), as_json))
