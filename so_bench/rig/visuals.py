"""Finds the mesh files with which a user's MJCF or URDF draws its links."""

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import mujoco
import numpy as np

from so_bench.arrays import Floats
from so_bench.rig.description import Mesh, Shape, Visual
from so_bench.rig.geoms import roll_pitch_yaw, shape_of
from so_bench.rig.model_file import find_mesh, open_model_file

DRAWN_SUFFIXES = (".stl", ".obj", ".dae")  # those that viewers read
_URDF_SIZES = {"box": ("size",), "cylinder": ("radius", "length"), "sphere": ("radius",)}


def find_visuals(
    path: Path,
    model: mujoco.MjModel,
    data: mujoco.MjData,
    names: Mapping[int, str],
    origins: Mapping[int, Floats],
) -> list[Visual]:
    """By body, `names` and `origins` give our links, which in `data` have the world's axes.

    A link that cannot be drawn in full has no entry, and so is drawn by its shapes.
    """
    urdf_links = {}
    with contextlib.suppress(ElementTree.ParseError, ValueError, LookupError):  # MuJoCo is lenient
        urdf_links = {each.get("name"): each for each in ElementTree.parse(path).iterfind("link")}
    visuals = []
    with open_model_file(path) as spec:
        for body, name in names.items():
            link = urdf_links.get(model.body(body).name)
            if link is not None and link.find("visual") is not None:  # MuJoCo discards those
                frame = data.xmat[body].reshape(3, 3), data.xpos[body] - origins[body]
                found = (_urdf_part(each, *frame, spec, path) for each in link.iterfind("visual"))
            else:
                found = (_geom(model, data, k, origins[body], spec) for k in _drawn(model, body))
            with contextlib.suppress(ValueError, KeyError):
                parts = tuple(found)
                if any(isinstance(part, Mesh) for part in parts):
                    visuals.append(Visual(link=name, parts=parts))
    return visuals


def _drawn(model: mujoco.MjModel, body: int) -> Iterator[int]:
    """A body's geoms that are only for show, or else all of them."""
    geoms = np.flatnonzero(model.geom_bodyid == body)
    shown = geoms[(model.geom_contype[geoms] | model.geom_conaffinity[geoms]) == 0]
    has_mesh = (model.geom_type[shown] == mujoco.mjtGeom.mjGEOM_MESH).any()
    return map(int, shown if has_mesh else geoms)


def _geom(
    model: mujoco.MjModel, data: mujoco.MjData, geom: int, origin: Floats, spec: mujoco.MjSpec
) -> Mesh | Shape:
    index = model.geom_dataid[geom]
    if model.geom_type[geom] != mujoco.mjtGeom.mjGEOM_MESH or model.mesh_pathadr[index] < 0:
        return Shape(**shape_of(model, data, geom, origin))
    file = model.paths[model.mesh_pathadr[index] :].partition(b"\0")[0].decode()
    # MuJoCo has moved the vertices: by `refpos` and `refquat`, and then to their principal axes.
    axes = data.geom_xmat[geom].reshape(3, 3) @ _matrix(model.mesh_quat[index]).T
    position_m = data.geom_xpos[geom] - origin - axes @ model.mesh_pos[index]
    scale = model.mesh_scale[index]
    if source := spec.mesh(model.mesh(index).name):
        axes = axes @ _matrix(source.refquat).T
        position_m -= axes @ (scale * source.refpos)
    return _mesh(Path(file), scale.tolist(), _pose(axes, position_m))


def _urdf_part(
    visual: Element, link_axes: Floats, link_m: Floats, spec: mujoco.MjSpec, path: Path
) -> Mesh | Shape:
    origin = next(visual.iterfind("origin"), Element("origin"))
    quaternion = np.empty(4)
    mujoco.mju_euler2Quat(quaternion, _numbers(origin.get("rpy", "0 0 0"), 3), "XYZ")
    position_m = link_m + link_axes @ _numbers(origin.get("xyz", "0 0 0"), 3)
    pose = _pose(link_axes @ _matrix(quaternion), position_m)
    (geometry,) = visual.iterfind("geometry/*")
    if geometry.tag == "mesh":
        file = find_mesh(geometry.attrib["filename"], spec.meshdir, path)
        return _mesh(file, _numbers(geometry.get("scale", "1 1 1"), 3).tolist(), pose)
    sizes = " ".join(geometry.attrib[key] for key in _URDF_SIZES[geometry.tag]).split()
    return Shape.model_validate({"kind": geometry.tag, "size_m": sizes, **pose})


def _mesh(file: Path | None, scale: list[float], pose: dict[str, Any]) -> Mesh:
    if file is None or file.suffix.lower() not in DRAWN_SUFFIXES:
        raise ValueError("no viewer could draw it")
    return Mesh.model_validate({"file": str(file.resolve()), "scale": scale, **pose})


def _pose(axes: Floats, position_m: Floats) -> dict[str, Any]:
    return {"position_m": position_m.tolist(), "rpy_rad": roll_pitch_yaw(axes)}


def _numbers(text: str, count: int) -> Floats:
    return np.array(text.split(), float).reshape(count)


def _matrix(quaternion_wxyz: Floats) -> Floats:
    matrix = np.empty(9)
    mujoco.mju_quat2Mat(matrix, quaternion_wxyz / np.linalg.norm(quaternion_wxyz))
    return matrix.reshape(3, 3)
