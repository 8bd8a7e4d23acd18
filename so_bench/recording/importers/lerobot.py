"""LeRobot data sets, v2 and v3: meta/info.json and Parquet files under data/."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from so_bench.arrays import Floats
from so_bench.errors import FileError
from so_bench.files import MAX_LOG_BYTES, lower_keys, read_bytes, read_json
from so_bench.recording.importers.lerobot_units import LeRobotRecording, find_units
from so_bench.recording.importers.samples import (
    ARM_JOINTS,
    MAX_SAMPLES,
    find_file,
    from_samples,
    suffix_of,
)
from so_bench.recording.recording import Recording

DESCRIPTION = "a LeRobot data set's folder"

_ACTION, _STATE = "action", "observation.state"
_COLUMNS = ("episode_index", "timestamp", _ACTION, _STATE)
_VERSIONS = ("v2", "v3")
_PARQUET_MARK = b"PAR1"
# Actions are copies if they equal the state in this share of the frames in which the arm moves.
_COPIED_SHARE = 0.9


class _Episode(NamedTuple):
    number: int
    time_s: Floats
    action: Floats
    state: Floats


def recognises(path: Path) -> bool:
    has_data = path.is_dir() and any(path.glob("data/chunk-*/*.parquet*"))
    return has_data or find_file(path / "meta", "info.json") is not None


def read(path: Path) -> Iterator[Recording]:
    """One recording an episode. LeRobot reads the state, then sends that frame's action."""
    info = _info(path)
    notes: list[str] = []
    episodes = _episodes(path, notes)
    for episode in episodes:
        _refuse_copied_actions(episode, path)
    notes += _check_robot(info, path)
    action_order, _ = _joint_order(info, _ACTION, episodes[0].action, path)
    state_order, has_old_names = _joint_order(info, _STATE, episodes[0].state, path)
    units = find_units(
        np.concatenate([episode.state[:, state_order] for episode in episodes]),
        path,
        has_old_names=has_old_names,
        use_degrees=info.get("use_degrees"),
    )
    notes += [units.note, "took LeRobot's timestamps, which are nominal, for the real ones"]
    usable = [episode for episode in episodes if len(episode.time_s) > 1] or episodes
    listed = info.get("total_episodes")
    if len(usable) < (total := max(len(episodes), listed if isinstance(listed, int) else 0)):
        notes.append(f"{total - len(usable)} of {total} episodes are missing or hold one frame")
    slope, offset = units.line(units.likely_travel_counts)
    for episode in usable:
        name = f"episode_{episode.number:06d}"
        try:
            recording = from_samples(
                f"{path.resolve().name}_{name}",
                path,
                ARM_JOINTS,
                episode.time_s,
                units.clamped(episode.action[:, action_order]) * slope + offset,
                episode.state[:, state_order] * slope + offset,
            )
        except FileError as error:
            raise FileError(f"{error} ({name})") from None
        recording.notes += notes
        yield LeRobotRecording(**vars(recording), units=units)


def _info(path: Path) -> dict[str, Any]:
    file = find_file(path / "meta", "info.json")
    if file is None:
        raise FileError(f"{path}: a LeRobot data set needs meta/info.json, and it is missing")
    content = read_json(file)
    info = lower_keys(content) if isinstance(content, Mapping) else {}
    version = str(info.get("codebase_version"))
    if version.lower().partition(".")[0] not in _VERSIONS:
        raise FileError(f"{file}: codebase_version is {version}; so_bench reads v2.0 to v3.0")
    return info


def _episodes(path: Path, notes: list[str]) -> list[_Episode]:
    files = sorted(file for file in path.glob("data/*/[!.]*") if suffix_of(file) == ".parquet")
    if len(files) > 1 and _is_unfinished(files[-1]):
        notes.append(f"left out {files.pop().name}, the last data file, which is cut short")
    episodes: dict[int, _Episode] = {}
    room = MAX_SAMPLES
    for file in files:
        numbers, time_s, action, state = _read_parquet(file, room)
        room -= len(numbers)
        for number in np.unique(numbers):
            rows = numbers[:, 0] == number
            episode = _Episode(int(number), time_s[rows, 0], action[rows], state[rows])
            if episodes.setdefault(episode.number, episode) is not episode:
                raise FileError(f"{file}: episode {episode.number} is in another file too")
    if not episodes:
        raise FileError(f"{path}: holds no frames; download its data/ folder too")
    if len({(each.action.shape[1], each.state.shape[1]) for each in episodes.values()}) > 1:
        raise FileError(f"{path}: its episodes differ in their number of joints")
    return [episodes[number] for number in sorted(episodes)]


def _is_unfinished(file: Path) -> bool:
    """A Parquet file's index and end mark are written last, so a killed recorder leaves neither."""
    start = read_bytes(file, len(_PARQUET_MARK), head=True)
    if file.suffix.lower() == ".gz" or not _PARQUET_MARK.startswith(start):
        return False
    with file.open("rb") as stream:
        stream.seek(max(file.stat().st_size - len(_PARQUET_MARK), len(_PARQUET_MARK)))
        return stream.read() != _PARQUET_MARK


def _read_parquet(file: Path, most_rows: int) -> list[Floats]:
    """Each of `_COLUMNS` as (frames, values). Images, which some files embed, stay on disk."""
    import pyarrow as pa  # here, since it is large and only this format needs it
    import pyarrow.parquet as pq

    start = read_bytes(file, 64, head=True)
    if start.startswith(b"version https://git-lfs"):
        raise FileError(f"{file}: is a Git LFS pointer, not the data; run git lfs pull")
    is_gzipped = file.suffix.lower() == ".gz"
    try:
        source = pa.BufferReader(read_bytes(file, MAX_LOG_BYTES)) if is_gzipped else file
        with pq.ParquetFile(source) as parquet:
            if absent := [name for name in _COLUMNS if name not in parquet.schema_arrow.names]:
                raise FileError(f"{file}: has no column {absent[0]!r}")
            if parquet.metadata.num_rows > most_rows:
                raise FileError(f"{file}: the data set is over the limit of {MAX_SAMPLES:,} frames")
            table = parquet.read(columns=list(_COLUMNS), use_threads=False)
        columns = [_matrix(table[name].to_numpy()) for name in _COLUMNS]
    except (pa.ArrowException, OSError, ValueError, TypeError) as error:
        raise FileError(f"{file}: damaged Parquet file ({' '.join(str(error).split())})") from None
    if not np.isfinite(columns[0]).all():
        raise FileError(f"{file}: a frame has no episode_index")
    return columns


def _matrix(column: Any) -> Floats:
    is_nested = column.dtype == object and len(column)
    return np.asarray(np.stack(column) if is_nested else column[:, None], dtype=np.float64)


def _refuse_copied_actions(episode: _Episode, path: Path) -> None:
    action, state = episode.action, episode.state
    if action.shape != state.shape:
        return
    moves = (state[1:] != state[:-1]).any(axis=1)
    for which, copied in (("the next", state[1:]), ("the same", state[:-1])):
        is_equal = np.isclose(action[:-1][moves], copied[moves], rtol=1e-6, atol=1e-6)
        if moves.any() and np.mean(is_equal.all(axis=1)) >= _COPIED_SHARE:
            raise FileError(
                f"{path}: holds no real commands: in episode {episode.number}, action is only a "
                f"copy of {which} frame's state. Record the goals that are sent to the servos, as "
                "lerobot-record does"
            )


def _check_robot(info: Mapping[str, Any], path: Path) -> list[str]:
    """Koch arms have the same joint names, and Dynamixel servos."""
    robot = str(info.get("robot_type") or "unknown")
    if robot.lower() == "unknown":
        return ["assumed an SO-100 or SO-101: the data set names no robot_type"]
    if not re.search(r"so[-_ ]?(arm[-_ ]?)?(10[01]|follower)|lekiwi", robot.lower()):
        raise FileError(
            f"{path}: robot_type is {robot!r}, not an SO-100 or SO-101 with STS3215 servos; if it "
            "is one, write so101_follower in meta/info.json"
        )
    return []


def _joint_order(
    info: Mapping[str, Any], feature: str, values: Floats, path: Path
) -> tuple[list[int], bool]:
    """Where each of ARM_JOINTS stands in a vector, and whether the names are old LeRobot's."""
    try:
        names = info["features"][feature]["names"]
        names = names["motors"] if isinstance(names, Mapping) else names
        names = [name.strip().lower() for name in names]
    except (KeyError, TypeError, AttributeError):
        names = []
    if len(names) != values.shape[1]:
        raise FileError(
            f"{path}: meta/info.json must list the {values.shape[1]} names of {feature} under "
            "features"
        )
    # A LeKiwi's are like arm_elbow_flex.pos. Its base's speeds, like x.vel, are left out.
    joints = [re.sub(r"^(main|arm)_|\.pos$", "", name) for name in names]
    if not set(ARM_JOINTS) <= set(joints):
        raise FileError(
            f"{path}: {feature} holds {', '.join(names)}; so_bench reads one arm with the joints "
            f"{', '.join(ARM_JOINTS)}"
        )
    return [joints.index(name) for name in ARM_JOINTS], names[0].startswith("main_")
