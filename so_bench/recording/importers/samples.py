"""What every importer shares: `from_samples` checks a log's arrays and makes the Recording.

No importer estimates a zero, an offset or a delay. None flags contact, so a grasp or a push on the
table counts as error.
"""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from so_bench.arrays import Bools, Floats, Ints
from so_bench.errors import FileError
from so_bench.recording.recording import Commands, Recording
from so_bench.rig.calibration import ARM_JOINTS as ARM_JOINTS
from so_bench.state import NS_PER_S, SIGNALS

# The SO-100's first models named its joints differently.
ARM_JOINT_SPELLINGS = dict(
    zip(("rotation", "pitch", "elbow", "wrist_pitch", "wrist_roll", "jaw"), ARM_JOINTS, strict=True)
) | {name: name for name in ARM_JOINTS}

MAX_SAMPLES = 5_000_000
MAX_SAMPLE_INTERVAL_S = 0.5  # below 1, so that milliseconds never pass for seconds
MAX_SAMPLE_RATE_HZ = 20_000
MAX_PAUSE_S = 60.0
MAX_DURATION_S = 24 * 3600.0

_STS_SERVO = re.compile(r"(?<![a-z])sts[-_ ]?(\d{4})(?!\d)", re.IGNORECASE)
_OTHER_SERVO = re.compile(
    r"(?<![a-z])(scs\d{2,4}|x[lmchw]-?\d{3}|mx-?(28|64|106)|ax-?1[28]|dynamixel)(?!\d)",
    re.IGNORECASE,
)
_SPIKE_WINDOW = 7  # samples; outvotes up to three corrupt ones in a row
_SPIKE_MARGIN_RAD = 0.2
_FASTEST_RAD_S = 10.0
_WRAP_RAD = 2 * np.pi - 1.0  # a longer step between two samples went the short way round


def name_of(path: Path) -> str:
    """A file's name without `.gz` and its format's ending."""
    return _unzipped(path).stem


def suffix_of(path: Path) -> str:
    """A file's ending before any `.gz`, in lower case."""
    return _unzipped(path).suffix.lower()


def _unzipped(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def find_file(folder: Path, name: str) -> Path | None:
    """The entry `name` in `folder`, gzipped or not, in any letter case."""
    entries = sorted(folder.iterdir()) if folder.is_dir() else []
    return next((each for each in entries if _unzipped(each).name.lower() == name), None)


def servo_named_in(text: str, path: Path) -> str:
    """The STS servo, if any, in `text`: what a file says about itself. Refuses other makes."""
    if other := _OTHER_SERVO.search(text):
        raise FileError(
            f"{path}: this is a log of the servo {other[0]!r}, going by its name or its first "
            "lines; so_bench models Feetech's STS servos only"
        )
    return f"sts{found[1]}" if (found := _STS_SERVO.search(text)) else ""


def from_samples(
    name: str,
    path: Path,
    joint_names: tuple[str, ...],
    time_s: Floats,
    goal: Floats,
    position: Floats,
    *,
    goal_time_s: Floats | None = None,
    torque_enabled: Bools | None = None,
    **signals: Floats | None,
) -> Recording:
    """Build a Recording from (samples, joints) arrays in SI units; NaN marks a missing value.

    Each goal is sent at its row of `goal_time_s`, by default the time of the same row's reading.
    `signals` are any of velocity, load, current, voltage, temperature and setpoint.
    `joint_names` are the rig's, in its order: `("pendulum",)` or ARM_JOINTS for the shipped ones.
    If the log states them, set the result's `settings`, `supply_v` and `pendulum` afterwards.
    """
    interval_s = _check_times(time_s, path)
    _check_angles(goal, position, joint_names, path)
    if is_wrapped := _wraps(goal) or _wraps(position):
        goal, position = _signed(goal), _signed(position)
    time_ns = _nanoseconds(time_s - time_s[0])
    if torque_enabled is None:
        torque_enabled = np.ones(position.shape, dtype=bool)
    if goal_time_s is None:
        sent_ns, sent = time_ns, np.where(torque_enabled, goal, np.nan)
    else:
        _check_times(goal_time_s, path, regular=False)
        if goal_time_s[0] > time_s[-1] or goal_time_s[-1] < time_s[0]:
            raise FileError(f"{path}: its commands and its readings do not overlap in time")
        sent_ns, sent = _nanoseconds(goal_time_s - time_s[0]), goal
    latest = np.searchsorted(sent_ns, time_ns, side="right") - 1
    held = np.where(latest[:, None] >= 0, _fill_forward(goal)[latest], np.nan)

    spikes = _spikes(position, held, interval_s)
    valid = np.isfinite(position) & ~spikes
    columns: dict[str, Any] = {key: np.full(position.shape, np.nan) for key in SIGNALS}
    columns |= {key: values for key, values in signals.items() if values is not None}
    columns["position"] = np.where(valid, position, np.nan)
    recording = Recording(
        name=name,
        path=path,
        joint_names=joint_names,
        tick=np.arange(len(time_ns)),
        time_ns=time_ns,
        goal=held,
        torque_enabled=torque_enabled & np.isfinite(held),
        status=np.zeros(position.shape, dtype=np.int64),
        valid=valid,
        contact=np.zeros(position.shape, dtype=bool),
        commands=Commands(np.searchsorted(time_ns, sent_ns), sent_ns, sent),
        **columns,
    )
    if is_wrapped:
        recording.notes.append("read angles that wrap from 360° to 0° as -180° to 180°")
    if spikes.any():
        recording.notes.append("dropped position samples that jump faster than a servo can move")
    return recording


def _nanoseconds(time_s: Floats) -> Ints:
    return np.round(time_s * NS_PER_S).astype(np.int64)


def _check_times(time_s: Floats, path: Path, *, regular: bool = True) -> float:
    """Return the usual interval in s."""
    if len(time_s) < 2:
        raise FileError(f"{path}: holds {len(time_s)} samples; at least 2 are needed")
    if len(time_s) > MAX_SAMPLES:
        raise FileError(f"{path}: more than the limit of {MAX_SAMPLES:,} samples; split it")
    if not np.isfinite(time_s).all():
        raise FileError(f"{path}: sample {np.argmin(np.isfinite(time_s)) + 1} has no time")
    steps_s = np.diff(time_s)
    if (steps_s < 0).any():
        raise FileError(f"{path}: time runs backwards at sample {np.argmax(steps_s < 0) + 2}")
    usual_s = float(np.median(steps_s))
    if regular and not 1 / MAX_SAMPLE_RATE_HZ <= usual_s <= MAX_SAMPLE_INTERVAL_S:
        raise FileError(
            f"{path}: samples are {usual_s:g} s apart, outside {1 / MAX_SAMPLE_RATE_HZ:g} to "
            f"{MAX_SAMPLE_INTERVAL_S:g} s; check the unit of its times"
        )
    if regular and steps_s.max() > MAX_PAUSE_S:
        raise FileError(
            f"{path}: time jumps by {steps_s.max():g} s at sample {np.argmax(steps_s) + 2}, over "
            f"the limit of {MAX_PAUSE_S:g} s; split the recording there"
        )
    if time_s[-1] - time_s[0] > MAX_DURATION_S:
        raise FileError(f"{path}: lasts over the limit of {MAX_DURATION_S / 3600:g} h; split it")
    return usual_s


def _check_angles(goal: Floats, position: Floats, names: tuple[str, ...], path: Path) -> None:
    for k, name in enumerate(names):
        goals = np.abs(goal[~np.isnan(goal[:, k]), k])
        positions = np.abs(position[np.isfinite(position[:, k]), k])
        if not goals.size or not positions.size:
            raise FileError(f"{path}: {name} has no {'position' if goals.size else 'command'}s")
        # A few corrupt readings are usual; a corrupt command is not.
        largest = max(goals.max(), np.percentile(positions, 95))
        if largest > 2 * np.pi:
            raise FileError(
                f"{path}: {name} reaches {largest:.4g}, which in radians is more than a turn; are "
                "these degrees or counts?"
            )


def _wraps(angles: Floats) -> bool:
    """Whether a joint is logged as 0-360°, with 350° for -10°. A corrupt reading does not count."""
    jumps = (np.abs(np.diff(_fill_forward(angles), axis=0)) > _WRAP_RAD).any(axis=0)
    stays = (angles > np.pi).sum(axis=0) > _SPIKE_WINDOW // 2
    return bool((jumps & stays & ~(angles < 0).any(axis=0)).any())


def _signed(angles: Floats) -> Floats:
    return np.where(angles > np.pi, angles - 2 * np.pi, angles)


def _fill_forward(values: Floats) -> Floats:
    rows = np.where(np.isnan(values), 0, np.arange(len(values))[:, None])
    return np.take_along_axis(values, np.maximum.accumulate(rows), axis=0)


def _spikes(position: Floats, goal: Floats, interval_s: float) -> Bools:
    reach = _SPIKE_WINDOW // 2
    padded = np.pad(_fill_forward(position), ((reach, reach), (0, 0)), mode="reflect")
    median = np.median(sliding_window_view(padded, _SPIKE_WINDOW, axis=0), axis=-1)
    limit_rad = _SPIKE_MARGIN_RAD + _FASTEST_RAD_S * reach * interval_s
    # A reading close to its goal is believed, whatever its neighbours say.
    return np.asarray(
        (np.abs(position - median) > limit_rad) & ~(np.abs(position - goal) < limit_rad)
    )
