"""One recording in detail: its plots, and the tables that follow them."""

from collections.abc import Sequence

import numpy as np

from so_bench.arrays import Floats
from so_bench.bus.registers import Status
from so_bench.replay import estimated_from
from so_bench.report.blocks import (
    MOST_ROWS,
    Cell,
    Run,
    Section,
    Table,
    Tone,
    bar,
    time_link,
)
from so_bench.report.formatting import count, duration, number, percent
from so_bench.report.measurements import measurement_sections
from so_bench.report.provenance import provenance_section, settings_section
from so_bench.report.shadowed import Shadowed
from so_bench.report.timeline import Mark, Timeline
from so_bench.state import Level

_EVENT_TONES: dict[Level, Tone] = {Level.INFO: "", Level.WARNING: "marginal", Level.ERROR: "fail"}


def detail(run: Shadowed, index: int, most_points: int, marks: Sequence[Mark] = ()) -> Run:
    """One recording's plots and tables. `index` is its place among the page's recordings."""
    recording, timeline = run.case.recording, Timeline(run, most_points, marks)
    sections = [
        Section("Figures", [_errors(run, index), _signals(run), _timing(run)]),
        *([Section("Events", [_events(run, index)])] if recording.events else []),
        *measurement_sections(run.case, index),
        settings_section(run, index),
        provenance_section(run),
    ]
    summary = (
        f"{number(run.summary.mae_deg, '°', 2)} mean error · {run.summary.scored_share:.1%} scored"
        f" · {duration(recording.time_s[-1])}"
    )
    return Run(recording.name, summary, timeline.as_json(), timeline.remarks, sections)


def _errors(run: Shadowed, index: int) -> Table:
    largest_deg = max(joint.mae_deg or 0 for joint in run.joints)
    rows: list[list[Cell | str]] = [
        [
            joint.name,
            number(joint.mae_deg, "°", 2),
            bar(joint.mae_deg, largest_deg),
            number(joint.rms_deg, "°", 2),
            number(joint.worst_deg, "°", 2),
            time_link(joint.worst_time_s, index),
            percent(joint.band_coverage),
            number(joint.tracking_mae_deg, "°", 2),
            f"{joint.scored_samples:,} ({joint.scored_share:.1%})",
        ]
        for joint in run.joints
    ]
    note = "Absolute errors of the free-running shadow, over the scored samples."
    if estimated := ", ".join(estimated_from(run.case)):
        note += f" Estimated from the same samples: {estimated}."
    return Table(
        "Real against shadow",
        ("Joint", "Mean", "", "RMS", "Worst", "at", "In band", "Real against command", "Scored"),
        rows,
        numeric=range(1, 9),
        note=note,
    )


def _signals(run: Shadowed) -> Table:
    recording, rows = run.case.recording, []
    for k, name in enumerate(recording.joint_names):
        valid = recording.valid[:, k]
        bits = int(np.bitwise_or.reduce(recording.status[valid, k]))
        flags = ", ".join(str(flag.name).lower() for flag in Status if bits & flag)
        lost = int((~valid).sum())
        row: list[Cell | str] = [
            name,
            _peak(np.degrees(recording.velocity[valid, k]), "°/s", 0),
            _peak(100 * recording.load[valid, k], "%", 0),
            _peak(recording.current[valid, k], "A", 2),
            _range(recording.voltage[valid, k], "V", 1),
            _range(recording.temperature[valid, k], "°C", 0),
            Cell(f"{lost:,}", "marginal" if lost else ""),
            Cell(flags, "fail") if flags else "none" if recording.info else "",
        ]
        rows.append(row)
    peaks = ("Peak speed", "Peak load", "Peak current")
    headings = ("Joint", *peaks, "Voltage", "Temperature", "Invalid samples", "Error bits")
    return Table("Signals", headings, rows, numeric=range(1, 8))


def _peak(values: Floats, unit: str, digits: int) -> str:
    return number(np.fmax.reduce(np.abs(values), initial=np.nan), unit, digits)


def _range(values: Floats, unit: str, digits: int) -> str:
    least, greatest = (pick.reduce(values, initial=np.nan) for pick in (np.fmin, np.fmax))
    if np.isnan(least) or least == greatest:
        return number(least, unit, digits)
    return f"{number(least, '', digits)} to {number(greatest, unit, digits)}"


def _timing(run: Shadowed) -> Table:
    recording = run.case.recording
    series = {"Time between samples": np.diff(recording.time_s)}
    if recording.lateness_s is not None:
        series["Lateness of the read"] = recording.lateness_s
    rows = [
        [name, *(number(each, "ms", 2) for each in 1e3 * np.quantile(values, [0, 0.5, 0.99, 1]))]
        for name, values in series.items()
        if len(values)
    ]
    missing = int(np.maximum(np.diff(recording.tick) - 1, 0).sum())
    note = f"{count(len(recording), 'sample')}, {missing:,} missing."
    if recording.late is not None:
        note += f" {count(int(recording.late.sum()), 'tick')} started over half a period late."
    headings = ("", "Least", "Median", "99th percentile", "Greatest")
    return Table("Timing", headings, rows, numeric=range(1, 5), note=note)


def _events(run: Shadowed, index: int) -> Table:
    events = run.case.recording.events
    shown = sorted(sorted(range(len(events)), key=lambda k: -events[k][1].level)[:MOST_ROWS])
    rows: list[list[Cell | str]] = [
        [
            time_link(run.case.recording.time_of(tick), index),
            Cell(event.kind, _EVENT_TONES[event.level]),
            event.joint,
            event.text,
        ]
        for tick, event in (events[k] for k in shown)
    ]
    is_folded = len(rows) > (40 if any(event.level for _, event in events) else 15)
    left_out = len(events) - len(rows)
    return Table(
        count(len(events), "event") if is_folded else "",
        ("Time", "Kind", "Joint", "What happened"),
        rows,
        numeric=(0,),
        note=f"The bag holds {left_out:,} more, and none is more severe than these."
        if left_out
        else "",
        folded=is_folded,
    )
