"""Reduce a user's own MJCF or URDF to a description, so that nothing downstream needs its files.

Only the mechanism is kept: masses, the named hinges, shapes and a tool point. Every other joint is
welded, and actuators, armature and friction are dropped, since the servo model supplies them.
"""

import itertools
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import mujoco
import numpy as np

from so_bench.arrays import Floats
from so_bench.errors import FileError
from so_bench.files import parse, unknown
from so_bench.rig.description import PENDULUM_JOINT, PENDULUM_RANGE_RAD, Description
from so_bench.rig.geoms import outline, shape_of
from so_bench.rig.mjcf import PAYLOAD_BODY, build_spec
from so_bench.rig.model_file import compile_model_file
from so_bench.rig.rig_file import find_name
from so_bench.rig.visuals import find_visuals

_TOOL_SITES = ("tool", "gripperframe", "gripper", "tcp", "attachment_site")
_TOOL_LINKS = ("tool", "tool0", "tcp", "gripper_frame_link")  # a URDF has no sites
_MAX_OFF_CENTRE_RAD = math.radians(25)
_TERRAIN = (int(mujoco.mjtGeom.mjGEOM_PLANE), int(mujoco.mjtGeom.mjGEOM_HFIELD))


class JointSource(NamedTuple):
    """A hinge in the model, and its angle there at our zero, if that is not 0."""

    name: str
    zero_rad: float | None = None
    grips: bool = False
    is_centred: bool = False  # whether our zero is the middle of its range


def import_model(
    path: Path, joints: Mapping[str, JointSource], tool: str | None, *, is_custom: bool
) -> tuple[Description, list[str], list[str]]:
    """Describe the mechanism that `joints`, keyed by our names, belong to, and what is missing.

    At zero every link's axes are the world's. The origin moves to the underside of the base. A
    custom rig may lack meshes, a tool and limits; the lists are its `unchecked` and `unlimited`.
    """
    model, missing = compile_model_file(path, skips_meshes=is_custom)
    joint_ids = {name: _find_hinge(model, name, source, path) for name, source in joints.items()}
    hinge_of_body = {int(model.jnt_bodyid[index]): name for name, index in joint_ids.items()}
    roots = {int(model.body_rootid[body]) for body in hinge_of_body}
    if len(hinge_of_body) != len(joints) or (len(roots) != 1 and not is_custom):
        raise FileError(
            f"{path}: the joints {', '.join(source.name for source in joints.values())} must each "
            f"be in a body of its own{'' if is_custom else ', all in one tree'}"
        )
    bodies = [body for body in range(1, model.nbody) if model.body_rootid[body] in roots]

    data = mujoco.MjData(model)
    for name, index in joint_ids.items():
        data.qpos[model.jnt_qposadr[index]] = joints[name].zero_rad or 0.0
    mujoco.mj_kinematics(model, data)
    origins = {body: data.xpos[body] for body in bodies}
    origins |= {body: data.xanchor[joint_ids[name]] for body, name in hinge_of_body.items()}
    origins[0] = _base_origin(model, data, bodies, hinge_of_body)
    names = _link_names(model, bodies)

    links = []
    for body in bodies:
        parent = int(model.body_parentid[body])
        link = {
            "name": names[body],
            "parent": names.get(parent),
            "position_m": (origins[body] - origins[parent]).tolist(),
            "shapes": [shape_of(model, data, geom, origins[body]) for geom in _geoms(model, body)],
            **_inertial(model, data, body, origins[body]),
        }
        if ours := hinge_of_body.get(body):
            link["hinge"] = {
                "name": ours,
                "axis": data.xaxis[joint_ids[ours]].tolist(),
                "range_rad": _range(model, joint_ids[ours], ours, joints[ours], path),
            }
        links.append(link)
    last = [*hinge_of_body][-1] if is_custom else None
    tool_body, tool_m = _find_tool(model, data, bodies, tool, last, path)
    tip = {"link": names[tool_body], "position_m": (tool_m - origins[tool_body]).tolist()}
    visuals = find_visuals(path, model, data, names, origins)
    content = {"name": path.stem, "links": links, "tool": tip, "visuals": visuals}
    description = parse(Description, content, path)
    if not is_custom:
        return description, [], []
    unlimited = [name for name, index in joint_ids.items() if not model.jnt_limited[index]]
    return *_with_gaps(description, missing), unlimited


def _with_gaps(description: Description, missing: list[str]) -> tuple[Description, list[str]]:
    """Find the collisions that the shapes cannot show, and word them."""
    above = description.hinges_above()
    shaped = {hinge.name for k in description.links if k.shapes for hinge in above[k.name][-1:]}
    gaps = []
    if missing:
        gaps.append(
            f"collisions cannot be checked in full, since {len(missing)} of the model's meshes "
            f"are missing or not STL or OBJ, such as {missing[0]}"
        )
    elif bare := ", ".join(name for name in description.hinges if name not in shaped):
        gaps.append(f"collisions cannot be checked, since the links of {bare} have no shapes")

    # Boxes around meshes often overlap in the very pose that a robot was drawn in.
    model = build_spec(description, shapes=True).compile()
    data = mujoco.MjData(model)
    for name, hinge in description.hinges.items():
        data.joint(name).qpos = np.clip(0, *hinge.range_rad)
    mujoco.mj_kinematics(model, data)
    mujoco.mj_collision(model, data)
    touching = model.geom_bodyid[data.contact.geom].tolist()
    pairs = sorted({(model.body(min(ids)).name, model.body(max(ids)).name) for ids in touching})
    if pairs:
        listed = ", ".join(" with ".join(pair) for pair in pairs)
        gaps.append(f"collisions of {listed} cannot be checked, since their shapes overlap at zero")
    return description.model_copy(update={"overlapping": tuple(pairs)}), gaps


def _find_hinge(model: mujoco.MjModel, ours: str, source: JointSource, path: Path) -> int:
    names = [model.joint(index).name for index in range(model.njnt)]
    name = source.name if source.name in names else find_name(source.name, names)
    if name is None:
        named = [name for name in names if name]
        complaint = unknown("joint", source.name, named) if named else "no joint has a name"
        raise FileError(f"{path}: {complaint}. Name it in the rig file: joints.{ours}.mjcf_joint")
    index = names.index(name)
    if model.jnt_type[index] != mujoco.mjtJoint.mjJNT_HINGE:
        raise FileError(f"{path}: joint {source.name!r} must be a hinge, since a servo turns it")
    return index


def _find_tool(
    model: mujoco.MjModel,
    data: mujoco.MjData,
    bodies: list[int],
    wanted: str | None,
    fallback_body: int | None,
    path: Path,
) -> tuple[int, Floats]:
    """The body and world position of a site, of a link's origin, or of a centre of mass."""
    sites = {
        model.site(index).name: (int(model.site_bodyid[index]), data.site_xpos[index])
        for index in range(model.nsite)
        if model.site(index).name and model.site_bodyid[index] in bodies
    }
    links = {model.body(body).name: (body, data.xpos[body]) for body in bodies}
    for points, usual in ((sites, _TOOL_SITES), (links, _TOOL_LINKS)):
        for name in (wanted,) if wanted else usual:
            if name in points:
                return points[name]
    if fallback_body is not None and not wanted:
        return fallback_body, data.xipos[fallback_body]
    complaint = unknown("site", wanted or "tool", sites) if sites else "no site marks the tool"
    raise FileError(
        f'{path}: {complaint}. Add <site name="tool"/> at the tip, or name another in the rig '
        "file: mjcf_tool_site"
    )


def _range(
    model: mujoco.MjModel, index: int, ours: str, source: JointSource, path: Path
) -> tuple[float, float]:
    if not model.jnt_limited[index]:
        if source.grips:
            raise FileError(f"{path}: {source.name!r} needs a range whose lower end is jaw closed")
        return PENDULUM_RANGE_RAD if ours == PENDULUM_JOINT else (-math.pi, math.pi)
    low, high = (float(end) - (source.zero_rad or 0.0) for end in model.jnt_range[index])
    middle = (low + high) / 2
    # A model with another zero moves smoothly and is wrong everywhere, so it must be declared.
    if source.is_centred and source.zero_rad is None and abs(middle) > _MAX_OFF_CENTRE_RAD:
        raise FileError(
            f"{path}: joint {source.name!r} is centred on {math.degrees(middle):.0f}°, but "
            "LeRobot's zero is mid-range. Use a model like so101_new_calib.xml, or give this "
            f"model's angle at mid-range in the rig file: joints.{ours}.mjcf_zero_deg"
        )
    return low, high


def _link_names(model: mujoco.MjModel, bodies: list[int]) -> dict[int, str]:
    own = {body: model.body(body).name for body in bodies if model.body(body).name != PAYLOAD_BODY}
    taken = set(own.values())
    spare = (name for count in itertools.count(1) if (name := f"link_{count}") not in taken)
    return {body: own.get(body) or next(spare) for body in bodies}


def _base_origin(
    model: mujoco.MjModel, data: mujoco.MjData, bodies: list[int], hinged: Mapping[int, str]
) -> Floats:
    """Below the root body's origin, level with the lowest point of what does not move."""
    fixed = [0]
    for body in bodies:
        if model.body_parentid[body] in fixed and body not in hinged:
            fixed.append(body)
    points = [outline(model, data, geom) for body in fixed[1:] for geom in _geoms(model, body)]
    x, y, z = data.xpos[bodies[0]]
    return np.array([x, y, min((each[:, 2].min() for each in points), default=z)])


def _inertial(
    model: mujoco.MjModel, data: mujoco.MjData, body: int, origin: Floats
) -> dict[str, Any]:
    axes = data.ximat[body].reshape(3, 3)
    tensor = axes @ np.diag(model.body_inertia[body]) @ axes.T
    return {
        "mass_kg": float(model.body_mass[body]),
        "centre_of_mass_m": (data.xipos[body] - origin).tolist(),
        "inertia_kg_m2": tensor[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]].tolist(),
    }


def _geoms(model: mujoco.MjModel, body: int) -> list[int]:
    """A body's colliding geoms, or its visual ones if it has none, like the vendor's base."""
    geoms = [
        int(geom)
        for geom in np.flatnonzero(model.geom_bodyid == body)
        if model.geom_type[geom] not in _TERRAIN
    ]
    return [
        geom for geom in geoms if model.geom_contype[geom] or model.geom_conaffinity[geom]
    ] or geoms
