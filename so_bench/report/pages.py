"""The pages of `so-bench report`, each as the text of an HTML file."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from so_bench.gate.result_files import BAG
from so_bench.gate.stored import StoredGate
from so_bench.gate.verdict import parse_verdict
from so_bench.model.parameters import ServoModel
from so_bench.recording.case import Case
from so_bench.recording.run_info import overall_source
from so_bench.report.blocks import (
    Notes,
    Page,
    Section,
    facts_table,
)
from so_bench.report.fit_results import describe_model
from so_bench.report.formatting import count, duration, number
from so_bench.report.gates import BADGES, gates_table, tally, tone_of, when
from so_bench.report.overview import Overview
from so_bench.report.render import render
from so_bench.report.verdict import (
    SEVERITY,
    headline_and_cause,
    marks,
    severities,
    verdict_sections,
)


def gate_page(verdict: Mapping[str, Any], cases: Iterable[Case]) -> str:
    """`verdict` is gate.json's content. A gate that could not start has no `cases`."""
    gate = parse_verdict(verdict, "the verdict")
    overview = Overview(cases, severities(gate).__getitem__)
    tone = tone_of(gate)
    facts = {
        "Model": gate.model,
        "Sweep": gate.sweep,
        "Limits": ", then ".join(gate.limits_used) or gate.limits,
        "Baseline": gate.baseline,
        "Time": when(gate),
        "Commit": gate.commit and gate.commit[:10],
    }
    is_virtual = any(each.source == "virtual" for each in overview.summaries)
    headline, cause = headline_and_cause(gate)
    judged = facts_table({"Judged": ", ".join(gate.inputs)})
    page = Page(
        "Gate",
        gate.rig,
        "virtual" if is_virtual else gate.source,
        headline,
        badge=BADGES[tone],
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


def gates_page(
    title: str, gates: Sequence[StoredGate], cases: Iterable[Case], problems: Sequence[str]
) -> str:
    """`gates` are oldest first, and the case of a gate's bag has the gate's name."""
    tones = {gate.name: tone_of(gate.verdict) for gate in gates}
    overview = Overview(cases, lambda name: SEVERITY[tones.get(name, "pass")])
    worst_first = sorted(gates, key=lambda gate: SEVERITY[tones[gate.name]])[::-1]
    tone, told = tones[worst_first[0].name], tally([gate.verdict for gate in gates])
    sources = [gate.verdict.source for gate in gates] + [s.source for s in overview.summaries]
    lead = "To see how their signals change from run to run, use so-bench history."
    page = Page(
        "Gates",
        title,
        overall_source(sources),
        f"{count(len(gates), 'gate')}: {told}.",
        badge=BADGES[tone],
        tone=tone,
        before=[
            *([Section("Could not be read", [Notes("", problems)])] if problems else []),
            Section("Gates, worst first", [gates_table(worst_first, overview.index_of)], lead),
            *_notes(overview.notes),
            *overview.listing(),
        ],
        runs=overview.runs({g.name: marks(g.verdict).get(BAG, []) for g in gates}),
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
