"""Who else has a port open. LeRobot and Feetech's SDK take no lock, so only /proc can tell."""

import contextlib
import os
from pathlib import Path

_PROC = Path("/proc")


def port_holders(path: str | Path) -> list[str]:
    """Other processes with `path` open, as "name (pid N)". Empty where /proc does not say."""
    device = Path(os.path.realpath(path))
    holders = []
    with contextlib.suppress(OSError):
        for process in _PROC.iterdir() if device.is_char_device() else ():
            if process.name.isdigit() and int(process.name) != os.getpid():
                with contextlib.suppress(OSError):  # it ended meanwhile, or is another user's
                    if _is_client(process, device):
                        name = (process / "comm").read_text(errors="replace").strip()
                        holders.append(f"{name} (pid {process.name})")
    return holders


def _is_client(process: Path, device: Path) -> bool:
    targets = {}
    for descriptor in (process / "fd").iterdir():
        with contextlib.suppress(OSError):
            targets[descriptor.name] = descriptor.readlink()
    if device not in targets.values():
        return False
    # Whoever serves a pseudo-terminal may keep both of its ends open, and is no rival.
    serves_it = f"tty-index:\t{device.name}\n"
    return not any(
        target.name == "ptmx" and serves_it in (process / "fdinfo" / number).read_text()
        for number, target in targets.items()
    )
