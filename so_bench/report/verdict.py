"""A gate's verdict, as gate.json holds it, and the sections that show it."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Literal

from pydantic import BaseModel

from so_bench.errors import FileError
from so_bench.files import parse
from so_bench.gate.verdict import GATE_FORMAT
from so_bench.recording.run_info import Source
from so_bench.report.blocks import Block, Cell, Notes, Section, Table, count, number, percent
from so_bench.report.details import moment
from so_bench.report.timeline import Mark

_OPENING = re.compile(r"^(PASS|FAIL|COULD NOT TEST)( \(VIRTUAL[^)]*\))?: ")
_GRAVITY = {"pass": 0, "marginal": 1, "error": 2, "fail": 3}
_OPEN_CAUSES, _OPEN_CHECKS = 6, 12  # the rest are folded away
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


class Check(BaseModel):
    """One value against its limits."""

    name: str
    label: str = ""
    joint: str | None = None
    recording: str = ""
    status: Literal["pass", "marginal", "fail", "error"]
    value: float | None = None
    unit: str = ""
    min: float | None = None
    max: float | None = None
    time_s: float | None = None
    text: str = ""


class Cause(BaseModel):
    """One hypothesis of what changed."""

    kind: str
    joint: str | None = None
    size: float | None = None
    unit: str = ""
    explains: float | None = None
    recording: str = ""
    text: str = ""


class Arguments(BaseModel):
    """What makes the gate's cases again."""

    rig: str | None = None
    model: str | None = None
    calibration: str | None = None
    supply: float | None = None
    gains: str | None = None


class Verdict(BaseModel):
    """Keys that a later release adds are passed over."""

    verdict: Literal["pass", "fail", "error"]
    marginal: bool = False
    headline: str
    source: Source
    rig: str | None = None
    model: str | None = None
    sweep: str | None = None
    limits: str | None = None
    baseline: str | None = None
    limits_used: list[str] = []
    inputs: list[str] = []
    arguments: Arguments = Arguments()
    problems: list[str] = []
    checks: list[Check] = []
    causes: list[Cause] = []
    not_tested: list[str] = []
    notes: list[str] = []

    def headline_and_cause(self) -> tuple[str, str]:
        """The headline less what the badge and the banner say, and the cause on its own line."""
        cause = self.causes[0].text if self.causes else ""
        headline = _OPENING.sub("", self.headline).removesuffix(f"; likeliest cause: {cause}")
        return headline, f"Likeliest cause: {cause}" if cause not in headline else ""

    def gravities(self) -> Counter[str]:
        """By recording, that of its worst check."""
        worst: Counter[str] = Counter()
        for check in self.checks:
            worst[check.recording] = max(worst[check.recording], _GRAVITY[check.status])
        return worst

    def marks(self) -> dict[str, list[Mark]]:
        marks: dict[str, list[Mark]] = {}
        for check in self._gravest_first():
            if check.status != "pass" and check.time_s is not None and abs(check.time_s) < 1e12:
                panel = next((_PANELS[w] for w in check.name.split("_") if w in _PANELS), "")
                text = check.text or check.label
                mark = Mark(check.time_s, text, check.status, check.joint, panel)
                marks.setdefault(check.recording, []).append(mark)
        return marks

    def sections(self, run_of: RunOf) -> list[Section]:
        sections = []
        if any(problem not in self.headline for problem in self.problems):
            sections.append(Section("Why it could not test", [Notes("", self.problems)]))
        if self.causes:
            tables = [self._cause_table("", self.causes[:_OPEN_CAUSES], run_of)]
            if others := self.causes[_OPEN_CAUSES:]:
                tables.append(self._cause_table(f"{len(others)} more", others, run_of))
            sections.append(Section("Causes, likeliest first", tables))
        blocks: list[Block] = []
        checks = self._gravest_first()
        if flagged := [check for check in checks if check.status != "pass"]:
            blocks.append(self._check_table("", flagged[:_OPEN_CHECKS], run_of))
            if rest := flagged[_OPEN_CHECKS:]:
                blocks.append(self._check_table(f"{len(rest)} more did not pass", rest, run_of))
        if passed := checks[len(flagged) :]:
            blocks.append(self._check_table(f"{len(passed):,} passed", passed, run_of))
        if self.not_tested:
            blocks.append(Notes("Not tested", self.not_tested))
        if blocks:
            tally = Counter(check.status for check in checks)
            lead = ", ".join(f"{times:,} {status}" for status, times in tally.items())
            lead = lead and f"{count(len(checks), 'check')}: {lead}."
            sections.append(Section("Checks", blocks, lead))
        return sections

    def _gravest_first(self) -> list[Check]:
        return sorted(self.checks, key=lambda check: -_GRAVITY[check.status])

    def _recording_column(self, name: str, run_of: RunOf) -> list[Cell]:
        has_several = len({check.recording for check in self.checks} - {""}) > 1
        return [Cell(name, run=run_of(name))] if has_several else []

    def _cause_table(self, title: str, causes: Sequence[Cause], run_of: RunOf) -> Table:
        rows: list[list[Cell | str]] = [
            [
                cause.kind,
                cause.joint or "",
                number(cause.size, cause.unit),
                percent(cause.explains),
                Cell("", span=(0.0, cause.explains) if cause.explains else None),
                cause.text,
                *self._recording_column(cause.recording, run_of),
            ]
            for cause in causes
        ]
        headings = ("Cause", "Joint", "Size", "Explains", "", "", "Recording")
        return Table(title, headings[: len(rows[0])], rows, numeric=(2, 3), folded=bool(title))

    def _check_table(self, title: str, checks: Sequence[Check], run_of: RunOf) -> Table:
        has_several = bool(self._recording_column("", run_of))
        rows: list[list[Cell | str]] = [
            [
                Cell(check.status, check.status),
                check.label or check.name,
                check.joint or "",
                *_value_and_limit(check),
                moment(check.time_s, run_of(check.recording)),
                check.text if check.status == "error" else "",
                *([Cell(check.recording, run=run_of(check.recording))] if has_several else []),
            ]
            for check in checks
        ]
        headings = ("", "Check", "Joint", "Value", "Limit", "Time", "", "Recording")
        return Table(title, headings[: len(rows[0])], rows, numeric=(3, 4, 5), folded=bool(title))


def parse_verdict(content: Mapping[str, Any], origin: object) -> Verdict:
    if (found := content.get("gate_format")) != GATE_FORMAT:
        raise FileError(
            f"{origin}: gate_format is {found!r:.20}, and this so_bench reads {GATE_FORMAT}; "
            "upgrade so_bench"
        )
    return parse(Verdict, content, origin)


def _value_and_limit(check: Check) -> tuple[str, str]:
    """With enough figures to tell a value from a limit that it has only just passed."""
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
