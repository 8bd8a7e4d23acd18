"""What a page is made of. Every string here is plain text; only `render` turns it into HTML."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from so_bench.report.formatting import number

MOST_ROWS = 500

Tone = Literal["", "pass", "marginal", "fail", "error"]


class Cell(NamedTuple):
    """A table cell: text, which may be coloured, link to a plot or be drawn as a bar."""

    text: str
    tone: Tone = ""
    run: int | None = None  # a click shows this recording's plots,
    time_s: float | None = None  # around this time
    span: tuple[float, float] | None = None  # a bar's ends, as shares of its full width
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
        """The columns that hold anything. The others are not shown."""
        width = max(map(len, self.rows), default=0)
        return [k for k in range(width) if any(row[k] not in ("", Cell("")) for row in self.rows)]


@dataclass(frozen=True)
class Notes:
    """A list of sentences."""

    title: str
    lines: Sequence[str]


@dataclass(frozen=True)
class Line:
    """One series of a chart. None in `y` is a gap, and a line with no name has no legend."""

    name: str
    x: Sequence[float | str | None]
    y: Sequence[float | None]
    colour: int | Tone | None = None  # a number in the palette; by default its place in the chart
    dash: Literal["solid", "dash", "dot", "none"] = "solid"
    markers: bool | None = None  # by default, if it has few points
    hover: Sequence[str] = ()  # for each point, shown instead of its value; may have several lines


@dataclass(frozen=True)
class Marker:
    """An upright line across a chart, with a short `label` above it and `text` on hover."""

    x: float
    label: str
    text: str = ""
    tone: Tone = ""


@dataclass(frozen=True)
class Chart:
    """A plot outside a recording's own timeline."""

    title: str
    x_label: str
    y_label: str | None  # None hides the axis
    lines: Sequence[Line]
    style: Literal["lines", "log_x", "bars"] = "lines"
    width: Literal["third", "half", "full"] = "half"
    height_px: int = 300
    zoom_group: str = ""  # charts of one group zoom along x together
    markers: Sequence[Marker] = ()
    least_span: float = 0  # of the y axis, so that a signal's last bit is not blown up
    legend: bool = True


Block = Table | Notes | list[Chart]  # charts stand side by side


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
    """A whole page, in reading order. `before` and `after` stand around the recordings' plots."""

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


def bar(value: float | None, largest: float) -> Cell:
    return Cell("", span=(0.0, value / largest) if value and largest > 0 else None)


def time_link(time_s: float | None, run: int | None) -> Cell:
    """A time that leads to its place in the plots of `run`, if the page has them."""
    return Cell(number(time_s, "s", 2), run=None if time_s is None else run, time_s=time_s)


def facts_table(facts: dict[str, str], title: str = "") -> Table:
    return Table(title, (), [[key, value] for key, value in facts.items() if value])
