"""The processes of a run, for both the command line and the launch files. Imports no ROS."""

import json
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from so_bench.ros.runtime import typesupport
from so_bench.ros.runtime.dds import NETWORK_VARIABLE
from so_bench.ros.runtime.viewer_programs import find_viewer
from so_bench.run_config import Mode, RunConfig
from so_bench.view.viewer import check_rerun

# A graph has one of these. It publishes `state`, and its end ends the run.
SOURCES = ("driver", "player", "tap", "bridge")

# Long enough for a driver to park from anywhere after it is told to stop.
SHUTDOWN_TIMEOUT_S = 40.0

_NODES_OF_MODE: dict[Mode, tuple[str, ...]] = {
    "run": ("driver",),
    "sweep": ("driver", "sweep"),
    "replay": ("player",),
    "tap": ("tap",),
    "shadow": ("bridge",),
    "follow": (),
}


class Process(NamedTuple):
    """A module of `so_bench.ros.nodes`, run as a program, and the file with its `RunConfig`."""

    name: str
    config_file: Path

    @property
    def is_node(self) -> bool:
        return self.name != "virtual"

    @property
    def is_optional(self) -> bool:
        """The run neither waits for it nor ends with it."""
        return self.name == "view"

    @property
    def command(self) -> list[str]:
        # -P keeps a checkout in the working folder from hiding the installed package.
        command = [sys.executable, "-P", "-m", f"so_bench.ros.nodes.{self.name}"]
        return command if self.is_node else [*command, str(self.config_file)]

    @property
    def ros_arguments(self) -> list[str]:
        """Quoted, so that ROS takes any path as text."""
        return ["-p", f"config:={json.dumps(str(self.config_file), ensure_ascii=False)}"]


class Graph:
    """What to start. Every process ends by itself once the run's source has.

    Making one writes the configuration to a temporary file. Call `remove_files` after the run.
    """

    def __init__(self, config: RunConfig) -> None:
        check_installed(config)
        self.config = config
        with tempfile.NamedTemporaryFile("w", prefix="so_bench_run_", delete=False) as file:
            file.write(config.to_json())
        self._config_file = Path(file.name)
        self.processes = [Process(name, self._config_file) for name in _process_names(config)]

    @property
    def environment(self) -> dict[str, str]:
        """Added to each process's. Idle BLAS threads would only compete with the tick loop."""
        return {
            "OPENBLAS_NUM_THREADS": "1",
            "OMP_NUM_THREADS": "1",
            NETWORK_VARIABLE: str(int(self.config.options.network)),
        }

    def remove_files(self) -> None:
        self._config_file.unlink(missing_ok=True)
        if link := virtual_port(self.config):
            link.unlink(missing_ok=True)


def check_installed(config: RunConfig) -> None:
    """Raises BenchError unless ROS and the viewers that the run asks for are there."""
    for viewer in config.options.ros_viewers:
        find_viewer(viewer)
    if config.options.rerun:
        check_rerun()
    typesupport.load()


def virtual_port(config: RunConfig) -> Path | None:
    """Where the run's own virtual rig offers its port, if the run has one."""
    if config.options.port or "driver" not in _NODES_OF_MODE[config.options.mode]:
        return None
    return Path(tempfile.gettempdir(), f"so_bench_{config.run_id}")


def _process_names(config: RunConfig) -> list[str]:
    options = config.options
    names = ["virtual"] if virtual_port(config) else []
    if not options.remote:
        names += ["shadow", "recorder"]
    if options.ros_viewers or options.rerun:
        names.append("view")
    return [*names, *_NODES_OF_MODE[options.mode]]
