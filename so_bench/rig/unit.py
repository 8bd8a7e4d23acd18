"""Which physical rig `so-bench setup` saw, and how to know it again.

Servos have no serial number. But calibrating an arm leaves each with a homing offset and limits,
and no two arms have the same.
"""

from collections.abc import Collection, Iterable

from so_bench.bus import registers as reg
from so_bench.files import Schema
from so_bench.rig.calibration import Calibration
from so_bench.rig.encoder import COUNTS_PER_TURN, MAX_COUNT

# By joint: the homing offset, and the lowest and highest count.
Marks = dict[str, tuple[int, int, int]]

# In 63 published calibrations, one pair agreed within 2° and every other was 26° or more apart.
_SAME_STOPS_COUNTS = 10 / 360 * COUNTS_PER_TURN


class Unit(Schema):
    """The one rig that a stored name stands for. `faults` are those of a virtual one."""

    is_virtual: bool
    marks: Marks
    faults: tuple[str, ...] = ()
    adapter_latency_ms: float | None = None

    def caveats(self, name: str) -> list[str]:
        faults = f", with the faults {' '.join(self.faults)}" if self.faults else ""
        return [f"{name} was set up on a VIRTUAL rig, not hardware{faults}"] * self.is_virtual


def marks_of(names: Iterable[str], tables: Iterable[bytes]) -> Marks:
    """From the registers of each joint's servo."""
    offset, low, high = reg.HOMING_OFFSET, reg.MIN_POSITION, reg.MAX_POSITION
    return {
        name: (offset.read_from(table), low.read_from(table), high.read_from(table))
        for name, table in zip(names, tables, strict=True)
    }


def marks_in(calibration: Calibration | None) -> Marks:
    """What the servos hold once calibrated like this. LeRobot's old format stores nothing there."""
    if calibration is None or calibration.is_old_format:
        return {}
    return {j.name: (j.homing_offset, j.range_min, j.range_max) for j in calibration.joints}


def differing_joints(known: Marks, found: Marks) -> list[str]:
    return [name for name in known if found.get(name) != known[name]]


def is_unmarked(marks: Marks) -> bool:
    """Whether these servos are like any others from the factory."""
    return not _limited(marks)


def has_same_stops(known: Marks, found: Marks) -> bool:
    """Whether two calibrations are likely of one arm: a new one moves no stop on the encoder."""
    shifts = [_mid_travel(found[name]) - _mid_travel(known[name]) for name in _limited(known)]
    half_turn = COUNTS_PER_TURN / 2
    return bool(shifts) and all(
        abs((shift + half_turn) % COUNTS_PER_TURN - half_turn) < _SAME_STOPS_COUNTS
        for shift in shifts
    )


def _limited(marks: Marks) -> Collection[str]:
    return [name for name, (_, low, high) in marks.items() if 0 < high - low < MAX_COUNT]


def _mid_travel(mark: tuple[int, int, int]) -> float:
    """In the encoder's own counts."""
    offset, low, high = mark
    return offset + (low + high) / 2
