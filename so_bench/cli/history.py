"""`so-bench history`."""

from pathlib import Path
from typing import Annotated

import typer

from so_bench.cli import options as opt
from so_bench.cli.output import Output
from so_bench.errors import BenchError
from so_bench.history.history import RigHistory, read_history
from so_bench.history.page import history_page
from so_bench.history.summary import latest_problem, latest_runs, summary_markdown
from so_bench.report.formatting import printable
from so_bench.report.page_path import check_page_path
from so_bench.saving import save


def history(
    folder: Annotated[
        Path,
        typer.Argument(metavar="DIR", help="The folder that holds the gates' results."),
    ],
    out: Annotated[
        Path | None,
        typer.Option("--out", metavar="FILE.html", help="Also write a page with the plots."),
    ] = None,
    markdown: Annotated[
        bool, typer.Option("--markdown", help="Print Markdown, for a CI job's summary.")
    ] = False,
    as_json: opt.Json = False,
) -> None:
    """Find slow wear in a folder of gates, before a gate fails.

    It needs at least six gates with the same baseline. A drift is only a warning, so the exit code
    is 0.

    \b
    Example:
      so-bench history gates --out history.html
    """
    if markdown and as_json:
        raise BenchError("give --markdown or --json, not both")
    if out is not None:
        check_page_path(out, [folder])
    output, found = Output(as_json), read_history(folder)
    for problem in found.unreadable:
        output.note(f"warning: left out {printable(problem)}")
    if markdown:
        print(summary_markdown(found), end="")
    else:
        for rig in found.rigs:
            if rig is not found.rigs[0]:
                output.line("")
            _print_rig(rig, output)
    if out is not None:
        save(out, page := history_page(found))
        output.note(f"Wrote {out} ({len(page) / 1e3:,.0f} kB).")
    output.json(found.as_json() | {"out": out and str(out)})


def _print_rig(rig: RigHistory, output: Output) -> None:
    output.line(printable(rig.overview))
    headings, rows = latest_runs(rig)
    output.table(headings, ([printable(cell) for cell in row] for row in rows))
    lines = [latest_problem(rig), *rig.notes, rig.conclusion + (":" if rig.trends else ".")]
    lines += [f"  {trend.text}." for trend in rig.trends]
    for line in filter(None, lines):
        output.line(printable(line))
