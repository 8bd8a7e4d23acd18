"""The scene as rviz's messages."""

import importlib
import math
from collections import Counter
from collections.abc import Iterable
from typing import Any

from geometry_msgs.msg import Point, Pose, Quaternion, TransformStamped, Vector3
from rclpy.node import Node
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from so_bench.recording.bag.robot_description import GHOST, GHOST_MARGIN_M, SOLID
from so_bench.recording.run_info import RunInfo
from so_bench.ros.runtime.endpoints import LATCHED
from so_bench.ros.view import scene
from so_bench.ros.view.layouts import MARKER_TOPICS, base_frame
from so_bench.view.geometry import camera

_TYPES = {
    "box": Marker.CUBE,
    "cylinder": Marker.CYLINDER,
    "sphere": Marker.SPHERE,
    "text": Marker.TEXT_VIEW_FACING,
    "line": Marker.LINE_LIST,
}


class Markers:
    """Draws the rig, its shadow and their difference from one `divergence` message."""

    def __init__(self, node: Node, info: RunInfo) -> None:
        self._skeleton, self._source = scene.Skeleton(info.rig.description), info.source
        self._readout = scene.Readout(camera(info.rig))
        # No stamp means "latest" to rviz, whatever its own clock says.
        self._header = Header(frame_id=base_frame(node.get_namespace()))
        self._publishers = [node.create_publisher(MarkerArray, topic, 1) for topic in MARKER_TOPICS]
        self._real_rad: dict[str, float] = {}
        self._shadow_rad: dict[str, float] = {}
        self._announce_frame(node)

    def draw(self, divergence: Any) -> None:
        if not any(publisher.get_subscription_count() for publisher in self._publishers):
            return
        # A joint without a reading is drawn where it was last seen, and labelled so.
        for name, shadow_rad, error_rad in zip(
            divergence.name, divergence.shadow_position, divergence.error, strict=True
        ):
            if math.isfinite(shadow_rad):
                self._shadow_rad[name] = shadow_rad
            if math.isfinite(error_rad):
                self._real_rad[name] = shadow_rad + error_rad
        real = self._skeleton.pose(self._real_rad, SOLID)
        shadow = self._skeleton.pose(self._shadow_rad, GHOST, GHOST_MARGIN_M)
        errors = self._errors(divergence, real, shadow)
        for publisher, items in zip(
            self._publishers, (real.items, shadow.items, errors), strict=True
        ):
            publisher.publish(self._array(items))

    def _errors(self, divergence: Any, real: scene.Pose, shadow: scene.Pose) -> list[scene.Item]:
        items = [scene.gap_line(real.tool_m, shadow.tool_m)]
        lines = [("source", self._source.upper(), SOLID)]
        for k, name in enumerate(divergence.name):
            error_rad = divergence.error[k]
            band_rad = (divergence.band_low[k], divergence.band_high[k])
            colour = scene.error_colour(error_rad, band_rad, divergence.scored[k])
            items.append(scene.error_disc(name, real, error_rad, colour))
            lines.append((name, scene.error_text(name, error_rad), colour))
        lines.append((scene.TOOL_TIP, scene.gap_text(divergence.tool_tip_error), scene.GAP))
        return items + [self._readout.line(row, *line) for row, line in enumerate(lines)]

    def _array(self, items: Iterable[scene.Item]) -> Any:
        counts: Counter[str] = Counter()
        markers = []
        for item in items:
            counts[item.group] += 1
            marker = Marker(
                header=self._header,
                ns=item.group,
                id=counts[item.group],
                type=_TYPES[item.kind],
                pose=Pose(
                    position=Point(**_fields("xyz", item.position_m)),
                    orientation=Quaternion(**_fields("xyzw", item.quaternion_xyzw)),
                ),
                scale=Vector3(**_fields("xyz", item.size_m)),
                color=ColorRGBA(**_fields("rgba", item.colour)),
                text=item.text,
            )
            if item.kind == "line":
                marker.points = [Point(), Point(**_fields("xyz", item.line_m))]
            markers.append(marker)
        return MarkerArray(markers=markers)

    def _announce_frame(self, node: Node) -> None:
        """rviz warns of a fixed frame that is in no transform. tf2_msgs comes with rviz."""
        try:
            kind = importlib.import_module("tf2_msgs.msg").TFMessage
        except ImportError:
            return
        transform = TransformStamped(
            header=self._header, child_frame_id=f"{self._header.frame_id}_view"
        )
        node.create_publisher(kind, "/tf_static", LATCHED).publish(kind(transforms=[transform]))


def _fields(names: str, values: Iterable[float]) -> dict[str, float]:
    return dict(zip(names, map(float, values), strict=True))
