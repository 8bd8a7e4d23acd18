"""Another program that a node keeps beside the run, which goes on without it. Imports no ROS."""

import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from so_bench.ros.runtime.children import end_with_parent

_CLOSE_S = 0.2  # for each; `ros2 launch` reports an error if the view node takes 1 s


class Program:
    """Its output goes into `folder`.

    Attributes:
        pid: its process.
    """

    def __init__(
        self, name: str, command: Sequence[str], folder: Path, environment: Mapping[str, str]
    ) -> None:
        self._name, self._log = name, folder / f"{name}.log"
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                env=environment,
                # Out of Ctrl-C's reach. A session of its own would get a CPU share of its own too.
                process_group=0,
                preexec_fn=end_with_parent(signal.SIGKILL),  # noqa: PLW1509
            )
        self.pid = self._process.pid

    def ending(self) -> str | None:
        """How it ended, once it has."""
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
