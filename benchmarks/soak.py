"""A long six-joint run on a bad wire: is memory flat, and is every tick accounted for?"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from so_bench.recording.bag_reader import BagReader

_FAULTS = ("corrupt,rate=0.01", "drop,rate=0.01", "lost,rate=0.005", "noise,rate=0.01")
_MORE_FAULTS = (
    "late,rate=0.0005",
    "duplicate,rate=0.01",
    "glitch,rate=0.002",
    "collision,rate=0.005",
)
_MINUTE = {"kind": "multisine", "together": True, "amplitude_deg": 22, "duration_s": 60}
_WARM_UP_S = 60.0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=30)
    minutes = parser.parse_args().minutes
    with tempfile.TemporaryDirectory() as folder:
        sweep, bag = Path(folder, "soak.yaml"), Path(folder, "bag")
        segment = _MINUTE | {"frequencies_hz": [0.1, 0.35, 0.9], "repeat": minutes}
        sweep.write_text(json.dumps({"segments": [segment]}))
        command = [
            sys.executable,
            "-P",
            "-m",
            "so_bench.cli.main",
            "sweep",
            "--rig=so101",
            "--json",
        ]
        command += [
            f"--sweep={sweep}",
            f"--out={bag}",
            "--namespace=soak",
            "--fault=supply,volts=12",
        ]
        command += [f"--fault={each}" for each in _FAULTS + _MORE_FAULTS]
        run = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        first: dict[str, float] = {}
        last: dict[str, float] = {}
        started_s = time.monotonic()
        while run.poll() is None:
            time.sleep(5)
            if time.monotonic() - started_s > _WARM_UP_S and any(bag.glob("*.mcap")):
                last |= _memory_mb(run.pid)
                first = last | first
        result = json.loads(run.communicate()[0])
        ticks = _ticks(bag)
    for name, megabytes in last.items():
        print(f"{name:10} {first[name]:6.1f} MB after a minute, {megabytes:6.1f} MB at the end")
    print(
        {
            key: result.get(key)
            for key in ("ticks", "late_ticks", "invalid_samples", "gaps", "error")
        }
    )
    is_whole = len(ticks) == 2 and all(
        each == Counter(range(result["ticks"])) for each in ticks.values()
    )
    print(f"Every tick once in state and in divergence: {is_whole} (virtual rig)")
    return run.returncode or not is_whole


def _memory_mb(parent: int) -> dict[str, float]:
    """Resident memory of the supervisor and its children, by module."""
    found = {}
    try:
        for pid in [parent, *Path(f"/proc/{parent}/task/{parent}/children").read_text().split()]:
            words = Path(f"/proc/{pid}/cmdline").read_text().split("\0")
            status = dict(
                line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines()
            )
            found[words[words.index("-m") + 1].rpartition(".")[2]] = (
                int(status["VmRSS"].split()[0]) / 1024
            )
    except (OSError, ValueError, KeyError):  # the run is ending
        return {}
    return found


def _ticks(bag: Path) -> dict[str, Counter[int]]:
    ticks: dict[str, Counter[int]] = {}
    for topic, _, message in BagReader(bag).messages(
        ["so_bench/msg/BenchState", "so_bench/msg/Divergence"]
    ):
        ticks.setdefault(topic, Counter())[message.tick] += 1
    return ticks


if __name__ == "__main__":
    sys.exit(main())
