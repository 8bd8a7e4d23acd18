"""The run's own virtual rig. Like the hardware that it stands in for, it is no ROS node."""

import sys
from pathlib import Path

from so_bench.control.priority import cpus_for, priority_for, set_scheduling
from so_bench.errors import BenchError
from so_bench.ros.runtime.graph import virtual_port
from so_bench.run_config import RunConfig
from so_bench.virtual.faults import parse_fault
from so_bench.virtual.server import serve


def main(config_file: str) -> int:
    config = RunConfig.from_json(Path(config_file).read_text(encoding="utf-8"))
    options, link = config.options, virtual_port(config)
    assert link is not None
    priority, cpus = priority_for("virtual", options.realtime), cpus_for("virtual", options.pin)
    try:
        serve(
            config.connected_rig,
            link,
            [parse_fault(text) for text in options.fault],
            seed=options.seed,
            latency_s=options.adapter_latency / 1e3,
            linger=True,
            settle=lambda: set_scheduling(priority, cpus),
        )
    except BenchError as error:
        print(f"error: {error}", file=sys.stderr)
        return error.exit_code
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
