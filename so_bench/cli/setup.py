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
    name: Annotated[str, Argument(metavar="NAME", help="What --rig will call it, like my_arm.")],
    rig: opt.Rig,
    port: opt.Port = "",
    calibration: opt.Calibration = "",
    sweep: Annotated[
        str, Option("--sweep", metavar="S", help="The sweep that the model is fitted to.")
    ] = "identify",
    gate_sweep: Annotated[
        str, Option("--gate-sweep", metavar="S", help="The baseline's sweep. At most 60 s.")
    ] = "gate",
    rate: opt.Rate = 100.0,
    restart: Annotated[
        bool, Option("--restart", help="Do not resume an unfinished setup of this name.")
    ] = False,
    yes: opt.Yes = False,
    seed: opt.Seed = 0,
    fault: opt.Faults = None,
    adapter_latency: opt.AdapterLatency = 1.0,
    as_json: opt.Json = False,
) -> None:
    """Inspect, sweep, fit and baseline one rig, and store all that for `--rig NAME`.

    After Ctrl-C or a stop, the same command goes on from the last step that was finished.
    """
    output = Output(as_json)

    def confirm(port: str, duration_s: float, questions: tuple[str, ...]) -> None:
        for question in questions:
            output.note(f"Check before you answer: {question}")
        output.confirm_motion(
            f"The rig on {port} is about to MOVE, for {duration_s:.0f} s of sweeps, and parks "
            "between them. Clear the space around it, and keep its power switch within reach."
        )

    options = Options.of("sweep", context.params)
    title = "setup on a VIRTUAL rig" if options.is_virtual else "setup"
    try:
        with interruptible(), output.following(title, log_stages=True) as progress:
            result = set_up(
                name, options, gate_sweep, restart=restart, confirm=confirm, progress=progress
            )
    except KeyboardInterrupt:
        raise BenchError("interrupted; the same command goes on from here") from None
    _print_result(result, output)
    output.json(result)


def _print_result(result: dict[str, Any], output: Output) -> None:
    name, before, after = result["name"], result["before"], result["after"]
    if result["earlier"]:
        output.line(f"The earlier {name} is kept, as --rig {result['earlier']}")
    output.line(f"Stored in {result['folder']}")
    target = [f"--port {shlex.quote(result['port'])}"] if result["port"] else []
    target += ["--virtual"] * (result["source"] == "virtual")
    output.line(f"To test it: so-bench gate --rig {name} {' '.join(target)}\n")
    output.table(
        ("mean error °", "before", "after"),
        (
            (joint, number(row["mae_deg"]), number(after["joints"][joint]["mae_deg"]))
            for joint, row in before["joints"].items()
        ),
    )
    output.line(
        f"{name}: {number(before['mae_deg'])}° before, {number(after['mae_deg'])}° after, on "
        f"{after['scored_share']:.0%} of the samples of runs that it was not fitted to "
        f"({describe_source(result['source'])})"
    )
