"""rviz's and PlotJuggler's layouts for one rig under one namespace. Imports no ROS."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import yaml

from so_bench.rig.rig import Rig

# Each marker topic, and its display's name.
MARKER_TOPICS = {"view/real": "Real", "view/shadow": "Shadow", "view/errors": "Errors"}

# Each curve, and its field of `state` or `divergence`. The view node publishes them all, because
# PlotJuggler silently leaves out the topics of a node that it has not yet discovered at "OK".
STATE_CURVES = {"command": "goal", "real": "position"} | {
    name: name for name in ("load", "current", "voltage", "temperature")
}
DIVERGENCE_CURVES = {"shadow": "shadow_position"} | {
    name: name for name in ("error", "band_low", "band_high")
}
CURVE_TOPICS = {name: f"view/{name}" for name in STATE_CURVES | DIVERGENCE_CURVES} | {
    name: f"view/joint_{name}" for name in ("real", "shadow", "error")
}

_POSITION_COLOURS = {"command": "#8c8c8c", "real": "#e69f00", "shadow": "#0072b2"}
_ERROR_COLOURS = {"band_low": "#009e73", "band_high": "#009e73", "error": "#d55e00"}
_JOINT_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9")
# Each plotted unit, as `so-bench watch` has it, and how many of it make the topic's own.
_SIGNAL_UNITS = {
    "load": ("%", 100),
    "current": ("A", 1),
    "voltage": ("V", 1),
    "temperature": ("°C", 1),
}
_STREAMER = "ROS2 Topic Subscriber"


class Camera(NamedTuple):
    """rviz's first view of a rig."""

    focus_m: tuple[float, float, float]
    distance_m: float
    yaw_rad: float = 5.0
    pitch_rad: float = 0.3


class _Curve(NamedTuple):
    series: str
    legend: str
    colour: str


class _Plot(NamedTuple):
    title: str
    scale: float
    curves: list[_Curve]


def base_frame(namespace: str) -> str:
    """Named after the namespace, so that two rigs can be placed in one scene."""
    return f"{namespace.strip('/')}/world"


def camera(rig: Rig) -> Camera:
    description = rig.description
    offsets_m = [*(link.position_m for link in description.links), description.tool.position_m]
    reach_m = max(sum(math.hypot(*offset) for offset in offsets_m), 0.2)
    if rig.pendulum is None:
        return Camera((0.2 * reach_m, 0, 0.42 * reach_m), 1.6 * reach_m)
    return Camera((0, 0, 0), 3.2 * reach_m)


def rviz_layout(rig: Rig, namespace: str) -> str:
    grid = {
        "Class": "rviz_default_plugins/Grid",
        "Name": "Table",
        "Enabled": rig.pendulum is None,
        "Cell Size": 0.05,
        "Plane Cell Count": 20,
        "Offset": {"X": 0, "Y": 0, "Z": rig.table_height_m or 0},
    }
    markers = [
        {
            "Class": "rviz_default_plugins/MarkerArray",
            "Name": name,
            "Enabled": True,
            "Topic": {
                "Value": f"{namespace}/{topic}",
                "Depth": 1,
                "Reliability Policy": "Best Effort",
            },
        }
        for topic, name in MARKER_TOPICS.items()
    ]
    focus_m, distance_m, yaw_rad, pitch_rad = camera(rig)
    orbit = {
        "Class": "rviz_default_plugins/Orbit",
        "Name": "Current View",
        "Distance": round(distance_m, 3),
        "Focal Point": {axis: round(m, 3) for axis, m in zip("XYZ", focus_m, strict=True)},
        "Pitch": pitch_rad,
        "Yaw": yaw_rad,
    }
    layout = {
        "Panels": [{"Class": "rviz_common/Displays", "Name": "Displays"}],
        "Visualization Manager": {
            "Name": "root",
            "Enabled": True,
            "Global Options": {"Fixed Frame": base_frame(namespace), "Frame Rate": 30},
            "Displays": [grid, *markers],
            "Tools": [{"Class": "rviz_default_plugins/MoveCamera"}],
            "Views": {"Current": orbit},
        },
        "Window Geometry": {"Width": 1200, "Height": 800},
    }
    return yaml.safe_dump(layout, sort_keys=False)


def plotjuggler_layout(rig: Rig, namespace: str) -> str:
    def series(name: str, joint: str) -> str:
        return f"{namespace}/{CURVE_TOPICS[name]}/{joint}/position"

    def of_joint(joint: str, colours: dict[str, str]) -> _Plot:
        curves = [_Curve(series(name, joint), name, colour) for name, colour in colours.items()]
        return _Plot(f"{joint}, °", math.degrees(1), curves)

    def of_signal(name: str, unit: str, scale: float) -> _Plot:
        colours = zip(rig.joint_names, itertools.cycle(_JOINT_COLOURS))
        curves = [_Curve(series(name, joint), joint, colour) for joint, colour in colours]
        return _Plot(f"{name}, {unit}", scale, curves)

    root = Element("root")
    tabs = SubElement(root, "tabbed_widget", {"name": "Main Window", "parent": "main_window"})
    _add_tab(tabs, "Position", [of_joint(joint, _POSITION_COLOURS) for joint in rig.joint_names])
    _add_tab(tabs, "Error", [of_joint(joint, _ERROR_COLOURS) for joint in rig.joint_names])
    _add_tab(tabs, "Signals", [of_signal(name, *unit) for name, unit in _SIGNAL_UNITS.items()])
    SubElement(tabs, "currentTabIndex", index="0")
    SubElement(root, "use_relative_time_offset", enabled="1")
    plugin = SubElement(SubElement(root, "Plugins"), "plugin", ID=_STREAMER)
    SubElement(plugin, "use_header_stamp", value="true")  # every curve on the driver's clock
    SubElement(plugin, "max_array_size", value="100")
    topics = ";".join(f"{namespace}/{topic}" for topic in CURVE_TOPICS.values())
    SubElement(plugin, "selected_topics", value=topics)
    SubElement(root, "previouslyLoaded_Streamer", name=_STREAMER)
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode") + "\n"


def _add_tab(tabs: Element, name: str, plots: Sequence[_Plot]) -> None:
    container = SubElement(SubElement(tabs, "Tab", tab_name=name, containers="1"), "Container")
    height = math.ceil(len(plots) / 2)
    columns = [plots[k : k + height] for k in range(0, len(plots), height)]
    across = _add_splitter(container, "|", len(columns))
    for column in columns:
        down = _add_splitter(across, "-", len(column)) if len(column) > 1 else across
        for title, scale, curves in column:
            area = SubElement(down, "DockArea", name=title)
            plot = SubElement(area, "plot", mode="TimeSeries", style="Lines")
            for curve in curves:
                _add_curve(plot, curve, scale)


def _add_curve(plot: Element, curve: _Curve, scale: float) -> None:
    """Only a transform can rename a curve, whose full name would cover the plot."""
    element = SubElement(plot, "curve", name=curve.series, color=curve.colour)
    transform = SubElement(element, "transform", name="Scale/Offset", alias=curve.legend)
    SubElement(transform, "options", time_offset="0", value_offset="0", value_scale=f"{scale:.8g}")


def _add_splitter(parent: Element, orientation: str, count: int) -> Element:
    sizes = ";".join([f"{1 / count:.4f}"] * count)
    return SubElement(
        parent, "DockSplitter", orientation=orientation, count=str(count), sizes=sizes
    )
