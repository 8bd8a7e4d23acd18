"""Another program that is kept beside a run, which goes on without it."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

_CLOSE_S = 0.2  # for each; `ros2 launch` reports an error if the view node takes 1 s
# Standard input closes when we end, even if killed. The program's own children then end too.
_ENDS_WITH_US = """
exec 3<&0
(trap '' TERM; read -r _ <&3; kill -TERM 0; sleep 0.2; kill -KILL 0) &
exec "$@" </dev/null 3<&-
"""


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
                ["/bin/sh", "-c", _ENDS_WITH_US, name, *command],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=subprocess.STDOUT,
                env=environment,
                # Out of Ctrl-C's reach. A session of its own would get a CPU share of its own too.
                process_group=0,
            )
        self.pid = self._process.pid

    @property
    def exit_code(self) -> int | None:
        return self._process.poll()

    @property
    def last_words(self) -> str:
        lines = self._log.read_text(errors="replace").splitlines()
        return " ".join(filter(None, map(str.strip, lines[-6:]))) or "no message"

    def ending(self) -> str | None:
        """How it ended, once it has."""
        if (code := self.exit_code) is None:
            return None
        if code == 0:
            return f"{self._name} was closed; the run goes on"
        return f"{self._name} failed with code {code} ({self.last_words}); the run goes on"

    def close(self) -> None:
        for number in (signal.SIGTERM, signal.SIGKILL):
            with contextlib.suppress(ProcessLookupError, PermissionError):  # macOS gives either
                os.killpg(self.pid, number)
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(_CLOSE_S)
        self._process.communicate()
