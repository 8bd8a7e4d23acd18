"""`so-bench gate`."""

# ruff: noqa: ARG001 (`Options.of` reads the run's parameters from the context)

import functools
import traceback
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from so_bench.cli import options as opt
from so_bench.cli.output import Output
from so_bench.cli.supervise import check_runnable, confirm, supervise
from so_bench.errors import BenchError
from so_bench.gate.job import run_gate
from so_bench.gate.request import GateRequest
from so_bench.gate.verdict import Verdict
from so_bench.interrupts import deferred_interrupts, interruptible
from so_bench.reading import RigOptions
from so_bench.recording.run_info import RunInfo
from so_bench.report.pages import gate_page
from so_bench.run_config import Options, RunConfig

_MOST_LINES = 30


def gate(
    context: typer.Context,
    rig: opt.OptionalRig = "",
    port: Annotated[
        str, Option("--port", metavar="DEV", help="The servos' serial port, or auto to find it.")
    ] = "",
    virtual: Annotated[
        bool,
        Option("--virtual", help="Test a virtual rig. With --port, the one that is served there."),
    ] = False,
    bag: Annotated[
        Path | None,
        Option(
            "--bag",
            metavar="INPUT",
            help="Judge a recording, or a folder of them, and move nothing.",
        ),
    ] = None,
    limits: Annotated[
        Path | None,
        Option(
            "--limits", metavar="FILE", help="A limits file. It overrides the baseline's limits."
        ),
    ] = None,
    baseline: Annotated[
        Path | None,
        Option("--baseline", metavar="FILE", help="The file that `so-bench baseline` wrote."),
    ] = None,
    model: opt.Model = "",
    sweep: Annotated[
        str,
        Option(
            "--sweep",
            metavar="S",
            help="The sweep, of at most 60 s. The default is the baseline's, or else gate.",
        ),
    ] = "",
    junit: Annotated[
        Path | None, Option("--junit", metavar="FILE", help="Also write the JUnit XML here.")
    ] = None,
    out: Annotated[
        Path | None,
        Option(
            "--out",
            metavar="DIR",
            help="The folder for the results. Without --bag, the default is a new one in gates/.",
        ),
    ] = None,
    rate: Annotated[
        float | None,
        Option(
            "--rate",
            metavar="HZ",
            help="Ticks per second. The default is the baseline's rate, or else 100.",
        ),
    ] = None,
    calibration: opt.Calibration = "",
    arm: opt.Arm = "",
    states: opt.States = "",
    commands: opt.Commands = None,
    acceleration: opt.Acceleration = None,
    speed: opt.Speed = None,
    supply: opt.Supply = None,
    gains: opt.Gains = "",
    namespace: opt.Namespace = "bench",
    rerun: opt.Rerun = False,
    rviz: opt.Rviz = False,
    plotjuggler: opt.PlotJuggler = False,
    yes: opt.Yes = False,
    seed: opt.Seed = 0,
    fault: opt.Faults = None,
    realtime: opt.Realtime = False,
    pin: opt.Pin = None,
    as_json: opt.Json = False,
) -> None:
    """Test a rig against its limits, and say what has changed.

    With --port this MOVES the arm, after asking you. The exit code is 0 for a pass, 1 for a fail,
    and 2 if the rig could not be tested.

    \b
    Example:
      so-bench gate --rig my_arm --port auto
    """
    output = Output(as_json)
    run = Options.of("sweep", context.params)
    options = RigOptions.of(
        rig, calibration, supply, gains, arm, states, commands, acceleration, speed
    )
    request = GateRequest(run, options, model, bag, virtual, rate, limits, baseline, junit, out)
    run_sweep = functools.partial(_run_sweep, output)
    with deferred_interrupts(), output.notes():  # no signal may come between verdict and files
        verdict, folder, failure = run_gate(request, run_sweep, gate_page, interruptible)
        if failure and not isinstance(failure, BenchError | KeyboardInterrupt):
            traceback.print_exception(failure)  # raising it would exit with 1, and blame the rig
        _print_verdict(verdict, folder, output)
        output.json(verdict.as_json() | {"out": folder and str(folder)})
    raise typer.Exit(verdict.exit_code)


def _run_sweep(
    output: Output, config: RunConfig, info: RunInfo, questions: tuple[str, ...]
) -> str | None:
    check_runnable(config)
    if info.source != "virtual" and not config.options.yes:
        confirm(info, questions, config.options.port, output)
    exit_code, figures = supervise(config.confirmed(info), output)
    is_in_the_bag = exit_code == 1 and figures["bag"]  # 1 is the guard's judgement of the rig
    return figures["error"] if exit_code and not is_in_the_bag else None


def _print_verdict(verdict: Verdict, folder: Path | None, output: Output) -> None:
    for note in verdict.notes:
        output.note(f"note: {note}")
    is_several = len({check.recording for check in verdict.checks}) > 1
    flagged = verdict.with_status("fail") + verdict.with_status("marginal")
    for check in flagged[:_MOST_LINES]:
        output.line(f"{check.status:9}" + f"{check.recording}: " * is_several + check.text)
    if len(flagged) > _MOST_LINES:
        output.line(f"and {len(flagged) - _MOST_LINES} more")
    for cause in verdict.causes:
        share = "" if cause.explains is None else f" ({cause.explains:.0%} of the change)"
        output.line("cause    " + f"{cause.recording}: " * is_several + cause.text + share)
    for text in verdict.not_tested:
        output.line(f"untested {text}")
    if verdict.limits_used:
        output.line(f"limits   {verdict.facts['limits_used']}")
    for problem in verdict.problems:
        output.note(f"error: {problem}")
    if folder is not None and (folder / "gate.json").exists():
        output.line(f"results: {folder}")
    output.line(verdict.headline.partition(":")[0] if verdict.problems else verdict.headline)
