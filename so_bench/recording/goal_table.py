"""Tables of goals alone: a motion that is yet to be played.

A row's goals take effect at its time, and the joints go there at the rig's top speed. Rows are not
interpolated, so a smooth path needs many of them.
"""

import difflib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from so_bench.arrays import Floats
from so_bench.control.guard import WRITABLE_SETTINGS
from so_bench.errors import FileError
from so_bench.files import unknown
from so_bench.recording.importers import csv_table
from so_bench.recording.importers.csv_table import Columns
from so_bench.recording.importers.delimited import Table
from so_bench.recording.importers.headings import (
    SECONDS_PER,
    UNITS,
    Heading,
    interpret,
    joint_as_read,
    words_of,
)
from so_bench.recording.importers.samples import suffix_of
from so_bench.rig.rig import Rig

_EXAMPLE = "time_s, elbow_flex.goal_deg"
_BEYOND_RANGE_RAD = np.radians(30)  # real arms reach up to 15° beyond the model's range
_JUMP_RAD = np.radians(4)
_SETTLING_S = 1.0


class TabledGoals(NamedTuple):
    """Each row holds from its time until the next row's."""

    joint_names: tuple[str, ...]
    time_s: Floats  # from 0
    goal_rad: Floats  # (rows, joints)
    settings: dict[tuple[str, str], int]  # by joint and setting; no joint stands for all
    notes: tuple[str, ...] = ()  # what was assumed or passed over


def recognises(path: Path) -> bool:
    """Whether it is a table of any kind. One that is damaged is refused in `read`."""
    return path.is_file() and (suffix_of(path) in (".csv", ".tsv") or bool(_find(path)))


def holds_readings(path: Path) -> bool:
    """Whether a table has a position beside a goal, and so is a recording."""
    table = Table.find(path, lambda cells: {"goal", "position"} <= _quantities(cells))
    return table is not None


def _quantities(cells: Sequence[str]) -> set[str]:
    return {heading.quantity for heading in map(interpret, cells) if heading}


def _find(path: Path) -> Table | None:
    return Table.find(path, _is_heading)


def _is_heading(cells: Sequence[str]) -> bool:
    """In a row of units, `s` would pass for the time."""
    is_units = UNITS.issuperset(words_of(" ".join(cells)))
    return len(cells) > 1 and "time" in _quantities(cells) and not is_units


def read(path: Path, rig: Rig) -> TabledGoals:
    """Every joint of `rig` gets a goal."""
    table = _find(path)
    if table is None:
        raise FileError(f"{path}: found no heading row like {_EXAMPLE}, with rows of numbers below")
    rows, notes = table.rows(is_log=False), table.notes
    texts, rows = csv_table.with_units(table, _as_goals(table, rig), next(rows, []), rows)
    columns, settings = _goal_columns(texts, rig, path), _setting_columns(texts, rig)
    used = dict(columns.values())
    read_rows = [
        [csv_table.read_cell(table, row, index, each.quantity) for index, each in used.items()]
        + [table.number(row, index) for index in settings.values()]
        for row in rows
    ]
    if not read_rows:
        raise FileError(f"{path}: has no row below its headings")
    values = dict(zip((*used, *settings.values()), np.transpose(read_rows), strict=True))
    time_s = _times(values[columns["time", ""][0]], columns["time", ""][1], path, notes)
    goal_rad = np.full((len(time_s), len(rig.joints)), np.nan)
    for k, name in enumerate(rig.joint_names):
        if column := columns.get(("goal", name)):
            goal_rad[:, k] = csv_table.to_radians(values[column[0]], column[1], path)
            _check_range(goal_rad[:, k], rig.joints[k].range_rad, column[1], path)
    csv_table.check_units_agree(columns, path)
    if any(not heading.unit for heading in used.values()):
        notes.append("assumed seconds and radians where a heading names no unit (such as goal_deg)")
    if unused := [text for k, text in enumerate(table.headings) if text and k not in values]:
        notes.append(f"ignored the columns {', '.join(unused)}")
    stated = {key: _constant(values[index], texts[index], path) for key, index in settings.items()}
    time_s, goal_rad = _settled(time_s, _filled(goal_rad, rig, notes), notes)
    return TabledGoals(rig.joint_names, time_s, goal_rad, stated, tuple(notes))


def _as_goals(table: Table, rig: Rig) -> list[str]:
    """The headings, with those that stand for a goal without saying so reworded."""
    known = [joint_as_read(name) for name in rig.joint_names]
    has_goals = "goal" in _quantities(table.headings)
    texts = []
    for text in table.headings:
        own, as_goal = interpret(text), interpret(f"goal {text}")
        is_goal = False
        if own is not None:  # LeRobot names its actions like elbow_flex.pos
            is_goal = own.quantity == "position" and not has_goals
        elif as_goal is not None and as_goal.joint:
            is_misspelt = difflib.get_close_matches(as_goal.joint, known, cutoff=0.85)
            is_other_signal = any(as_goal.joint.startswith(f"{name}_") for name in known)
            is_goal = as_goal.joint in known or bool(is_misspelt and not is_other_signal)
        texts.append(f"goal {text}" if is_goal else text)
    return texts


def _goal_columns(texts: Sequence[str], rig: Rig, path: Path) -> Columns:
    """The time, and the goals under the rig's own names for its joints."""
    names = {joint_as_read(name): name for name in rig.joint_names}
    if len(rig.joints) == 1:
        names[""] = rig.joint_names[0]
    found = csv_table.find_columns(texts, path)
    columns: Columns = {("time", ""): found["time", ""]}
    for (quantity, joint), (index, heading) in found.items():
        if quantity == "torque_enabled":
            raise FileError(f"{path}: goals cannot switch torque off; remove {heading.text!r}")
        if quantity != "goal":
            continue
        if joint not in names:
            problem = unknown("joint", joint, rig.joint_names) if joint else "it names no joint"
            raise FileError(f"{path}: column {index + 1}: {problem}; check --rig")
        if columns.setdefault(("goal", names[joint]), (index, heading))[0] != index:
            raise FileError(f"{path}: two columns hold goals for {names[joint]}; remove one")
    if len(columns) == 1:
        raise FileError(
            f"{path}: has no column of goals for {', '.join(rig.joint_names)}; head them like "
            f"{rig.joint_names[0]}.goal_deg"
        )
    return columns


def _setting_columns(texts: Sequence[str], rig: Rig) -> dict[tuple[str, str], int]:
    keys = {
        f"{joint}.{name}".lstrip(".").lower(): (joint, name)
        for joint in ("", *rig.joint_names)
        for name in WRITABLE_SETTINGS
    }
    return {keys[text.lower()]: index for index, text in enumerate(texts) if text.lower() in keys}


def _constant(values: Floats, heading: str, path: Path) -> int:
    given = np.unique(values[~np.isnan(values)])
    if len(given) != 1 or not given[0].is_integer():
        raise FileError(
            f"{path}: {heading!r} is a servo setting, and needs one whole number for the whole "
            "table; rename the column if it is something else"
        )
    return int(given[0])


def _times(values: Floats, heading: Heading, path: Path, notes: list[str]) -> Floats:
    if (is_backwards := np.diff(values) < 0).any():
        raise FileError(f"{path}: time runs backwards at row {is_backwards.argmax() + 2} of goals")
    if values[0]:
        notes.append("counted the times from the table's first row")
    return np.asarray((values - values[0]) * SECONDS_PER.get(heading.unit, 1.0))


def _check_range(
    goal_rad: Floats, range_rad: tuple[float, float], heading: Heading, path: Path
) -> None:
    lower, upper = range_rad
    if (is_far := np.maximum(lower - goal_rad, goal_rad - upper) > _BEYOND_RANGE_RAD).any():
        row = int(is_far.argmax())
        raise FileError(
            f"{path}: {heading.text!r} is {np.degrees(goal_rad[row]):.0f}° in row {row + 1} of "
            f"goals, far outside {np.degrees(lower):.0f}° to {np.degrees(upper):.0f}°; check its "
            "zero, and end the heading in _deg if it holds degrees"
        )


def _filled(goal_rad: Floats, rig: Rig, notes: list[str]) -> Floats:
    is_absent = np.asarray(np.isnan(goal_rad).all(axis=0))
    if absent := [name for name, each in zip(rig.joint_names, is_absent, strict=True) if each]:
        notes.append(f"kept {', '.join(absent)} at the ready pose: the table has no goals for them")
    if np.isnan(goal_rad[:, ~is_absent]).any():
        notes.append(
            "filled each empty cell with the goal above it, or in the first row with the ready pose"
        )
    above = np.array([joint.ready_rad for joint in rig.joints])
    for row in goal_rad:
        above = row[:] = np.where(np.isnan(row), above, row)
    return goal_rad


def _settled(time_s: Floats, goal_rad: Floats, notes: list[str]) -> tuple[Floats, Floats]:
    """A motion ends at its last row, so a jump there would never be made."""
    if time_s[-1] > 0 and np.abs(goal_rad[-1] - goal_rad[-2]).max() < _JUMP_RAD:
        return time_s, goal_rad
    notes.append(
        f"held the last row for {_SETTLING_S:g} s, so that the joints can reach it; to end at "
        "another time, repeat that row with that time"
    )
    return np.r_[time_s, time_s[-1] + _SETTLING_S], np.r_[goal_rad, goal_rad[-1:]]
