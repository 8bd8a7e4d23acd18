"""A verdict as Markdown, for a CI job's summary page."""

import re
from collections.abc import Iterable, Sequence

from so_bench.gate.verdict import Status, Verdict, quantity

_MOST_ROWS = 40
_ORDER: tuple[Status, ...] = ("error", "fail", "marginal")


def summary_markdown(verdict: Verdict) -> str:
    parts = [f"## {markdown_text(verdict.headline)}"]
    parts += markdown_list("Could not test", verdict.problems)
    if verdict.causes:
        causes = (
            (c.kind, c.text, "read" if c.explains is None else f"{c.explains:.0%}", c.recording)
            for c in verdict.causes[:_MOST_ROWS]
        )
        parts += [
            "### Causes",
            markdown_table(("Kind", "Finding", "Explains", "Recording"), causes),
        ]
    if flagged := [check for status in _ORDER for check in verdict.with_status(status)]:
        rows = (
            (
                *(c.status, c.joint or "", c.label),
                *("" if each is None else quantity(each, c.unit) for each in (c.value, c.limit)),
                *("" if c.time_s is None else f"{c.time_s:.2f} s", c.recording),
            )
            for c in flagged[:_MOST_ROWS]
        )
        headings = ("Status", "Joint", "Check", "Value", "Limit", "Time", "Recording")
        parts += ["### Checks", markdown_table(headings, rows)]
        if len(flagged) > _MOST_ROWS:
            parts.append(f"The report has {len(flagged) - _MOST_ROWS} more.")
    parts += markdown_list("Not tested", verdict.not_tested) + markdown_list("Notes", verdict.notes)
    parts += markdown_list(
        "Run", [f"{key}: {value}" for key, value in verdict.facts.items() if value]
    )
    return "\n\n".join(parts) + "\n"


def markdown_text(text: str) -> str:
    """Nothing in it can become markup, a link, an emoji or a new line."""
    line = re.sub(r"[\x00-\x1f\x7f\x85\u2028\u2029]", " ", text).strip()
    markup = (
        r"[\\`*\[\]<>|#!~$&@]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.|^[-+=]|(?<=\d)[.)](?= )"
    )
    return re.sub(markup, r"\\\g<0>", line)


def markdown_list(title: str, items: Sequence[str]) -> list[str]:
    return (
        [f"### {title}", "\n".join(f"- {markdown_text(item)}" for item in items)] if items else []
    )


def markdown_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [
        headings,
        ["---"] * len(headings),
        *([markdown_text(cell) for cell in row] for row in rows),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
