"""SAGE motions: a folder with control.csv and state_motor.csv, gzipped or not."""

import csv
import io
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from so_bench.arrays import Floats
from so_bench.errors import FileError
from so_bench.files import MAX_LOG_BYTES, read_text, unknown
from so_bench.recording.recording import Recording
from so_bench.recording.samples import ARM_JOINTS, from_samples

_JOINTS = dict(
    zip(("rotation", "pitch", "elbow", "wrist_pitch", "wrist_roll", "jaw"), ARM_JOINTS, strict=True)
) | {name: name for name in ARM_JOINTS}
_JAW_CLOSED_RAD = math.radians(-10)
_JAW_SPAN_RAD = 1523 * math.tau / 4096
# The "torques" column is the current register times 0.022814, and one count is 6.5 mA.
_AMPERES_PER_TORQUE = 0.0065 / 0.022814


def recognises(path: Path) -> bool:
    return path.is_dir() and any(_find(path, name) for name in ("control.csv", "state_motor.csv"))


def read(path: Path) -> Iterator[Recording]:
    order = _joint_order(path)
    goal_time_s, control = _table(path, "control.csv", order)
    time_s, state = _table(path, "state_motor.csv", order)
    for positions in (control["positions"], state["positions"]):
        positions[:, -1] = _JAW_CLOSED_RAD + positions[:, -1] * _JAW_SPAN_RAD
    absent = np.full(state["positions"].shape, np.nan)
    yield from_samples(
        path.resolve().name,
        path,
        ARM_JOINTS,
        time_s,
        control["positions"],
        state["positions"],
        goal_time_s=goal_time_s,
        velocity=state.get("velocities", absent),
        current=np.abs(state.get("torques", absent)) * _AMPERES_PER_TORQUE,
    )


def _find(folder: Path, name: str) -> Path | None:
    found = (file for file in sorted(folder.iterdir()) if file.name.lower() in (name, f"{name}.gz"))
    return next(found, None)


def _joint_order(folder: Path) -> list[int]:
    """Where each of ARM_JOINTS stands in the logged vectors."""
    file = _find(folder, "joint_list.txt")
    if file is None:
        return list(range(len(ARM_JOINTS)))
    names = []
    for name in read_text(file).split():
        if name.lower() not in _JOINTS:
            raise FileError(f"{file}: not an SO-100 or SO-101: {unknown('joint', name, _JOINTS)}")
        names.append(_JOINTS[name.lower()])
    if sorted(names) != sorted(ARM_JOINTS):
        raise FileError(f"{file}: must list each of the six joints once, found {', '.join(names)}")
    return [names.index(name) for name in ARM_JOINTS]


def _table(folder: Path, name: str, order: Sequence[int]) -> tuple[Floats, dict[str, Floats]]:
    """Return the times in s, and each vector column as (samples, joints)."""
    file = _find(folder, name)
    if file is None:
        raise FileError(f"{folder}: a SAGE motion needs {name}, and it is missing")
    rows = csv.reader(io.StringIO(read_text(file, MAX_LOG_BYTES)))
    header = [cell.strip().lower() for cell in next(rows, [])]
    if not {"timestamp", "positions"} <= set(header):
        raise FileError(f"{file}: expected the columns timestamp and positions, found {header}")
    times_us = []
    vectors: dict[str, list[list[float]]] = {
        key: [] for key in ("positions", "velocities", "torques") if key in header
    }
    for row in filter(any, rows):
        try:
            times_us.append(float(row[header.index("timestamp")]))
            for key, column in vectors.items():
                column.append([float(x) for x in row[header.index(key)].strip("[] ").split(",")])
                if len(column[-1]) != len(order):
                    raise ValueError(f"{key} holds {len(column[-1])} values, not {len(order)}")
        except (ValueError, IndexError) as error:
            raise FileError(f"{file}: line {rows.line_num} is damaged: {error}") from None
    columns = {
        key: np.reshape(column, (-1, len(order)))[:, order] for key, column in vectors.items()
    }
    return np.array(times_us) / 1e6, columns
