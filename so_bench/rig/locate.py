"""Find the files that a rig names, LeRobot's calibrations among them."""

import os
from pathlib import Path

from so_bench.errors import FileError
from so_bench.files import unknown


def find_calibration(file_or_id: str, kind: str = "so101", folder: Path = Path()) -> Path:
    """A file, relative to `folder`, or else the one LeRobot keeps for that `--robot.id`."""
    path = user_path(file_or_id, folder)
    is_id = Path(file_or_id).name == str(file_or_id)
    if is_there(path) and not (is_id and path.is_dir()):
        return path
    if not is_id:
        raise FileError(f"{path}: no such calibration file")
    root = _lerobot_calibration_root()
    folders = [
        root / "robots" / "so_follower",
        root / "robots" / f"{kind}_follower",
        root / "robots" / "lekiwi",
        folder / ".cache" / "calibration" / kind,
    ]
    filename = f"{str(file_or_id).removesuffix('.json')}.json"
    for candidate in (place / filename for place in folders):
        if is_there(candidate):
            return candidate
    ids = sorted({file.stem for place in folders for file in place.glob("*.json")})
    if any(is_there(place / filename) for place in root.glob("teleoperators/*")):
        advice = "that is a leader's id, so give the follower's"
    else:
        advice = unknown("id", str(file_or_id), ids) if ids else "give the file's path"
    raise FileError(
        f"calibration {str(file_or_id)!r} is neither a file nor a LeRobot id in "
        f"{', '.join(map(str, folders))}: {advice}"
    )


def _lerobot_calibration_root() -> Path:
    cache = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    hub = os.environ.get("HF_HOME") or f"{cache}/huggingface"
    home = os.environ.get("HF_LEROBOT_HOME") or f"{hub}/lerobot"
    return user_path(os.environ.get("HF_LEROBOT_CALIBRATION") or f"{home}/calibration", Path())


def user_path(text: str, folder: Path) -> Path:
    """A path as typed: absolute, from `~`, or relative to `folder`."""
    return folder / os.path.expanduser(text)  # noqa: PTH111 (pathlib raises on an unknown ~name)


def is_there(path: Path) -> bool:
    """Like `Path.exists`, which raises on an overlong name or a folder we may not enter."""
    return os.path.exists(path)  # noqa: PTH110
