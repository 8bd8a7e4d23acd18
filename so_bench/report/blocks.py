"""What a page is made of. Every string here is plain text; only `render` turns it into HTML."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

MOST_ROWS = 500

Tone = Literal["", "pass", "marginal", "fail", "error"]


class Cell(NamedTuple):
    """Text in a table, with what makes it more than text."""

    text: str
    tone: Tone = ""
    run: int | None = None  # a click shows this recording's plots,
    time_s: float | None = None  # around this time
    span: tuple[float, float] | None = None  # a bar, from and to a share of its full width
    point: float | None = None  # a mark on that bar


@dataclass(frozen=True)
class Table:
    """Columns in `numeric` are set flush right. Without headings, a list of facts."""

    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[Cell | str]]
    numeric: Sequence[int] = ()
    note: str = ""
    folded: bool = False

    @property
    def columns(self) -> list[int]:
        """Those that hold anything."""
        width = max(map(len, self.rows), default=0)
        return [k for k in range(width) if any(row[k] not in ("", Cell("")) for row in self.rows)]


@dataclass(frozen=True)
class Notes:
    """A list of sentences."""

    title: str
    lines: Sequence[str]


@dataclass(frozen=True)
class Chart:
    """A plot that is not against the recording's time."""

    title: str
    x_label: str
    y_label: str
    lines: Sequence[tuple[str, Sequence[float | str | None], Sequence[float | None]]]
    style: Literal["lines", "log_x", "bars"] = "lines"


@dataclass(frozen=True)
class Charts:
    """Plots side by side."""

    charts: Sequence[Chart]


Block = Table | Notes | Charts


@dataclass(frozen=True)
class Section:
    """Blocks under one heading."""

    title: str
    blocks: Sequence[Block]
    lead: str = ""


class Tile(NamedTuple):
    """A headline figure."""

    label: str
    value: str
    detail: str = ""
    tone: Tone = ""


@dataclass(frozen=True)
class Run:
    """One recording in detail: `timeline` is what report.js plots against time."""

    name: str
    summary: str
    timeline: dict[str, Any]
    remarks: Sequence[str]  # how to read its plots
    sections: Sequence[Section]


@dataclass(frozen=True)
class Page:
    """In reading order. `before` and `after` stand around the recordings' plots."""

    kind: str
    title: str
    source: str
    headline: str
    badge: str = ""
    tone: Tone = ""
    cause: str = ""
    facts: Sequence[tuple[str, str]] = ()
    tiles: Sequence[Tile] = ()
    before: Sequence[Section] = ()
    runs: Sequence[Run] = ()
    after: Sequence[Section] = ()


def number(value: float | None, unit: str = "", digits: int | None = None, figures: int = 3) -> str:
    """To `digits` decimals, or else to so many significant `figures`. A dash if unknown."""
    if value is None or not math.isfinite(value):
        return "–"
    if digits is not None:
        text = f"{value:,.{digits}f}"
    else:
        text = f"{value:,.0f}" if abs(value) >= 10**figures - 0.5 else f"{value:.{figures}g}"
    text = text if text.strip("-0.") else text.removeprefix("-")
    return f"{text}{'' if unit in ('', '°', '×') else ' '}{unit}"


def percent(share: float | None) -> str:
    return number(None if share is None else 100 * share, "%", 0)


def count(amount: int, thing: str) -> str:
    return f"{amount:,} {thing}{'' if amount == 1 else 's'}"


def duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 300 else f"{seconds / 60:.1f} min"


def bar(value: float | None, largest: float) -> Cell:
    return Cell("", span=(0.0, value / largest) if value and largest > 0 else None)
