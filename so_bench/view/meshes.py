"""The maker's meshes for the shipped arms, which `robot_descriptions` downloads at first use.

Its import runs git, for as long as the network takes, so another process does that.
"""

import contextlib
import math
import os
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from scipy.spatial.transform import Rotation

from so_bench.arrays import Floats
from so_bench.errors import BenchError
from so_bench.rig.description import Description, Mesh, Shape, Visual
from so_bench.rig.directions import axes_at_zero
from so_bench.rig.geoms import roll_pitch_yaw
from so_bench.rig.mjcf_import import JointSource, import_model
from so_bench.rig.rig import Rig
from so_bench.view.geometry import Kinematics, placement
from so_bench.view.program import Program

_MODULES = {"so100": "so_arm100_description", "so101": "so_arm101_description"}
# The maker's angles at our zero, in rad, where they are not 0.
_ZEROS = {
    "so100": {"shoulder_lift": 1.8, "elbow_flex": -math.pi / 2, "wrist_flex": 1 - math.pi / 2}
}
_TOLERANCE_M = 0.002
_FETCH = """
import importlib, pathlib, sys
pathlib.Path(sys.argv[2]).write_text(importlib.import_module(sys.argv[1]).URDF_PATH)
"""


def lacks_meshes(rig: Rig) -> bool:
    """Whether it is one of the shipped arms, with no meshes of the user's own."""
    return rig.kind in _MODULES and not rig.description.visuals


class MeshDownload:
    """Starts at once, and ends with `stack`. It is over in a moment if they are cached.

    Attributes:
        command: does the same by hand.
    """

    def __init__(self, kind: str, folder: Path, stack: contextlib.ExitStack) -> None:
        module, self._answer = f"robot_descriptions.{_MODULES[kind]}", folder / f"{kind}.txt"
        self.command = f'python -c "import {module}"'
        fetch = [sys.executable, "-P", "-c", _FETCH, module, str(self._answer)]
        self._program = Program(kind, fetch, folder, os.environ | {"GIT_TERMINAL_PROMPT": "0"})
        stack.callback(self._program.close)

    @property
    def is_over(self) -> bool:
        return self._program.exit_code is not None

    def visuals(self, rig: Rig) -> list[Visual]:
        """Raises BenchError, which says why the arm must be drawn as boxes."""
        if self._program.exit_code != 0:
            state = "could not be downloaded" if self.is_over else "are still being downloaded"
            raise BenchError(
                f"the arm is drawn as boxes, since its meshes {state}. To get them, run: "
                f"{self.command}"
            )
        try:
            return place_meshes(Path(self._answer.read_text()), rig)
        except (BenchError, OSError, ElementTree.ParseError) as error:
            raise BenchError(f"the arm is drawn as boxes: {error}") from None


def place_meshes(urdf: Path, rig: Rig) -> list[Visual]:
    """The meshes of the maker's URDF on our links. Raises BenchError unless the two agree."""
    ours, zeros_rad = rig.description, _ZEROS.get(rig.kind, {})
    named = {joint.get("name") for joint in ElementTree.parse(urdf).iterfind("joint")}
    sources = {  # older versions of the file number the joints
        name: JointSource(name if name in named else str(k), zeros_rad.get(name))
        for k, name in enumerate(ours.hinges, 1)
    }
    theirs = import_model(urdf, sources, None, is_custom=True)[0]
    our_frames, their_frames = (Kinematics(each).frames({}) for each in (ours, theirs))
    to_ours, by_link = _alignment(theirs, ours), {each.link: each for each in theirs.visuals}
    by_hinge = {link.hinge.name: link for link in theirs.links if link.hinge}
    visuals = []
    for link in ours.links:
        other = by_hinge[link.hinge.name] if link.hinge else theirs.links[0]
        into_link = np.linalg.inv(our_frames[link.name]) @ to_ours @ their_frames[other.name]
        centre_m = (into_link @ [*other.centre_of_mass_m, 1])[:3]
        is_apart = link.mass_kg and math.dist(centre_m, link.centre_of_mass_m) > _TOLERANCE_M
        if is_apart or other.name not in by_link:
            raise BenchError(f"the meshes of {urdf} do not fit this rig's link {link.name}")
        parts: list[Mesh | Shape] = []
        for part in by_link[other.name].parts:
            pose = into_link @ placement(part)
            moved = {"position_m": tuple(pose[:3, 3]), "rpy_rad": roll_pitch_yaw(pose)}
            parts.append(part.model_copy(update=moved))
        visuals.append(Visual(link=link.name, parts=tuple(parts)))
    return visuals


def _alignment(theirs: Description, ours: Description) -> Floats:
    """From their world to ours: turned about z and shifted, so that the first two axes meet."""
    (their_pan, their_lift, *_), (pan, lift, *_) = (
        axes_at_zero(each).values() for each in (theirs, ours)
    )
    turn = Rotation.align_vectors([(0, 0, 1), lift.direction], [(0, 0, 1), their_lift.direction])[0]
    matrix = np.eye(4)
    matrix[:3, :3] = turn.as_matrix()
    matrix[:2, 3] = (pan.anchor_m - turn.apply(their_pan.anchor_m))[:2]
    matrix[2, 3] = (lift.anchor_m - their_lift.anchor_m)[2]
    return matrix
