"""Every speed benchmark in turn, each beside its peers. Exits 1 if one misses its target."""

import argparse
import os
import platform
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from model_runs import NOT_JUDGED

_LADDER = "graph --realtime --adapter-latency 0 --rate"
# Each one's script and arguments, in full and in brief.
_BENCHMARKS = {
    "bus": ("bus", "bus --brief"),
    "graph": ("graph --realtime", "graph --realtime --brief"),
    "ladder": (f"{_LADDER} 100 150 200 250 300 400 --seconds 60", f"{_LADDER} 400 --brief"),
    "shadow_step": ("shadow_step", "shadow_step"),
    "replay": ("replay", "replay"),
    "fit": ("fit", "fit --peer-cpu-s 30"),
    "long_bag": ("long_bag", "long_bag --ticks 12000"),
    "startup": ("startup", "startup --brief"),
}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=_BENCHMARKS, default=list(_BENCHMARKS))
    parser.add_argument("--brief", action="store_true", help="a few minutes")
    options = parser.parse_args(argv)
    print(
        f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}, "
        f"load {os.getloadavg()[0]:.1f}"
    )
    missed, unjudged = [], []
    for name in options.only:
        print(f"\n== {name}", flush=True)
        stem, *arguments = _BENCHMARKS[name][options.brief].split()
        script = Path(__file__).with_name(f"{stem}.py")
        if code := subprocess.run([sys.executable, script, *arguments], check=False).returncode:
            (unjudged if code == NOT_JUDGED else missed).append(name)
    print(f"\nmissed or failed: {', '.join(missed) or 'none'}")
    if unjudged:
        print(f"too brief to judge: {', '.join(unjudged)}")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
