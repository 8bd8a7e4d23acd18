"""Late ticks at 100 Hz with the Rerun viewer attached, and without, within one run.

The virtual SO-101 sweeps with --rerun, and a client receives all that is drawn. Every few seconds
the viewer's processes and the client are frozen or thawed, so that both conditions meet the same
machine. The first second after each switch is left out, since a thawed viewer first catches up.
A frozen viewer is also a stalled one. What this cannot switch off is the sending of each message,
so that is timed apart.

It runs through the ROS graph, and then without ROS against `so-bench virtual`. Exits 1 if the
attached spells have more late ticks than the frozen ones, by over twice the standard error.
"""

import argparse
import contextlib
import json
import math
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import psutil
from running import ENVIRONMENT, SO_BENCH, write_waves

from so_bench.recording.bag.messages import STATE, nanoseconds
from so_bench.recording.bag.reader import BagReader
from so_bench.view.feed import Feed
from so_bench.view.program import Program
from so_bench.view.viewer import is_listening

SPELL_S, SETTLING_S = 4.0, 1.0
WARM_UP_S = 6.0  # from the first tick that is drawn, for the meshes
RATE_HZ = 100

_WITHOUT_ROS = "import sys; sys.modules['rclpy'] = None; import so_bench.cli.main as m; m.main()"
_OFFLINE = {"CI": "1", "SSH_CONNECTION": "benchmark"}  # no analytics, and no window

Spell = tuple[bool, int, int]  # whether the viewer is attached, from and to when in ns


def measure(has_ros: bool, pairs: int, folder: Path, *more: str) -> bool:
    print(f"\n{'through the ROS graph' if has_ros else 'without ROS'}, on the virtual rig", *more)
    sweep = write_waves(folder, 2 * pairs * SPELL_S + 60)  # it is ended after the last spell
    program = SO_BENCH if has_ros else [sys.executable, "-P", "-c", _WITHOUT_ROS]
    command = [*program, "sweep", "--rig=so101", f"--sweep={sweep}", f"--out={folder / 'bag'}"]
    command += [f"--rate={RATE_HZ}", f"--namespace=benchmark_{os.getpid()}", "--rerun", "--json"]
    command += more
    with contextlib.ExitStack() as stack:

        def beside(name: str, command: list[str]) -> Program:
            started = Program(name, command, folder, ENVIRONMENT | _OFFLINE)
            return stack.enter_context(contextlib.closing(started))

        if not has_ros:  # its own simulated rig would keep no real time
            link = folder / "port"
            rig = beside("virtual", [*SO_BENCH, "virtual", "--rig=so101", f"--link={link}"])
            while not link.exists() and rig.exit_code is None:
                time.sleep(0.1)
            command.append(f"--port={link}")
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        run = stack.enter_context(psutil.Popen(command, env=ENVIRONMENT | _OFFLINE, **pipes))
        url = unquote(next(filter(None, (re.search(r"url=(\S+)", s) for s in run.stderr)))[1])
        while run.poll() is None and not is_listening(url):
            time.sleep(0.1)
        received = folder / "received.rrd"
        save = [sys.executable, "-m", "rerun_cli", url, "--bind=127.0.0.1", f"--save={received}"]
        client = psutil.Process(beside("client", save).pid)
        while run.poll() is None and not (
            received.exists() and b"Scalars" in received.read_bytes()
        ):
            time.sleep(0.5)
        time.sleep(WARM_UP_S)
        viewers = [client, *client.children(recursive=True), *_viewers_of(run)]
        before_s, before_bytes = _cpu_s(viewers), received.stat().st_size
        spells = [
            _spell(viewers, is_attached) for _ in range(pairs) for is_attached in (False, True)
        ]
        share = (_cpu_s(viewers) - before_s) / (2 * pairs * SPELL_S)
        rate = (received.stat().st_size - before_bytes) / (2 * pairs * SPELL_S)
        print(f"the viewer and its client used {share:.0%} of a core, for {rate / 1e3:.0f} kB/s")
        run.send_signal(signal.SIGINT)
        ending = json.loads(run.communicate()[0]).get("error")
    if ending != "the sweep was cut short" or not rate:
        print(f"MISSED the run failed: {ending if rate else 'the client received nothing'}")
        return False
    return _compare(folder / "bag", spells)


def _viewers_of(run: psutil.Process) -> list[psutil.Process]:
    words = ("--bind=", "so_bench.view.live", "so_bench.ros.nodes.view")
    family = run.children(recursive=True)
    return [each for each in family if any(word in " ".join(each.cmdline()) for word in words)]


def _cpu_s(processes: list[psutil.Process]) -> float:
    return sum(sum(each.cpu_times()[:2]) for each in processes)


def _spell(viewers: list[psutil.Process], is_attached: bool) -> Spell:
    for each in viewers:
        each.resume() if is_attached else each.suspend()
    time.sleep(SETTLING_S)
    start_ns = time.time_ns()
    time.sleep(SPELL_S - SETTLING_S)
    return is_attached, start_ns, time.time_ns()


def _compare(bag: Path, spells: list[Spell]) -> bool:
    states = (state for *_, state in BagReader(bag).messages([STATE]))
    rows = [(nanoseconds(each.header.stamp), each.late, each.lateness) for each in states]
    time_ns, late, lateness_s = map(np.array, zip(*rows, strict=True))
    counts = {}
    for name, wanted in (("frozen", False), ("attached", True)):
        masks = [
            (start <= time_ns) & (time_ns < end) for kind, start, end in spells if kind == wanted
        ]
        counts[name], ticks = [int(late[mask].sum()) for mask in masks], np.any(masks, axis=0)
        median_ms, p99_ms = np.percentile(1e3 * lateness_s[ticks], [50, 99])
        print(
            f"{name:9}{sum(counts[name]):4} of {ticks.sum()} ticks late; lateness {median_ms:.2f} "
            f"ms median, {p99_ms:.2f} p99; by spell: {' '.join(map(str, counts[name]))}"
        )
    excess = np.subtract(counts["attached"], counts["frozen"])
    noise = 2 * excess.std(ddof=1) * math.sqrt(len(excess))
    is_met = bool(excess.sum() <= noise)
    print(f"{'met   ' if is_met else 'MISSED'} {excess.sum():+} late ticks, ±{noise:.1f} of noise")
    return is_met


def time_sending() -> None:
    """What a tick without ROS spends on the viewer. With ROS, the view node spends it."""
    os.environ.update(_OFFLINE)
    with contextlib.closing(Feed(lambda _: None)) as feed:
        for each in _viewers_of(psutil.Process()):
            each.suspend()
        spent_us = []
        for _ in range(2 * RATE_HZ):
            time.sleep(1 / RATE_HZ)
            start_s = time.perf_counter()
            feed.send("state", bytes(1000))
            feed.send("divergence", bytes(700))
            spent_us.append(1e6 * (time.perf_counter() - start_s))
    print(f"\nsending a tick takes {np.median(spent_us):.0f} µs median, {max(spent_us):.0f} most")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=8, help="of spells, in each of the two runs")
    parser.add_argument("--realtime", action="store_true", help="only the graph, with that option")
    options = parser.parse_args()
    pairs, more = max(options.pairs, 2), ["--realtime"] * options.realtime
    results = []
    for has_ros in (True,) if more else (True, False):
        with tempfile.TemporaryDirectory() as folder:
            results.append(measure(has_ros, pairs, Path(folder), *more))
    time_sending()
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
