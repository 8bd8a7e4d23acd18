"""A comparison as one HTML page, with the runs of each motion drawn over each other."""

import math
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from so_bench.arrays import Floats
from so_bench.compare import tables
from so_bench.compare.cautions import cautions
from so_bench.compare.job import Comparison, Gap, letter, letters, listed
from so_bench.compare.tracks import Aligned, Motion
from so_bench.report.blocks import Block, Chart, Line, Marker, Notes, Page, Section, Table
from so_bench.report.formatting import number
from so_bench.report.render import render
from so_bench.report.thinning import Thinning

_USUAL_MOTIONS = 3  # more are plotted only so that every input is seen
_MOST_POINTS = 24_000  # in one line
_SHARED_POINTS = 400_000  # in all of the page's lines
_MOST_MARKERS = 40
_LONGEST_NAME = 26  # in a legend, in characters; a longer one leaves the plot no room
_ALIGNED = {"sweep": "the sweep's segments", "commands": "their commands"}


def comparison_page(comparison: Comparison) -> str:
    motions = _motions_to_plot(comparison)
    lines_each = 2 + 2 * len(comparison.models)  # of one track and joint
    lines = sum(lines_each * len(each.track.joint_names) for motion in motions for each in motion)
    points = min(_MOST_POINTS, max(_SHARED_POINTS // lines, 100))
    plots = [_Plots(comparison, each, str(k), points).section() for k, each in enumerate(motions)]
    warnings, notes = cautions(comparison), tables.notes(comparison)
    is_of_runs = len(comparison.inputs) > 1
    page = Page(
        "Comparison",
        " against ".join(_short_names(comparison.inputs)),
        comparison.source,
        _what_differs(comparison) if is_of_runs else _closest_model(comparison),
        tone="marginal" if warnings else "",
        cause=_how_far_apart(comparison),
        facts=tables.inputs(comparison),
        before=[
            *tables.differences_sections(comparison),
            *[Section("Warnings", [Notes("", warnings)])] * bool(warnings),
            *tables.figure_sections(comparison),
            *_recordings_sections(comparison, len(motions)),
            *plots,
            *[Section("", [Notes("Notes", notes)])] * bool(notes),
        ],
    )
    return render(page)


def _recordings_sections(comparison: Comparison, plotted: int) -> list[Section]:
    blocks: list[Block] = []
    for k, rows in enumerate(comparison.rows):
        if len(names := rows[0]["recordings"]) > 1:
            cells = [
                [name, *(number(row["recordings"][name]["mae_deg"], digits=2) for row in rows)]
                for name in names
            ]
            headings = ("Mean error °", *(comparison.model_name(k, m) for m in range(len(rows))))
            title = f"The shadow's error on each recording of {letter(k)}"
            blocks.append(Table(title, headings, cells, range(1, len(headings)), folded=True))
    lead = (
        f"Only the {plotted} motions with the largest differences are plotted below. To see "
        "another, give its recordings alone."
    )
    is_partial = plotted < len(comparison.motions)
    return [Section("The recordings", blocks, lead * is_partial)] if blocks else []


def _short_names(paths: Sequence[str]) -> list[str]:
    """Without the folders that all of them are in."""
    places = [Path(each).absolute() for each in paths]
    shared = os.path.commonpath([each.parent for each in places])
    return [str(each.relative_to(shared)) for each in places]


def _what_differs(comparison: Comparison) -> str:
    names = letters(range(len(comparison.inputs)))
    if topics := [*dict.fromkeys(each.topic for each in comparison.differences if each.certain)]:
        only, *others = comparison.differences
        detail = f": {tables.difference_name(comparison, only)} is {' against '.join(only.values)}"
        return (
            f"{names} differ in their {listed(topics)}{detail * (not others and len(detail) < 50)}."
        )
    if comparison.unrecorded:
        return f"{names} may differ in what they do not record: {listed([*comparison.unrecorded])}."
    return f"{names} ran with the same settings, supply and calibration."


def _closest_model(comparison: Comparison) -> str:
    rows = comparison.rows[0]
    best = min(range(len(rows)), key=lambda m: rows[m]["mae_deg"])
    name, error = comparison.model_name(0, best), number(rows[best]["mae_deg"], "°", 2)
    text = f"{name} {'comes closest: it ' * (len(rows) > 1)}is {error} off on average"
    return text + (
        ", but it was fitted on this data." if "model" in rows[best]["estimated"] else "."
    )


def _how_far_apart(comparison: Comparison) -> str:
    sentences = []
    for (first, other), gap, *_ in comparison.distances[:3]:
        if known := {name: value for name, value in gap.joints.items() if value is not None}:
            worst = max(known, key=known.__getitem__)
            most = f", most on {worst} ({number(known[worst], '°', 2)})"
            sentences.append(
                f"{letter(other)} is {number(gap.mae_deg, '°', 2)} from {letter(first)} on average"
                f"{most * (len(known) > 1 and known[worst] > 0)}."
            )
    if len(comparison.inputs) == 2 and sentences:
        a, b = (number(Gap.mean(side.tracking).mae_deg, "°", 2) for side in comparison.sides)
        sentences.append(f"A is {a} from its commands, and B is {b} from them.")
    if len(comparison.inputs) > 1 and not comparison.distances:
        return "They are not runs of one motion on one kind of rig, so each is plotted alone."
    return " ".join(sentences)


def _motions_to_plot(comparison: Comparison) -> list[Motion]:
    """Those that most inputs share come first, and of those the ones that differ most."""

    def interest(motion: Motion) -> tuple[int, float]:
        first, *others = motion
        gaps = [Gap.between(first, each).mae_deg for each in others]
        errors = [each.figures["mae_deg"] or 0 for each in first.track.replays]
        return len(motion), max(each or 0 for each in gaps or [np.ptp(errors) or errors[0]])

    ranked = sorted(comparison.motions, key=interest, reverse=True)
    chosen = {
        next(k for k, motion in enumerate(ranked) if any(each.input == index for each in motion))
        for index in range(len(comparison.inputs))
    }
    others = [k for k in range(len(ranked)) if k not in chosen]
    chosen.update(others[: max(_USUAL_MOTIONS - len(chosen), 0)])
    return [ranked[k] for k in sorted(chosen)]


def _on_one_scale(charts: Sequence[Chart]) -> list[Chart]:
    """So that the joint that matters stands out, and the others' noise does not."""
    values = [[y for line in each.lines for y in line.y if y is not None] for each in charts]
    span_deg = max((max(each) - min(each) for each in values if each), default=0)
    return [replace(each, least_span=max(span_deg, 1)) for each in charts]


class _Plots:
    """The charts of one motion. An input keeps its colour throughout the page."""

    def __init__(self, comparison: Comparison, motion: Motion, group: str, points: int) -> None:
        self._comparison, self._motion, self._points = comparison, motion, points
        self._first, self._group = motion[0], group
        self._is_thinned = self._is_numbered = False

    def section(self) -> Section:
        first, motion = self._first, self._motion
        joints = list(dict.fromkeys(name for each in motion for name in each.track.joint_names))
        positions, errors = zip(*map(self._of_joint, joints), strict=True)
        pairs = zip(positions, _on_one_scale(errors), strict=True)
        blocks: list[Block] = [[chart for pair in pairs for chart in pair]]
        if len(motion) > 1:
            blocks.insert(0, _on_one_scale([*map(self._apart, first.track.joint_names)]))
        ways = sorted({_ALIGNED[each.by] for each in motion[1:]})
        lead = [
            f"The runs are lined up by {' or '.join(ways)}." * bool(ways),
            "The sweep is shown without the approach and the parking." * bool(first.track.sweep),
            "Each ▾ marks the start of a segment."
            * (0 < len(first.track.segments) <= _MOST_MARKERS),
            "Drag across a plot to zoom them all, and double-click to go back.",
            "Click a name in a legend to hide its line.",
            "A model with a long name is shown by its place in the table." * self._is_numbered,
            "Long curves keep only the least and greatest value of each stretch."
            * self._is_thinned,
        ]
        return Section(
            f"Curves of {listed([*map(self._name, motion)])}", blocks, " ".join(filter(None, lead))
        )

    def _name(self, run: Aligned) -> str:
        if len(self._comparison.inputs) == 1:
            return run.track.name
        is_one_of_many = len(self._comparison.sides[run.input].tracking) > 1
        return letter(run.input) + f" ({run.track.name})" * is_one_of_many

    def _of_joint(self, joint: str) -> tuple[Chart, Chart]:
        comparison, runs = (
            self._comparison,
            [e for e in self._motion if joint in e.track.joint_names],
        )
        inputs, models = len(comparison.inputs), len(comparison.models)
        longest = max(runs, key=lambda each: np.ptp(each.span_s))
        are_same = all(each.same_commands for each in runs)
        commands, reals, shadows, errors = [], [], [], []
        for run in runs:
            track, own = run.track, f"{letter(run.input)} " * (inputs > 1)
            k = track.joint_names.index(joint)
            if run is longest or not are_same:
                line = self._line(f"{own * (not are_same)}command", run, track.goal[:, k])
                commands.append(replace(line, colour="" if are_same else run.input, dash="dot"))
            reals.append(self._line(f"{own}real", run, track.position[:, k], run.input))
            for m, replay in enumerate(track.replays):
                # Where it is not scored the shadow takes the reading, which would flatter it.
                shadow_rad = np.where(replay.scored[:, k], replay.shadow_rad[:, k], np.nan)
                name = tables.row_name(comparison, run.input, m)
                if len(name) > _LONGEST_NAME:
                    name, self._is_numbered = f"{own}model {m + 1}", True
                colour = run.input if inputs > 1 == models else inputs + run.input * models + m
                shadows.append(self._line(f"{name} shadow", run, shadow_rad, colour, "dash"))
                errors.append(self._line(name, run, track.position[:, k] - shadow_rad, colour))
        segments = self._first.track.segments
        marks = [Marker(start_s, "▾", label) for start_s, label in segments]
        position = self._chart(f"{joint}: position", [*commands, *reals, *shadows])
        return (
            replace(position, least_span=4, markers=marks * (len(marks) <= _MOST_MARKERS)),
            self._chart(f"{joint}: the shadow's error (real − shadow)", errors),
        )

    def _apart(self, joint: str) -> Chart:
        first, lines = self._first, []
        for run in self._motion[1:]:
            if joint in run.track.joint_names:
                name = f"{letter(run.input)} − {letter(first.input)}"
                lines.append(self._line(name, run, run.minus(first, [joint])[:, 0], run.input))
        chart = self._chart(f"{joint}: difference between the real runs", lines)
        width: Literal["third", "full"] = "third" if len(first.track.joint_names) > 1 else "full"
        return replace(chart, width=width, height_px=180)

    def _chart(self, title: str, lines: Sequence[Line]) -> Chart:
        track = self._first.track
        x_label = "Time in the sweep, s" if track.sweep else "Time, s"
        height_px = max(210 if len(track.joint_names) > 1 else 320, 20 * len(lines) + 60)
        return Chart(title, x_label, "degrees", lines, height_px=height_px, zoom_group=self._group)

    def _line(
        self,
        name: str,
        run: Aligned,
        angle_rad: Floats,
        colour: int = 0,
        dash: Literal["solid", "dash"] = "solid",
    ) -> Line:
        time_s, column = run.track.curves(angle_rad[:, None], run.time_s)
        thinning = Thinning(time_s, self._points)
        self._is_thinned |= thinning.bin_samples > 1
        degrees = thinning.extremes(np.degrees(column[:, 0])).round(2).tolist()
        y = [each if math.isfinite(each) else None for each in degrees]
        return Line(name, thinning.time_s.round(3).tolist(), y, colour, dash, markers=False)
