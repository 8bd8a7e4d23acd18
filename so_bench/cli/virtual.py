"""`so-bench virtual`."""

from pathlib import Path
from typing import Annotated

import typer

from so_bench.cli import options as opt


def virtual(
    rig: opt.Rig,
    link: Annotated[
        Path,
        typer.Option(
            "--link", metavar="PATH", help="The symlink to open as the port, made once it answers."
        ),
    ],
    fault: opt.Faults = None,
    calibration: opt.Calibration = "",
    seed: opt.Seed = 0,
) -> None:
    """Serve virtual servos behind a pseudo-terminal, until Ctrl-C."""
    from so_bench.cli.output import Output
    from so_bench.rig.load import load_rig
    from so_bench.virtual.faults import check_faults, parse_fault, with_stored_faults
    from so_bench.virtual.server import serve

    loaded = load_rig(rig, calibration or None)
    faults = [parse_fault(text) for text in with_stored_faults(loaded, fault or ())]
    check_faults(loaded, faults)
    Output().note(f"Serving a virtual {loaded.name} at {link}. Ctrl-C ends it.")
    serve(loaded, link, faults, seed=seed)
