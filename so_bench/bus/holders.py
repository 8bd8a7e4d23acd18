"""Who else has a port open. LeRobot and Feetech's SDK take no lock, so only /proc can tell."""

import contextlib
import os
from pathlib import Path

_PROC = Path("/proc")


def port_holders(path: str | Path) -> list[str]:
    """Other processes with `path` open, as "name (pid N)". Empty where /proc does not say."""
    device = os.path.realpath(path)
    if not _PROC.is_dir() or not Path(device).is_char_device():
        return []
    holders = []
    for pid in os.listdir(_PROC):
        if pid.isdigit() and int(pid) != os.getpid():
            with contextlib.suppress(OSError):  # it ended meanwhile, or is another user's
                if _is_client(_PROC / pid, device):
                    holders.append(f"{(_PROC / pid / 'comm').read_text().strip()} (pid {pid})")
    return holders


def _is_client(process: Path, device: str) -> bool:
    targets = {}
    for descriptor in os.listdir(process / "fd"):
        with contextlib.suppress(OSError):
            targets[descriptor] = os.readlink(f"{process}/fd/{descriptor}")
    if device not in targets.values():
        return False
    # Whoever serves a pseudo-terminal may keep both of its ends open, and is no rival.
    serves_it = f"tty-index:\t{os.path.basename(device)}\n"
    return not any(
        target.endswith("/ptmx") and serves_it in (process / "fdinfo" / descriptor).read_text()
        for descriptor, target in targets.items()
    )
