"""`so-bench setup`."""

# ruff: noqa: ARG001 (`Options.of` reads the run's parameters from the context)

import shlex
from typing import Annotated, Any

import typer
from typer import Argument, Option

from so_bench.cli import options as opt
from so_bench.cli.output import Output, describe_source, number
from so_bench.errors import BenchError
from so_bench.interrupts import interruptible
from so_bench.run_config import Options
from so_bench.setup.job import set_up


def setup(
    context: typer.Context,
    name: Annotated[str, Argument(metavar="NAME", help="A name for your rig, such as my_arm.")],
    rig: opt.Rig,
    port: opt.Port = "",
    calibration: opt.Calibration = "",
    sweep: Annotated[
        str, Option("--sweep", metavar="S", help="The sweep to fit the model to.")
    ] = "identify",
    gate_sweep: Annotated[
        str,
        Option(
            "--gate-sweep", metavar="S", help="The sweep that gates will run, at most 60 s long."
        ),
    ] = "gate",
    rate: opt.Rate = 100.0,
    restart: Annotated[
        bool, Option("--restart", help="Start again, instead of resuming an unfinished setup.")
    ] = False,
    yes: opt.Yes = False,
    seed: opt.Seed = 0,
    fault: opt.Faults = None,
    adapter_latency: opt.AdapterLatency = 1.0,
    as_json: opt.Json = False,
) -> None:
    """Measure your rig, fit a model to it, and store both under a name.

    With --port this MOVES the arm for several minutes, after asking you. It checks the servos,
    runs the sweeps, fits a model, and derives a baseline for `so-bench gate`. From then on, --rig
    NAME uses that model, baseline and calibration. They are stored in ~/.config/so_bench/rigs.

    If it is interrupted, run the same command again to resume.

    \b
    Example:
      so-bench setup my_arm --rig so101 --port /dev/ttyACM0
    """
    output = Output(as_json)

    def confirm(port: str, duration_s: float, questions: tuple[str, ...]) -> None:
        for question in questions:
            output.note(f"Check before you answer: {question}")
        output.confirm_motion(
            f"The rig on {port} is about to MOVE. Its sweeps take {duration_s:.0f} s in all, and "
            "it parks between them. Clear the space around it, and keep its power switch within "
            "reach."
        )

    options = Options.of("sweep", context.params)
    title = "setup on a VIRTUAL rig" if options.is_virtual else "setup"
    try:
        with interruptible(), output.following(title, log_stages=True) as progress:
            result = set_up(
                name, options, gate_sweep, restart=restart, confirm=confirm, progress=progress
            )
    except KeyboardInterrupt:
        raise BenchError("interrupted; run the same command again to resume") from None
    _print_result(result, output)
    output.json(result)


def _print_result(result: dict[str, Any], output: Output) -> None:
    name, before, after = result["name"], result["before"], result["after"]
    if result["earlier"]:
        output.line(f"The earlier setup of {name} is kept, as --rig {result['earlier']}")
    output.line(f"Stored in {result['folder']}")
    target = [f"--port {shlex.quote(result['port'])}"] if result["port"] else []
    target += ["--virtual"] * (result["source"] == "virtual")
    output.line(f"To check it for changes later: so-bench gate --rig {name} {' '.join(target)}\n")
    output.table(
        ("mean error °", "before", "after"),
        (
            (joint, number(row["mae_deg"]), number(after["joints"][joint]["mae_deg"]))
            for joint, row in before["joints"].items()
        ),
    )
    output.line(
        f"{name}: {number(before['mae_deg'])}° before, {number(after['mae_deg'])}° after. That is "
        f"the model's mean error on {after['scored_share']:.0%} of the samples, in runs that the "
        f"fit did not use ({describe_source(result['source'])})"
    )
