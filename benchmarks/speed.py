"""Every speed benchmark in turn, each beside its peers. Exits 1 if one misses its target."""

import argparse
import os
import platform
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

# Each script's arguments, in full and in brief.
_BENCHMARKS: dict[str, tuple[list[str], list[str]]] = {
    "bus": ([], ["--brief"]),
    "graph": ([], ["--brief"]),
    "shadow_step": ([], []),
    "replay": ([], []),
    "fit": ([], ["--peer-cpu-s", "30"]),
    "startup": ([], ["--brief"]),
}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=_BENCHMARKS, default=list(_BENCHMARKS))
    parser.add_argument("--brief", action="store_true", help="minutes, not half an hour")
    options = parser.parse_args(argv)
    print(
        f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}, "
        f"load {os.getloadavg()[0]:.1f}"
    )
    missed = []
    for name in options.only:
        print(f"\n== {name}", flush=True)
        script, arguments = Path(__file__).with_name(f"{name}.py"), _BENCHMARKS[name][options.brief]
        if subprocess.run([sys.executable, script, *arguments], check=False).returncode:
            missed.append(name)
    print(f"\nmissed or failed: {', '.join(missed)}" if missed else "\nevery target is met")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
