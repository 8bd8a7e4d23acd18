"""Six goals out and all five signals back, on the virtual bus: so_bench, rustypot and LeRobot.

Needs `make peers`. Exits 1 if the target is missed at 1 ms of adapter latency.
"""

import argparse
import contextlib
import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from model_runs import PEER_PYTHON
from serving import parse_and_keep_awake, serving

from so_bench.bus import registers, requests
from so_bench.bus.telemetry import TELEMETRY_ADDRESS, TELEMETRY_SIZE
from so_bench.rig.load import load_rig
from so_bench.virtual.simulated import simulated_bus

HERE = Path(__file__).resolve().parent
PYTHONS = {"so_bench": sys.executable, "rustypot": PEER_PYTHON, "lerobot": PEER_PYTHON}
JUDGED_LATENCY_MS = 1.0
LEAST_SHARE_OF_RUSTYPOT = 0.95

Figures = dict[str, Any]


@contextlib.contextmanager
def virtual_arm(latency_ms: float) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        link = Path(folder, "arm")
        with serving(link, "so_bench.virtual", f"--adapter-latency={latency_ms}"):
            yield link


def wire_rate_hz(latency_ms: float) -> float:
    """What the emulated wire allows a host that takes no time, with one 15-byte sync read."""
    bench, ids = simulated_bus(load_rig("so101"), latency_s=latency_ms / 1e3), range(1, 7)
    began_ns = bench.now_ns()
    bench.bus.sync_write(registers.GOAL_POSITION, dict.fromkeys(ids, 2048))
    bench.port.write(requests.sync_read(ids, TELEMETRY_ADDRESS, TELEMETRY_SIZE))
    while bench.port.wire.next_due_ns is not None:
        bench.port.read(10**9)
    return 1e9 / (bench.now_ns() - began_ns)


def measure(latency_ms: float, duration_s: float, rounds: int) -> dict[str, Figures]:
    """The libraries take turns, so that a noisy spell is not one library's. Medians of rounds."""
    runs: dict[str, list[Figures]] = {library: [] for library in PYTHONS}
    with virtual_arm(latency_ms) as link:
        for _ in range(rounds):
            for library, python in PYTHONS.items():
                command = [
                    python,
                    "-P",
                    "-Wignore",
                    HERE / "bus_client.py",
                    library,
                    link,
                    str(duration_s),
                ]
                runs[library].append(json.loads(subprocess.check_output(command)))
    return {
        library: {key: statistics.median(run[key] for run in own) for key in ("rate_hz", "cpu_ms")}
        | {"failures": sum(run["failures"] for run in own), "version": own[0]["version"]}
        for library, own in runs.items()
    }


def judge(figures: dict[str, Figures]) -> bool:
    share = figures["so_bench"]["rate_hz"] / figures["rustypot"]["rate_hz"]
    is_met = share >= LEAST_SHARE_OF_RUSTYPOT and not figures["so_bench"]["failures"]
    verdict = "met" if is_met else "MISSED"
    print(f"rate / rustypot's {share:.2f}, target {LEAST_SHARE_OF_RUSTYPOT:g}: {verdict}")
    return is_met


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=3, help="of each library's turn")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--latency", type=float, nargs="+", default=[0, 1, 3], metavar="MS")
    parser.add_argument("--brief", action="store_true", help="one short round at 1 ms")
    options = parse_and_keep_awake(parser, argv)
    if options.brief:
        options.seconds, options.rounds, options.latency = 1, 1, [JUDGED_LATENCY_MS]
    if not PEER_PYTHON.exists():
        print("error: the peers are missing; run `make peers`, or set SO_BENCH_PEER_PYTHON")
        return 2
    print(
        "latency  library            cycles/s  of the wire  CPU ms a cycle  failed  (virtual bus)"
    )
    results = {}
    for latency_ms in options.latency:
        figures = measure(latency_ms, options.seconds, options.rounds)
        wire_hz = wire_rate_hz(latency_ms)
        results[latency_ms] = figures
        print(f"{latency_ms:4g} ms  {'the wire':18} {wire_hz:8.0f}")
        for library, row in figures.items():
            print(
                f"{latency_ms:4g} ms  {library + ' ' + row['version']:18} {row['rate_hz']:8.0f}"
                f"{row['rate_hz'] / wire_hz:13.0%}{row['cpu_ms']:16.3f}{row['failures']:8}"
            )
    return int(JUDGED_LATENCY_MS in results and not judge(results[JUDGED_LATENCY_MS]))


if __name__ == "__main__":
    sys.exit(main())
