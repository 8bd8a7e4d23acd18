"""`so-bench watch`."""

import time
from typing import Annotated

import typer

from so_bench.cli import options as opt
from so_bench.streams import is_output_lost

_FRAME_S = 0.25
_LOG_FRAME_S = 1.0


def watch(
    namespace: opt.Namespace = "bench",
    network: Annotated[
        bool, typer.Option("--network", help="Also look for the run on other machines.")
    ] = False,
) -> None:
    """Show a live table of a run that is in another terminal.

    Start `sweep`, `run`, `tap` or `shadow` first. The table has each joint's error against the
    shadow, its position, load, current, voltage and temperature, and the latest event. This
    command only listens to ROS topics. Ctrl-C ends it, and the run goes on.

    \b
    Example:
      so-bench watch
    """
    from rich.console import Console
    from rich.live import Live

    from so_bench.cli.watch_table import render
    from so_bench.ros.runtime import typesupport
    from so_bench.run_config import absolute_namespace

    namespace = absolute_namespace(namespace)
    typesupport.load()
    from so_bench.ros.view.watcher import snapshots

    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_interactive:
        for snapshot in snapshots(namespace, network, _LOG_FRAME_S):
            console.print(render(snapshot, namespace, time.monotonic()), "")
            if is_output_lost():
                break
        return
    with Live(console=console, auto_refresh=False) as live:
        for snapshot in snapshots(namespace, network, _FRAME_S):
            live.update(render(snapshot, namespace, time.monotonic()), refresh=True)
