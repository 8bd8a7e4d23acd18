"""What the tap costs LeRobot: its FeetechMotorsBus at 60 Hz, directly and through the tap.

Each leg has a fresh virtual SO-101, with 1 ms of adapter latency. Needs `make peers`.
Exits 1 if a target is missed.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from model_runs import PEER_PYTHON, run_ours
from serving import parse_and_keep_awake, serving

from so_bench.control.priority import PRIORITIES
from so_bench.recording.bag import reader as bag_reader
from so_bench.recording.case import CaseMaker
from so_bench.replay import replay_case

HERE = Path(__file__).resolve().parent
TARGETS_MS = {50: 1.0, 99: 3.0}  # added, by percentile
# With real-time priority where permitted, since hardware does not wait for the tap's processes.
_ARM = ("so_bench.virtual", f"--priority={PRIORITIES['virtual']}")
_TAP = ("so_bench.cli.main", "tap")


def teleoperate(port: Path, duration_s: float) -> dict[str, Any]:
    command = [str(PEER_PYTHON), str(HERE / "tap_client.py"), str(port), str(duration_s)]
    report = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    return dict(report, load=os.getloadavg()[0])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=300, help="through the tap")
    parser.add_argument("--direct-seconds", type=float, default=60, help="at most, without it")
    parser.add_argument("--out", default=time.strftime("bags/tap_benchmark_%Y%m%d_%H%M%S"))
    options = parse_and_keep_awake(parser)
    with tempfile.TemporaryDirectory() as folder:
        arm, link = Path(folder, "arm"), Path(folder, "tap")
        with serving(arm, *_ARM):
            direct = teleoperate(arm, min(options.seconds, options.direct_seconds))
        with (
            serving(arm, *_ARM),
            serving(link, *_TAP, f"--port={arm}", f"--out={options.out}", "--json") as live,
        ):
            tapped = teleoperate(link, options.seconds)

    for name, leg in {"direct": direct, "tapped": tapped}.items():
        median_ms, p99_ms, worst_ms = np.percentile(leg["reads_ms"], [50, 99, 100])
        print(
            f"{name}: {leg['cycles']} cycles, {len(leg['failures'])} failed; a read takes "
            f"{median_ms:.2f} ms at the median, {p99_ms:.2f} at p99, {worst_ms:.1f} at worst; "
            f"load {leg['load']:.1f} on {os.cpu_count()} cores",
            *leg["failures"][:5],
            sep="\n  ",
        )
    is_met = not tapped["failures"] and "error" not in live
    for percentile, target_ms in TARGETS_MS.items():
        with_ms, without_ms = (np.percentile(x["reads_ms"], percentile) for x in (tapped, direct))
        print(f"added at p{percentile}: {with_ms - without_ms:.2f} ms (target {target_ms:g})")
        is_met &= bool(with_ms - without_ms <= target_ms)
    (recording,) = bag_reader.read(Path(options.out))
    replayed_deg = replay_case(CaseMaker().make(recording)).figures["mae_deg"]
    print(
        f"bag {options.out}: {len(recording)} ticks, {len(recording.commands.time_ns)} goals, "
        f"{live.get('invalid_samples')} invalid samples; mae_deg {live.get('mae_deg')} live, "
        f"{replayed_deg} replayed (virtual rig)"
    )
    is_met &= math.isclose(live.get("mae_deg", math.nan), replayed_deg, abs_tol=1e-9)
    with tempfile.TemporaryDirectory() as folder:
        run_ours("fit", options.out, "--out", model := Path(folder, "model.json"))
        fitted_deg = run_ours("replay", options.out, "--model", model).answer["mae_deg"]
    print(f"under the model fitted to it, mae_deg {fitted_deg:.3f}")
    return 0 if is_met and fitted_deg < replayed_deg else 1


if __name__ == "__main__":
    sys.exit(main())
