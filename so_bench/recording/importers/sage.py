"""SAGE motions: a folder with control.csv and state_motor.csv, gzipped or not.

Times are in microseconds, and joints in radians from mid-range. The jaw runs from 0 to 1.
"""

import math
from array import array
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from so_bench.arrays import Floats
from so_bench.errors import FileError
from so_bench.files import read_text, unknown
from so_bench.recording.importers.delimited import Table
from so_bench.recording.importers.samples import (
    ARM_JOINT_SPELLINGS,
    ARM_JOINTS,
    find_file,
    from_samples,
)
from so_bench.recording.recording import Recording

DESCRIPTION = "a SAGE motion's folder"

_JAW_CLOSED_RAD = math.radians(-10)
_JAW_SPAN_RAD = 1523 * math.tau / 4096
# The "torques" column is the current register times 0.022814, and one count is 6.5 mA.
_AMPERES_PER_TORQUE = 0.0065 / 0.022814


def recognises(path: Path) -> bool:
    return bool(find_file(path, "state_motor.csv")) or _has_vectors(find_file(path, "control.csv"))


def read(path: Path) -> Iterator[Recording]:
    order = _joint_order(path)
    notes: list[str] = []
    goal_time_s, control = _table(path, "control.csv", order, notes)
    time_s, state = _table(path, "state_motor.csv", order, notes)
    for positions in (control["positions"], state["positions"]):
        positions[:, -1] = _JAW_CLOSED_RAD + positions[:, -1] * _JAW_SPAN_RAD
    recording = from_samples(
        path.resolve().name,
        path,
        ARM_JOINTS,
        time_s,
        control["positions"],
        state["positions"],
        goal_time_s=goal_time_s,
        velocity=state.get("velocities"),
        current=np.abs(state["torques"]) * _AMPERES_PER_TORQUE if "torques" in state else None,
    )
    recording.notes += notes
    if not find_file(path, "joint_list.txt"):
        recording.notes.append("assumed an SO-100 or SO-101: the motion has no joint_list.txt")
    yield recording


def _has_vectors(file: Path | None) -> bool:
    """Anyone may call a plain table control.csv."""
    return file is not None and "positions" in read_text(file, 2**12, head=True).lower()


def _joint_order(folder: Path) -> list[int]:
    """Where each of ARM_JOINTS stands in the logged vectors."""
    file = find_file(folder, "joint_list.txt")
    if file is None:
        return list(range(len(ARM_JOINTS)))
    names = []
    for name in read_text(file).split():
        if name.lower() not in ARM_JOINT_SPELLINGS:
            complaint = unknown("joint", name, ARM_JOINT_SPELLINGS)
            raise FileError(f"{file}: not an SO-100 or SO-101: {complaint}")
        names.append(ARM_JOINT_SPELLINGS[name.lower()])
    if sorted(names) != sorted(ARM_JOINTS):
        raise FileError(f"{file}: must list each of the six joints once, found {', '.join(names)}")
    return [names.index(name) for name in ARM_JOINTS]


def _table(
    folder: Path, name: str, order: Sequence[int], notes: list[str]
) -> tuple[Floats, dict[str, Floats]]:
    """Return the times in s, and each vector column as (samples, joints)."""
    file = find_file(folder, name)
    if file is None:
        raise FileError(f"{folder}: a SAGE motion needs {name}, and it is missing")
    table = Table.find(file, lambda row: {"timestamp", "positions"} <= {c.lower() for c in row})
    if table is None:
        raise FileError(f"{file}: found no heading row with the columns timestamp and positions")
    headings = [heading.lower() for heading in table.headings]
    times_us, time_column = array("d"), headings.index("timestamp")
    vectors = {key: array("d") for key in ("positions", "velocities", "torques") if key in headings}
    for row in table.rows():
        times_us.append(table.number(row, time_column))
        if not math.isfinite(times_us[-1]):
            raise table.error("has no timestamp; mend or remove it")
        for key, values in vectors.items():
            values.extend(_vector(table, row, headings.index(key)))
    notes += [f"{name}: {note}" for note in table.notes]
    columns: dict[str, Floats] = {
        key: np.reshape(values, (-1, len(order)))[:, order] for key, values in vectors.items()
    }
    return np.array(times_us) / 1e6, columns


def _vector(table: Table, row: Sequence[str], column: int) -> list[float]:
    cell = table.cell(row, column)
    try:
        values = list(map(float, cell.strip("[]").replace(",", " ").replace(";", " ").split()))
    except ValueError:
        values = []
    if len(values) != len(ARM_JOINTS) or cell.startswith("[") != cell.endswith("]"):
        raise table.error(f"{table.headings[column]} is {cell[:60]!r}, not a list of six numbers")
    return values
