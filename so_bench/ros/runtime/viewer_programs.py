"""Finds the programs rviz and PlotJuggler. Imports no ROS."""

import os
import shutil
from pathlib import Path

from so_bench.errors import BenchError

_EXECUTABLE_AND_PACKAGE = {
    "rviz": ("rviz2", "ros-jazzy-rviz2"),
    "plotjuggler": ("plotjuggler", "ros-jazzy-plotjuggler-ros"),
}


def find_viewer(name: str) -> str:
    """A sourced ROS's own build comes first, since it has the ROS plug-ins."""
    executable, package = _EXECUTABLE_AND_PACKAGE[name]
    prefixes = filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep))
    folders = [str(Path(prefix, "lib", executable)) for prefix in prefixes]
    found = shutil.which(executable, path=os.pathsep.join([*folders, *os.get_exec_path()]))
    if found is None:
        raise BenchError(
            f"{executable} is not installed, or its ROS is not sourced; install "
            f"{package}, or leave out the {name} option and use `so-bench watch`"
        )
    return found
