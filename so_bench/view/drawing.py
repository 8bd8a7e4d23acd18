"""Turns a rig, its ticks and its events into Rerun's data.

Users' names reach an entity's path only as ASCII letters and digits, since Rerun parses paths and
queries. They are shown in full as names and labels, which are plain text.
"""

import colorsys
import os
import re
import uuid
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import rerun as rr
from scipy.spatial.transform import Rotation

from so_bench.arrays import Floats
from so_bench.recording.bag.messages import valid_unicode
from so_bench.recording.bag.robot_description import GHOST, GHOST_MARGIN_M, SOLID
from so_bench.rig.description import Link, Mesh, Shape, Visual
from so_bench.rig.rig import Rig
from so_bench.rig.visuals import DRAWN_SUFFIXES
from so_bench.state import Event, Level
from so_bench.view.geometry import Kinematics, outline, placement
from so_bench.view.ticks import TELEMETRY, Ticks

TIMELINE = "time"

_POSITION, _SHADOW = (255, 215, 140), (70, 160, 255)
_COMMAND, _BAND, _ERROR = (150, 150, 150), (45, 85, 135), (255, 120, 90)
_ROLES = {"rig": (SOLID, _POSITION, 0.0), "shadow": (GHOST, _SHADOW, GHOST_MARGIN_M)}
# Each plot's curves, with their colours and widths. Rerun lists two of one name once.
_ANGLES = (
    ("band", _BAND, 1),
    ("band", _BAND, 1),
    ("command", _COMMAND, 1),
    ("shadow", _SHADOW, 2),
    ("position", _POSITION, 2),
)
_ERRORS = (("band", _BAND, 2), ("band", _BAND, 2), ("position - shadow", _ERROR, 1.5))
_LEVELS = {
    Level.INFO: ("INFO", (75, 80, 90)),
    Level.WARNING: ("WARN", (220, 160, 30)),
    Level.ERROR: ("ERROR", (210, 60, 50)),
}
_PART_COLOURS = ((50, 90, 130), (70, 115, 160))
_PARTS = {"recording": "recording ", "segment": "sweep segment "}  # by the kind of event
_TRAIL_RADIUS_M = 0.001
_BONE_RADIUS_M = 0.005


def new_stream() -> rr.RecordingStream:
    stream = rr.RecordingStream("so-bench", recording_id=uuid.uuid4())
    stream.set_log_time_enabled(False)  # a second timeline, of when we drew, would mislead
    return stream


class Drawing:
    """One rig on one timeline, under the entity `root`.

    Attributes:
        joint_paths: the entity of each joint, in the rig's order.
        corners_m: the lowest and highest corner of the space that the rig has moved in so far.
    """

    def __init__(self, stream: rr.RecordingStream, rig: Rig, root: str) -> None:
        self.rig, self.root, self._stream = rig, root, stream
        self.joint_paths = [f"{root}/joints/{each}" for each in _path_parts(rig.joint_names)]
        names = [link.name for link in rig.description.links]
        self._link_parts = dict(zip(names, _path_parts(names), strict=True))
        self._kinematics = Kinematics(rig.description)
        above = rig.description.hinges_above()
        self._moving = [name for name in names if above[name]]
        self._last_tick: int | None = None
        self._last_rad = {role: np.zeros(len(rig.joints)) for role in _ROLES}
        self._last_tip_m = {role: np.full(3, np.nan) for role in _ROLES}
        self.corners_m = np.zeros((2, 3))
        self._marks: dict[str, dict[str, Sequence[int]]] = {"parts": {}, "events": {}}
        self._style()
        self.draw_links(rig.description.visuals)

    def draw_links(self, visuals: Iterable[Visual]) -> None:
        """Each as `visuals` has it, if this machine has those meshes, and else by its shapes."""
        meshes = {
            visual.link: visual.parts
            for visual in visuals
            if all(
                _is_mesh_file(Path(part.file)) for part in visual.parts if isinstance(part, Mesh)
            )
        }
        for role, (colour, _, margin_m) in _ROLES.items():
            for link in self.rig.description.links:
                path = f"{self.root}/scene/{role}/{self._link_parts[link.name]}"
                if link.name not in self._moving:
                    if role == "shadow":
                        continue
                    self._fix(path, rr.Transform3D(**_pose(self._kinematics.frames({})[link.name])))
                parts = meshes.get(link.name, link.shapes)
                shapes = [part.grown(margin_m) for part in parts if isinstance(part, Shape)]
                for kind in {outline(shape)[0] for shape in (*shapes, *link.shapes)}:
                    self._fix(f"{path}/{kind}", _shapes(kind, shapes, colour))
                for k, mesh in enumerate(part for part in parts if isinstance(part, Mesh)):
                    asset = rr.Asset3D(path=mesh.file, albedo_factor=colour)
                    pose = rr.Transform3D(**_pose(placement(mesh)), scale=mesh.scale)
                    self._fix(f"{path}/mesh_{k}", asset, pose)
                if not parts:
                    self._fix(f"{path}/bones", self._bones(link, colour, margin_m))

    def add_ticks(self, ticks: Ticks) -> None:
        ticks, self._last_tick = ticks.with_gaps(self._last_tick), int(ticks.tick[-1])
        times = [rr.TimeColumn(TIMELINE, duration=ticks.time_s)]
        shadow, band = ticks.shadow, ticks.band
        angles = np.stack([shadow - band, shadow + band, ticks.goal, shadow, ticks.position], -1)
        error = np.where(ticks.scored, ticks.position - shadow, np.nan)
        errors = np.stack([-band, band, error], -1)
        curves = {
            f"{path}/{name}": np.degrees(values[:, k])
            for k, path in enumerate(self.joint_paths)
            for name, values in (("angle", angles), ("error", errors))
        }
        for name, (_, factor) in TELEMETRY.items():
            curves[f"{self.root}/{name}"] = factor * getattr(ticks, name)
        for path, values in curves.items():
            columns = rr.Scalars.columns(scalars=values.ravel())
            self._stream.send_columns(
                path, times, columns.partition([values.shape[1]] * len(values))
            )
        tip_m = self._move("rig", ticks.position, times)
        shadow_tip_m = self._move("shadow", shadow, times)
        labels = map(self._label, np.linalg.norm(tip_m - shadow_tip_m, axis=1), ticks.position)
        columns = rr.Points3D.columns(positions=tip_m, labels=list(labels))
        self._stream.send_columns(f"{self.root}/scene/tool_tip", times, columns)

    def add_event(self, time_s: float, event: Event) -> None:
        """It is listed. Unless it is a note, it lasts on the timeline until the next one."""
        self._stream.set_time(TIMELINE, duration=round(time_s, 3))
        text, (level, colour) = valid_unicode(event.text), _LEVELS[event.level]
        title = _PARTS.get(event.kind, "")
        self._stream.log(f"{self.root}/log", rr.TextLog(title + text, level=level))
        if title:
            self._mark("parts", text, _PART_COLOURS[len(self._marks["parts"]) % 2])
        elif event.kind != "note":
            self._mark("events", event.kind, colour)

    def _mark(self, lane: str, text: str, colour: Sequence[int]) -> None:
        """Rerun's own colours are random, and its red would look like a fault."""
        colours, path = self._marks[lane], f"{self.root}/{lane}"
        if text not in colours:
            colours[text] = colour
            self._fix(path, rr.StateConfiguration(values=[*colours], colors=[*colours.values()]))
        self._stream.log(path, rr.StateChange(state=text))

    def _move(self, role: str, angles_rad: Floats, times: list[Any]) -> Floats:
        """A joint without a reading is drawn where it was last seen. Returns the tool tip."""
        known_rad = _held(np.vstack([self._last_rad[role], angles_rad]))[1:]
        self._last_rad[role] = known_rad[-1]
        frames = self._kinematics.frames(dict(zip(self.rig.joint_names, known_rad.T, strict=True)))
        for name in self._moving:
            columns = rr.Transform3D.columns(**_pose(frames[name]))
            path = f"{self.root}/scene/{role}/{self._link_parts[name]}"
            self._stream.send_columns(path, times, columns)
        tip_m = self._kinematics.tool_m(frames)
        points_m = np.vstack([self.corners_m, tip_m, *(each[:, :3, 3] for each in frames.values())])
        self.corners_m = np.array([points_m.min(axis=0), points_m.max(axis=0)])
        seen_m = np.where(np.isnan(angles_rad).any(axis=1, keepdims=True), np.nan, tip_m)
        steps_m = np.stack([np.vstack([self._last_tip_m[role], seen_m[:-1]]), seen_m], axis=1)
        self._last_tip_m[role] = seen_m[-1]
        is_seen = ~np.isnan(steps_m).any(axis=(1, 2))
        if is_seen.any():
            columns = rr.LineStrips3D.columns(strips=steps_m[is_seen]).partition(
                is_seen.astype(int)
            )
            self._stream.send_columns(f"{self.root}/scene/trails/{role}", times, columns)
        return tip_m

    def _label(self, gap_m: float, position_rad: Floats) -> str:
        lost = [self.rig.joint_names[k] for k in np.flatnonzero(np.isnan(position_rad))]
        if len(lost) == len(position_rad):
            return "no reading"
        return f"no reading from {', '.join(lost)}" if lost else f"{gap_m * 1e3:.1f} mm apart"

    def _style(self) -> None:
        for path in self.joint_paths:
            for name, curves in (("angle", _ANGLES), ("error", _ERRORS)):
                names, colours, widths = zip(*curves, strict=True)
                self._fix(
                    f"{path}/{name}", rr.SeriesLines(names=names, colors=colours, widths=widths)
                )
        names = self.rig.joint_names
        hues = [colorsys.hsv_to_rgb(k / len(names), 0.6, 1.0) for k in range(len(names))]
        for name in TELEMETRY:
            self._fix(f"{self.root}/{name}", rr.SeriesLines(names=names, colors=hues))
        scene = f"{self.root}/scene"
        self._fix(scene, rr.ViewCoordinates.RIGHT_HAND_Z_UP)
        for role, (_, colour, _) in _ROLES.items():
            style = rr.LineStrips3D.from_fields(colors=colour, radii=_TRAIL_RADIUS_M)
            self._fix(f"{scene}/trails/{role}", style)
        style = rr.Points3D.from_fields(colors=_POSITION, radii=3 * _TRAIL_RADIUS_M)
        self._fix(f"{scene}/tool_tip", style)

    def _bones(self, link: Link, colour: Sequence[float], margin_m: float) -> Any:
        """For a link that has no shapes: a line to each child, or else to its centre of mass."""
        ends_m = [
            each.position_m for each in self.rig.description.links if each.parent == link.name
        ]
        lines_m = [[(0, 0, 0), end_m] for end_m in ends_m or [link.centre_of_mass_m]]
        return rr.LineStrips3D(lines_m, colors=colour, radii=_BONE_RADIUS_M - margin_m)

    def _fix(self, path: str, *archetypes: Any) -> None:
        self._stream.log(path, *archetypes, static=True)


def _shapes(kind: str, shapes: Iterable[Shape], colour: Sequence[float]) -> Any:
    """Those of one kind. If there are none, it erases the boxes that meshes have replaced."""
    chosen = [shape for shape in shapes if outline(shape)[0] == kind]
    sizes_m = np.reshape([outline(shape)[1] for shape in chosen], (-1, 3))
    poses = [_pose(placement(shape)) for shape in chosen]
    common: dict[str, Any] = {
        "centers": [pose["translation"] for pose in poses],
        "quaternions": [pose["quaternion"] for pose in poses],
        "colors": colour,
        "fill_mode": "solid",
    }
    if kind == "cylinder":
        return rr.Cylinders3D(lengths=sizes_m[:, 2], radii=sizes_m[:, 0] / 2, **common)
    return (rr.Boxes3D if kind == "box" else rr.Ellipsoids3D)(half_sizes=sizes_m / 2, **common)


def _is_mesh_file(path: Path) -> bool:
    """A bag names the path, and what is read from it may end up in a file that is shared."""
    return path.suffix.lower() in DRAWN_SUFFIXES and os.access(path, os.R_OK) and path.is_file()


def _pose(frames: Floats) -> dict[str, Any]:
    quaternions = Rotation.from_matrix(frames[..., :3, :3]).as_quat()
    return {"translation": frames[..., :3, 3], "quaternion": quaternions}


def _held(values: Floats) -> Floats:
    """Each NaN replaced by the last number above it. The first row must have none."""
    rows = np.where(np.isnan(values), 0, np.arange(len(values))[:, None])
    return np.take_along_axis(values, np.maximum.accumulate(rows), axis=0)


def _path_parts(names: Iterable[str]) -> list[str]:
    return [f"{k}_{re.sub('[^A-Za-z0-9]+', '_', name)}" for k, name in enumerate(names, 1)]
