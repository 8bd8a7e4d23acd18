"""How soon `so-bench --help` answers, and how soon a run on the virtual SO-101 first ticks.

Exits 1 if a first tick takes over 8 s.
"""

import argparse
import math
import os
import resource
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from running import ENVIRONMENT, SO_BENCH, arrivals, usage_of

# The ROS wheels start Python a second time, unless this says that a parent has done so.
FROM_A_SHELL = {k: v for k, v in ENVIRONMENT.items() if k != "_ROS_WHEELS_BOOTSTRAP_COMPLETE"}
TARGETS_S = {"--help": math.inf, "run": 8.0, "sweep": 8.0}


def time_help() -> tuple[float, float]:
    """Wall and CPU time in s."""
    began_s, before = time.monotonic(), resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([*SO_BENCH, "--help"], stdout=subprocess.DEVNULL, env=FROM_A_SHELL, check=True)
    wall_s, after = time.monotonic() - began_s, resource.getrusage(resource.RUSAGE_CHILDREN)
    return wall_s, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def time_first_tick(command: str) -> tuple[float, float]:
    """The time to the first tick's stamp, and the CPU time of all processes by then, in s."""
    with tempfile.TemporaryDirectory() as folder:
        bag, began_ns = Path(folder, "bag"), time.time_ns()
        options = ["--rig=so101", f"--out={bag}", f"--namespace=benchmark_{os.getpid()}"]
        with subprocess.Popen(
            [*SO_BENCH, command, *options],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            env=FROM_A_SHELL,
        ) as process:
            while not any(bag.glob("*.mcap")):
                if process.poll() is not None:
                    sys.exit(f"so-bench {command} did not start: {process.communicate()[1]}")
                time.sleep(0.02)
            cpu_s = sum(usage.cpu_s for usage in usage_of(process.pid).values())
            process.send_signal(signal.SIGINT)
            process.communicate()
        return (arrivals(bag)["state"][0, 0] - began_ns) / 1e9, cpu_s


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--brief", action="store_true", help="one round")
    options = parser.parse_args(argv)
    rounds = range(1 if options.brief else options.rounds)
    time_help()  # which compiles and caches what a fresh checkout has not
    print("so-bench  median s  slowest s  CPU s  target s  (run and sweep: to the first tick)")
    is_all_met = True
    for command, target_s in TARGETS_S.items():
        times = [time_help() if command == "--help" else time_first_tick(command) for _ in rounds]
        wall_s, cpu_s = map(statistics.median, zip(*times, strict=True))
        is_all_met &= wall_s <= target_s
        print(
            f"{command:8}{wall_s:10.2f}{max(times)[0]:11.2f}{cpu_s:7.2f}{target_s:10.1f}  "
            f"{'met' if wall_s <= target_s else 'MISSED'}"
        )
    return int(not is_all_met)


if __name__ == "__main__":
    sys.exit(main())
