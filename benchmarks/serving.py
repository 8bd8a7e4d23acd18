"""What the benchmarks of a serial port share: a virtual arm to talk to, and awake CPUs."""

import argparse
import contextlib
import json
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from so_bench.control.priority import keep_cpus_awake


@contextlib.contextmanager
def serving(link: Path, *arguments: str) -> Iterator[dict[str, Any]]:
    """Run a command that offers `link`. Afterwards, the dictionary holds the JSON it printed."""
    command = [sys.executable, "-P", "-m", *arguments]
    printed: dict[str, Any] = {}
    with subprocess.Popen(
        [*command, "--rig=so101", f"--link={link}"], stdout=subprocess.PIPE
    ) as process:
        try:
            while not link.exists():
                if process.poll() is not None:
                    sys.exit(f"{' '.join(arguments)} did not start")
                time.sleep(0.05)
            yield printed
        finally:
            process.send_signal(signal.SIGINT)
            printed |= json.loads(process.communicate()[0] or "{}")


def parse_and_keep_awake(
    parser: argparse.ArgumentParser, argv: list[str] | None = None
) -> argparse.Namespace:
    """Adds `--halting`. Without it, the CPUs stay awake for every contestant alike."""
    parser.add_argument("--halting", action="store_true", help="let idle CPUs sleep, as usual")
    options = parser.parse_args(argv)
    if not options.halting:
        keep_cpus_awake()
        print("Idle CPUs are kept awake where that is possible; --halting lets them sleep.")
    return options
