"""Opens rviz and PlotJuggler. Imports no ROS."""

from collections.abc import Mapping
from pathlib import Path

from so_bench.recording.run_info import RunInfo
from so_bench.ros.runtime.viewer_programs import STATE_PUBLISHER, find_program, find_viewer
from so_bench.ros.view.layouts import plotjuggler_layout, rviz_layout
from so_bench.view.program import Program


def open_viewer(
    name: str, info: RunInfo, namespace: str, folder: Path, environment: Mapping[str, str]
) -> Program:
    """Its layout and its output go into `folder`."""
    if name == "rviz":
        has_models = find_program(STATE_PUBLISHER) is not None
        text, suffix, options = rviz_layout(info.rig, namespace, has_models), ".rviz", ["-d"]
    else:
        text, suffix = plotjuggler_layout(info.rig, namespace), ".xml"
        title = f"PlotJuggler: {namespace} {info.source.upper()}"
        options = ["--nosplash", "--window_title", title, "--layout"]
    layout = folder / f"{namespace.strip('/').replace('/', '_')}{suffix}"
    layout.write_text(text, encoding="utf-8")
    return Program(name, [find_viewer(name), *options, str(layout)], folder, environment)
