"""The shadow that ran while a bag was recorded. Only a report needs it, so it is read apart."""

from array import array
from typing import NamedTuple

import numpy as np

from so_bench.arrays import Bools, Floats
from so_bench.recording.bag.messages import DIVERGENCE
from so_bench.recording.bag.reader import BagReader
from so_bench.recording.recording import Recording


class RecordedShadow(NamedTuple):
    """What the shadow published during the run, a row a sample. NaN where the bag has none."""

    is_known: Bools  # per sample
    position_rad: Floats
    error_rad: Floats
    band_rad: Floats
    scored: Bools
    tool_tip_error_m: Floats  # per sample


def read_shadow(recording: Recording) -> RecordedShadow | None:
    """From the bag that `recording` was read from. None if that holds no divergence."""
    length, numbers = 2 + 4 * len(recording.joint_names), array("d")
    for _, _, message in BagReader(recording.path).messages([DIVERGENCE]):
        per_joint = message.shadow_position, message.error, message.band_high, message.scored
        row = np.concatenate([(message.tick, message.tool_tip_error), *per_joint])
        if len(row) == length:
            numbers.frombytes(row.tobytes())
    if not numbers:
        return None
    rows, ticks = np.frombuffer(numbers).reshape(-1, length), recording.tick
    order = np.argsort(rows[:, 0])
    rows = rows[order[np.searchsorted(rows[order, 0], ticks).clip(max=len(order) - 1)]]
    is_known = rows[:, 0] == ticks
    rows[~is_known] = np.nan
    position, error, band, scored = np.split(rows[:, 2:], 4, axis=1)
    return RecordedShadow(is_known, position, error, band, scored == 1, rows[:, 1])
