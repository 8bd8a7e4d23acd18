"""LeRobot data sets, v2 and v3: meta/info.json and Parquet files under data/.

The timestamps are nominal, so a recording loop that ran slow makes the arm look fast. Only the arms
are read, and not a base or a head. Videos are not needed.
"""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from so_bench.arrays import Floats
from so_bench.errors import FileError
from so_bench.files import MAX_LOG_BYTES, lower_keys, read_bytes, read_json
from so_bench.recording.following import end_stop, find_limits
from so_bench.recording.importers.lerobot_units import GRIPPER, LeRobotRecording, Units, find_units
from so_bench.recording.importers.lerobot_whole_degrees import were_cut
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
_FIRST_S = 50.0
# A folded arm lies on these joints' stops, on this side of zero and at least this far from it.
_FOLDS = {"shoulder_lift": -1, "elbow_flex": 1}
_LEAST_FOLD_RAD = np.radians(92)

_Recording = TypeVar("_Recording", bound=Recording)
# Current LeRobot calls both arms so_follower, and a LeKiwi carries either. They differ little.
_ROBOT_TYPE = re.compile(
    r"so[-_ ]?(arm[-_ ]?)?((?P<number>10[01])|follower)|lekiwi|xlerobot", re.IGNORECASE
)
# Like left_elbow_flex.pos, or a LeKiwi's arm_elbow_flex.pos. Its base's speeds are left out.
_JOINT_NAME = re.compile(
    rf"((?P<arm>[a-z0-9_]+?)_)??(arm_)?(?P<joint>{'|'.join(ARM_JOINTS)})(\.pos)?"
)


class _Arm(NamedTuple):
    columns: list[int]  # where each of ARM_JOINTS stands in a vector; the gripper may be absent
    has_old_names: bool


class _Episode(NamedTuple):
    number: int
    time_s: Floats
    action: Floats
    state: Floats


def recognises(path: Path) -> bool:
    has_data = path.is_dir() and any(path.glob("data/chunk-*/*.parquet*"))
    return has_data or _info_file(path) is not None


def refuse_bare_files(files: Iterable[Path]) -> None:
    """A Parquet file alone names neither its joints nor its robot."""
    if file := next((each for each in files if suffix_of(each) == ".parquet"), None):
        root = next((each for each in file.absolute().parents[:4] if _info_file(each)), None)
        raise FileError(
            f"{file}: a LeRobot Parquet file cannot be read without its data set's meta/info.json, "
            "which names the joints; give "
            + (f"the folder {root}" if root else "the folder that holds both meta/ and data/")
        )


def read(path: Path) -> Iterator[Recording]:
    """One recording an arm and episode. LeRobot reads the state, then sends that frame's action."""
    info = _info(path)
    notes: list[str] = []
    episodes = _episodes(path, notes)
    for episode in episodes:
        _refuse_copied_actions(episode, path)
    rig_kind = _rig_kind(info, path, notes)
    actions = _arms(info, _ACTION, episodes[0].action, path)
    states = _arms(info, _STATE, episodes[0].state, path)
    if not (arms := [arm for arm in states if arm in actions]):
        raise FileError(
            f"{path}: {_ACTION} and {_STATE} have no arm in common; check their names in "
            "meta/info.json"
        )
    notes.append(
        "assumed a steady frame rate: LeRobot stores nominal timestamps, not measured ones"
    )
    usable = [episode for episode in episodes if len(episode.time_s) > 1] or episodes
    listed = info.get("total_episodes")
    if len(usable) < (total := max(len(episodes), listed if isinstance(listed, int) else 0)):
        notes.append(f"{total - len(usable)} of {total} episodes are missing or hold one frame")
    for arm in arms:
        count = min(len(actions[arm].columns), len(states[arm].columns))
        own = [
            each._replace(
                action=each.action[:, actions[arm].columns[:count]],
                state=each.state[:, states[arm].columns[:count]],
            )
            for each in usable
        ]
        units = find_units(
            np.concatenate([episode.state for episode in own]),
            path,
            has_old_names=states[arm].has_old_names,
            use_degrees=info.get("use_degrees"),
        )
        recordings = _recordings(path, arm if len(arms) > 1 else "", own, units, rig_kind)
        first = first_episodes(recordings)
        for each in itertools.chain(first, recordings):
            yield replace(each, first_episodes=first, notes=[*each.notes, units.note, *notes])


def first_episodes(episodes: Iterator[_Recording]) -> tuple[_Recording, ...]:
    """Takes about a minute of them, which is enough to tell an arm's supply."""
    taken, seconds = [], 0.0
    while seconds < _FIRST_S and (episode := next(episodes, None)) is not None:
        taken.append(episode)
        seconds += episode.time_s[-1]
    return tuple(taken)


def _recordings(
    path: Path, arm: str, episodes: list[_Episode], units: Units, rig_kind: str
) -> Iterator[LeRobotRecording]:
    slope, offset = units.line(units.likely_travel_counts)
    actions = [units.clamped(episode.action) for episode in episodes]
    is_cut = units.unit == "old degrees" and were_cut(
        np.concatenate(actions)[:, :GRIPPER],
        np.concatenate([each.state for each in episodes])[:, :GRIPPER],
    )
    goals = [(np.trunc(action) if is_cut else action) * slope + offset for action in actions]
    positions = [episode.state * slope + offset for episode in episodes]
    limits_rad = None
    for episode, goal, position in zip(episodes, goals, positions, strict=True):
        name = "_".join(filter(None, (arm, f"episode_{episode.number:06d}")))
        try:
            recording = from_samples(
                f"{path.resolve().name}_{name}", path, units.joints, episode.time_s, goal, position
            )
        except FileError as error:
            raise FileError(f"{error} ({name})") from None
        if limits_rad is None:  # only now are the times known to be sound
            limits_rad = _limits(goals, positions, float(np.median(np.diff(episode.time_s))))
        recording.arm, recording.rig_kind = arm, rig_kind
        if is_cut:
            recording.estimated = ("whole-degree commands",)
            recording.notes.append(
                "cut commands to whole degrees, as LeRobot did until March 2025: the joints in "
                "this data set move in such steps"
            )
        yield LeRobotRecording(**vars(recording), units=units, plateaus_rad=limits_rad)


def _limits(goals: list[Floats], positions: list[Floats], interval_s: float) -> Floats:
    """Lower and upper, by joint, over all episodes. A jaw's plateau is what it grasps."""
    goal, position = np.concatenate(goals).T, np.concatenate(positions).T
    limits_rad = np.outer([-np.inf, np.inf], np.ones(len(goal)))
    for k in range(GRIPPER):
        limits_rad[:, k] = find_limits(goal[k], position[k], interval_s)
    for name, side in _FOLDS.items():
        k, end = ARM_JOINTS.index(name), int(side > 0)
        stop_rad = end_stop(side * goal[k], side * position[k], interval_s)
        if _LEAST_FOLD_RAD < stop_rad < side * limits_rad[end, k]:
            limits_rad[end, k] = side * stop_rad
    return limits_rad


def _info_file(path: Path) -> Path | None:
    return find_file(path / "meta", "info.json")


def _info(path: Path) -> dict[str, Any]:
    file = _info_file(path)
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
                raise FileError(
                    f"{file}: episode {episode.number} is in another file too; remove one of the "
                    "two"
                )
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


def _rig_kind(info: Mapping[str, Any], path: Path, notes: list[str]) -> str:
    """Koch arms have the same joint names, and Dynamixel servos."""
    robot = str(info.get("robot_type") or "unknown").strip()
    if robot.lower() == "unknown":
        notes.append("assumed an SO-100 or SO-101: the data set names no robot_type")
        return ""
    if not (found := _ROBOT_TYPE.search(robot)):
        raise FileError(
            f"{path}: robot_type is {robot!r}, not an SO-100 or SO-101 with STS3215 servos; if it "
            "is one, write so101_follower in meta/info.json"
        )
    return f"so{found['number'] or 101}"


def _arms(info: Mapping[str, Any], feature: str, values: Floats, path: Path) -> dict[str, _Arm]:
    """Each arm whose joints are all in a vector, with or without its gripper, by name."""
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
    found: dict[str, dict[str, int]] = {}
    for column, match in enumerate(map(_JOINT_NAME.fullmatch, names)):
        if match:
            found.setdefault(match["arm"] or "", {})[match["joint"]] = column
    arms = {
        # Old LeRobot always named the arm, and had no .pos.
        ("" if arm == "main" and len(found) == 1 else arm): _Arm(
            [columns[joint] for joint in ARM_JOINTS if joint in columns],
            arm == "main" or bool(arm and not names[columns["wrist_roll"]].endswith(".pos")),
        )
        for arm, columns in found.items()
        if columns.keys() >= set(ARM_JOINTS[:GRIPPER])
    }
    if not arms:
        raise FileError(
            f"{path}: {feature} holds {', '.join(names)}; so_bench reads arms with the joints "
            f"{', '.join(ARM_JOINTS[:GRIPPER])} and, optionally, gripper"
        )
    return arms
