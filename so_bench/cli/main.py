"""The entry point: lists the commands, and turns a user's mistake into one message."""

import json
import os
import sys
from typing import Annotated

import typer

from so_bench import __version__
from so_bench.cli import (
    check,
    doctor,
    export,
    fit,
    gate,
    live,
    predict,
    replay,
    report,
    tap,
    virtual,
    watch,
)
from so_bench.cli.command import Command
from so_bench.errors import BenchError
from so_bench.streams import ignore_output_errors

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # importing rich would double the time that --help takes
)
for command in (
    live.sweep,
    live.run,
    live.follow,
    virtual.virtual,
    watch.watch,
    replay.replay,
    predict.predict,
    export.export,
    gate.gate,
    gate.baseline,
    report.report,
    check.check,
    doctor.doctor,
    tap.tap,
    fit.fit,
):
    app.command(
        cls=fit.FitCommand if command is fit.fit else Command,
        short_help=(command.__doc__ or "").partition("\n")[0],  # or a long one is cut short
    )(command)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(f"so-bench {__version__}")
        raise typer.Exit


@app.callback()
def _about(
    _version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """A hardware-in-the-loop bench for Feetech STS3215 servos.

    Exit codes: 0 fine, 1 the rig or file was judged and failed, 2 could not run.
    """


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our matrices are tiny
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # finding none is slow
    ignore_output_errors()
    try:
        app(prog_name="so-bench")
    except BenchError as error:
        print(f"error: {error}", file=sys.stderr)
        if "--json" in sys.argv:
            print(json.dumps({"error": str(error)}))
        sys.exit(error.exit_code)


if __name__ == "__main__":
    main()
