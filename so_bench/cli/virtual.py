"""`so-bench virtual`."""

import inspect
from pathlib import Path
from typing import Annotated

import typer

from so_bench.cli import options as opt
from so_bench.virtual.fault_help import describe_faults


def virtual(
    rig: opt.Rig,
    link: Annotated[
        Path,
        typer.Option("--link", metavar="PATH", help="Where to create the port, such as /tmp/arm."),
    ],
    fault: opt.Faults = None,
    calibration: opt.Calibration = "",
    seed: opt.Seed = 0,
    linger: Annotated[
        bool, typer.Option("--linger", help="After Ctrl-C, go on until the port is closed.")
    ] = False,
    # For benchmarks: the latency in ms, a real-time priority, and CPU numbers separated by spaces.
    adapter_latency: Annotated[float, typer.Option(hidden=True)] = 1.0,
    priority: Annotated[int, typer.Option(hidden=True)] = 0,
    cpus: Annotated[str, typer.Option(hidden=True)] = "",
) -> None:
    """Run a virtual rig that any Feetech program can open as its port.

    The port appears at --link once the servos answer. Give it to so-bench or to LeRobot in place
    of a real port. No hardware is used. Ctrl-C ends it.

    \b
    Example:
      so-bench virtual --rig so101 --link /tmp/arm \\
        --fault friction,joint=elbow_flex,scale=2,at=5
    """
    from so_bench.cli.output import Output
    from so_bench.control.priority import set_scheduling
    from so_bench.rig.load import load_rig
    from so_bench.virtual.faults import check_faults, check_latency, parse_fault, with_stored_faults
    from so_bench.virtual.server import serve

    loaded = load_rig(rig, calibration or None)
    faults = [parse_fault(text) for text in with_stored_faults(loaded, fault or ())]
    check_faults(loaded, faults)
    latency_s = check_latency(adapter_latency) / 1e3

    def settle() -> None:
        set_scheduling(priority, [int(each) for each in cpus.split()])
        Output().note(f"Ready: a virtual {loaded.name} is at {link}. Ctrl-C ends it.")

    serve(loaded, link, faults, seed=seed, latency_s=latency_s, linger=linger, settle=settle)


virtual.__doc__ = f"{inspect.getdoc(virtual)}\n\n{describe_faults()}"
