"""A sweep of the virtual SO-101 through the whole graph, and what each process used meanwhile."""

import json
import os
import struct
import subprocess
import sys
import time
from array import array
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from mcap.reader import make_reader
from numpy.typing import NDArray

SO_BENCH = [sys.executable, "-P", "-m", "so_bench.cli.main"]
# Without this setting Python compiles our modules once, as it does for an installed package.
ENVIRONMENT = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}
TICK_TOPICS = (
    "state",
    "divergence",
    "joint_states",
    "shadow/joint_states",
    "divergence/joint_states",
)

_WAVE = {
    "kind": "multisine",
    "together": True,
    "amplitude_deg": 22,
    "frequencies_hz": [0.1, 0.35, 0.9],
}
_LONGEST_SEGMENT_S = 60
_LOOKS = 20
_STAMP = struct.Struct("<4xiI")


class Usage(NamedTuple):
    """Of one process, at one moment."""

    time_s: float
    cpu_s: float
    memory_mb: float
    own_mb: float  # without mapped files, which the kernel drops when they go unused


class Run(NamedTuple):
    """`looks` holds each process's usage at even intervals, from the first tick to the parking."""

    exit_code: int
    result: dict[str, Any]
    looks: list[dict[str, Usage]]


def write_waves(folder: Path, duration_s: float) -> Path:
    """A sweep that moves every joint."""
    sweep, repeat = folder / "waves.yaml", -int(-duration_s // _LONGEST_SEGMENT_S)
    segment = _WAVE | {"duration_s": duration_s / repeat, "repeat": repeat}
    sweep.write_text(json.dumps({"segments": [segment]}))
    return sweep


def run_sweep(
    folder: Path, duration_s: float, options: Sequence[str], checkout: Path | None = None
) -> Run:
    """Move every joint for `duration_s`. The bag is `folder / "bag"`.

    With `checkout`, that folder's so_bench runs, and not the installed one.
    """
    sweep, bag = write_waves(folder, duration_s), folder / "bag"
    command = [*SO_BENCH, "sweep", "--rig=so101", "--json", f"--sweep={sweep}", f"--out={bag}"]
    command += [f"--namespace=benchmark_{os.getpid()}", *options]
    environment = ENVIRONMENT | ({"PYTHONPATH": str(checkout)} if checkout else {})
    looks = []
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=environment
    ) as process:
        while process.poll() is None and not any(bag.glob("*.mcap")):
            time.sleep(0.1)
        while process.poll() is None and len(looks) < _LOOKS:
            time.sleep(duration_s / _LOOKS)
            looks.append(usage_of(process.pid))
        result = json.loads(process.communicate()[0])
    return Run(process.returncode, result, [look for look in looks if _is_of_all(look, looks)])


def _is_of_all(look: dict[str, Usage], looks: Sequence[dict[str, Usage]]) -> bool:
    """Not one that was taken as the run ended."""
    return bool(look) and look.keys() >= looks[0].keys()


def print_usage(run: Run, rate_hz: float) -> None:
    print("process     % of a core  CPU ms a tick  MB at the start  MB at the end  growth, its own")
    for name, first in run.looks[0].items():
        last = run.looks[-1][name]
        share = (last.cpu_s - first.cpu_s) / (last.time_s - first.time_s)
        print(
            f"{name:11}{100 * share:12.1f}{1e3 * share / rate_hz:15.3f}"
            f"{first.memory_mb:17.1f}{last.memory_mb:15.1f}{last.own_mb - first.own_mb:+17.1f}"
        )


def arrivals(bag: Path) -> dict[str, NDArray[np.int64]]:
    """For each topic of a tick, a row per message: its stamp and when it was recorded, in ns."""
    rows = {topic: array("q") for topic in TICK_TOPICS}
    for path in sorted(bag.glob("*.mcap"), key=lambda each: int(each.stem.rpartition("_")[2])):
        with path.open("rb") as file:
            for _, channel, message in make_reader(file).iter_messages(log_time_order=False):
                if (topic := channel.topic.split("/", 2)[-1]) in rows:
                    seconds, nanoseconds = _STAMP.unpack_from(message.data)
                    rows[topic].extend((seconds * 10**9 + nanoseconds, message.log_time))
    return {topic: np.array(own).reshape(-1, 2) for topic, own in rows.items()}


def is_whole(topics: dict[str, NDArray[np.int64]], ticks: int) -> bool:
    """Whether every topic has every tick, once and in order."""
    stamps_ns = topics["state"][:, 0]
    is_complete = len(stamps_ns) == ticks and bool((np.diff(stamps_ns) > 0).all())
    return is_complete and all(np.array_equal(rows[:, 0], stamps_ns) for rows in topics.values())


def usage_of(parent: int) -> dict[str, Usage]:
    """Of the supervisor and its children, by module. Nothing if the run is ending."""
    found = {}
    try:
        for pid in [parent, *Path(f"/proc/{parent}/task/{parent}/children").read_text().split()]:
            entry = Path("/proc", str(pid))
            words = (entry / "cmdline").read_text().replace("\0", " ").split()
            name = "supervisor" if pid == parent else words[words.index("-m") + 1].split(".")[-1]
            cpu_ns = sum(
                int(each.read_text().split()[0]) for each in entry.glob("task/*/schedstat")
            )
            pages = map(int, (entry / "statm").read_text().split()[1:3])
            memory_mb, files_mb = (each * os.sysconf("SC_PAGE_SIZE") / 1e6 for each in pages)
            found[name] = Usage(time.monotonic(), cpu_ns / 1e9, memory_mb, memory_mb - files_mb)
    except (OSError, ValueError):
        return {}
    return found
