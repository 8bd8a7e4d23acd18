"""Sums up the replays of several recordings."""

import itertools
from collections import Counter

from so_bench.errors import BenchError
from so_bench.model.score import Figures, combine
from so_bench.notes import log, with_counts
from so_bench.recording.case import Case
from so_bench.recording.run_info import overall_source
from so_bench.replay import estimated_from


class ReplaySummary:
    """Keeps only figures, so that a large data set need not be in memory at once."""

    def __init__(self) -> None:
        self._rows: dict[str, Figures] = {}
        self._notes: Counter[str] = Counter()

    def name_for(self, case: Case) -> str:
        """Two inputs of one name must not share a row or a CSV file."""
        name = case.recording.name
        names = (name if count == 1 else f"{name}_{count}" for count in itertools.count(1))
        return next(each for each in names if each not in self._rows)

    def add(self, case: Case, figures: Figures) -> None:
        recording = case.recording
        self._rows[self.name_for(case)] = figures | {
            "source": recording.source,
            "model": case.model.name,
            "arm": recording.arm,
            "estimated": estimated_from(case),
        }
        self._notes.update(recording.notes)

    @property
    def models(self) -> set[str]:
        return {row["model"] for row in self._rows.values()}

    @property
    def notes(self) -> list[str]:
        return with_counts(self._notes.items(), len(self._rows))

    def finish(self) -> Figures:
        """Log the recordings' notes, and return the figures."""
        for note in self.notes:
            log.info(note)
        return self.figures()

    def figures(self) -> Figures:
        """What `replay --json` prints."""
        rows = list(self._rows.values())
        figures = combine(rows)
        if figures["mae_deg"] is None:
            raise BenchError(
                "no sample could be scored: all were invalid, or taken with torque off or in "
                "contact"
            )
        arms = dict.fromkeys(row["arm"] for row in rows if row["arm"])
        return figures | {
            "source": overall_source(row["source"] for row in rows),
            "model": ", ".join(sorted(self.models)),
            "estimated": list(dict.fromkeys(each for row in rows for each in row["estimated"])),
            "arms": {arm: combine([row for row in rows if row["arm"] == arm]) for arm in arms},
            "recordings": self._rows,
            "notes": list(self._notes),
        }
