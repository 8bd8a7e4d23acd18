"""The entry point: lists the commands, and turns a user's mistake into one message."""

import ast
import importlib
import json
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from so_bench import __version__
from so_bench.cli.command import Command
from so_bench.errors import BenchError
from so_bench.interrupts import uninterrupted
from so_bench.streams import ignore_output_errors

# In the order of --help. Each is a function of that name, in the module of that name.
COMMANDS = (
    "doctor",
    "setup",
    "sweep",
    "run",
    "tap",
    "shadow",
    "follow",
    "watch",
    "view",
    "replay",
    "report",
    "compare",
    "fit",
    "export",
    "simulate",
    "predict",
    "baseline",
    "gate",
    "history",
    "check",
    "virtual",
    "env",
)
_SHARED_MODULES = dict.fromkeys(("sweep", "run", "follow"), "live")


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(f"so-bench {__version__}")
        raise typer.Exit


def _about(
    _version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Measure how far a robot with Feetech servos is from its simulation, and fit a better model.

    A rig is a robot, real or virtual. A sweep is a set of test motions. The shadow is a model
    that gets the same commands as the rig. A gate is a test of whether the rig has changed.

    Exit codes: 0 success, 1 the rig or file failed a check, 2 the command could not run.
    """


def _make_app(arguments: list[str]) -> typer.Typer:
    """A command loads only its own module, and so only the libraries that it needs."""
    app = typer.Typer(
        callback=_about,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    asked = next((word for word in arguments if not word.startswith("-")), None)
    for name in COMMANDS:
        module_name = _SHARED_MODULES.get(name, name)
        command, kind = lambda: None, Command  # enough to list it
        if name == asked:
            module = importlib.import_module(f"so_bench.cli.{module_name}")
            command, kind = getattr(module, name), module.FitCommand if name == "fit" else Command
        app.command(name, cls=kind, short_help=_summary(module_name, name))(command)
    return app


def _summary(module_name: str, name: str) -> str:
    """The first line of a command's docstring, read without importing the module."""
    module = ast.parse(Path(__file__).with_name(f"{module_name}.py").read_bytes())
    functions = {each.name: each for each in module.body if isinstance(each, ast.FunctionDef)}
    return str(ast.get_docstring(functions[name])).partition("\n")[0]


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our matrices are tiny
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # finding none is slow
    ignore_output_errors()
    try:
        with uninterrupted():
            app = _make_app(sys.argv[1:])
        app(prog_name="so-bench")
    except BenchError as error:
        print(f"error: {error}", file=sys.stderr)
        if "--json" in sys.argv:
            print(json.dumps({"error": str(error)}))
        sys.exit(error.exit_code)


if __name__ == "__main__":
    main()
