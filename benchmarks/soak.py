"""A long six-joint run on a bad wire: is memory flat, and is every tick accounted for?

Options that it does not know go to `so-bench sweep`, such as `--realtime`.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from running import arrivals, is_whole, print_usage, run_sweep

_RATE_HZ = 100
_FAULTS = (
    *("corrupt,rate=0.01", "drop,rate=0.01", "lost,rate=0.005", "noise,rate=0.01"),
    *("late,rate=0.0005", "duplicate,rate=0.01", "glitch,rate=0.002", "collision,rate=0.005"),
    "supply,volts=12",
)


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    arguments, passed_on = parser.parse_known_args(argv)
    duration_s = 60 * arguments.minutes
    options = [f"--rate={_RATE_HZ}", *(f"--fault={each}" for each in _FAULTS), *passed_on]
    with tempfile.TemporaryDirectory() as folder:
        run = run_sweep(Path(folder), duration_s, options)
        keys = ("ticks", "late_ticks", "invalid_samples", "gaps", "error")
        print({key: run.result.get(key) for key in keys})
        if "ticks" not in run.result or len(run.looks) < 2:
            return 2
        has_every_tick = is_whole(arrivals(Path(folder, "bag")), run.result["ticks"])
    print_usage(run, _RATE_HZ)
    print(f"Every tick once on every topic: {has_every_tick} (virtual rig)")
    return run.exit_code or int(not has_every_tick)


if __name__ == "__main__":
    sys.exit(main())
