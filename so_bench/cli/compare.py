"""`so-bench compare`."""

from pathlib import Path
from typing import Annotated

import typer

from so_bench.cli import options as opt
from so_bench.cli.output import Output
from so_bench.compare import tables
from so_bench.compare.cautions import cautions
from so_bench.compare.job import compare_inputs, listed
from so_bench.compare.page import comparison_page
from so_bench.reading import RigOptions
from so_bench.report.blocks import Cell, Notes, Section, Table
from so_bench.report.formatting import printable
from so_bench.report.page_path import check_page_path
from so_bench.saving import save

_WIDTH, _WIDEST_CELL, _COLUMN_GAP = 80, 36, 3  # in characters; a wider cell is wrapped


def compare(
    inputs: Annotated[
        list[Path],
        typer.Argument(
            metavar="INPUT...",
            help="Recordings, called A, B and so on. A folder or a data set counts as one.",
        ),
    ],
    models: Annotated[
        list[str] | None,
        typer.Option(
            "--model",
            metavar="M",
            help="A model, as for replay. Repeat it to compare several. By default each input "
            "gets the model that replay would use.",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option("--out", metavar="FILE.html", help="Also write a page with overlaid curves."),
    ] = None,
    rig: opt.OptionalRig = "",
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
    """Put several runs, or several models, side by side.

    Give several runs of one sweep to see which settings differ and how far apart they moved. Give
    --model several times to see which model predicts a recording best.

    \b
    Example:
      so-bench compare bags/before bags/after --out runs.html
    """
    if out:
        files = (Path(each) for each in (rig, calibration, *(models or ())) if each)
        check_page_path(out, [*inputs, *files])
    output = Output(as_json)
    options = RigOptions.of(
        rig, calibration, supply, gains, arm, states, commands, acceleration, speed
    )
    with output.following("replaying") as progress:
        comparison = compare_inputs(inputs, models or (), options, progress)
    for letter, about in tables.inputs(comparison):
        output.line(f"{letter}: {printable(about)}")
    for section in tables.differences_sections(comparison):
        _show(section, output)
    warnings = cautions(comparison)
    for warning in warnings:
        output.note(f"warning: {printable(warning)}")
    for section in tables.figure_sections(comparison):
        _show(section, output)
    for note in tables.notes(comparison):
        output.note(f"note: {printable(note)}")
    if out:
        save(out, page := comparison_page(comparison))
        output.note(f"Wrote {out} ({len(page) / 1e3:,.0f} kB).")
    output.json(comparison.as_json() | {"warnings": warnings})


def _show(section: Section, output: Output) -> None:
    output.line(f"\n{section.title}:")
    for block in section.blocks:
        if isinstance(block, Table) and block.rows:
            _show_table(block, output)
        elif isinstance(block, Notes) and block.lines:
            output.line("".join(f"\n{printable(line)}" for line in block.lines))


def _show_table(table: Table, output: Output) -> None:
    """A wide table goes in parts, each with the first column."""
    cells = [
        [printable(cell.text if isinstance(cell, Cell) else cell) for cell in row]
        for row in (table.headings, *table.rows)
    ]
    widths = [min(max(map(len, each)), _WIDEST_CELL) for each in zip(*cells, strict=True)]
    parts = [[0]]
    for column in range(1, len(widths)):
        if sum(widths[k] + _COLUMN_GAP for k in parts[-1]) + widths[column] > _WIDTH:
            parts.append([0])
        parts[-1].append(column)
    if len(parts) > 1 and not table.numeric:
        _show_as_list(cells, output)
        return
    for part in parts:
        headings, *rows = ([row[k] for k in part] for row in cells)
        output.line("")
        output.table(headings, rows)


def _show_as_list(cells: list[list[str]], output: Output) -> None:
    """Long texts read better below each other. Columns that agree share a line."""
    (_, *headings), *rows = cells
    output.line("")
    for name, *values in rows:
        output.line(name)
        for value in dict.fromkeys(each for each in values if each != "-"):
            which = [key for key, own in zip(headings, values, strict=True) if own == value]
            output.line(f"  {listed(which)}: {value}")
