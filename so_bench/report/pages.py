"""The three kinds of page, each as the text of an HTML file."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from so_bench.gate.verdict import parse_verdict
from so_bench.model.parameters import ServoModel
from so_bench.recording.case import Case
from so_bench.recording.run_info import overall_source
from so_bench.report.blocks import (
    Notes,
    Page,
    Section,
    Tone,
    facts_table,
)
from so_bench.report.fit_results import describe_model
from so_bench.report.formatting import count, duration, number
from so_bench.report.overview import Overview
from so_bench.report.render import render
from so_bench.report.verdict import headline_and_cause, marks, severities, verdict_sections

_BADGES = {"pass": "Pass", "marginal": "Marginal pass", "fail": "Fail", "error": "Could not test"}


def gate_page(verdict: Mapping[str, Any], cases: Iterable[Case]) -> str:
    """`verdict` is gate.json's content. A gate that could not start has no `cases`."""
    gate = parse_verdict(verdict, "the verdict")
    overview = Overview(cases, severities(gate).__getitem__)
    tone: Tone = "marginal" if gate.verdict == "pass" and gate.marginal else gate.verdict
    facts = {
        "Model": gate.model,
        "Sweep": gate.sweep,
        "Limits": ", then ".join(gate.limits_used) or gate.limits,
        "Baseline": gate.baseline,
    }
    is_virtual = any(each.source == "virtual" for each in overview.summaries)
    headline, cause = headline_and_cause(gate)
    judged = facts_table({"Judged": ", ".join(gate.inputs)})
    page = Page(
        "Gate",
        gate.rig,
        "virtual" if is_virtual else gate.source,
        headline,
        badge=_BADGES[tone],
        tone=tone,
        cause=cause,
        facts=[(key, value) for key, value in facts.items() if value],
        tiles=overview.tiles(),
        before=[
            *verdict_sections(gate, overview.index_of),
            *_notes([*gate.notes, *overview.notes]),
            *overview.listing(),
        ],
        runs=overview.runs(marks(gate)),
        after=[Section("Inputs", [judged])] if gate.inputs else [],
    )
    return render(page)


def recordings_page(title: str, cases: Iterable[Case]) -> str:
    """For one recording or many. `cases` are taken one at a time."""
    overview = Overview(cases)
    rows, errors_deg = overview.summaries, overview.joint_errors_deg()
    stops = [each for each in rows if each.problem]
    if overview.mae_deg is None:
        headline = "No sample could be scored: all were invalid, limp or in contact."
    else:
        headline = f"The shadow is {number(overview.mae_deg, '°', 2)} off on average"
        headline += f" over {count(len(rows), 'recording')}" if len(rows) > 1 else ""
        worst = max(errors_deg, key=errors_deg.__getitem__)
        most = f", most on {worst} ({number(errors_deg[worst], '°', 2)})"
        headline += f"{most if len(errors_deg) > 1 else ''}."
    page = Page(
        "Recordings" if len(rows) > 1 else "Recording",
        title,
        overall_source(each.source for each in rows),
        headline,
        badge="Stopped" if stops else "",
        tone="fail" if stops else "",
        cause="; ".join(f"{each.name}: {each.problem}" for each in stops[:3]),
        facts=[
            ("Rig", ", ".join(sorted({each.rig for each in rows}))),
            ("Model", ", ".join(sorted({each.model for each in rows}))),
            ("Length", duration(sum(each.duration_s for each in rows))),
        ],
        tiles=overview.tiles(),
        before=[*_notes(overview.notes), *overview.listing()],
        runs=overview.runs({}),
    )
    return render(page)


def model_page(model: ServoModel, origin: object) -> str:
    return render(describe_model(model, origin))


def _notes(lines: Sequence[str]) -> list[Section]:
    return [Section("", [Notes("Notes", list(dict.fromkeys(lines)))])] if lines else []
