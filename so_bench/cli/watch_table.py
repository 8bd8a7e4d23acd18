"""One frame of `so-bench watch`, for 80 columns. What comes off the wire is only ever text."""

import math
from collections.abc import Iterable
from pathlib import PurePath
from typing import Any

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from so_bench.cli.output import describe_source
from so_bench.ros.view.snapshot import (
    HISTORY_SLOTS,
    SILENT_AFTER_S,
    SLOT_S,
    Slot,
    Snapshot,
    is_outside_band,
)

_BARS = "▁▂▃▄▅▆▇█"
_LEAST_FULL_BAR_RAD = math.radians(1)
_LEVEL_STYLES = {1: "yellow", 2: "bold red"}
_LEVEL_WORDS = {1: "warning: ", 2: "ERROR: "}
_NAME_WIDTH = 13

# A field of `state`: its heading, its factor from SI, and its decimals.
_SIGNALS = {
    "position": ("pos\n°", math.degrees(1), 1),
    "velocity": ("vel\n°/s", math.degrees(1), 0),
    "load": ("load\n%", 100, 0),
    "current": ("cur\nA", 1, 2),
    "voltage": ("volt\nV", 1, 1),
    "temperature": ("temp\n°C", 1, 0),
}
# A part of /diagnostics, and the words for its values.
_PARTS = {
    "loop": {"ticks": "ticks", "late_ticks": "late", "skipped_deadlines": "skipped"},
    "bus": {"corrupt_replies": "corrupt"},
    "guard": {},
    "shadow": {"gaps": "gaps"},
    "recorder": {"messages": "messages", "free_mib": "MiB free"},
}


def render(snapshot: Snapshot, namespace: str, now_s: float) -> RenderableType:
    state = snapshot.state
    if state is None:
        waiting = _text(f"{namespace}: waiting for a run. Ctrl-C ends.")
        return Group(waiting, _event(snapshot.event)) if snapshot.event else waiting
    silent_s = now_s - snapshot.state_heard_s
    if state.last:
        status = _text("ended; waiting for the next run", "yellow")
    elif silent_s > SILENT_AFTER_S:
        status = _text(f"NO DATA for {silent_s:.0f} s", "bold red")
    else:
        status = _text(f"{state.phase}, tick {state.tick}")
    source = _text(describe_source(state.source), "bold reverse")
    seen_rad = (slot.worst_rad for slots in snapshot.history.values() for slot in slots)
    full_bar_rad = max([_LEAST_FULL_BAR_RAD, *filter(math.isfinite, seen_rad)])
    legend = f"full bar {math.degrees(full_bar_rad):.1f}°   ! outside the band   ~ not scored"
    return Group(
        Text("  ").join([_text(namespace, "bold"), source, status]),
        _joints(snapshot, full_bar_rad),
        _text(legend, "dim"),
        *(_health(snapshot, part, now_s) for part in _PARTS),
        _event(snapshot.event),
    )


def _joints(snapshot: Snapshot, full_bar_rad: float) -> Table:
    state, divergence = snapshot.state, snapshot.divergence
    table = Table(box=None, padding=(0, 1, 0, 0), pad_edge=False)
    table.add_column("joint", max_width=_NAME_WIDTH, no_wrap=True)
    history = f"worst error\nlast {HISTORY_SLOTS * SLOT_S:g} s"
    for heading in ("error\n°", "band\n°", history, *(each[0] for each in _SIGNALS.values())):
        width = 6 if heading.startswith(("error", "pos")) else 4  # or the columns would jitter
        table.add_column(heading, justify="right", no_wrap=True, min_width=width)
    for k, name in enumerate(state.name):
        servo = snapshot.health.get(f"servo/{name}")
        table.add_row(
            _text(name, _LEVEL_STYLES.get(servo.level, "") if servo else ""),
            *(_error_and_band(divergence, k) if divergence else ("-", "-")),
            _history(snapshot.history.get(name, ()), full_bar_rad),
            *(
                _figure(getattr(state, signal)[k] * factor, decimals)
                for signal, (_, factor, decimals) in _SIGNALS.items()
            ),
        )
    return table


def _error_and_band(divergence: Any, k: int) -> tuple[Text, str]:
    error = _figure(math.degrees(divergence.error[k]), 2)
    low_deg, high_deg = math.degrees(divergence.band_low[k]), math.degrees(divergence.band_high[k])
    band = f"±{high_deg:.2f}" if low_deg == -high_deg else f"{low_deg:+.1f}..{high_deg:+.1f}"
    band = "-" if math.isnan(low_deg + high_deg) else band
    if is_outside_band(divergence, k):
        return Text(f"!{error}", "bold red"), band
    return Text(error) if divergence.scored[k] else Text(f"~{error}", "dim"), band


def _history(slots: Iterable[Slot], full_bar_rad: float) -> Text:
    text = Text()
    for slot in slots:
        if math.isfinite(slot.worst_rad):
            bar = _BARS[round(slot.worst_rad / full_bar_rad * (len(_BARS) - 1))]
            text.append(bar, "red" if slot.left_band else "")
        else:
            text.append("·", "dim")
    return text


def _health(snapshot: Snapshot, part: str, now_s: float) -> Text:
    health = snapshot.health.get(part)
    if health is None:
        return _line(part, "no report", "dim")
    if now_s - health.heard_s > SILENT_AFTER_S and not snapshot.state.last:
        return _line(part, f"silent for {now_s - health.heard_s:.0f} s", "bold red")
    words = [
        f"{health.values[key]:.0f} {word}"
        for key, word in _PARTS[part].items()
        if key in health.values
    ]
    if part == "shadow" and snapshot.divergence:
        words.append(f"tool tip {_figure(snapshot.divergence.tool_tip_error * 1000, 1)} mm")
    words.append(PurePath(health.summary).name if part == "recorder" else health.summary)
    text = _LEVEL_WORDS.get(health.level, "") + ", ".join(words)
    return _line(part, text, _LEVEL_STYLES.get(health.level, ""))


def _event(event: Any) -> Text:
    if event is None:
        return _line("event", "none yet", "dim")
    opening = "sweep segment " if event.kind == "segment" else _LEVEL_WORDS.get(event.level, "")
    text = f"{opening}{event.text} (tick {event.tick})"
    return _line("event", text, _LEVEL_STYLES.get(event.level, ""))


def _line(title: str, text: str, style: str) -> Text:
    return _text(f"{title:<9}{text}", style)


def _text(text: str, style: str = "") -> Text:
    """Escape sequences would reach the terminal, even outside markup."""
    return Text("".join(each if each.isprintable() else " " for each in text), style)


def _figure(value: float, decimals: int) -> str:
    return "-" if math.isnan(value) else f"{value:z.{decimals}f}"
