"""Bench measurements, shown the same way whatever they measure."""

import math
from collections.abc import Sequence

import numpy as np

from so_bench.errors import BenchError
from so_bench.measure.catalogue import QUANTITIES, measure
from so_bench.measure.results import Curve, Measurement, Quantity
from so_bench.recording.case import Case
from so_bench.report.blocks import Block, Cell, Chart, Charts, Notes, Section, Table, number
from so_bench.report.thinning import Thinning

_MOST_CURVE_POINTS = 2000


def measurement_sections(case: Case, run: int) -> list[Section]:
    try:
        return [_section(measurement, run) for measurement in measure(case)]
    except BenchError as error:  # the rest of the page is still worth having
        return [Section("Bench measurements", [], f"None could be taken: {error}")]


def _section(measurement: Measurement, run: int) -> Section:
    blocks: list[Block] = []
    if measurement.quantities:
        blocks.append(_table(measurement.quantities, run))
    if measurement.curves:
        blocks.append(Charts([_chart(curve) for curve in measurement.curves]))
    lines = [f"{', '.join(joints)}: {note}" for note, joints in measurement.remarks.items()]
    blocks.append(Notes("", [*lines, *measurement.notes]))
    return Section(f"Measured: {measurement.title}", blocks, measurement.method)


def _table(quantities: Sequence[Quantity], run: int) -> Table:
    """A row a quantity, a column a joint. A value leads to where it was taken."""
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
    lines = []
    for name, (x, y) in curve.lines.items():
        thinning = Thinning(np.array(x, dtype=np.float64), _MOST_CURVE_POINTS)
        thinned = thinning.time_s, thinning.extremes(np.array(y, dtype=np.float64))
        x_kept, y_kept = (
            [float(f"{v:.6g}") if math.isfinite(v) else None for v in axis] for axis in thinned
        )
        lines.append((name, x_kept, y_kept))
    return Chart(
        curve.title, curve.x_label, curve.y_label, lines, "log_x" if curve.log_x else "lines"
    )
