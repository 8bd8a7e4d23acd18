"""Bench measurements, shown the same way whatever they measure."""

import math
from collections.abc import Sequence
from typing import Literal

from so_bench.errors import BenchError
from so_bench.measure.catalogue import QUANTITIES, measure
from so_bench.measure.results import Curve, Measurement, Quantity
from so_bench.recording.case import Case
from so_bench.report.blocks import (
    Block,
    Cell,
    Chart,
    Line,
    Notes,
    Section,
    Table,
)
from so_bench.report.formatting import number


def measurement_sections(case: Case, run: int) -> list[Section]:
    try:
        return [_section(measurement, run) for measurement in measure(case)]
    except BenchError as error:  # the rest of the page is still worth having
        return [Section("Bench measurements", [], f"None could be taken: {error}")]


def _section(measurement: Measurement, run: int) -> Section:
    blocks: list[Block] = [_table(measurement.quantities, run)]
    if measurement.curves:
        blocks.append([_chart(curve) for curve in measurement.curves])
    lines = [f"{', '.join(joints)}: {note}" for note, joints in measurement.remarks.items()]
    blocks.append(Notes("", [*lines, *measurement.notes]))
    return Section(f"Measured: {measurement.title}", blocks, measurement.method)


def _table(quantities: Sequence[Quantity], run: int) -> Table:
    """A row for each quantity and a column for each joint. A value links to its place in time."""
    joints = list(dict.fromkeys(each.joint for each in quantities))
    cells: dict[str, dict[str, Cell]] = {}
    for each in quantities:
        is_timed = each.time_s is not None and each.value is not None
        cell = Cell(number(each.value), run=run if is_timed else None, time_s=each.time_s)
        cells.setdefault(each.name, {})[each.joint] = cell
    rows: list[list[Cell | str]] = []
    for name, by_joint in cells.items():
        kind = QUANTITIES.get(name)
        label, unit = (kind.label, kind.unit) if kind else (name, "")
        rows.append([label, unit, *(by_joint.get(joint, "") for joint in joints)])
    return Table("", ("", "Unit", *joints), rows, numeric=range(2, 2 + len(joints)))


def _chart(curve: Curve) -> Chart:
    def rounded(values: Sequence[float]) -> list[float | None]:
        return [float(f"{each:.6g}") if math.isfinite(each) else None for each in values]

    lines = [Line(name, rounded(x), rounded(y)) for name, (x, y) in curve.lines.items()]
    style: Literal["log_x", "lines"] = "log_x" if curve.log_x else "lines"
    return Chart(curve.title, curve.x_label, curve.y_label, lines, style)
