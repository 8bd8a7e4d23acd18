"""The parts of a page that show a gate's verdict."""

import re
from collections import Counter
from collections.abc import Callable
from functools import partial

from so_bench.gate.verdict import Cause, Check, StoredVerdict
from so_bench.report.blocks import (
    Block,
    Cell,
    Notes,
    Section,
    Table,
    bar,
    time_link,
)
from so_bench.report.formatting import count, number, percent
from so_bench.report.timeline import Mark

_OPENING = re.compile(r"^(PASS|FAIL|COULD NOT TEST)( \(VIRTUAL[^)]*\))?: ")
SEVERITY = {"pass": 0, "marginal": 1, "error": 2, "fail": 3}
_OPEN_CAUSES, _OPEN_CHECKS = 6, 12  # the rest are folded away
_CAUSE_HEADINGS = ("Cause", "Joint", "Size", "Explains", "", "", "Recording")
_CHECK_HEADINGS = ("", "Check", "Joint", "Value", "Limit", "Time", "", "Recording")
# The plot that a check concerns, by a word in its name.
_PANELS = {
    "current": "current",
    "temperature": "temperature",
    "voltage": "voltage",
    "supply": "voltage",
    "load": "load",
    "late": "lateness",
    "lateness": "lateness",
    "lost": "lost",
}

RunOf = Callable[[str], int | None]  # from a recording's name to its place in the page


def headline_and_cause(verdict: StoredVerdict) -> tuple[str, str]:
    """Splits the cause off the headline, and drops the opening, which the badge shows."""
    cause = verdict.causes[0].text if verdict.causes else ""
    headline = _OPENING.sub("", verdict.stored_headline).removesuffix(f"; likeliest cause: {cause}")
    return headline, f"Likeliest cause: {cause}" if cause not in headline else ""


def severities(verdict: StoredVerdict) -> Counter[str]:
    """For each recording, the severity of its worst check."""
    return Counter({c.recording: SEVERITY[c.status] for c in reversed(_worst_first(verdict))})


def marks(verdict: StoredVerdict) -> dict[str, list[Mark]]:
    """For each recording, the moments at which a check did not pass."""
    found: dict[str, list[Mark]] = {}
    for check in _worst_first(verdict):
        if check.status != "pass" and check.time_s is not None and abs(check.time_s) < 1e12:
            panel = next((_PANELS[w] for w in check.name.split("_") if w in _PANELS), "")
            mark = Mark(check.time_s, check.text or check.label, check.status, check.joint, panel)
            found.setdefault(check.recording, []).append(mark)
    return found


def verdict_sections(verdict: StoredVerdict, run_of: RunOf) -> list[Section]:
    def link(recording: str) -> Cell:
        return Cell(recording, run=run_of(recording)) if has_several else Cell("")

    has_several = len({check.recording for check in verdict.checks} - {""}) > 1
    checks, sections = _worst_first(verdict), []
    if any(problem not in verdict.stored_headline for problem in verdict.problems):
        sections.append(Section("Why it could not test", [Notes("", verdict.problems)]))
    if rows := [[*_cause_row(cause), link(cause.recording)] for cause in verdict.causes]:
        shown, rest = rows[:_OPEN_CAUSES], rows[_OPEN_CAUSES:]
        table = partial(Table, headings=_CAUSE_HEADINGS, numeric=(2, 3))
        tables = [table("", rows=shown), table(f"{len(rest)} more", rows=rest, folded=True)]
        sections.append(Section("Causes, likeliest first", tables))
    if checks or verdict.not_tested:
        rows = [[*_check_row(c, run_of(c.recording)), link(c.recording)] for c in checks]
        flagged = len(checks) - len(verdict.with_status("pass"))
        shown, rest, passed = (
            rows[:flagged][:_OPEN_CHECKS],
            rows[_OPEN_CHECKS:flagged],
            rows[flagged:],
        )
        table = partial(Table, headings=_CHECK_HEADINGS, numeric=(3, 4, 5))
        blocks: list[Block] = [
            table("", rows=shown),
            table(f"{len(rest)} more did not pass", rows=rest, folded=True),
            table(f"{len(passed):,} passed", rows=passed, folded=True),
            Notes("Not tested", verdict.not_tested),
        ]
        tally = Counter(check.status for check in checks)
        lead = ", ".join(f"{times:,} {status}" for status, times in tally.items())
        sections.append(
            Section("Checks", blocks, lead and f"{count(len(checks), 'check')}: {lead}.")
        )
    return sections


def _worst_first(verdict: StoredVerdict) -> list[Check]:
    return sorted(verdict.checks, key=lambda check: -SEVERITY[check.status])


def _cause_row(cause: Cause) -> list[Cell | str]:
    size, share = number(cause.size, cause.unit), cause.explains
    return [cause.kind, cause.joint or "", size, percent(share), bar(share, 1.0), cause.text]


def _check_row(check: Check, run: int | None) -> list[Cell | str]:
    return [
        Cell(check.status, check.status),
        check.label or check.name,
        check.joint or "",
        *_value_and_limit(check),
        time_link(check.time_s, run),
        check.text if check.status == "error" else "",
    ]


def _value_and_limit(check: Check) -> tuple[str, str]:
    """Both as text, with enough figures to tell the value from a limit that is close to it."""
    limits = {check.min, check.max} - {None, check.value}
    for figures in range(3, 9):
        show = partial(number, unit=check.unit, figures=figures)
        if show(check.value) not in map(show, limits):
            break
    if check.min is not None and check.min == check.max:
        limit = f"= {show(check.min)}"
    elif check.min is not None and check.max is not None:
        limit = f"{show(check.min, unit='')} to {show(check.max)}"
    elif check.min is not None:
        limit = f"≥ {show(check.min)}"
    else:
        limit = "–" if check.max is None else f"≤ {show(check.max)}"
    return show(check.value), limit
