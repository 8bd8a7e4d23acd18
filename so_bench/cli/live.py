"""`so-bench sweep`, `run` and `follow`."""

# ruff: noqa: ARG001 (`_start` reads each command's parameters from its context)

from typing import Annotated, Literal, NoReturn

import typer

from so_bench.cli import options as opt
from so_bench.interrupts import uninterrupted


def sweep(
    context: typer.Context,
    rig: opt.Rig,
    port: opt.Port = "",
    sweep: Annotated[
        str,
        typer.Option(
            "--sweep",
            metavar="S",
            help="The motion to run: quick, gate, identify, a sweep file or a CSV of goals. To "
            "measure one property: step, frequency, backlash, friction, stiffness, inertia, "
            "heating, gripper or touch.",
        ),
    ] = "quick",
    rate: opt.Rate = 100.0,
    model: opt.Model = "",
    out: opt.Out = None,
    calibration: opt.Calibration = "",
    namespace: opt.Namespace = "bench",
    network: opt.Network = False,
    remote: opt.Remote = False,
    rerun: opt.Rerun = False,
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
    """Move a rig through test motions, and record it.

    With --port this MOVES the arm, after asking you. The motions are first checked in the model for
    limits, collisions and heat. At the end it prints how far the rig was from its shadow.

    \b
    Example:
      so-bench sweep --rig so101 --port /dev/ttyACM0
    """
    _start("sweep", context)


def run(
    context: typer.Context,
    rig: opt.Rig,
    port: opt.Port = "",
    rate: opt.Rate = 100.0,
    model: opt.Model = "",
    out: opt.Out = None,
    calibration: opt.Calibration = "",
    namespace: opt.Namespace = "bench",
    network: opt.Network = False,
    remote: opt.Remote = False,
    rerun: opt.Rerun = False,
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
    """Drive a rig from ROS topics and actions, and record it.

    With --port this MOVES the arm, after asking you. The arm unfolds, and then obeys the topics
    `command` and `joint_trajectory`. Ctrl-C parks it.

    \b
    Example:
      so-bench run --rig so101 --port /dev/ttyACM0
    """
    _start("run", context)


def follow(
    context: typer.Context,
    out: opt.Out = None,
    namespace: opt.Namespace = "bench",
    network: opt.Network = False,
    rerun: opt.Rerun = False,
    rviz: opt.Rviz = False,
    plotjuggler: opt.PlotJuggler = False,
    as_json: opt.Json = False,
) -> None:
    """Shadow and record a run that is on another computer.

    Start that run with --network --remote. Ctrl-C here parks its arm.

    \b
    Example:
      so-bench follow --network --out bag
    """
    _start("follow", context)


def _start(mode: Literal["sweep", "run", "follow"], context: typer.Context) -> NoReturn:
    with uninterrupted():
        from so_bench.cli.supervise import drive, print_dry_run
        from so_bench.run_config import Options

    command = print_dry_run if context.params.get("dry_run") else drive
    raise typer.Exit(command(Options.of(mode, context.params), context.params["as_json"]))
