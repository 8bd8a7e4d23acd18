"""rviz's and PlotJuggler's layouts for one rig under one namespace. Imports no ROS."""

import jinja2

from so_bench.paths import DATA_DIR
from so_bench.recording.bag.robot_description import RIG, frame_name
from so_bench.rig.rig import Rig
from so_bench.view.geometry import camera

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

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(DATA_DIR / "resource" / "view"),
    autoescape=jinja2.select_autoescape(["xml"]),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def base_frame(namespace: str) -> str:
    return frame_name(namespace, RIG, None)


def rviz_layout(rig: Rig, namespace: str, has_models: bool = False) -> str:
    """With `has_models`, RobotModel displays draw the rig and the shadow; otherwise markers do."""
    view = {"frame": base_frame(namespace), "camera": camera(rig), "markers": MARKER_TOPICS}
    template = _TEMPLATES.get_template("rviz.yaml")
    return template.render(view, rig=rig, namespace=namespace, has_models=has_models)


def plotjuggler_layout(rig: Rig, namespace: str) -> str:
    template = _TEMPLATES.get_template("plotjuggler.xml")
    return template.render(rig=rig, namespace=namespace, topics=CURVE_TOPICS)
