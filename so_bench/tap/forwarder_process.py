"""Starts the forwarder, and hands over its records."""

import contextlib
import json
import pickle
import queue
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from so_bench.rig.rig import Rig
from so_bench.tap.records import Notice, Record

_EXIT_S = 1.0


class ForwarderProcess:
    """A running forwarder. Its last record is a `failed` notice, however it ends."""

    def __init__(self, rig: Rig, port: str, link: Path, rate_hz: float) -> None:
        ids = [joint.servo_id for joint in rig.joints]
        job = {"port": port, "baud": rig.baud, "link": str(link), "ids": ids, "rate_hz": rate_hz}
        self._records: queue.SimpleQueue[Record] = queue.SimpleQueue()
        # Not our own standard error: whoever reads that would wait for a forwarder that stays.
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "so_bench.tap.forwarder", json.dumps(job)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            start_new_session=True,  # out of reach of the terminal's Ctrl-C
        )
        threading.Thread(target=self._receive, daemon=True).start()

    @property
    def pid(self) -> int:
        return self._process.pid

    def next(self, timeout_s: float) -> Record | None:
        try:
            return self._records.get(timeout=timeout_s)
        except queue.Empty:
            return None

    def release(self) -> bool:
        """Let the forwarder go. Returns whether it stays, for a client that is still connected."""
        assert self._process.stdin is not None
        self._process.stdin.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_S)
        return self._process.returncode is None

    def _receive(self) -> None:
        assert self._process.stdout is not None
        with self._process.stdout as stream, contextlib.suppress(EOFError, pickle.UnpicklingError):
            while True:
                for record in pickle.load(stream):
                    self._records.put(record)
        with self._errors as errors:
            errors.seek(0)
            last_line = errors.read().decode(errors="replace").strip().splitlines()[-1:]
        self._records.put(Notice("failed", ": ".join(["the forwarder stopped", *last_line])))
