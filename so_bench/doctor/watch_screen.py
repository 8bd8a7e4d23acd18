"""Draws a `Watch` on the terminal until Ctrl-C."""

from typing import Any

from rich import box
from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from so_bench.bus.bus import Bus
from so_bench.bus.port import Port
from so_bench.bus.timing import listen
from so_bench.doctor.examine import Examination
from so_bench.doctor.tables import Rows
from so_bench.doctor.watch import Watch
from so_bench.interrupts import deferred_interrupts
from so_bench.streams import is_output_lost

_PAUSE_NS = 80_000_000
_PIPED_PAUSE_NS = 1_000_000_000


def show_live(port: Port, found: Examination, title: str, console: Console) -> list[dict[str, Any]]:
    """Returns the last readings. Without a terminal it prints the table again every second."""
    watch = Watch(Bus.over(port), found)
    if found.joint_map is None:
        hints: Table | Text = Text("Angles need the whole rig, with a usable calibration.")
    else:
        hints = _table(watch.hint_rows(), numbers=())
    heading = Text(f"\n{title}: move the joints by hand. Ctrl-C ends.", style="bold")
    with deferred_interrupts() as is_interrupted, Live(console=console, auto_refresh=False) as live:
        while not (is_interrupted() or is_output_lost()):
            watch.update()
            screen = Group(heading, _table(watch.rows(), numbers=(1, 2, 4, 5)), Text(), hints)
            if console.is_terminal:
                live.update(screen, refresh=True)
            else:
                console.print(screen)
            listen(port, _PAUSE_NS if console.is_terminal else _PIPED_PAUSE_NS)
    return watch.joints


def _table(rows: Rows, numbers: tuple[int, ...]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for column, heading in enumerate(rows[0]):
        table.add_column(heading, justify="right" if column in numbers else "left")
    for row in rows[1:]:
        table.add_row(*map(Text, row))
    return table
