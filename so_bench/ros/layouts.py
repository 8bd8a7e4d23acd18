"""rviz's and PlotJuggler's layouts for one rig under one namespace. Imports no ROS."""

import math
from collections.abc import Sequence
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import yaml

from so_bench.rig.rig import Rig

# Each marker topic, and its display's name.
MARKER_TOPICS = {"view/real": "Real", "view/shadow": "Shadow", "view/errors": "Errors"}

# The curves that only the view node publishes: each is a field of `state` or `divergence`.
STATE_CURVES = {"command": "goal"} | {n: n for n in ("load", "current", "voltage", "temperature")}
DIVERGENCE_CURVES = {name: name for name in ("band_low", "band_high")}
CURVE_TOPICS = {
    "real": "joint_states",
    "shadow": "shadow/joint_states",
    "error": "divergence/joint_states",
} | {name: f"view/{name}" for name in STATE_CURVES | DIVERGENCE_CURVES}

_POSITION_COLOURS = {"command": "#8c8c8c", "real": "#0072b2", "shadow": "#e69f00"}
_ERROR_COLOURS = {"band_low": "#009e73", "band_high": "#009e73", "error": "#d55e00"}
_JOINT_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9")
_SIGNAL_UNITS = {"load": "duty", "current": "A", "voltage": "V", "temperature": "°C"}
_STREAMER = "ROS2 Topic Subscriber"

_Plot = tuple[str, dict[str, str]]  # a title, and each curve's colour


def base_frame(namespace: str) -> str:
    """Named after the namespace, so that two rigs can be placed in one scene."""
    return f"{namespace.strip('/')}/world"


def rviz_layout(rig: Rig, namespace: str) -> str:
    description = rig.description
    offsets_m = [*(link.position_m for link in description.links), description.tool.position_m]
    reach_m = max(sum(math.hypot(*offset) for offset in offsets_m), 0.2)
    grid = {
        "Class": "rviz_default_plugins/Grid",
        "Name": "Table",
        "Enabled": rig.is_arm,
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
    focus_m = (0.3 * reach_m, 0, 0.25 * reach_m) if rig.is_arm else (0, 0, 0)
    camera = {
        "Class": "rviz_default_plugins/Orbit",
        "Name": "Current View",
        "Distance": round((2 if rig.is_arm else 3.5) * reach_m, 3),
        "Focal Point": {axis: round(m, 3) for axis, m in zip("XYZ", focus_m, strict=True)},
        "Pitch": 0.3,
        "Yaw": 5.0,
    }
    layout = {
        "Panels": [{"Class": "rviz_common/Displays", "Name": "Displays"}],
        "Visualization Manager": {
            "Name": "root",
            "Enabled": True,
            "Global Options": {"Fixed Frame": base_frame(namespace), "Frame Rate": 30},
            "Displays": [grid, *markers],
            "Tools": [{"Class": "rviz_default_plugins/MoveCamera"}],
            "Views": {"Current": camera},
        },
        "Window Geometry": {"Width": 1200, "Height": 800},
    }
    return yaml.safe_dump(layout, sort_keys=False)


def plotjuggler_layout(rig: Rig, namespace: str) -> str:
    def curve(name: str, joint: str) -> str:
        return f"{namespace}/{CURVE_TOPICS[name]}/{joint}/position"

    def by_joint(colours: dict[str, str]) -> list[_Plot]:
        return [
            (f"{joint}, rad", {curve(name, joint): colour for name, colour in colours.items()})
            for joint in rig.joint_names
        ]

    joint_colours = {
        joint: _JOINT_COLOURS[k % len(_JOINT_COLOURS)] for k, joint in enumerate(rig.joint_names)
    }
    signals = [
        (f"{name}, {unit}", {curve(name, joint): colour for joint, colour in joint_colours.items()})
        for name, unit in _SIGNAL_UNITS.items()
    ]
    root = Element("root")
    tabs = SubElement(root, "tabbed_widget", {"name": "Main Window", "parent": "main_window"})
    _add_tab(tabs, "Command, real, shadow", by_joint(_POSITION_COLOURS))
    _add_tab(tabs, "Error and band", by_joint(_ERROR_COLOURS))
    _add_tab(tabs, "Load, current, voltage, temperature", signals)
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
        for title, curves in column:
            area = SubElement(down, "DockArea", name=title)
            plot = SubElement(area, "plot", mode="TimeSeries", style="Lines")
            for curve, colour in curves.items():
                SubElement(plot, "curve", name=curve, color=colour)


def _add_splitter(parent: Element, orientation: str, count: int) -> Element:
    sizes = ";".join([f"{1 / count:.4f}"] * count)
    return SubElement(
        parent, "DockSplitter", orientation=orientation, count=str(count), sizes=sizes
    )
