"""Build the MuJoCo model of a description: bare mechanics, to which a servo model adds itself."""

import itertools

import mujoco
import numpy as np

from so_bench.rig.description import TINY_INERTIA_KG_M2, Description, Link, Shape, Vector

TOOL_SITE = "tool"
TABLE_GEOM = "table"
PAYLOAD_BODY = "payload"


def build_spec(
    description: Description,
    *,
    shapes: bool = False,
    table_height_m: float | None = None,
    payload_kg: float = 0.0,
) -> mujoco.MjSpec:
    """Bodies and hinges named as described, and a site at the tool.

    The hinges have no limits, armature, damping, friction or actuators. A payload is a point mass
    in a body of its own. There are geoms, the table among them, only with `shapes`.
    """
    spec = mujoco.MjSpec()
    spec.modelname = description.name
    spec.compiler.degree = False
    spec.compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_FALSE
    bodies: dict[str | None, mujoco.MjsBody] = {None: spec.worldbody}
    for link in description.links:
        bodies[link.name] = _add_link(bodies[link.parent], link)
        for index, shape in enumerate(link.shapes if shapes else ()):
            _add_shape(bodies[link.name], f"{link.name}/{index}", shape)

    tool = description.tool
    bodies[tool.link].add_site(name=TOOL_SITE, pos=tool.position_m)
    if payload_kg:
        bodies[tool.link].add_body(
            name=PAYLOAD_BODY,
            pos=tool.position_m,
            ipos=[0, 0, 0],
            mass=payload_kg,
            inertia=[TINY_INERTIA_KG_M2] * 3,
            explicitinertial=True,
        )
    if shapes:
        for first, second in _excluded_pairs(description):
            spec.add_exclude(bodyname1=first, bodyname2=second)
        if table_height_m is not None:
            spec.worldbody.add_geom(
                name=TABLE_GEOM,
                type=mujoco.mjtGeom.mjGEOM_PLANE,
                size=[0, 0, 0.05],
                pos=[0, 0, table_height_m],
            )
    return spec


def _add_link(parent: mujoco.MjsBody, link: Link) -> mujoco.MjsBody:
    body = parent.add_body(name=link.name, pos=link.position_m, quat=_quaternion(link.rpy_rad))
    if link.mass_kg:
        # MuJoCo's own diagonalisation stops early on inertias this small.
        xx, yy, zz, xy, xz, yz = link.inertia_kg_m2
        moments, axes = np.linalg.eigh([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])
        orientation = np.empty(4)
        mujoco.mju_mat2Quat(orientation, (axes * np.sign(np.linalg.det(axes))).flatten())
        body.explicitinertial = True
        body.mass = link.mass_kg
        body.ipos = link.centre_of_mass_m
        body.iquat = orientation
        body.inertia = np.maximum(moments, TINY_INERTIA_KG_M2)
    if link.hinge:
        body.add_joint(
            name=link.hinge.name,
            type=mujoco.mjtJoint.mjJNT_HINGE,
            axis=link.hinge.axis,
            limited=mujoco.mjtLimited.mjLIMITED_FALSE,
        )
    return body


def _add_shape(body: mujoco.MjsBody, name: str, shape: Shape) -> None:
    size = np.zeros(3)
    size[: len(shape.size_m)] = shape.size_m
    size[0 if shape.kind == "box" else 1 :] /= 2  # MuJoCo takes radii and half-lengths.
    body.add_geom(
        name=name,
        type=getattr(mujoco.mjtGeom, f"mjGEOM_{shape.kind.upper()}"),
        size=size,
        pos=shape.position_m,
        quat=_quaternion(shape.rpy_rad),
    )


def _excluded_pairs(description: Description) -> list[tuple[str, str]]:
    """MuJoCo skips contacts across a hinge by itself, unless one side is fixed to the world."""
    above = description.hinges_above()
    fixed = [link.name for link in description.links if not above[link.name]]
    neighbours = [link.name for link in description.links if len(above[link.name]) == 1]
    return [*itertools.product(fixed, neighbours), *description.overlapping]


def _quaternion(rpy_rad: Vector) -> list[float]:
    quaternion = np.empty(4)
    mujoco.mju_euler2Quat(quaternion, np.array(rpy_rad), "XYZ")
    return [float(part) for part in quaternion]
