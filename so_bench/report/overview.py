"""Many recordings at a glance. Only those shown in detail stay in memory."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

from so_bench.notes import with_counts
from so_bench.recording.case import Case
from so_bench.report.blocks import (
    Block,
    Cell,
    Run,
    Section,
    Table,
    Tile,
    Tone,
    bar,
)
from so_bench.report.details import detail
from so_bench.report.formatting import count, duration, number, percent
from so_bench.report.shadowed import JointFigures, Shadowed, Summary, known_mean, shadow
from so_bench.report.timeline import Mark

MOST_DETAILED = 12
_MOST_POINTS = 24_000  # in one series of one recording
_SHARED_POINTS = 48_000  # in one series, summed over a page's recordings


class Overview:
    """Shadows each case, and orders them by `severity` of their name, then by mean error."""

    def __init__(self, cases: Iterable[Case], severity: Callable[[str], int] = lambda _: 0) -> None:
        def worst_first(summary: Summary) -> tuple[int, float]:
            return -severity(summary.name), -(summary.mae_deg or 0)

        self.summaries: list[Summary] = []
        self._notes: Counter[str] = Counter()
        self._kept: list[Shadowed] = []
        for run in map(shadow, cases):
            self.summaries.append(run.summary)
            self._notes.update(set(run.case.recording.notes))
            self._kept = sorted([*self._kept, run], key=lambda each: worst_first(each.summary))
            del self._kept[MOST_DETAILED:]
        self.summaries.sort(key=worst_first)

    @property
    def mae_deg(self) -> float | None:
        return known_mean([each.mae_deg for each in self.summaries])

    @property
    def scored_share(self) -> float:
        scored = sum(each.scored_share * each.samples for each in self.summaries)
        return scored / sum(each.samples for each in self.summaries)

    @property
    def notes(self) -> list[str]:
        return with_counts(sorted(self._notes.items()), len(self.summaries))

    def index_of(self, name: str) -> int | None:
        """A recording's place among those shown in detail."""
        return next((k for k, r in enumerate(self._kept) if r.summary.name == name), None)

    def joint_errors_deg(self) -> dict[str, float]:
        errors: dict[str, list[float]] = {}
        for joint in (joint for each in self.summaries for joint in each.joints):
            if joint.mae_deg is not None:
                errors.setdefault(joint.name, []).append(joint.mae_deg)
        return {name: sum(each) / len(each) for name, each in errors.items()}

    def runs(self, marks: Mapping[str, Sequence[Mark]]) -> list[Run]:
        points = min(_MOST_POINTS, _SHARED_POINTS // max(len(self._kept), 1))
        return [
            detail(run, k, points, marks.get(run.case.recording.name, ()))
            for k, run in enumerate(self._kept)
        ]

    def tiles(self) -> list[Tile]:
        if not (rows := self.summaries):
            return []
        joints = [joint for each in rows for joint in each.joints if joint.scored_samples]
        worst = max(joints, key=lambda joint: joint.worst_deg or 0, default=JointFigures(""))
        inside = sum((joint.band_coverage or 0) * joint.scored_samples for joint in joints)
        coverage = inside / sum(joint.scored_samples for joint in joints) if joints else None
        invalid = sum(each.invalid_readings for each in rows)
        tip_mm = known_mean([each.tool_tip_mae_mm for each in rows])
        readings = f"of {sum(each.readings for each in rows):,}"
        tiles = [
            Tile("Mean error", number(self.mae_deg, "°", 2), f"{self.scored_share:.1%} scored"),
            Tile("Worst error", number(worst.worst_deg, "°", 2), worst.name),
            Tile("Tool tip", number(tip_mm, "mm", 1), "mean distance"),
            Tile("In band", percent(coverage), "of scored samples"),
            Tile("Invalid samples", f"{invalid:,}", readings, "marginal" if invalid else ""),
        ]
        if late := [each.late_ticks for each in rows if each.late_ticks is not None]:
            tone: Tone = "marginal" if sum(late) else ""
            tiles.append(Tile("Late ticks", f"{sum(late):,}", "by over half a period", tone))
        return tiles

    def listing(self) -> list[Section]:
        """A table of the recordings, unless there is only one."""
        if len(self.summaries) < 2:
            return []
        joints = list(self.joint_errors_deg())
        names = joints if len(joints) > 1 else []
        largest_deg = max(each.mae_deg or 0 for each in self.summaries)
        rows = []
        for k, each in enumerate(self.summaries):
            errors = {joint.name: joint.mae_deg for joint in each.joints}
            row: list[Cell | str] = [
                Cell(each.name, run=k if k < len(self._kept) else None),
                duration(each.duration_s),
                number(each.mae_deg, "°", 2),
                bar(each.mae_deg, largest_deg),
                f"{each.scored_share:.1%}",
                *(number(errors.get(name), "°", 2) for name in names),
            ]
            rows.append(row)
        headings = ("Recording", "Length", "Mean error", "", "Scored", *names)
        numeric, shown = range(1, len(headings)), len(self._kept)
        blocks: list[Block] = [Table("", headings, rows[:shown], numeric)]
        if rest := rows[shown:]:
            note = "To see the plots of one of these, run so-bench report on it alone."
            blocks.append(Table(f"{len(rest):,} more", headings, rest, numeric, note, folded=True))
        return [Section(f"{count(len(rows), 'recording')}, worst first", blocks)]
