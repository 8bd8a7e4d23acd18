"""Many recordings at a glance. Only those shown in detail stay in memory."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from so_bench.recording.case import Case
from so_bench.recording.run_info import Source
from so_bench.report.blocks import (
    Block,
    Cell,
    Run,
    Section,
    Table,
    Tile,
    Tone,
    bar,
    count,
    duration,
    number,
    percent,
)
from so_bench.report.details import detail
from so_bench.report.shadowed import JointFigures, Shadowed, mean, shadow
from so_bench.report.timeline import Mark

MOST_DETAILED = 12
_MOST_POINTS = 24_000  # a series
_SHARED_POINTS = 48_000  # between the recordings of a page


class Summary(NamedTuple):
    """What is kept of every recording."""

    name: str
    source: Source
    rig: str
    model: str
    duration_s: float
    mae_deg: float | None
    tool_tip_mae_mm: float | None
    joints: list[JointFigures]
    readings: int
    invalid_readings: int
    late_ticks: int | None
    problem: str  # why the run ended early


class Survey:
    """Shadows each case. The gravest by `gravity`, then by mean error, come first."""

    def __init__(self, cases: Iterable[Case], gravity: Callable[[str], int] = lambda _: 0) -> None:
        self.summaries: list[Summary] = []
        self._notes: Counter[str] = Counter()
        self._kept: list[Shadowed] = []
        for case in cases:
            run = shadow(case)
            self.summaries.append(_summary(run))
            self._notes.update(set(case.recording.notes))
            self._kept.append(run)
            self._kept.sort(key=lambda r: (-gravity(r.case.recording.name), -(r.mae_deg or 0)))
            del self._kept[MOST_DETAILED:]
        self.summaries.sort(key=lambda each: (-gravity(each.name), -(each.mae_deg or 0)))

    @property
    def mae_deg(self) -> float | None:
        return mean([each.mae_deg for each in self.summaries])

    @property
    def notes(self) -> list[str]:
        total = len(self.summaries)
        return [
            note if times == total else f"{note} ({times} of {total} recordings)"
            for note, times in sorted(self._notes.items())
        ]

    def index_of(self, name: str) -> int | None:
        """A recording's place among those shown in detail."""
        return next((k for k, r in enumerate(self._kept) if r.case.recording.name == name), None)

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
        tip_mm = mean([each.tool_tip_mae_mm for each in rows])
        readings = f"of {sum(each.readings for each in rows):,}"
        tiles = [
            Tile("Mean error", number(self.mae_deg, "°", 2), "real against shadow"),
            Tile("Worst error", number(worst.worst_deg, "°", 2), worst.name),
            Tile("Tool tip", number(tip_mm, "mm", 1), "mean distance"),
            Tile("In band", percent(coverage), "of scored samples"),
            Tile("Invalid samples", f"{invalid:,}", readings, "marginal" if invalid else ""),
        ]
        if late := [each.late_ticks for each in rows if each.late_ticks is not None]:
            tone: Tone = "marginal" if sum(late) else ""
            tiles.append(Tile("Late ticks", f"{sum(late):,}", "by over half a period", tone))
        return tiles

    def overview(self) -> list[Section]:
        """Nothing for a single recording."""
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
                *(number(errors.get(name), "°", 2) for name in names),
            ]
            rows.append(row)
        headings = ("Recording", "Length", "Mean error", "", *names)
        numeric, shown = range(1, len(headings)), len(self._kept)
        blocks: list[Block] = [Table("", headings, rows[:shown], numeric)]
        if rest := rows[shown:]:
            note = "For the plots of one of these, report on it alone."
            blocks.append(Table(f"{len(rest):,} more", headings, rest, numeric, note, folded=True))
        return [Section(f"{count(len(rows), 'recording')}, worst first", blocks)]


def _summary(run: Shadowed) -> Summary:
    recording = run.case.recording
    endings = [event.data for _, event in recording.events if event.kind == "finished"]
    return Summary(
        name=recording.name,
        source=recording.source,
        rig=run.case.rig.name,
        model=run.case.model.name,
        duration_s=float(recording.time_s[-1]),
        mae_deg=run.mae_deg,
        tool_tip_mae_mm=run.tool_tip_mae_mm,
        joints=run.joints,
        readings=recording.valid.size,
        invalid_readings=int((~recording.valid).sum()),
        late_ticks=None if recording.late is None else int(recording.late.sum()),
        problem=str(endings[-1].get("problem") or "") if endings else "",
    )
