"""Data sets of several arms: choosing one, and finding each one's calibration."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from so_bench.errors import BenchError, FileError
from so_bench.recording.recording import Recording
from so_bench.rig.locate import find_calibration, is_there, user_path


def of_arm(recordings: Iterable[Recording], arm: str) -> Iterator[Recording]:
    """One input's recordings, without those of other arms. An empty `arm` keeps them all."""
    others: dict[str, Path] = {}
    is_found = False
    for recording in recordings:
        if not arm or recording.arm in ("", arm.strip().lower()):
            is_found = True
            yield recording
        else:
            others[recording.arm] = recording.path
    if others and not is_found:
        path = next(iter(others.values()))
        raise BenchError(f"{path} has no arm {arm!r}; give --arm {' or --arm '.join(others)}")


def own_calibration(calibration: str, arm: str) -> str | None:
    """The file of `arm` in a folder, or under a two-arm robot's LeRobot id. None if neither."""
    folder = user_path(calibration, Path())
    if not (is_there(folder) and folder.is_dir()):
        try:
            return str(find_calibration(f"{calibration}_{arm}"))
        except FileError:
            return None
    files = [
        file
        for file in sorted(folder.iterdir())
        if file.suffix.lower() == ".json"
        and not file.name.startswith(".")
        and "leader" not in file.name.lower()
        and re.search(rf"(?<![a-z]){re.escape(arm)}(?![a-z])", _spaced(file.stem))
    ]
    if len(files) != 1:
        found = ", ".join(file.name for file in files) or "none"
        raise FileError(
            f"{calibration}: needs one follower's calibration named like robot_{arm}.json, and "
            f"has {found}. Rename the file, or give --arm {arm} with that arm's file as "
            "--calibration"
        )
    return str(files[0])


def _spaced(name: str) -> str:
    """`kidLeft` as `kid left`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
