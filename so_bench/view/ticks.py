"""What a viewer draws of a stretch of ticks, whether they are live or recorded."""

from typing import NamedTuple

import numpy as np

from so_bench.arrays import Bools, Floats, Ints

# Each of the servos' other readings: the title of its plot, and the factor to that unit.
TELEMETRY = {
    "load": ("load, %", 100.0),
    "current": ("current, A", 1.0),
    "voltage": ("voltage, V", 1.0),
    "temperature": ("temperature, °C", 1.0),
}


class Ticks(NamedTuple):
    """Samples in rows and joints in columns, in `State`'s units. NaN marks what is not known."""

    tick: Ints
    time_s: Floats
    scored: Bools
    goal: Floats
    position: Floats
    shadow: Floats
    band: Floats  # half its width
    load: Floats
    current: Floats
    voltage: Floats
    temperature: Floats

    def with_gaps(self, previous_tick: int | None) -> "Ticks":
        """With an empty row wherever ticks are missing, so that no line is drawn across them."""
        before = self.tick[0] - 1 if previous_tick is None else previous_tick
        rows = np.flatnonzero(np.diff(self.tick, prepend=before) != 1)
        return Ticks._make(
            [
                np.insert(self.tick, rows, -1),
                np.insert(self.time_s, rows, self.time_s[rows] - 1e-6),
                np.insert(self.scored, rows, False, axis=0),
                *(np.insert(each, rows, np.nan, axis=0) for each in self[3:]),
            ]
        )
