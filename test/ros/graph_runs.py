"""Whole graphs in real processes, each test on loopback in a ROS domain of its own."""

import contextlib
import fcntl
import json
import os
import signal
import struct
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import pytest
from mcap.exceptions import McapError
from mcap.reader import NonSeekingReader
from zstandard import ZstdError

from so_bench.errors import BenchError
from so_bench.recording.bag.messages import STATE, decode_state
from so_bench.recording.bag.reader import BagReader
from so_bench.ros.runtime import typesupport

SO_BENCH = [sys.executable, "-P", "-m", "so_bench.cli.main"]
SHORT = "segments: [{kind: steps, together: true, levels_deg: [8], dwell_s: 0.4, gains: [{p: 20}]}]"
LONG = """segments:
  - {kind: ripple, together: true, amplitude_deg: 9, ripple_deg: 2, ripple_hz: 1, duration_s: 60}
"""
UNHURRIED = "--rate=25"  # where the rate is beside the point, and only costs CPU
ZEROED_PENDULUM = "kind: pendulum\npendulum: {zero_count: 2017}\n"

_domain_locks = []


def need_ros():
    try:
        typesupport.load()
    except BenchError as error:
        pytest.skip(str(error), allow_module_level=True)


def free_domain():
    """Held until this process ends, so that test runs side by side never share one."""
    for domain in range(20, 101):
        lock = Path(tempfile.gettempdir(), f"so_bench_test_domain_{domain}").open("a")  # noqa: SIM115
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            lock.close()
            continue
        _domain_locks.append(lock)
        return domain
    raise AssertionError("no ROS domain is free")


def wait_for(condition, what, limit_s=120, pause_s=0.02):
    deadline_s = time.monotonic() + limit_s
    while not (result := condition()):
        assert time.monotonic() < deadline_s, f"gave up waiting for {what}"
        time.sleep(pause_s)
    return result


def read_bag(path):
    """Each topic's messages, by its name without the namespace."""
    topics = defaultdict(list)
    for topic, _, message in BagReader(path).messages():
        topics[topic.removeprefix("/bench/")].append(message)
    return topics


class Bench:
    """A folder to work in, and the processes started from it."""

    def __init__(self, folder):
        self.folder, self.bag = folder, folder / "bag"
        self.domain = free_domain()
        self.environment = os.environ | {
            "ROS_DOMAIN_ID": str(self.domain),
            "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
            "ROS_LOG_DIR": str(folder / "log"),
            "XDG_STATE_HOME": str(folder / "state"),
        }
        self.environment.pop("PYTHONDONTWRITEBYTECODE", None)  # or each node compiles us anew
        self._started = []
        for name, text in {"short": SHORT, "long": LONG, "zeroed": ZEROED_PENDULUM}.items():
            (folder / f"{name}.yaml").write_text(text)

    def start(self, *arguments, command=SO_BENCH, **keywords):
        process = subprocess.Popen(
            [*command, *map(str, arguments)],
            cwd=self.folder,
            env=self.environment,
            text=True,
            start_new_session=True,
            **{"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
            | keywords,
        )
        self._started.append(process)
        return process

    def finish(self, process):
        """The exit code, the JSON object if one was asked for, and standard error."""
        out, err = process.communicate(timeout=200)
        assert "Traceback" not in err, err
        return process.returncode, json.loads(out) if "--json" in process.args else out, err

    def run(self, *arguments, **keywords):
        return self.finish(self.start(*arguments, **keywords))

    def serve(self, rig, *faults):
        link = self.folder / "port"
        process = self.start(
            "virtual", "--rig", rig, "--link", link, *(f"--fault={f}" for f in faults)
        )
        wait_for(lambda: link.exists() or process.poll() is not None, "the virtual rig")
        return link

    def latest_state(self):
        latest = None
        for file in sorted(self.bag.glob("*.mcap")):
            still_being_written = contextlib.suppress(
                McapError, ZstdError, ValueError, struct.error
            )
            with file.open("rb") as stream, still_being_written:
                reader = NonSeekingReader(stream)
                for schema, _, message in reader.iter_messages(log_time_order=False):
                    latest = message.data if schema.name == STATE else latest
        return latest and decode_state(latest)[0]

    def wait_for_phase(self, phase):
        already_ended = [each for each in self._started if each.poll() is not None]

        def is_there():
            for process in self._started:
                if process.poll() and process not in already_ended:
                    raise AssertionError(f"{process.args} ended: {process.communicate()}")
            return getattr(self.latest_state(), "phase", None) == phase

        try:
            wait_for(is_there, phase, pause_s=0.2)
        except AssertionError as error:
            events = read_bag(self.bag)["events"] if self.latest_state() else []
            error.add_note(f"latest: {self.latest_state()}\nevents: {[e.text for e in events]}")
            raise

    def processes(self):
        """Every live process that was started from here, by its module's last name."""
        found = {}
        for entry in Path("/proc").glob("[0-9]*"):
            try:
                words = (entry / "cmdline").read_text().replace("\0", " ").split()
                if (entry / "cwd").resolve() == self.folder.resolve() and "-m" in words:
                    found[int(entry.name)] = words[words.index("-m") + 1].rpartition(".")[2]
            except OSError:
                continue
        return found

    def pid(self, name):
        (pid,) = (pid for pid, each in self.processes().items() if each == name)
        return pid

    def close(self):
        for pid in self.processes():
            os.kill(pid, signal.SIGKILL)
        for process in self._started:
            process.kill()
            process.communicate()
