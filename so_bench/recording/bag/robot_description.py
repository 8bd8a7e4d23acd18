"""The rig and its shadow as two URDFs on one root.

Each link is named after its TF frame, such as `bench/base` or `bench/shadow/base`. So two rigs
never share a frame, and no viewer has to be told a prefix.
"""

import math
from collections.abc import Iterator
from pathlib import Path

from so_bench.recording.run_info import RunInfo
from so_bench.rig.description import Link, Mesh, Shape
from so_bench.rig.locate import is_there
from so_bench.rig.urdf import Drive, Style, to_urdf, with_tool

RIG, SHADOW = ROLES = "", "shadow/"  # how their topics and frames begin, within the namespace
SOLID = (0.95, 0.9, 0.8, 1.0)
GHOST = (0.2, 0.6, 1.0, 0.3)
GHOST_MARGIN_M = 0.002  # on each side, since faces that coincide would flicker

_ROD_RADIUS_M = 0.005


def frame_name(namespace: str, role: str, link: str | None) -> str:
    """The link None is the root. tf2 looks up no name that starts with a slash."""
    return f"{namespace.strip('/') or 'bench'}/{'world' if link is None else role + link}"


def robot_description(info: RunInfo, namespace: str, role: str, *, for_bag: bool) -> str:
    """A link is drawn as in the user's model, if this machine has its meshes.

    A bag's has no meshes, since it needs no other file, and no collision shapes, which Rerun draws.
    """
    description = info.rig.description
    links = with_tool(description)
    parts: dict[str, tuple[Mesh | Shape, ...]] = {
        link.name: link.shapes or tuple(_rods(link, links)) for link in description.links
    }
    for visual in () if for_bag else description.visuals:
        if all(is_there(Path(part.file)) for part in visual.parts if isinstance(part, Mesh)):
            parts[visual.link] = visual.parts
    if role == SHADOW:
        description = description.model_copy(update={"name": f"{description.name}_shadow"})
        parts = {name: tuple(map(_ghostly, each)) for name, each in parts.items()}
    drives = {
        joint.name: Drive(servo.stall_torque_at(info.supply_v), joint.max_speed_rad_s)
        for joint, servo in zip(info.rig.joints, info.servo_types, strict=True)
    }
    root, prefix = (frame_name(namespace, role, link) for link in (None, ""))
    style = Style(root, prefix, GHOST if role else SOLID, parts, has_collisions=not for_bag)
    return to_urdf(description, drives, style)


def _ghostly(part: Mesh | Shape) -> Mesh | Shape:
    return part.grown(GHOST_MARGIN_M) if isinstance(part, Shape) else part


def _rods(link: Link, links: tuple[Link, ...]) -> Iterator[Shape]:
    """Stand in for a link without shapes: one to each child, or else to its centre of mass."""
    ends_m = [each.position_m for each in links if each.parent == link.name]
    for x, y, z in ends_m or [link.centre_of_mass_m]:
        if (length_m := math.hypot(x, y, z)) > _ROD_RADIUS_M:
            yield Shape(
                kind="cylinder",
                size_m=(_ROD_RADIUS_M, length_m),
                position_m=(x / 2, y / 2, z / 2),
                rpy_rad=(0, math.atan2(math.hypot(x, y), z), math.atan2(y, x)),
            )
