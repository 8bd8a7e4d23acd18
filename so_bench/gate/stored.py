"""Finds the verdicts that gates left in a folder, and puts them in the order in which they ran.

Older gate.json files hold no time. They are placed by a date in their path, or else by their bags'
times. The rest come first, by name, with night2 before night10. A file's own modification time is
never used, since copying changes it.
"""

import contextlib
import os
import re
from collections import deque
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from so_bench.errors import FileError
from so_bench.files import MAX_JSON_LOG_BYTES, read_json, read_text, read_yaml
from so_bench.gate.result_files import BAG, VERDICT_FILE
from so_bench.gate.verdict import StoredVerdict, parse_verdict

_MOST_PATHS = 100_000
# 20260301_031709, as a gate names its folder, or 2026-03-01 with or without a time.
_DATE = re.compile(
    r"(?<!\d)(20\d\d)([-_./]?)(\d\d)\2(\d\d)(?:[-_T ]?(\d\d)[-_:.]?(\d\d)(?:[-_:.]?(\d\d))?)?(?!\d)"
)


class StoredGate(NamedTuple):
    """One gate's verdict. `name` is its path within the folder that was searched."""

    name: str
    file: Path
    verdict: StoredVerdict


def find_gates(folder: Path) -> tuple[list[StoredGate], list[str]]:
    """Every gate at any depth, by name, and a message for each one that cannot be read."""
    gates, unreadable = [], list[str]()
    for file in _json_files(folder, unreadable):
        try:
            if file.name == VERDICT_FILE or '"gate_format"' in read_text(file, 2**12, head=True):
                gates.append(StoredGate(_name(file, folder), file, _read(file)))
        except FileError as error:
            unreadable.append(str(error))
    # What `gate --json` printed is no second gate, if that gate's own file is here too.
    own = [gate.verdict for gate in gates if gate.file.name == VERDICT_FILE]
    gates = [gate for gate in gates if gate.file.name == VERDICT_FILE or gate.verdict not in own]
    return sorted(gates, key=lambda gate: _natural(gate.name)), unreadable


def oldest_first(gates: list[StoredGate]) -> list[StoredGate]:
    """Gates of the same time keep their order."""
    times_s = {gate.file: _stated_s(gate) for gate in gates}
    of_bags_s = {file: _bag_start_s(file) for file, own in times_s.items() if own is None}
    if all(of_bags_s.values()):  # people keep some bags only, such as those of failures
        times_s |= of_bags_s
    return sorted(gates, key=lambda g: (times_s[g.file] or 0, _seconds(g.verdict.time) or 0))


def tested_at(verdict: StoredVerdict) -> datetime | None:
    """When the rig moved. A bag may be judged long after it was recorded."""
    with contextlib.suppress(ValueError, OverflowError):
        return datetime.fromisoformat(verdict.recorded or verdict.time or "").astimezone()
    return None


def _json_files(folder: Path, unreadable: list[str]) -> Iterator[Path]:
    """Each once, and under its own name where a link such as `latest` also leads to it."""
    seen, queue = set(), deque([folder])
    while queue:
        path = queue.popleft()
        if (real := os.path.realpath(path)) in seen:
            continue
        seen.add(real)
        if len(seen) > _MOST_PATHS:
            raise FileError(f"{folder}: holds over {_MOST_PATHS:,} folders; give a smaller one")
        if not os.path.isdir(path):  # noqa: PTH112 (never raises)
            yield path
            continue
        try:
            children = [each for each in path.iterdir() if not each.name.startswith(".")]
        except OSError as error:
            unreadable.append(f"{path}: {error.strerror}")
            continue
        for child in sorted(children):
            if child.suffix == ".json" or os.path.isdir(child):  # noqa: PTH112
                (queue.append if os.path.islink(child) else queue.appendleft)(child)  # noqa: PTH114


def _read(file: Path) -> StoredVerdict:
    content = read_json(file, MAX_JSON_LOG_BYTES)
    if not isinstance(content, dict) or "gate_format" not in content:
        raise FileError(f"{file}: not a gate's verdict, since it has no gate_format")
    return parse_verdict(content, file)


def _name(file: Path, folder: Path) -> str:
    own = file.parent if file.name == VERDICT_FILE else file
    return str(own.relative_to(folder)) if folder in own.parents else own.resolve().name


def _natural(name: str) -> list[str | int]:
    parts = re.split(r"([0-9]+)", name.casefold())
    return [int(part) if k % 2 else part for k, part in enumerate(parts)]


def _seconds(text: str | None) -> float | None:
    with contextlib.suppress(ValueError, OverflowError):
        return datetime.fromisoformat(text or "").timestamp()
    return None


def _stated_s(gate: StoredGate) -> float | None:
    if time := tested_at(gate.verdict):
        return time.timestamp()
    for year, _, month, day, *clock in reversed(_DATE.findall(gate.name)):
        hour, minute, second = (each or "00" for each in clock)
        if found_s := _seconds(f"{year}-{month}-{day}T{hour}:{minute}:{second}"):  # local time
            return found_s
    return None


def _bag_start_s(file: Path) -> float | None:
    with contextlib.suppress(FileError, LookupError, TypeError):
        bag = read_yaml(file.parent / BAG / "metadata.yaml")["rosbag2_bagfile_information"]
        return float(bag["starting_time"]["nanoseconds_since_epoch"] / 1e9)
    return None
