"""A history in a few lines, for a terminal or for a CI job's summary page."""

from collections.abc import Sequence

from so_bench.gate.summary import markdown_list, markdown_table, markdown_text
from so_bench.gate.verdict import quantity
from so_bench.history.history import History, RigHistory
from so_bench.history.trends import Trend
from so_bench.report.formatting import number
from so_bench.report.gates import BADGES, finding, tone_of, when

DRIFT_HEADINGS = (
    "Drifting signal",
    "Joint",
    "Now",
    "Each run",
    "Limit",
    "Runs left",
    "Fitted from",
)

_LATEST_RUNS = 10
_RUN_HEADINGS = ("Run", "Gate", "Time", "Commit", "Verdict")


def drift_row(trend: Trend) -> list[str]:
    drift, unit = trend.drift, trend.unit
    return [
        trend.signal.label,
        trend.signal.joint or "",
        quantity(drift.value, unit),
        "+" * (drift.per_run > 0) + number(drift.per_run, unit.strip("×"), figures=2),
        quantity(drift.limit, unit),
        str(trend.runs_left),
        f"run {trend.since.number}",
    ]


def latest_runs(rig: RigHistory) -> tuple[Sequence[str], Sequence[Sequence[str]]]:
    """The headings and rows of a table, without the columns that no run fills."""
    rows = [
        [
            str(run.number),
            run.gate.name,
            when(run.verdict),
            (run.verdict.commit or "")[:7],
            BADGES[tone_of(run.verdict)] + f", new {run.change}" * bool(run.change),
        ]
        for run in rig.runs[-_LATEST_RUNS:]
    ]
    columns = [each for each in zip(_RUN_HEADINGS, *rows, strict=True) if any(each[1:])]
    headings, *filled = zip(*columns, strict=True)
    return headings, filled


def latest_problem(rig: RigHistory) -> str:
    """Empty if the latest run passed."""
    verdict = rig.runs[-1].verdict
    word = {"fail": "failed", "error": "could not test"}.get(verdict.verdict)
    return f"The latest run {word}: {finding(verdict).rstrip('.')}." if word else ""


def summary_markdown(history: History) -> str:
    parts = []
    for rig in history.rigs:
        parts += [
            f"## History: {markdown_text(rig.overview)}",
            f"**{markdown_text(rig.conclusion)}.**",
        ]
        if rig.trends:
            parts.append(markdown_table(DRIFT_HEADINGS, map(drift_row, rig.trends)))
        parts += [markdown_text(text) for text in (latest_problem(rig), *rig.notes) if text]
        parts += ["### Latest runs", markdown_table(*latest_runs(rig))]
    parts += markdown_list("Could not be read", history.unreadable)
    return "\n\n".join(parts) + "\n"
