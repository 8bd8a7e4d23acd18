"""Tables for people, or one JSON object for programs. Users' text is never read as markup."""

import contextlib
import json
import logging
import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from so_bench.errors import BenchError
from so_bench.notes import log

_SOURCES = {
    "virtual": "VIRTUAL rig, not hardware",
    "hardware": "hardware",
    "relayed": "relayed by another program; treated as hardware",
    "recording": "recording",
}


class Output:
    """Results go to standard output, unless JSON does. Everything else goes to standard error."""

    def __init__(self, as_json: bool = False) -> None:
        self._as_json = as_json
        self._notes = Console(stderr=True, markup=False, highlight=False, emoji=False)
        self._results = Console(stderr=as_json, markup=False, highlight=False, emoji=False)
        self._logged: set[str] = set()

    def note(self, text: str) -> None:
        """A remark that was logged is said once, though a run's events and verdict repeat it."""
        kind, _, remark = text.partition(": ")
        if kind in ("note", "warning") and remark in self._logged:
            return
        style = {"error": "bold red", "warning": "yellow"}.get(kind.lower())
        self._notes.print(text, style=style, soft_wrap=True)

    def _note_logged(self, kind: str, remark: str) -> None:
        self.note(f"{kind}: {remark}")
        self._logged.add(remark)

    def confirm_motion(self, warning: str) -> None:
        """Raises unless the user answers yes."""
        self.note(f"{warning} Go on? [y/N]")
        answer = ""
        with contextlib.suppress(OSError):  # the terminal is gone
            answer = sys.stdin.readline() if sys.stdin else ""
        if answer.strip().lower() not in ("y", "yes"):
            raise BenchError("not confirmed, so nothing was moved; answer y, or pass --yes")

    def line(self, text: str) -> None:
        self._results.print(text, soft_wrap=True)

    def table(self, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        self._results.print(make_table(headings, rows))

    def errors(self, figures: Mapping[str, Any], source: str, model: str) -> None:
        """The per-joint table that ends a run or a replay."""
        rows = [
            [name, number(row["mae_deg"]), number(row["max_error_deg"])]
            + [f"{row['scored_samples']} ({row['scored_share']:.1%})"]
            + ([] if row["band_coverage"] is None else [f"{row['band_coverage']:.0%}"])
            for name, row in figures["joints"].items()
        ]
        headings = ("joint", "mean error °", "worst °", "samples scored", "in band")
        self.table(headings[: max(map(len, rows))], rows)
        self.line(
            f"mae_deg {number(figures['mae_deg'], 3)}, tool tip "
            f"{number(figures['tool_tip_mae_mm'], 1)} mm, on {figures['scored_share']:.1%} of the "
            f"samples ({describe_source(source)}; model {model})"
        )

    def json(self, content: Mapping[str, Any]) -> None:
        if self._as_json:
            print(json.dumps(content, allow_nan=False), flush=True)

    def progress(self) -> Progress:
        return Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeElapsedColumn(),
            console=self._notes,
            transient=True,
            disable=not self._notes.is_terminal,
            refresh_per_second=4,
        )

    @contextlib.contextmanager
    def notes(self) -> Iterator[None]:
        """Print the notes and warnings that `so_bench.api` logs meanwhile."""
        handler = _NoteHandler(self._note_logged)
        log.setLevel(logging.INFO)
        log.addHandler(handler)
        try:
            yield
        finally:
            log.removeHandler(handler)

    @contextlib.contextmanager
    def following(
        self, title: str, log_stages: bool = False
    ) -> Iterator[Callable[[str, float], None]]:
        """`notes`, and a bar. Without a terminal, `log_stages` gives a line for each stage."""
        with self.notes(), self.progress() as bar:
            task, last_stage = bar.add_task(title, total=1), ""

            def show(text: str, share: float) -> None:
                nonlocal last_stage
                bar.update(task, description=text, completed=share)
                stage = re.sub(r", [\d.]+°$", "", text)  # a fit adds its error so far
                if log_stages and bar.disable and stage != last_stage:
                    self.note(f"{title}: {stage}")
                last_stage = stage

            yield show


class _NoteHandler(logging.Handler):
    def __init__(self, show: Callable[[str, str], None]) -> None:
        super().__init__()
        self._show = show

    def emit(self, record: logging.LogRecord) -> None:
        kind = "warning" if record.levelno >= logging.WARNING else "note"
        self._show(kind, record.getMessage())


def make_table(
    headings: Sequence[str], rows: Iterable[Sequence[str]], words: Collection[int] = (0,)
) -> Table:
    """The columns in `words` are set flush left, and the others flush right."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for k, heading in enumerate(headings):
        table.add_column(heading, justify="left" if k in words else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    return table


def number(value: float | None, digits: int = 2) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def describe_source(source: str) -> str:
    return _SOURCES[source]
