"""`python -m so_bench.virtual`: the virtual rig as a process of its own."""

import argparse
import sys
from pathlib import Path

from so_bench.control.priority import set_scheduling
from so_bench.errors import BenchError
from so_bench.rig.load import load_rig
from so_bench.virtual.faults import check_latency, parse_fault
from so_bench.virtual.server import serve


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="python -m so_bench.virtual", description="Serve virtual STS3215 servos."
    )
    parser.add_argument("--rig", required=True, help="pendulum, so101, so100 or a rig file")
    parser.add_argument("--link", required=True, type=Path, help="the symlink that clients open")
    parser.add_argument("--fault", action="append", default=[], metavar="KIND[,KEY=VALUE]…")
    parser.add_argument("--seed", type=int, default=0, help="picks the noise, not the unit")
    parser.add_argument("--linger", action="store_true", help="on a signal, outlast the client")
    parser.add_argument("--calibration", metavar="FILE", help="a LeRobot calibration to hold")
    parser.add_argument("--adapter-latency", type=float, default=1.0, metavar="MS")
    parser.add_argument("--priority", type=int, default=0, help="real-time; 0 for none")
    parser.add_argument("--cpus", default="", help="to keep to, separated by spaces")
    options = parser.parse_args(arguments)
    try:
        rig = load_rig(options.rig, options.calibration)
        faults = [parse_fault(text) for text in options.fault]
        latency_s = check_latency(options.adapter_latency) / 1e3
        cpus = [int(each) for each in options.cpus.split()]
        serve(
            rig,
            options.link,
            faults,
            seed=options.seed,
            latency_s=latency_s,
            linger=options.linger,
            settle=lambda: set_scheduling(options.priority, cpus),
        )
    except BenchError as error:
        print(f"error: {error}", file=sys.stderr)
        return error.exit_code
    except KeyboardInterrupt:  # before it serves
        pass
    return 0


if __name__ == "__main__":
    sys.exit(main())
