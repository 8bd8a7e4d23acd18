"""`so-bench view`."""

import contextlib
import functools
import tempfile
import time
from pathlib import Path
from typing import Annotated

import typer

from so_bench.cli import options as opt
from so_bench.cli.output import Output
from so_bench.errors import BenchError, FileError
from so_bench.interrupts import deferred_interrupts, interruptible
from so_bench.reading import RigOptions, as_model, read_cases
from so_bench.saving import can_save, save
from so_bench.view.viewer import Viewer, check_rerun, is_listening


def view(
    inputs: opt.Inputs,
    rig: opt.OptionalRig = "",
    model: opt.Model = "",
    out: Annotated[
        Path | None,
        typer.Option(
            "--out", metavar="FILE.rrd", help="Write a file for `rerun FILE.rrd`, and open nothing."
        ),
    ] = None,
    supply: opt.Supply = None,
    gains: opt.Gains = "",
    calibration: opt.Calibration = "",
    arm: opt.Arm = "",
    states: opt.States = "",
    commands: opt.Commands = None,
    acceleration: opt.Acceleration = None,
    speed: opt.Speed = None,
    as_json: opt.Json = False,
) -> None:
    """Play recordings beside their shadow in the Rerun viewer.

    It opens a window. Over SSH or without a display, it prints an address for your browser.

    \b
    Example:
      so-bench view bags/first
    """
    check_rerun()
    if out and out.suffix != ".rrd":
        raise BenchError(f"--out takes a file that ends in .rrd, such as run.rrd; got {out}")
    if out and not can_save(out):
        raise FileError(f"cannot write {out}; choose a folder that you may write to")
    from so_bench.view.recordings import write_rrd

    output = Output(as_json)
    options = RigOptions.of(
        rig, calibration, supply, gains, arm, states, commands, acceleration, speed
    )
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="so_bench_view_")))
        file = folder / "recordings.rrd"
        with interruptible(), output.following("replaying") as progress:
            show = functools.partial(progress, "replaying")
            cases = read_cases(inputs, as_model(model), options, show, every_arm=True)
            write_rrd(cases, file, folder, stack)
        if out:
            save(out, file.read_bytes())
            output.line(f"wrote {out}")
            output.json({"out": str(out), "address": None})
        else:
            _show(Viewer(folder, stack, file), output)


def _show(viewer: Viewer, output: Output) -> None:
    """Until the window is closed, or Ctrl-C."""
    with deferred_interrupts() as is_interrupted:
        is_announced = False
        while (code := viewer.program.exit_code) is None and not is_interrupted():
            if not is_announced and (is_announced := is_listening(viewer.url)):
                for line in (*viewer.directions, "Ctrl-C closes the viewer."):
                    output.line(line)
                output.json({"out": None, "address": viewer.address})
            time.sleep(0.1)
    if code:
        raise BenchError(
            f"Rerun failed with code {code} ({viewer.program.last_words}). If it cannot open a "
            "window, unset DISPLAY and WAYLAND_DISPLAY to use a browser"
        )
