"""Finds the programs rviz, PlotJuggler and robot_state_publisher. Imports no ROS."""

import os
import shutil
from pathlib import Path

from so_bench.errors import BenchError

STATE_PUBLISHER = "robot_state_publisher"

_EXECUTABLE_AND_PACKAGE = {
    "rviz": ("rviz2", "ros-jazzy-rviz2"),
    "plotjuggler": ("plotjuggler", "ros-jazzy-plotjuggler-ros"),
}


def find_program(executable: str) -> str | None:
    """A sourced ROS's own build comes first, since it has the ROS plug-ins."""
    prefixes = filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep))
    folders = [str(Path(prefix, "lib", executable)) for prefix in prefixes]
    return shutil.which(executable, path=os.pathsep.join([*folders, *os.get_exec_path()]))


def find_viewer(name: str) -> str:
    executable, package = _EXECUTABLE_AND_PACKAGE[name]
    found = find_program(executable)
    if found is None:
        raise BenchError(
            f"{executable} is not installed, or its ROS is not sourced; install "
            f"{package}, or use the rerun option instead of {name}"
        )
    return found
