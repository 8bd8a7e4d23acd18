"""The layout that Rerun opens with, which it calls a blueprint."""

import math
from collections.abc import Collection, Sequence
from typing import Any, TypeAlias

import numpy as np
import rerun as rr
import rerun.blueprint as rrb

from so_bench.recording.bag.messages import valid_unicode
from so_bench.recording.run_info import Source
from so_bench.view.drawing import TIMELINE, Drawing
from so_bench.view.geometry import camera
from so_bench.view.ticks import TELEMETRY

Page: TypeAlias = rrb.Container

_TRAIL_S = 5.0
_NEARER = 0.85  # than rviz, whose lens is narrower
_BACKGROUND = (22, 25, 30)
_SOURCES = {"virtual": "VIRTUAL", "hardware": "Real", "relayed": "Relayed", "recording": "Recorded"}


def rig_title(name: str, source: Source) -> str:
    return valid_unicode(f"{_SOURCES[source]} {name}")


def page(
    drawing: Drawing,
    title: str,
    model: str,
    window_s: tuple[float, float] | None,
    missing: Collection[str] = (),
    has_timeline: bool = True,
) -> Page:
    """One rig's views.

    Args:
        window_s: what the plots show, from the time cursor. None is the whole timeline.
        missing: the names in TELEMETRY that were never read.
        has_timeline: False for one recording in which nothing happens.
    """
    root, names = drawing.root, drawing.rig.joint_names
    time_axis = rrb.TimeAxis(link="LinkToGlobal")
    if window_s:
        time_axis = rrb.TimeAxis(view_range=_around_cursor(*window_s))

    def plot(path: str, name: str, has_legend: bool) -> rrb.View:
        legend = rrb.PlotLegend("LeftTop", visible=has_legend)
        return rrb.TimeSeriesView(origin=path, name=name, axis_x=time_axis, plot_legend=legend)

    def joints(kind: str, name: str) -> rrb.Container:
        plots = [
            plot(f"{path}/{kind}", f"{names[k]}, °", has_legend=k == 0)
            for k, path in enumerate(drawing.joint_paths)
        ]
        return rrb.Grid(
            contents=plots, name=name, grid_columns=math.ceil(math.sqrt(len(plots) / 2))
        )

    keyed = [name for name in TELEMETRY if name not in missing][-1:]  # the flattest has most room
    servos = [
        plot(f"{root}/{name}", text + " (not recorded)" * (name in missing), name in keyed)
        for name, (text, _) in TELEMETRY.items()
    ]
    plots = rrb.Tabs(
        joints("angle", "Angles"),
        joints("error", "Errors"),
        rrb.Grid(contents=servos, name="Load, current, voltage, temperature", grid_columns=2),
    )
    columns = rrb.TextLogColumns(timeline_columns=[TIMELINE], text_log_columns=["LogLevel", "Body"])
    events = rrb.TextLogView(origin=f"{root}/log", name="Events", columns=columns)
    parts = rrb.StateTimelineView(
        origin=root, contents=[f"{root}/parts", f"{root}/events"], name="Timeline"
    )
    scene = _scene(drawing, valid_unicode(f"{title}, and in blue its shadow (model {model})"))
    return rrb.Horizontal(
        rrb.Vertical(scene, events, row_shares=[4, 1]),
        rrb.Vertical(plots, parts, row_shares=[4, 1]) if has_timeline else plots,
        column_shares=[5, 6],
        name=title,
    )


def blueprint(pages: Sequence[Page], *, loops: bool = False) -> rrb.Blueprint:
    return rrb.Blueprint(
        pages[0] if len(pages) == 1 else rrb.Tabs(*pages),
        rrb.BlueprintPanel(state="collapsed"),
        rrb.SelectionPanel(state="collapsed"),
        rrb.TimePanel(state="collapsed", timeline=TIMELINE, loop_mode="all" if loops else None),
    )


def _scene(drawing: Drawing, name: str) -> rrb.View:
    focus_m, distance_m, yaw_rad, pitch_rad = camera(drawing.rig)
    centre_m, distance_m = np.array(focus_m), _NEARER * distance_m
    if size_m := math.dist(*drawing.corners_m):  # a recording's motion is known
        centre_m, distance_m = drawing.corners_m.mean(axis=0), 0.8 * size_m + 0.08
    outwards = [math.cos(yaw_rad), math.sin(yaw_rad), math.tan(pitch_rad)]
    eye_m = centre_m + distance_m * math.cos(pitch_rad) * np.array(outwards)
    trail = rrb.VisibleTimeRanges([rr.VisibleTimeRange(TIMELINE, _around_cursor(-_TRAIL_S, 0))])
    scene = f"{drawing.root}/scene"
    return rrb.Spatial3DView(
        origin=scene,
        name=name,
        background=_BACKGROUND,
        line_grid=rrb.LineGrid3D(drawing.rig.pendulum is None, spacing=0.1),
        eye_controls=rrb.EyeControls3D(position=eye_m, look_target=centre_m, eye_up=(0, 0, 1)),
        overrides={f"{scene}/trails/{role}": trail for role in ("rig", "shadow")},
    )


def _around_cursor(start_s: float, end_s: float) -> Any:
    boundary = rr.TimeRangeBoundary.cursor_relative
    return rr.TimeRange(boundary(seconds=start_s), boundary(seconds=end_s))
