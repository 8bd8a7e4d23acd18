"""Bench measurements, as the tables that end a measuring sweep."""

from collections.abc import Sequence

from so_bench.cli.output import Output, describe_source
from so_bench.measure.results import Measurement

_COLUMNS = 3  # of figures, which is what fits in 80 characters


def print_measurements(measurements: Sequence[Measurement], source: str, output: Output) -> None:
    for each in measurements:
        output.line(f"\n{each.title} ({describe_source(source)})")
        cells: dict[str, dict[str, str]] = {}
        for quantity in each.quantities:
            cell = "-" if quantity.value is None else f"{quantity.value:.4g}"
            cells.setdefault(quantity.joint, {})[quantity.name] = cell
        names = list(dict.fromkeys(quantity.name for quantity in each.quantities))
        for start in range(0, len(names), _COLUMNS):
            shown = names[start : start + _COLUMNS]
            rows = ((joint, *(row[name] for name in shown)) for joint, row in cells.items())
            output.table(("joint", *shown), rows)
        for remark, joints in each.remarks.items():
            who = "every joint" if len(joints) == len(cells) > 1 else ", ".join(joints)
            output.line(f"{who}: {remark}")
        for note in each.notes:
            output.line(note)
