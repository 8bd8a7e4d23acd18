"""Plain tables of time, command and position, `replay --csv`'s own among them."""

import math
from array import array
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import chain, zip_longest
from pathlib import Path

import numpy as np

from so_bench.arrays import Floats
from so_bench.errors import FileError
from so_bench.recording.importers.delimited import Table
from so_bench.recording.importers.headings import (
    RADIANS_PER,
    RAW_UNITS,
    SECONDS_PER,
    UNITS,
    Heading,
    Quantity,
    interpret,
    words_of,
)
from so_bench.recording.importers.samples import (
    ARM_JOINTS,
    from_samples,
    name_of,
    servo_named_in,
)
from so_bench.recording.recording import Recording
from so_bench.rig.description import PENDULUM_JOINT

_EXAMPLE = "time_s, goal_deg, position_deg"
DESCRIPTION = f"a table headed like {_EXAMPLE}"

_SWITCH = {"true": 1.0, "on": 1.0, "yes": 1.0, "false": 0.0, "off": 0.0, "no": 0.0}
_DEG_PER_COUNT = 360 / 4096

# Each used column's place and heading, by quantity and joint.
Columns = dict[tuple[Quantity, str], tuple[int, Heading]]


def recognises(path: Path) -> bool:
    return path.is_file() and Table.find(path, _is_heading) is not None


def _is_heading(cells: Sequence[str]) -> bool:
    """Two of the three columns are enough, so that a table that lacks one is told so."""
    quantities = {heading.quantity for cell in cells if (heading := interpret(cell))}
    return len(quantities - {"torque_enabled"}) >= 2


def read(path: Path) -> Iterator[Recording]:
    table = Table.find(path, _is_heading)
    if table is None:
        raise FileError(f"{path}: found no heading row like {_EXAMPLE}")
    rows = table.rows()
    first = next(rows, [])
    motor = servo_named_in(" ".join((path.name, *table.title, *table.headings, *first)), path)
    texts, rows = with_units(table, table.headings, first, rows)
    columns = find_columns(texts, path)
    joints = _joints(columns, path)
    columns = {key: column for key, column in columns.items() if key[1] in ("", *joints)}

    cells = {key: array("d") for key in columns}
    for row in rows:
        for key, (index, heading) in columns.items():
            cells[key].append(read_cell(table, row, index, heading.quantity))
    values = {key: np.array(column) for key, column in cells.items()}

    def angles(quantity: Quantity) -> Floats:
        keys = [(quantity, joint) for joint in joints]
        return np.column_stack([to_radians(values[key], columns[key][1], path) for key in keys])

    time_s = values["time", ""] * SECONDS_PER.get(columns["time", ""][1].unit, 1.0)
    for_all = values.get(("torque_enabled", ""), np.ones(len(time_s)))
    switches = [values.get(("torque_enabled", joint), for_all) != 0 for joint in joints]
    names = tuple(joint or PENDULUM_JOINT for joint in joints)
    goal, position = angles("goal"), angles("position")
    check_units_agree(columns, path)
    recording = from_samples(
        name_of(path), path, names, time_s, goal, position, torque_enabled=np.column_stack(switches)
    )
    recording.motor = motor
    if not motor:
        table.notes.append(
            "the table names no servo, so assumed STS3215 servos unless the rig file gives `servo`"
        )
    recording.notes += table.notes + _notes(texts, columns, joints)
    yield recording


def with_units(
    table: Table, texts: Sequence[str], first: list[str], rows: Iterator[list[str]]
) -> tuple[Sequence[str], Iterator[list[str]]]:
    """The headings with their units, which may stand in the `first` row, and the rows of data."""
    if not _holds_units(first):
        return texts, chain(filter(None, [first]), rows)
    return [_with_unit(*pair, table) for pair in zip_longest(texts, first, fillvalue="")], rows


def _holds_units(row: Sequence[str]) -> bool:
    words = words_of(" ".join(row))
    return not any(word[0].isdigit() for word in words) and not UNITS.isdisjoint(words)


def _with_unit(text: str, below: str, table: Table) -> str:
    heading, unit = interpret(text), "".join(words_of(below))
    if heading is None or heading.quantity == "torque_enabled" or not below.strip():
        return text
    scales = SECONDS_PER if heading.quantity == "time" else RADIANS_PER
    if not unit and (heading.unit or heading.quantity == "time"):
        return text
    if unit not in scales or scales.get(heading.unit or unit) != scales[unit]:
        raise table.error(f"the unit {below!r} does not suit the column {text!r}")
    return text if heading.unit else f"{text} {unit}"


def find_columns(texts: Sequence[str], path: Path) -> Columns:
    columns: Columns = {}
    for index, heading in enumerate(map(interpret, texts)):
        if heading is None:
            continue
        key = (heading.quantity, heading.joint)
        if key in columns:
            raise FileError(
                f"{path}: both {columns[key][1].text!r} and {heading.text!r} could be the "
                f"{heading.quantity}; remove or rename one"
            )
        columns[key] = (index, heading)
    return columns


def _joints(columns: Columns, path: Path) -> list[str]:
    """Those with a goal and a position: an arm's in the rig's order, others as they come."""
    named = list(dict.fromkeys(joint for kind, joint in columns if kind in ("goal", "position")))
    paired = [joint for joint in named if {("goal", joint), ("position", joint)} <= columns.keys()]
    lacking = [] if ("time", "") in columns else ["time"]
    for joint in named:
        if joint not in paired and (joint in ARM_JOINTS or not paired):
            absent = "position" if ("goal", joint) in columns else "command"
            lacking.append(f"{absent} for {joint!r}" if joint else absent)
    if lacking:
        raise FileError(
            f"{path}: has no column of {lacking[0]}; head the columns like {_EXAMPLE}, or for an "
            "arm like elbow_flex.goal_deg"
        )
    return list(ARM_JOINTS) if set(paired) == set(ARM_JOINTS) else paired


def read_cell(table: Table, row: Sequence[str], index: int, quantity: Quantity) -> float:
    cell = table.cell(row, index)
    if quantity == "torque_enabled" and cell.lower() in _SWITCH:
        return _SWITCH[cell.lower()]
    if quantity == "time" and ":" in cell:
        try:
            moment = datetime.fromisoformat(f"2000-01-01 {cell}" if cell[2:3] == ":" else cell)
        except ValueError:
            raise table.error(f"the time {cell!r} is not like 2025-01-31T12:00:00.25") from None
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    value = table.number(row, index)
    if quantity == "time" and not math.isfinite(value):
        raise table.error("has no time; mend or remove it")
    return value


def to_radians(values: Floats, heading: Heading, path: Path) -> Floats:
    known = values[np.isfinite(values)]
    largest = float(np.percentile(np.abs(known), 95)) if known.size else 0.0
    if heading.unit in RAW_UNITS or largest > 360:
        raise FileError(
            f"{path}: {heading.text!r} seems to hold {heading.unit or 'encoder counts'} (up to "
            f"{largest:.0f}), which do not say where zero is; convert them to degrees from the "
            "rig's zero, and end the heading in _deg"
        )
    if heading.unit and heading.unit not in RADIANS_PER:
        raise FileError(
            f"{path}: the unit {heading.unit!r} of {heading.text!r} is not understood; give the "
            "angles in degrees or radians, and end the heading in _deg or _rad"
        )
    scale = RADIANS_PER[heading.unit or "rad"]
    is_measured = heading.quantity == "position"
    if scale == 1 and (largest > math.tau or (is_measured and _moves_in_degree_steps(known))):
        raise FileError(
            f"{path}: {heading.text!r} looks like degrees (up to {largest:.3g}), but its heading "
            "means radians; for degrees, end the headings of goal and position in _deg"
        )
    return values * scale


def _moves_in_degree_steps(readings: Floats) -> bool:
    """An encoder's step gives degrees away even in a motion of less than 6°."""
    steps = np.diff(np.unique(readings)) / _DEG_PER_COUNT
    return len(steps) >= 8 and bool(np.all(np.abs(steps - np.maximum(np.round(steps), 1)) < 0.03))


def check_units_agree(columns: Columns, path: Path) -> None:
    angles = [
        heading for _, heading in columns.values() if heading.quantity in ("goal", "position")
    ]
    bare = [heading.text for heading in angles if not heading.unit]
    in_degrees = [heading.text for heading in angles if RADIANS_PER.get(heading.unit, 1) != 1]
    if bare and in_degrees:
        raise FileError(
            f"{path}: {in_degrees[0]!r} is in degrees, but {bare[0]!r} names no unit; end it in "
            "_deg or _rad"
        )


def _notes(texts: Sequence[str], columns: Columns, joints: Sequence[str]) -> list[str]:
    notes = []
    if any(not columns["position", joint][1].unit for joint in joints):
        notes.append("assumed radians: the headings name no unit (such as position_deg)")
    used = {index for index, _ in columns.values()}
    unused = [
        text
        for index, text in enumerate(texts)
        if text and index not in used and not text.lower().endswith(".shadow")
    ]
    if unused:
        notes.append(f"ignored the columns {', '.join(unused)}")
    return notes
