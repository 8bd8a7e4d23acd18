"""What each input says of how it was run, and where the inputs differ.

Only what a recording holds can be the same. A value that the user gave, or that an importer
estimated, is shown, but it never proves that two runs agree.
"""

import itertools
import json
import math
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from so_bench.bus import registers as reg
from so_bench.reading import RigOptions
from so_bench.recording.case import Case
from so_bench.recording.importers.lerobot_units import LeRobotRecording
from so_bench.recording.recording import Recording
from so_bench.report.provenance import SOURCES
from so_bench.rig.encoder import RAD_PER_COUNT
from so_bench.state import Settings
from so_bench.sweep.plan import parse_sweep

Basis = Literal["recorded", "given", "estimated"]

_OTHER_SETTINGS = "other servo settings"
# In the order in which they are shown.
TOPICS = (
    *("gains", _OTHER_SETTINGS, "supply", "calibration"),
    *("rig", "load", "servo type", "source", "virtual faults", "sweep", "rate"),
)

_SUPPLY_NOISE_V = 0.25  # a servo reads in steps of 0.1 V
_SAG_NOISE_V = 0.5
_RATE_NOISE = 0.03  # as a share
_HANGING_NOISE_COUNTS = 23  # 2°: a pendulum finds its zero anew in each run, and friction moves it
_CHANGE_NOISE_S = 0.4  # less than 1, so that register values must still match exactly
_MOST_LISTED = 4
_GAINS = ("p", "i", "d")
# Stored in the servo, and neither in `Settings` nor part of the calibration.
_REGISTERS = (
    *(reg.FIRMWARE_MAJOR, reg.FIRMWARE_MINOR, reg.RETURN_DELAY, reg.MAX_TEMPERATURE),
    *(reg.MAX_VOLTAGE, reg.MIN_VOLTAGE, reg.MAX_TORQUE, reg.PHASE, reg.UNLOAD_MASK),
    *(reg.INTEGRAL_LIMIT, reg.DEAD_BAND_CW, reg.DEAD_BAND_CCW, reg.PROTECTION_CURRENT),
    *(reg.ANGULAR_RESOLUTION, reg.MODE, reg.PROTECTIVE_TORQUE, reg.PROTECTION_TIME),
    *(reg.OVERLOAD_THRESHOLD, reg.OVER_CURRENT_TIME, reg.MOVING_THRESHOLD),
    *(reg.DERIVATIVE_WINDOW, reg.VELOCITY_FACTOR, reg.MIN_VELOCITY, reg.MAX_VELOCITY),
)


class _Key(NamedTuple):
    topic: str
    name: str
    joint: str = ""
    detail_of: str = ""  # left out if the condition of this name differs already


class _Value(NamedTuple):
    text: str
    exact: object = None
    numbers: tuple[float, ...] = ()  # these may differ by `noise`
    noise: float = 0.0
    basis: Basis = "recorded"

    def matches(self, other: "_Value") -> bool:
        if (self.exact, len(self.numbers)) != (other.exact, len(other.numbers)):
            return False
        pairs = zip(self.numbers, other.numbers, strict=True)
        return all(abs(own - theirs) <= self.noise for own, theirs in pairs)


_Found = Iterator[tuple[_Key, _Value]]


class Difference(NamedTuple):
    """One condition, with a text for each input. It is certain if recorded values differ."""

    topic: str
    name: str
    joints: tuple[str, ...]  # empty for what is not a joint's
    values: tuple[str, ...]
    certain: bool


class Conditions:
    """The values that occur in one input's recordings.

    Attributes:
        unrecorded: the topics that any of the recordings does not hold.
    """

    def __init__(self) -> None:
        self.values: dict[_Key, list[_Value]] = {}
        self.unrecorded: set[str] = set()

    def add(self, as_read: Recording, case: Case, options: RigOptions) -> None:
        found = [
            *_settings(as_read, case.recording, options),
            *_supply(as_read, case.recording, options),
            *_calibration(as_read, case),
            *_rig(case),
            *_run(case.recording),
        ]
        for key, value in found:
            known = self.values.setdefault(key, [])
            known += [] if value in known else [value]
        recorded = {key.topic for key, value in found if value.basis == "recorded"}
        self.unrecorded |= {"gains", _OTHER_SETTINGS, "supply", "calibration"} - recorded
        self.unrecorded |= {key.topic for key, value in found if value.basis != "recorded"}

    def text(self, key: _Key) -> str:
        distinct: list[_Value] = []
        for value in sorted(self.values.get(key, ()), key=lambda each: each.numbers):
            distinct += [] if any(map(value.matches, distinct)) else [value]
        if not distinct:
            return "not recorded" if key.topic in self.unrecorded else "-"
        texts = [each.text + f" ({each.basis})" * (each.basis != "recorded") for each in distinct]
        if len(texts) > _MOST_LISTED:
            return f"{len(texts)} values, from {texts[0]} to {texts[-1]}"
        return "; ".join(texts)


def differences(inputs: Sequence[Conditions]) -> list[Difference]:
    """Joints that differ in the same way share an entry."""
    keys = dict.fromkeys(key for each in inputs for key in each.values)
    differing = [
        key for key in keys if _differs(key, inputs) or _is_one_sided_estimate(key, inputs)
    ]
    names = {(key.name, key.joint) for key in differing}
    joints: dict[Difference, list[str]] = {}
    for key in sorted(differing, key=lambda key: TOPICS.index(key.topic)):
        if (key.detail_of, key.joint) not in names:
            texts = [each.text(key) for each in inputs]
            if len(set(texts)) == 1:  # such as two sweeps of one name
                texts[1:] = [
                    text + " (not the same)" * _differs(key, [inputs[0], each])
                    for text, each in zip(texts[1:], inputs[1:], strict=True)
                ]
            is_certain = _differs(key, inputs, ("recorded",))
            entry = Difference(key.topic, key.name, (), tuple(texts), is_certain)
            joints.setdefault(entry, []).extend([key.joint] if key.joint else [])
    return [entry._replace(joints=tuple(names)) for entry, names in joints.items()]


def same_topics(inputs: Sequence[Conditions]) -> list[str]:
    """Those that every input records, with the same values."""
    keys = {key for each in inputs for key in each.values}
    doubtful = {topic for each in inputs for topic in each.unrecorded} | {
        key.topic
        for key in keys
        if _differs(key, inputs)
        or not (key.detail_of or all(key in each.values for each in inputs))
    }
    return [topic for topic in TOPICS if topic in {key.topic for key in keys} - doubtful]


def _differs(key: _Key, inputs: Sequence[Conditions], bases: Sequence[Basis] = ()) -> bool:
    """Whether one input has a value that another lacks. `bases` limits which values count."""
    values = (
        [value for value in each.values.get(key, ()) if not bases or value.basis in bases]
        for each in inputs
    )
    pairs = itertools.permutations(filter(None, values), 2)
    return any(not any(map(value.matches, theirs)) for own, theirs in pairs for value in own)


def _is_one_sided_estimate(key: _Key, inputs: Sequence[Conditions]) -> bool:
    """An estimated supply is one that the usual supply did not suit, so it is worth showing."""
    bases = {value.basis for each in inputs for value in each.values.get(key, ())}
    is_lacking = any(key not in each.values for each in inputs)
    return key.topic == "supply" and "estimated" in bases and is_lacking


def _was_on_the_bus(recording: Recording) -> bool:
    """A bag of `shadow`, or of a replay, holds settings and a supply that were only assumed."""
    return recording.source != "recording"


def _known_settings(as_read: Recording, options: RigOptions) -> dict[str, Basis]:
    """By field of `Settings`. The others were assumed."""
    if _was_on_the_bus(as_read):
        return dict.fromkeys(Settings._fields, "recorded")
    if as_read.info is not None:
        return {}
    given: dict[str, object] = {
        "acceleration": options.acceleration,
        "goal_velocity": options.speed,
    }
    given |= dict.fromkeys(_GAINS, options.gains)
    bases: dict[str, Basis] = {field: "given" for field, value in given.items() if value}
    return bases | dict.fromkeys(_GAINS if as_read.settings else (), "recorded")


def _settings(as_read: Recording, recording: Recording, options: RigOptions) -> _Found:
    """Those that held during the sweep, or else while torque was on, with each change's time."""
    settings, rows, info = recording.settings or (), recording.sweep_tick, recording.info
    is_powered = recording.torque_enabled.any(axis=1)
    samples = np.flatnonzero(is_powered | ~is_powered.any())
    time_s, is_sweep = recording.time_s, False
    if info is not None and rows is not None and rows.max() >= 0:
        samples, time_s, is_sweep = np.flatnonzero(rows >= 0), rows / info.rate_hz, True
    pairs = itertools.pairwise(samples.tolist())
    changes = [samples[0], *(now for last, now in pairs if settings[now] != settings[last])]
    for field, basis in _known_settings(as_read, options).items():
        topic, name = ("gains", field.upper()) if field in _GAINS else (_OTHER_SETTINGS, field)
        values = np.array([getattr(settings[sample], field) for sample in changes])
        for k, joint in enumerate(recording.joint_names):
            is_new = np.diff(values[:, k], prepend=-1) != 0
            steps = zip(values[is_new, k].tolist(), time_s[changes][is_new].tolist(), strict=True)
            yield _Key(topic, name, joint), _steps([*steps])._replace(basis=basis)
            if is_sweep:
                own = getattr(settings[0], field)[k]
                yield _Key(topic, f"{name} before the sweep", joint, name), _steps([(own, 0)])
    for joint, table in (info.registers if info and _was_on_the_bus(recording) else {}).items():
        for register in _REGISTERS:
            part_of = "dead_band" * register.name.startswith("dead_band")
            value = _steps([(register.read_from(bytes.fromhex(table)), 0)])
            yield _Key(_OTHER_SETTINGS, register.name, joint, part_of), value


def _steps(steps: Sequence[tuple[int, float]]) -> _Value:
    """From each value of a register, with the time in s at which it took it."""
    (first, _), *later = steps
    text = ", ".join([str(first), *(f"{value} from {time_s:.1f} s" for value, time_s in later[:3])])
    text += f" and {len(later) - 3} more changes" * (len(later) > 3)
    return _Value(text, None, (first, *itertools.chain(*later)), _CHANGE_NOISE_S)


def _supply(as_read: Recording, recording: Recording, options: RigOptions) -> _Found:
    assert recording.supply_v is not None
    basis: Basis
    if _was_on_the_bus(recording) or (as_read.supply_v is not None and as_read.info is None):
        basis = "recorded"
    elif "supply" in recording.estimated:
        basis = "estimated"
    elif options.supply and as_read.supply_v is None:
        basis = "given"
    else:
        return
    usual_v = float(np.median(recording.supply_v))
    value = _Value(f"{usual_v:.1f} V", None, (usual_v,), _SUPPLY_NOISE_V, basis)
    yield _Key("supply", "Supply"), value
    if _was_on_the_bus(recording):
        seconds = np.array_split(
            recording.supply_v, min(int(recording.time_s[-1]) + 1, len(recording))
        )
        medians_v = [float(np.median(each)) for each in seconds]
        for word, volts in (("lowest", min(medians_v)), ("highest", max(medians_v))):
            key = _Key("supply", f"Supply, {word} second", detail_of="Supply")
            yield key, _Value(f"{volts:.1f} V", None, (volts,), _SAG_NOISE_V)


def _calibration(as_read: Recording, case: Case) -> _Found:
    info, file = case.recording.info, case.rig.calibration
    for k, joint in enumerate(case.recording.joint_names):
        if info and (found := info.calibration):
            counts = found.zero_count[k], found.min_count[k], found.max_count[k]
            offset = info.marks[joint][0] if joint in info.marks else None
            text = "zero {:.0f}, limits {} to {}".format(*counts)
            text += f", offset {offset}" * bool(offset) + ", reversed" * (found.direction[k] < 0)
            noise = _HANGING_NOISE_COUNTS if case.rig.pendulum else 0.5
            value = _Value(text, (offset, found.direction[k]), counts, noise)
            yield _Key("calibration", "Calibration in counts", joint), value
            continue
        basis: Basis = "given" if file else "estimated"
        if file:
            travel_counts = file.joint(joint).range_max - file.joint(joint).range_min
        elif isinstance(as_read, LeRobotRecording) and k in as_read.units.scaled_joints:
            travel_counts = as_read.units.travel_counts[k] or 0
        else:
            continue
        if travel_counts:
            text = f"{math.degrees(travel_counts * RAD_PER_COUNT):.1f}°"
            value = _Value(text, None, (travel_counts,), basis=basis)
            yield _Key("calibration", "Calibrated travel", joint), value


def _rig(case: Case) -> _Found:
    rig, recording = case.rig, case.recording
    yield _Key("rig", "Rig"), _Value(rig.name if rig.kind == "custom" else rig.kind, rig.design)
    if load := rig.pendulum:
        numbers = load.mass_kg, load.length_m, load.arm_mass_kg
        text = "{:.4g} kg at {:.4g} m, rod {:.3g} kg".format(*numbers)
        basis: Basis = "recorded" if recording.info or recording.pendulum else "given"
        yield _Key("load", "Load"), _Value(text, None, numbers, basis=basis)
    elif recording.info:
        yield _Key("load", "Payload"), _Value(f"{rig.payload_kg:g} kg", rig.payload_kg)
    if recording.info and recording.info.registers:
        for joint, servo in zip(rig.joint_names, recording.info.servo_types, strict=True):
            yield _Key("servo type", "Servo type", joint), _Value(servo.name, servo.name)
    elif motor := recording.motor.lower():
        yield _Key("servo type", "Servo named in the log"), _Value(motor, motor)


def _run(recording: Recording) -> _Found:
    info = recording.info
    yield _Key("source", "Source"), _Value(SOURCES[recording.source], recording.source)
    if info and recording.source == "virtual":
        faults = " ".join(sorted(map(str, info.arguments.get("fault") or ()))) or "none"
        yield _Key("virtual faults", "Virtual faults (--fault)"), _Value(faults, faults)
    if info and info.sweep:
        yield _Key("sweep", "Sweep"), _Value(str(info.sweep.get("name")), sweep_motions(recording))
    if info or len(recording) > 1:
        rate_hz = info.rate_hz if info else 1 / float(np.median(np.diff(recording.time_s)))
        value = _Value(f"{rate_hz:.3g} Hz", None, (round(math.log(rate_hz), 3),), _RATE_NOISE)
        yield _Key("rate", "Rate"), value


def sweep_motions(recording: Recording) -> str:
    """Equal for sweeps that ask for the same motion, whatever their names and settings."""
    if recording.info is None or recording.info.sweep is None:
        return ""
    motions = parse_sweep(recording.info.sweep, f"{recording.path}: its sweep").motions
    return json.dumps(
        [(each.model_dump(mode="json", exclude={"gains"}), len(each.gains)) for each in motions]
    )
