"""The whole graph at a high rate: virtual SO-101, driver, shadow with its band, and recorder.

A rate holds if no tick is missing from the bag, and the graph has at most twice the late ticks of
a loop that only sleeps beside it, plus 0.2 %. Exits 1 if a rate of up to 200 Hz does not hold, or
if a process takes too much memory. Options that it does not know go to `so-bench sweep`, such as
`--realtime`, `--pin 1` and `--adapter-latency 0`.
"""

import argparse
import math
import os
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from running import arrivals, is_whole, print_usage, run_sweep

from so_bench.control.priority import priority_for, set_scheduling
from so_bench.control.schedule import Schedule, SystemClock

TARGET_RATE_HZ = 200.0
LATE_FACTOR, LATE_MARGIN = 2, 0.002  # on the sleeping loop's share of late ticks
MOST_MEMORY_MB = 300.0
MOST_GROWTH_MB = 5.0  # the index of an open bag file, which is bounded, stays below this
_SPELLS = 20


class Result(NamedTuple):
    """Of the run at one rate."""

    holds_rate: bool
    fits_memory: bool


def sleeping_loop_late_share(
    folder: Path, rate_hz: float, duration_s: float, is_realtime: bool
) -> float:
    """Of a loop that only sleeps, from the first tick of the run in `folder`.

    Call it in a process of its own, which keeps the driver's priority.
    """
    while not any(folder.glob("bag/*.mcap")):
        if not folder.exists():  # the run never started
            return math.nan
        time.sleep(0.1)
    set_scheduling(priority_for("driver", is_realtime), ())
    clock, ticks, late = SystemClock(), round(duration_s * rate_hz), 0
    schedule = Schedule(rate_hz, clock)
    for _ in range(ticks):
        deadline_ns = schedule.wait()
        late += 2 * (clock.now_ns() - deadline_ns) > schedule.period_ns
    return late / ticks


def stolen_s() -> float:
    """For how long, so far, a hypervisor has withheld a CPU that had work."""
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")


def measure(
    rate_hz: float, duration_s: float, options: Sequence[str], checkout: Path | None
) -> Result:
    """Print one run's figures."""
    print(f"\n{rate_hz:g} Hz for {duration_s:g} s on the virtual rig {' '.join(options)}")
    with ProcessPoolExecutor(1) as other, tempfile.TemporaryDirectory() as name:
        folder, is_realtime, before_s = Path(name), "--realtime" in options, stolen_s()
        sleeping = other.submit(sleeping_loop_late_share, folder, rate_hz, duration_s, is_realtime)
        run = run_sweep(folder, duration_s, [f"--rate={rate_hz}", *options], checkout)
        print(f"a hypervisor took {stolen_s() - before_s:.1f} s of CPU meanwhile")
        if run.exit_code or len(run.looks) < 2:
            print(f"the run failed: {run.result.get('error')}")
            return Result(holds_rate=False, fits_memory=True)
        topics, sleeping_share = arrivals(folder / "bag"), sleeping.result()
    ticks, late = run.result["ticks"], run.result["late_ticks"]
    stamps_ns, recorded_ns = topics["divergence"].T
    # From the read's request to the recorder, so the wire and the adapter are in it.
    median_ms, p99_ms, most_ms = np.percentile((recorded_ns - stamps_ns) / 1e6, [50, 99, 100])
    held_hz = 1e9 * (len(stamps_ns) - 1) / (stamps_ns[-1] - stamps_ns[0])
    print_usage(run, held_hz)
    _print_stages(topics)
    memory_mb = max(usage.memory_mb for look in run.looks for usage in look.values())
    growth_mb = max(run.looks[-1][name].own_mb - at.own_mb for name, at in run.looks[0].items())
    print(f"reading to divergence: {median_ms:.2f} ms median, {p99_ms:.2f} p99, {most_ms:.1f} most")
    print(f"a loop that only sleeps beside it was late in {sleeping_share:.3%} of its ticks")
    allowed = LATE_FACTOR * sleeping_share + LATE_MARGIN
    is_on_time = _check(
        f"{late} of {ticks} ticks late ({late / ticks:.3%}, and {allowed:.3%} allowed), "
        f"at {held_hz:.1f} Hz",
        late <= allowed * ticks,
    )
    has_every_tick = _check(
        f"every tick in the bag, with {run.result['invalid_samples']} invalid samples",
        is_whole(topics, ticks),
    )
    fits_memory = _check(
        f"at most {memory_mb:.0f} MB a process, and {growth_mb:.1f} MB of growth",
        memory_mb <= MOST_MEMORY_MB and growth_mb < MOST_GROWTH_MB,
    )
    return Result(is_on_time and has_every_tick, fits_memory)


def _check(text: str, is_met: bool) -> bool:
    print(f"{'met   ' if is_met else 'MISSED'} {text}")
    return is_met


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
    parser.add_argument("--rate", type=float, nargs="+", default=[TARGET_RATE_HZ], metavar="HZ")
    parser.add_argument("--seconds", type=float, default=600, help="of the sweep, at each rate")
    parser.add_argument("--brief", action="store_true", help="10 seconds")
    parser.add_argument(
        "--checkout", type=Path, metavar="DIR", help="another checkout to run, with its build"
    )
    options, passed_on = parser.parse_known_args(argv)
    checkout = options.checkout and options.checkout.resolve()
    if checkout and not (checkout / "so_bench/__init__.py").is_file():
        parser.error(f"{checkout} is no checkout of so_bench")
    duration_s = 10 if options.brief else options.seconds
    results = {each: measure(each, duration_s, passed_on, checkout) for each in options.rate}
    held_hz = [rate_hz for rate_hz, result in results.items() if result.holds_rate]
    print(f"\nthe highest rate that held: {f'{max(held_hz):g} Hz' if held_hz else 'none'}")
    is_too_slow = any(each <= TARGET_RATE_HZ and each not in held_hz for each in results)
    return int(is_too_slow or not all(result.fits_memory for result in results.values()))


if __name__ == "__main__":
    sys.exit(main())
