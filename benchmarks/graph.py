"""The whole graph at a high rate: virtual SO-101, driver, shadow with its band, and recorder.

Exits 1 if a target is missed. Options that it does not know go to `so-bench sweep`, such as
`--realtime`, `--pin 1` and `--adapter-latency 0`.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from running import arrivals, is_whole, print_usage, run_sweep

from so_bench.control.priority import PRIORITIES, hurry, keep_cpus_awake
from so_bench.control.schedule import Schedule, SystemClock

MOST_LATE_SHARE = 0.001
MOST_DELAY_MS = 5.0  # at the 99th percentile
MOST_MEMORY_MB = 150.0
MOST_GROWTH_MB = 5.0  # the index of an open bag file, which is bounded, stays below this
_BARE_S = 5.0
_SPELLS = 20


def bare_loop_late_share(rate_hz: float, is_realtime: bool) -> float:
    """Of a loop that only sleeps. Call it in a process of its own, which keeps the priority."""
    if is_realtime:
        keep_cpus_awake()
        hurry(PRIORITIES["driver"], ())
    clock, ticks, late = SystemClock(), round(_BARE_S * rate_hz), 0
    schedule = Schedule(rate_hz, clock)
    for _ in range(ticks):
        deadline_ns = schedule.wait()
        late += 2 * (clock.now_ns() - deadline_ns) > schedule.period_ns
    return late / ticks


def stolen_s() -> float:
    """For how long, so far, a hypervisor has withheld a CPU that had work."""
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")


def measure(rate_hz: float, duration_s: float, options: Sequence[str]) -> bool:
    """Print one run's figures, and return whether it met every target."""
    print(f"\n{rate_hz:g} Hz for {duration_s:g} s on the virtual rig {' '.join(options)}")
    with ProcessPoolExecutor(1) as other:
        bare = other.submit(bare_loop_late_share, rate_hz, "--realtime" in options).result()
    print(f"a loop that only sleeps is late {bare:.2%} of the time here")
    with tempfile.TemporaryDirectory() as folder:
        before_s = stolen_s()
        run = run_sweep(Path(folder), duration_s, [f"--rate={rate_hz}", *options])
        print(f"a hypervisor took {stolen_s() - before_s:.1f} s of CPU meanwhile")
        if run.exit_code or len(run.looks) < 2:
            print(f"the run failed: {run.result.get('error')}")
            return False
        topics = arrivals(Path(folder, "bag"))
    ticks, late = run.result["ticks"], run.result["late_ticks"]
    stamps_ns, recorded_ns = topics["divergence"].T
    # From the read's request to the recorder, so the wire and the adapter are in it.
    median_ms, p99_ms, most_ms = np.percentile((recorded_ns - stamps_ns) / 1e6, [50, 99, 100])
    held_hz = 1e9 * (len(stamps_ns) - 1) / (stamps_ns[-1] - stamps_ns[0])
    print_usage(run, held_hz)
    _print_stages(topics)
    memory_mb = max(usage.memory_mb for look in run.looks for usage in look.values())
    growth_mb = max(run.looks[-1][name].own_mb - at.own_mb for name, at in run.looks[0].items())
    checks = {
        f"{late} of {ticks} ticks late ({late / ticks:.3%}), at {held_hz:.1f} Hz": (
            late < MOST_LATE_SHARE * ticks and held_hz > (1 - MOST_LATE_SHARE) * rate_hz
        ),
        f"every tick in the bag, with {run.result['invalid_samples']} invalid samples": (
            is_whole(topics, ticks)
        ),
        f"reading to divergence: {median_ms:.2f} ms median, {p99_ms:.2f} p99, {most_ms:.1f} most": (
            p99_ms <= MOST_DELAY_MS
        ),
        f"at most {memory_mb:.0f} MB a process, and {growth_mb:.1f} MB of growth": (
            memory_mb < MOST_MEMORY_MB and growth_mb < MOST_GROWTH_MB
        ),
    }
    for text, is_met in checks.items():
        print(f"{'met   ' if is_met else 'MISSED'} {text}")
    return all(checks.values())


def _print_stages(topics: dict[str, NDArray[np.int64]]) -> None:
    """Where the delay arises, and how the machine's speed changed meanwhile."""
    (read_ns, state_ns), divergence_ns = topics["state"].T, topics["divergence"][:, 1]
    if len(read_ns) != len(divergence_ns):
        return
    stages_ns = {"bus and driver": state_ns - read_ns, "shadow": divergence_ns - state_ns}
    for name, spent_ns in stages_ns.items():
        median_ms, p99_ms = np.percentile(spent_ns / 1e6, [50, 99])
        print(f"{name}: {median_ms:.2f} ms median, {p99_ms:.2f} p99")
    spells = np.array_split((divergence_ns - read_ns) / 1e6, _SPELLS)
    print("p99 by spell, in ms:", *(f"{np.percentile(each, 99):.1f}" for each in spells))


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--rate", type=float, nargs="+", default=[200], metavar="HZ")
    parser.add_argument("--seconds", type=float, default=600, help="of the sweep, at each rate")
    parser.add_argument("--brief", action="store_true", help="10 seconds")
    options, passed_on = parser.parse_known_args(argv)
    duration_s = 10 if options.brief else options.seconds
    held_hz = [rate_hz for rate_hz in options.rate if measure(rate_hz, duration_s, passed_on)]
    if len(options.rate) > 1:
        print(f"\nthe highest rate that held: {f'{max(held_hz):g} Hz' if held_hz else 'none'}")
    return int(held_hz != options.rate)


if __name__ == "__main__":
    sys.exit(main())
