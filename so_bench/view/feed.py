"""Passes a run's messages to the process that draws them, without ever waiting for it."""

import contextlib
import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from so_bench.errors import BenchError
from so_bench.view.viewer import Viewer

VIEWED_TOPICS = ("run_info", "state", "divergence", "events")

_INTERVAL_S = 0.05
_MOST_BACKLOG = 4 * 2**20  # bytes, or half a minute of an SO-101. Later messages are dropped
_PIPE_BYTES = 2**16
_CLOSE_S = 0.4  # for the last ticks to reach the viewer


class Feed:
    """Opens Rerun on a live run. Whatever goes wrong with it is only a line for `tell`."""

    def __init__(self, tell: Callable[[str], None]) -> None:
        self._tell, self._stack = tell, contextlib.ExitStack()
        self._backlog, self._due_s = bytearray(), 0.0
        self._painter: subprocess.Popen[bytes] | None = None
        try:
            self._start()
        except (BenchError, OSError) as error:
            self._give_up(f"cannot open Rerun: {error}; the run goes on")

    def send(self, topic: str, serialized: bytes) -> None:
        """Topics that are not in VIEWED_TOPICS are ignored."""
        if self._painter and topic in VIEWED_TOPICS and len(self._backlog) < _MOST_BACKLOG:
            self._backlog += pickle.dumps((topic, serialized))
        self.pump()

    def pump(self) -> None:
        """Call it regularly, if no messages come."""
        if self._painter is None or time.monotonic() < self._due_s:
            return
        self._due_s = time.monotonic() + _INTERVAL_S
        self._write()
        if ending := self._viewer.program.ending():
            self._give_up(ending)
        elif said := self._said.read(_PIPE_BYTES):
            self._tell(said.decode(errors="replace").rstrip())
        elif self._painter.poll() is not None:
            self._give_up("the process that draws in Rerun has ended; the run goes on")

    def close(self) -> None:
        if self._painter is not None:
            self._write()
            self._pipe.close()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._painter.wait(_CLOSE_S)
        self._painter = None
        self._stack.close()

    def _start(self) -> None:
        stack = self._stack
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="so_bench_view_"))
        self._viewer = viewer = Viewer(Path(folder), stack)
        command = ["nice", sys.executable, "-P", "-m", "so_bench.view.live", viewer.url, folder]
        painter = subprocess.Popen(
            command,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env={"RUST_LOG": "off", **os.environ},
            process_group=0,  # out of Ctrl-C's reach, so that it draws the parking too
        )
        stack.enter_context(painter)
        stack.callback(painter.kill)
        assert painter.stdin is not None
        assert painter.stdout is not None
        self._painter, self._pipe, self._said = painter, painter.stdin, painter.stdout
        for pipe in (self._pipe, self._said):
            os.set_blocking(pipe.fileno(), False)
        for line in viewer.directions:
            self._tell(line)

    def _write(self) -> None:
        with contextlib.suppress(BrokenPipeError):
            del self._backlog[: self._pipe.write(self._backlog[:_PIPE_BYTES]) or 0]

    def _give_up(self, text: str) -> None:
        """Waiting for the processes to end would delay a tick, so `close` does that."""
        self._tell(f"warning: {text}")
        if self._painter is not None:
            self._painter.kill()
        self._painter = None
        self._backlog.clear()
