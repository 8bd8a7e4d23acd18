"""Have MuJoCo read a user's MJCF or URDF, with whichever of its meshes can be found."""

import contextlib
import math
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from xml.sax.saxutils import quoteattr

import mujoco

from so_bench.errors import FileError
from so_bench.files import read_bytes
from so_bench.rig.locate import is_there

_MAX_MJCF_BYTES = 64 * 2**20
_MESH_SUFFIXES = (".stl", ".obj", ".msh")  # those that MuJoCo reads


@contextlib.contextmanager
def open_model_file(path: Path) -> Iterator[mujoco.MjSpec]:
    """Whatever MuJoCo refuses, here or within the block, becomes a `FileError`."""
    read_bytes(path, _MAX_MJCF_BYTES)  # For its clearer word on a missing or oversized file.
    try:
        if path.suffix in (".xml", ".urdf"):
            yield mujoco.MjSpec.from_file(str(path))
        else:  # MuJoCo opens a file such as arm.mjcf only as an include
            file = quoteattr(str(path.absolute()))
            yield mujoco.MjSpec.from_string(f"<mujoco><include file={file}/></mujoco>")
    except (ValueError, mujoco.FatalError) as error:
        raise FileError(f"{path}: MuJoCo cannot load it: {' '.join(str(error).split())}") from None


def compile_model_file(path: Path, *, skips_meshes: bool) -> tuple[mujoco.MjModel, list[str]]:
    """The model, and the mesh files that it had to do without."""
    with open_model_file(path) as spec:
        spec.compiler.fusestatic = False  # or a URDF's base would become part of the world
        lost = {mesh.name: mesh.file for mesh in spec.meshes if not _locate(mesh, spec, path)}
        if skips_meshes:
            _remove_meshes(spec, lost, path)
        model = spec.compile()
    x, y, z = model.opt.gravity
    if x or y or z > 0:
        raise FileError(f"{path}: gravity is {x:g} {y:g} {z:g}; turn the model so that z is up")
    return model, list(lost.values())


def _locate(mesh: mujoco.MjsMesh, spec: mujoco.MjSpec, path: Path) -> bool:
    """Whether MuJoCo can read the mesh."""
    if not mesh.file:
        return True
    mesh.name = mesh.name or Path(mesh.file).stem
    found = find_mesh(mesh.file, spec.meshdir, path)
    if found is None or found.suffix.lower() not in _MESH_SUFFIXES:
        return False
    mesh.file = str(found)
    return True


def find_mesh(name: str, meshdir: str, path: Path) -> Path | None:
    """A mesh that the model at `path` names. A ROS package is looked for around that file."""
    file = re.sub("^(package://[^/]*/|file://)", "", name)
    around = path.absolute().parents if name.startswith("package:") else ()
    places = (folder / file for folder in (path.absolute().parent / meshdir, *around))
    return next(filter(is_there, places), None)


def _remove_meshes(spec: mujoco.MjSpec, lost: Mapping[str, str], path: Path) -> None:
    for geom in [geom for geom in spec.geoms if geom.meshname in lost]:
        weighs = geom.density if math.isnan(geom.mass) else geom.mass
        if weighs and not geom.parent.explicitinertial and geom.parent != spec.worldbody:
            raise FileError(
                f"{path}: the mass of {geom.parent.name!r} comes from {lost[geom.meshname]}, "
                "which cannot be read; restore it, or give the link an <inertial>"
            )
        spec.delete(geom)
    # Textures go missing with meshes, and pairs and sensors may name their geoms. None is needed.
    for material in spec.materials:
        material.textures = [""] * len(material.textures)
    meshes = [mesh for mesh in spec.meshes if mesh.name in lost]
    for element in (*meshes, *spec.textures, *spec.pairs, *spec.sensors):
        spec.delete(element)
