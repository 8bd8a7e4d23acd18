"""Sweep files, and the goals they stand for. The same file and rate give the same goals."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from so_bench.arrays import Floats
from so_bench.control.segments import Override, Segment, glide
from so_bench.errors import FileError
from so_bench.files import Schema, check_format, parse, read_text, read_yaml, unknown
from so_bench.paths import DATA_DIR
from so_bench.recording import goal_table
from so_bench.recording.importers.samples import name_of
from so_bench.rig.rig import Rig
from so_bench.rig.rig_file import find_name
from so_bench.sweep.goal_table import GoalTable, table_as_sweep
from so_bench.sweep.kinds import KINDS, check_measurements, measurements_of
from so_bench.sweep.measuring_motions import Grip, Touch
from so_bench.sweep.scaling import scale_to_rig
from so_bench.sweep.waveforms import MAX_MOTION_S, LiftAndDrop, Motion, Overrides, Steps

SWEEP_FORMAT = 1
SHIPPED_SWEEPS = ("quick", "gate", "identify")
MEASURING_SWEEPS = ("step", "frequency", "backlash", "friction", "stiffness", "inertia", "heating")
ARM_SWEEPS = ("gripper", "touch")  # these measure too
MAX_SWEEP_S = 2 * 3600.0

_SEGMENTS_KEY = re.compile(r"""^[^#\n]*\bsegments["' ]*:""", re.IGNORECASE | re.MULTILINE)

_Overrides = dict[tuple[str, str], int]  # by joint and setting


class _SweepFile(Schema):
    format: Literal[1] = 1
    name: str = ""
    settings: Overrides = Overrides()
    joint_settings: dict[str, Overrides] = Field(default_factory=dict)
    segments: tuple[dict[str, Any], ...] = Field(min_length=1)


@dataclass(frozen=True)
class Sweep:
    """A sweep file, checked but not yet tied to a rig."""

    name: str
    origin: str
    settings: Overrides
    motions: tuple[Motion, ...]
    joint_settings: Mapping[str, Overrides] = field(default_factory=dict)  # outrank `settings`
    notes: tuple[str, ...] = ()  # what was assumed in reading a table

    @property
    def is_measuring(self) -> bool:
        return any(map(measurements_of, self.motions))

    @property
    def is_table(self) -> bool:
        return len(self.motions) == 1 and isinstance(self.motions[0], GoalTable)

    def as_json(self) -> dict[str, Any]:
        """The file's content, complete and in its plain spelling."""
        by_joint = {
            name: each.model_dump(exclude_none=True) for name, each in self.joint_settings.items()
        }
        return {
            "format": SWEEP_FORMAT,
            "name": self.name,
            "settings": self.settings.model_dump(exclude_none=True),
            **({"joint_settings": by_joint} if by_joint else {}),
            "segments": [each.model_dump(mode="json", exclude_none=True) for each in self.motions],
        }


class Play(NamedTuple):
    """One time that a motion is played."""

    asked: Motion  # as the file has it
    motion: Motion  # what the rig's speed limit leaves of it
    joints: tuple[int, ...]  # those that move
    segment: Segment


def shipped_sweeps(rig: Rig) -> tuple[str, ...]:
    grips = any(joint.is_gripper for joint in rig.joints) and rig.family != "pendulum"
    further = ARM_SWEEPS if rig.family == "arm" else ("gripper",) if grips else ()
    return SHIPPED_SWEEPS + MEASURING_SWEEPS + further


def load_sweep(name_or_path: str, rig: Rig) -> Sweep:
    """Load one of the sweeps shipped for this family of rigs, a sweep file or a table of goals."""
    name, known = name_or_path.lower(), shipped_sweeps(rig)
    if name in known:
        is_generic = rig.family == "generic"
        path = DATA_DIR / "config/sweeps" / ("arm" if is_generic else rig.family) / f"{name}.yaml"
        sweep = parse_sweep(read_yaml(path), path)
        return replace(sweep, motions=scale_to_rig(sweep.motions, rig)) if is_generic else sweep
    path = Path(name_or_path).expanduser()
    if not path.exists():
        if name in ARM_SWEEPS:
            raise FileError(f"the sweep {name_or_path!r} is shipped for arms only")
        raise FileError(f"{unknown('sweep', name_or_path, known)}, or give a file")
    if not is_sweep_file(path) and goal_table.recognises(path):
        table = goal_table.read(path, rig)
        return replace(parse_sweep(table_as_sweep(table, name_of(path)), path), notes=table.notes)
    return parse_sweep(read_yaml(path), path)


def is_sweep_file(path: Path) -> bool:
    """Judged by content, since a comment and a list of numbers can look like a table."""
    return path.is_file() and bool(_SEGMENTS_KEY.search(read_text(path, 2**16, head=True)))


def parse_sweep(content: Any, origin: Path | str) -> Sweep:
    check_format(content, SWEEP_FORMAT, origin)
    file = parse(_SweepFile, content, origin)
    motions = []
    for index, segment in enumerate(file.segments):
        where = f"{origin}: segments[{index}]"
        key = next((key for key in segment if key.strip().lower() == "kind"), "kind")
        kind = str(segment.get(key, "")).strip().lower()
        if kind not in KINDS:
            raise FileError(f"{where}: {unknown('kind', kind, KINDS)}")
        motions.append(parse(KINDS[kind], segment | {key: kind}, where))
        check_measurements(motions[-1], where)
    name = file.name or Path(origin).stem
    return Sweep(name, str(origin), file.settings, tuple(motions), file.joint_settings)


def compile_sweep(sweep: Sweep, rig: Rig, rate_hz: float) -> list[Segment]:
    """The sweep's segments, from the rig's ready pose and back to it."""
    return _compile(sweep, rig, rate_hz)[0]


def compile_plays(sweep: Sweep, rig: Rig, rate_hz: float) -> list[Play]:
    """The segments in which a motion is played, without the moves between them."""
    return _compile(sweep, rig, rate_hz)[1]


def slewed(goals: Floats, rig: Rig, rate_hz: float) -> Floats:
    """Goals, a row a tick, held to each joint's top speed as the guard holds them."""
    step_rad = np.array([joint.max_speed_rad_s for joint in rig.joints]) / rate_hz
    goals = goals.copy()
    for above, row in itertools.pairwise(goals):
        np.minimum(np.maximum(row, above - step_rad), above + step_rad, out=row)
    return goals


def zero_tick(sweep: Sweep, rig: Rig, rate_hz: float) -> int:
    """The row at 0 s. A table keeps its own times, whatever the move to its first row takes."""
    return compile_plays(sweep, rig, rate_hz)[0].segment.first_tick if sweep.is_table else -1


def _compile(sweep: Sweep, rig: Rig, rate_hz: float) -> tuple[list[Segment], list[Play]]:
    ready = np.array([joint.ready_rad for joint in rig.joints])
    base = _overrides(sweep.settings, rig.joint_names)
    for name, own in sweep.joint_settings.items():
        joint = _joint_index(name, rig, f"{sweep.origin}: joint_settings")
        base |= _overrides(own, (rig.joint_names[joint],))
    segments: list[Segment] = []
    plays: list[Play] = []

    def add(label: str, goals: Floats, overrides: _Overrides, *, torque: bool = True) -> None:
        first_tick = segments[-1].end_tick if segments else 0
        if first_tick + len(goals) > MAX_SWEEP_S * rate_hz:
            raise FileError(
                f"{sweep.origin}: longer than the limit of {MAX_SWEEP_S / 3600:g} hours"
            )
        rows: tuple[Override, ...] = tuple((*key, value) for key, value in overrides.items())
        if len(goals):
            segments.append(Segment(first_tick, label, goals, torque, rows))

    pose = ready
    for index, motion in enumerate(sweep.motions):
        where = f"{sweep.origin}: segments[{index}]"
        _check(motion, rig, rate_hz, where)
        start, pose = pose, ready.copy()
        for name, degrees in motion.start_deg.items():
            pose[_joint_index(name, rig, where)] = math.radians(degrees)
        add(f"{index} move", glide(start, pose, rate_hz), base)
        for label, played, group, goals, gains in _plays(motion, rig, pose, rate_hz, where):
            settings = base | gains
            names = tuple(rig.joint_names[joint] for joint in group)
            for key, most in _overrides(motion.own_settings, names).items():  # a torque limit
                settings[key] = min(settings.get(key, most), most)
            add(f"{index} {label}", goals, settings)
            plays.append(Play(motion, played, group, segments[-1]))
            if isinstance(motion, LiftAndDrop):
                falling = np.tile(goals[-1], (max(round(motion.drop_s * rate_hz), 1), 1))
                add(f"{index} {label} drop", falling, settings, torque=False)
                add(f"{index} {label} caught", pose[None], settings)
        if isinstance(motion, GoalTable):  # it need not end where it began
            pose = segments[-1].goals[-1]
    add("return", glide(pose, ready, rate_hz), base)
    _check_poolable(plays, rig, sweep.origin)
    return segments, plays


def _overrides(values: Overrides, joints: tuple[str, ...]) -> _Overrides:
    given = values.model_dump(exclude_none=True)
    return {(joint, name): value for joint in joints for name, value in given.items()}


def _joint_index(name: str, rig: Rig, where: str) -> int:
    if (found := find_name(name, rig.joint_names)) is None:
        raise FileError(f"{where}: {unknown('joint', name, rig.joint_names)}")
    return rig.joint_names.index(found)


def _check(motion: Motion, rig: Rig, rate_hz: float, where: str) -> None:
    if isinstance(motion, LiftAndDrop) and rig.falls_when_limp:
        raise FileError(f"{where}: lift_and_drop is for the pendulum only; an arm would fall")
    if isinstance(motion, Touch | Grip) and motion.together:
        raise FileError(f"{where}: a {motion.kind} moves one joint at a time; leave out `together`")
    if motion.highest_hz >= rate_hz / 2:
        raise FileError(
            f"{where}: {motion.highest_hz:g} Hz needs a rate above {2 * motion.highest_hz:g} Hz; "
            "raise --rate"
        )


def _check_poolable(plays: list[Play], rig: Rig, origin: str) -> None:
    """A joint gets one figure from all its plays, which must therefore be alike."""
    first: dict[tuple[str, str], tuple[object, ...]] = {}
    for play in plays:
        for name, k in itertools.product(measurements_of(play.motion), play.joints):
            joint = rig.joint_names[k]
            settings = {each for each in play.segment.overrides if each[0] == joint}
            datum = play.asked if isinstance(play.asked, Touch) else None
            if first.setdefault((name, joint), (settings, datum)) != (settings, datum):
                difference = "in two ways" if datum else "under two sets of settings"
                raise FileError(
                    f"{origin}: '{play.segment.label}' measures {name} on {joint} {difference}, "
                    "but a run gives only one result for each joint; put them in separate sweeps"
                )


def _moving_joints(motion: Motion, rig: Rig, where: str) -> list[int]:
    joints = [_joint_index(name, rig, where) for name in motion.joints or rig.joint_names]
    if not isinstance(motion, Grip):
        return joints
    jaws = [k for k in joints if rig.joints[k].is_gripper]
    if not jaws or (motion.joints and jaws != joints):
        raise FileError(f"{where}: a grip is for an arm's gripper only")
    return jaws


def _plays(
    motion: Motion, rig: Rig, pose: Floats, rate_hz: float, where: str
) -> Iterator[tuple[str, Motion, tuple[int, ...], Floats, _Overrides]]:
    """Label, motion, joints, goals and settings of each time the motion is played."""
    joints = _moving_joints(motion, rig, where)
    scales = {_joint_index(name, rig, where): each for name, each in (motion.scale or {}).items()}
    groups = [tuple(joints)] if motion.together else [(joint,) for joint in joints]
    for gains, group in itertools.product(motion.gains, groups):
        played = motion.within(min(rig.joints[joint].max_speed_rad_s for joint in group))
        longest_s = MAX_SWEEP_S if isinstance(motion, GoalTable) else MAX_MOTION_S
        if not 1 / rate_hz <= played.length_s <= longest_s:
            raise FileError(
                f"{where}: lasts {played.length_s:g} s, but a segment must last from one tick to "
                f"{longest_s:g} s"
            )
        time_s = played.tick_times_s(rate_hz)
        goals = np.tile(pose, (len(time_s), 1))
        for place, joint in enumerate(group):
            goals[:, joint] += scales.get(joint, 1) * np.radians(played.offset_deg(time_s, place))
        if not isinstance(motion, Steps | GoalTable):
            _check_speed(goals, rig, rate_hz, where)
        names = tuple(rig.joint_names[joint] for joint in group)
        words = [motion.kind, "all" if len(group) == len(rig.joints) > 1 else "+".join(names)]
        words += [f"{key}={value}" for key, value in gains.model_dump(exclude_none=True).items()]
        settings = _overrides(gains, names)
        for count in range(motion.repeat):
            label = " ".join(words) + (f" #{count + 1}" if motion.repeat > 1 else "")
            yield label, played, group, goals, settings


def _check_speed(goals: Floats, rig: Rig, rate_hz: float, where: str) -> None:
    peaks = np.abs(np.diff(goals, axis=0, prepend=goals[:1])).max(axis=0) * rate_hz
    for joint, peak in zip(rig.joints, peaks, strict=True):
        if peak > joint.max_speed_rad_s * (1 + 1e-9):
            raise FileError(
                f"{where}: {joint.name} would reach {peak:.1f} rad/s, over its limit of "
                f"{joint.max_speed_rad_s:g} rad/s; lower the amplitude or the frequency"
            )
