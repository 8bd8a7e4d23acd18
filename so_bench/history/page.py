"""A history as a page: its drifts, its verdicts, and each joint's signals against their limits."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from so_bench.gate.signals import SIGNALS
from so_bench.gate.verdict import Check, quantity
from so_bench.history.history import History, RigHistory
from so_bench.history.rigs import Run, Signal
from so_bench.history.summary import DRIFT_HEADINGS, drift_row, latest_problem
from so_bench.history.trends import Trend
from so_bench.recording.run_info import overall_source
from so_bench.report.blocks import (
    Block,
    Cell,
    Chart,
    Line,
    Marker,
    Notes,
    Page,
    Section,
    Table,
    Tone,
)
from so_bench.report.formatting import count
from so_bench.report.gates import BADGES, finding, tone_of, when
from so_bench.report.render import render

# Plotted for every joint. Other signals are plotted if they drift or have failed.
_TITLES = {
    "friction_ratio": "Friction, × the baseline's",
    "backlash_change_deg": "Backlash, ° more than the baseline's",
    "gain_ratio": "Loop gain, × the baseline's",
    "error_mean_deg": "Mean divergence (error from the shadow), °",
    "temperature_rise_c": "Heating during the run, °C",
    "current_rms_a": "RMS current, A",
}
_MOST_DRIFT_CHARTS = 3
_MOST_MARKERS = 12  # of each kind; the latest are kept
_LEGEND = (
    "Blue is each run's value, the dashed red lines are its limits, and amber is a drift. A red "
    "dot is a value that failed, and a grey one is of a run that trends leave out. ✕ marks where "
    "the gate began to fail. Point at a run for its details. Drag to zoom, and double-click to go "
    "back."
)


def history_page(history: History) -> str:
    rigs = history.rigs
    badge, tone, headline = _state(rigs[0])
    sections = [Section("Could not be read", [Notes("", history.unreadable)])]
    sections *= bool(history.unreadable)
    cause = ""
    if problem := latest_problem(rigs[0]):
        headline, cause = problem, headline
    if len(rigs) > 1:
        states = [_state(rig) for rig in rigs]
        headline = f"{rigs[0].name} · {headline}"
        rows: list[list[Cell | str]] = [
            [Cell(own_badge, own_tone), rig.overview, text]
            for rig, (own_badge, own_tone, text) in zip(rigs, states, strict=True)
        ]
        sections.append(Section(count(len(rigs), "rig"), [Table("", ("", "Rig", "Trend"), rows)]))
    for rig in rigs:
        prefix = f"{rig.name}: " * (len(rigs) > 1)
        sections += [replace(each, title=prefix + each.title) for each in _sections(rig)]
    page = Page(
        "History",
        history.folder.resolve().name,
        overall_source(run.verdict.source for rig in rigs for run in rig.runs),
        headline,
        badge=badge,
        tone=tone,
        cause=cause,
        facts=[("Rig", rigs[0].overview)] * (len(rigs) == 1),
        before=sections,
    )
    return render(page)


def _state(rig: RigHistory) -> tuple[str, Tone, str]:
    """A badge, its tone and a headline."""
    text = rig.conclusion
    if trend := next(iter(rig.trends), None):
        text = trend.headline
    if (word := rig.runs[-1].verdict.verdict) != "pass":
        return BADGES[word], word, f"{text}."
    if rig.trends:
        return "Drifting", "marginal", f"{text}."
    return ("Steady", "pass", f"{text}.") if rig.has_enough_runs else ("Pass", "pass", f"{text}.")


def _sections(rig: RigHistory) -> Iterator[Section]:
    checks = {signal: check for run in rig.runs for signal, check in run.checks.items()}
    if rig.trends:
        first = [each.signal for each in rig.trends[:_MOST_DRIFT_CHARTS]]
        charts = [_chart(rig, each, checks[each], extend=True) for each in first]
        if len(charts) < _MOST_DRIFT_CHARTS:
            charts = [replace(each, width="half") for each in charts]
        table = Table("", DRIFT_HEADINGS, [drift_row(each) for each in rig.trends], range(2, 7))
        lead = (
            "These signals move steadily towards a limit. Blue is each run's value. The amber line "
            "continues their course to the dashed red limit, which gives the runs left."
        )
        yield Section("What drifts", [table, charts], lead)
    blocks: list[Block] = [[_verdicts(rig)], Notes("", rig.notes), _runs_table(rig)]
    yield Section("Verdicts", blocks)
    failed = {s for run in rig.runs for s, check in run.checks.items() if check.status == "fail"}
    notable = failed | {trend.signal for trend in rig.trends}
    shown = [signal for name in _TITLES for signal in checks if signal.name == name]
    shown += [signal for signal in checks if signal in notable and signal not in shown]
    lead = _LEGEND
    if not any(signal.name == "friction_ratio" for signal in checks):
        lead += " These gates did not fit friction, backlash or gain. That takes --baseline."
    joints = dict.fromkeys(signal.joint for signal in checks if signal.joint)
    for joint in (*joints, None):
        if charts := [_chart(rig, each, checks[each]) for each in shown if each.joint == joint]:
            yield Section(f"Joint {joint}" if joint else "The whole rig", [charts], lead)
            lead = ""


def _verdicts(rig: RigHistory) -> Chart:
    lines = []
    for level, (tone, name) in enumerate(BADGES.items()):  # apart, so that no dot hides another
        if runs := [run for run in rig.runs if tone_of(run.verdict) == tone]:
            hover = [_hover(run, name) for run in runs]
            x = [run.number for run in runs]
            lines.append(
                Line(name, x, [level] * len(x), tone_of(runs[0].verdict), "none", hover=hover)
            )
    markers = _changes(rig)
    return Chart("", "Run", None, lines[::-1], "lines", "full", 150, rig.name, markers)


def _runs_table(rig: RigHistory) -> Table:
    rows: list[list[Cell | str]] = [
        [
            str(run.number),
            Cell(BADGES[tone_of(run.verdict)], tone_of(run.verdict)),
            run.gate.name,
            when(run.verdict),
            (run.verdict.commit or "")[:7],
            run.change,
            finding(run.verdict),
        ]
        for run in reversed(rig.runs)
    ]
    headings = ("Run", "Verdict", "Gate", "Time", "Commit", "New", "Finding")
    return Table("Every run, latest first", headings, rows, numeric=(0,), folded=True)


def _chart(rig: RigHistory, signal: Signal, latest: Check, *, extend: bool = False) -> Chart:
    """With `extend`, it stands alone, and a drift's line goes on to the limit."""
    trend = next((each for each in rig.trends if each.signal == signal), None)
    measured = [run for run in rig.runs if signal in run.checks]
    trusted = [run for run in measured if run.is_comparable]
    end = len(rig.runs) + (trend.runs_left + 1 if trend and extend and trend.runs_left else 0)
    lines = [
        *(_limit(measured, signal, side, end) for side in ("min", "max")),
        *([_fitted(trend, extend=extend)] if trend else []),
        *(
            replace(
                _dots(list(runs), signal, ""), colour=0, dash="solid", markers=len(trusted) < 80
            )
            for _, runs in groupby(trusted, lambda run: run.period)
        ),
        _dots([run for run in measured if not run.is_comparable], signal, ""),
        _dots([run for run in measured if run.checks[signal].status == "fail"], signal, "fail"),
    ]
    title = _TITLES.get(signal.name) or ", ".join(
        filter(None, (signal.label[:1].upper() + signal.label[1:], latest.unit))
    )
    return Chart(
        f"{signal.joint}: {title}" if extend and signal.joint else title,
        "Run",
        "",
        [line for line in lines if any(y is not None for y in line.y)],
        width="third",
        height_px=240 if extend else 180,
        zoom_group="" if extend else rig.name,
        markers=[*_changes(rig), *_failures(rig)],
        least_span=SIGNALS[signal.name].least_change if signal.name in SIGNALS else 0,
        legend=False,
    )


def _dots(runs: Sequence[Run], signal: Signal, tone: Tone) -> Line:
    checks = [run.checks[signal] for run in runs]
    hover = [
        _hover(run, quantity(check.value or 0, check.unit))
        for run, check in zip(runs, checks, strict=True)
    ]
    x = [run.number for run in runs]
    return Line("", x, [check.value for check in checks], tone, "none", hover=hover)


def _limit(runs: Sequence[Run], signal: Signal, side: str, end: int) -> Line:
    """A level for each stretch of runs with the same limit. The last reaches to run `end`."""
    x: list[float] = []
    y: list[float | None] = []
    for limit, same in groupby(runs, lambda run: getattr(run.checks[signal], side)):
        start = next(same).number - 0.5 if x else 0.5
        x, y = [*x[:-1], *[start] * (1 + bool(x)), end + 0.5], [*y, limit, limit]
    return Line("", x, y, "fail", "dash", markers=False, hover=[f"Limit: {each}" for each in y])


def _fitted(trend: Trend, *, extend: bool) -> Line:
    drift = trend.drift
    points: list[tuple[float, float]] = [
        (run.number, drift.at(k)) for k, run in enumerate(trend.runs) if k >= drift.first
    ]
    if extend and trend.runs_left:
        ahead = (drift.limit - drift.value) / drift.per_run
        points.append((trend.runs[-1].number + ahead, drift.limit))
    x, y = zip(*points, strict=True)
    hover = [trend.headline] * len(x)
    return Line("", x, y, "marginal", markers=False, hover=hover)


def _changes(rig: RigHistory) -> list[Marker]:
    runs = [run for run in rig.runs if run.change][-_MOST_MARKERS:]
    return [
        Marker(run.number - 0.5, f"new {run.change}", _hover(run, f"A new {run.change}"))
        for run in runs
    ]


def _failures(rig: RigHistory) -> list[Marker]:
    """One for each stretch of failed runs."""
    tested = (run for run in rig.runs if run.verdict.verdict != "error")
    stretches = groupby(tested, lambda run: run.verdict.verdict)
    runs = [next(same) for word, same in stretches if word == "fail"][-_MOST_MARKERS:]
    return [Marker(run.number, "✕", _hover(run, "The gate failed"), "fail") for run in runs]


def _hover(run: Run, first_line: str) -> str:
    commit = run.verdict.commit and f"commit {run.verdict.commit[:7]}"
    lines = (first_line, f"Run {run.number}: {run.gate.name}", when(run.verdict), commit)
    return "\n".join(filter(None, lines))
