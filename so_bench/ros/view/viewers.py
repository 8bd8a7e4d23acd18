"""Opens and closes rviz and PlotJuggler. Imports no ROS."""

import signal
import subprocess
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from so_bench.recording.run_info import RunInfo
from so_bench.rig.rig import Rig
from so_bench.ros.runtime.children import end_with_parent
from so_bench.ros.runtime.viewer_programs import find_viewer
from so_bench.ros.view.layouts import plotjuggler_layout, rviz_layout

_CLOSE_S = 0.2  # for each; `ros2 launch` reports an error if the view node takes 1 s


class _Program(NamedTuple):
    layout: Callable[[Rig, str], str]
    suffix: str
    options: tuple[str, ...]  # the last takes the layout; {title} names the run


_PROGRAMS = {
    "rviz": _Program(rviz_layout, ".rviz", ("-d",)),
    "plotjuggler": _Program(
        plotjuggler_layout,
        ".xml",
        ("--nosplash", "--window_title", "PlotJuggler: {title}", "--layout"),
    ),
}


class Viewer:
    """One open viewer. Its layout and its output go into `folder`."""

    def __init__(
        self, name: str, info: RunInfo, namespace: str, folder: Path, environment: Mapping[str, str]
    ) -> None:
        program = _PROGRAMS[name]
        layout = folder / f"{namespace.strip('/').replace('/', '_')}{program.suffix}"
        layout.write_text(program.layout(info.rig, namespace), encoding="utf-8")
        title = f"{namespace} {info.source.upper()}"
        options = [option.format(title=title) for option in program.options]
        self._name, self._log = name, folder / f"{name}.log"
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [find_viewer(name), *options, layout],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                env=environment,
                preexec_fn=end_with_parent(signal.SIGKILL),  # noqa: PLW1509
            )

    def ending(self) -> str | None:
        """How the viewer ended, once it has."""
        code = self._process.poll()
        if code is None:
            return None
        if code == 0:
            return f"{self._name} was closed; the run goes on"
        lines = self._log.read_text(errors="replace").splitlines()
        last_words = " ".join(filter(None, map(str.strip, lines[-6:]))) or "no message"
        return f"{self._name} failed with code {code} ({last_words}); the run goes on"

    def close(self) -> None:
        self._process.terminate()
        try:
            self._process.wait(_CLOSE_S)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
