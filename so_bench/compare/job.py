"""Reads each input once, replays it with each model, and gathers the figures of a comparison."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from so_bench.arrays import Floats
from so_bench.compare.conditions import TOPICS, Conditions, Difference, differences, same_topics
from so_bench.compare.tracks import Aligned, Motion, Track, find_motions, shared_joints
from so_bench.errors import BenchError
from so_bench.measure.catalogue import measure
from so_bench.model.parameters import ServoModel
from so_bench.model.score import Figures
from so_bench.notes import Progress, no_progress
from so_bench.reading import RigOptions, as_model, as_path
from so_bench.recording.case import Case
from so_bench.recording.inputs import Input, find_inputs
from so_bench.recording.recording import Recording
from so_bench.recording.run_info import Source, overall_source
from so_bench.replay import replay_case
from so_bench.replay_summary import ReplaySummary
from so_bench.report.shadowed import known_mean

# Of one input, only so much stays in memory, to be lined up with the others and plotted.
_MOST_TRACKS, _MOST_SAMPLES = 200, 400_000


class Gap(NamedTuple):
    """The mean absolute difference of two angles, in degrees. None where nothing is known."""

    mae_deg: float | None  # over the joints other than a gripper
    joints: dict[str, float | None]

    @staticmethod
    def of(difference_rad: Floats, joints: Sequence[str], grippers: Sequence[str]) -> "Gap":
        means = map(known_mean, np.degrees(np.abs(difference_rad)).T)
        by_joint = dict(zip(joints, means, strict=True))
        return Gap(known_mean([v for k, v in by_joint.items() if k not in grippers]), by_joint)

    @staticmethod
    def between(first: Aligned, other: Aligned) -> "Gap":
        joints = shared_joints(first.track, other.track)
        return Gap.of(other.minus(first, joints), joints, first.track.grippers)

    @staticmethod
    def mean(gaps: Sequence["Gap"]) -> "Gap":
        """Each recording counts the same, as in a replay."""
        names = dict.fromkeys(name for each in gaps for name in each.joints)
        joints = {name: known_mean([each.joints.get(name) for each in gaps]) for name in names}
        return Gap(known_mean([each.mae_deg for each in gaps]), joints)


class Distance(NamedTuple):
    """How far the real joints of two inputs are from each other, over the motions of both."""

    inputs: tuple[int, int]
    gap: Gap
    recordings: int
    aligned_by: str


class Side:
    """All that is kept of one input. `summaries` has an entry for each model."""

    def __init__(self, models: Sequence[ServoModel | None], options: RigOptions) -> None:
        self._options, self._makers = options, [options.case_maker(each) for each in models]
        self._measured: dict[tuple[str, str], list[float | None]] = {}
        self.summaries = [ReplaySummary() for _ in models]
        self.conditions = Conditions()
        self.tracks: list[Track] = []
        self.tracking: list[Gap] = []  # real against command, for each recording
        self.notes: dict[str, None] = {}  # on the measurements
        self.stops: list[str] = []
        self.has_several_supplies = False  # each model assumed its own

    def add(self, as_read: Recording) -> None:
        cases = [maker.make(as_read) for maker in self._makers]
        replays = [replay_case(case, band=True) for case in cases]
        for summary, case, replay in zip(self.summaries, cases, replays, strict=True):
            summary.add(case, replay.figures)
        self.conditions.add(as_read, cases[0], self._options)
        self._measure(cases[0])
        supplies = [case.recording.supply_v for case in cases if case.model.law != "pd"]
        self.has_several_supplies |= len({each[0] for each in supplies if each is not None}) > 1
        if problem := (as_read.outcome or {}).get("problem"):
            self.stops.append(str(problem))
        track = Track.of(cases[0], replays)
        behind_rad = (track.position - track.goal)[np.isfinite(track.own_time_s)]
        self.tracking.append(Gap.of(behind_rad, track.joint_names, track.grippers))
        kept_samples = sum(len(each.time_s) for each in self.tracks)
        if len(self.tracks) < _MOST_TRACKS and kept_samples < _MOST_SAMPLES:
            self.tracks.append(track)

    @property
    def measurements(self) -> dict[str, dict[str, float | None]]:
        """By quantity and joint: the mean over the recordings."""
        found: dict[str, dict[str, float | None]] = {}
        for (name, joint), values in self._measured.items():
            found.setdefault(name, {})[joint] = known_mean(values)
        return found

    def _measure(self, case: Case) -> None:
        try:
            for measurement in measure(case):
                for each in measurement.quantities:
                    self._measured.setdefault((each.name, each.joint), []).append(each.value)
                for remark, joints in measurement.remarks.items():
                    self.notes[f"{measurement.title} of {', '.join(joints)}: {remark}"] = None
                self.notes |= {f"{measurement.title}: {note}": None for note in measurement.notes}
        except BenchError as error:  # the rest is still worth having
            self.notes[f"No bench measurement could be taken: {error}"] = None


@dataclass(frozen=True)
class Comparison:
    """`rows[i][m]` has `replay`'s figures for input i and model m."""

    inputs: list[str]  # as given
    models: list[str]  # as given; empty text is each input's default
    sides: list[Side]
    rows: list[list[Figures]]
    differences: list[Difference]
    motions: list[Motion]
    distances: list[Distance]

    @property
    def source(self) -> Source:
        return overall_source(rows[0]["source"] for rows in self.rows)

    @property
    def same(self) -> list[str]:
        return same_topics([each.conditions for each in self.sides])

    @property
    def unrecorded(self) -> dict[str, list[int]]:
        """The inputs that do not record each topic."""
        lacking = {
            topic: [k for k, each in enumerate(self.sides) if topic in each.conditions.unrecorded]
            for topic in TOPICS
        }
        return {topic: inputs for topic, inputs in lacking.items() if inputs}

    def model_name(self, index: int, model: int) -> str:
        """The model's own name, or the name as given where two models share theirs."""
        names = [str(row["model"]) for row in self.rows[index]]
        return (names.count(names[model]) > 1 and self.models[model]) or names[model]

    def as_json(self) -> Figures:
        """An `index`, and each list of `inputs`, counts the inputs from 0."""
        return {
            "source": self.source,
            "differences": [each._asdict() for each in self.differences],
            "same": self.same,
            "not_recorded": self.unrecorded,
            "rows": [
                {"input": given, "index": k} | row
                for k, given in enumerate(self.inputs)
                for row in self.rows[k]
            ],
            "inputs": [
                {
                    "input": given,
                    "tracking": Gap.mean(side.tracking)._asdict(),
                    "measurements": side.measurements,
                }
                for given, side in zip(self.inputs, self.sides, strict=True)
            ],
            "distances": [
                {"inputs": inputs, "recordings": recordings, "aligned_by": by} | gap._asdict()
                for inputs, gap, recordings, by in self.distances
            ],
        }


def compare_inputs(
    paths: Sequence[Path],
    models: Sequence[str],
    options: RigOptions,
    progress: Progress = no_progress,
) -> Comparison:
    """Without `models`, each recording gets the model that a replay would give it."""
    models = list(models) or [""]
    loaded = [as_model(each) for each in models]
    found = [find_inputs([as_path(each)]) for each in paths]  # a mistyped one fails at once
    places = [as_path(each).resolve() for each in paths]
    distinct: Mapping[Path, list[Input]] = dict(zip(places, found, strict=True))
    read = {place: Side(loaded, options) for place in distinct}
    files = [(read[place], each) for place, inputs in distinct.items() for each in inputs]
    for done, (side, file) in enumerate(files):
        progress("replaying", done / len(files))
        for recording in file.read(options.arm):
            side.add(recording)
    sides, rows = [read[place] for place in places], []
    for path, side in zip(paths, sides, strict=True):
        try:
            rows.append([summary.figures() for summary in side.summaries])
        except BenchError as error:
            raise BenchError(f"{path}: {error}") from None
    motions = find_motions([side.tracks for side in sides])
    return Comparison(
        [*map(os.fspath, paths)],
        models,
        sides,
        rows,
        differences([side.conditions for side in sides]),
        motions,
        _distances(motions),
    )


def _distances(motions: Sequence[Motion]) -> list[Distance]:
    """Each run of a motion is measured from the first input that has that motion."""
    pairs: dict[tuple[int, int], list[tuple[Gap, str]]] = {}
    for first, *others in motions:
        for other in others:
            gap = Gap.between(first, other)
            pairs.setdefault((first.input, other.input), []).append((gap, other.by))
    return [
        Distance(inputs, Gap.mean(gaps), len(gaps), " and ".join(sorted(set(ways))))
        for inputs in sorted(pairs)
        for gaps, ways in [zip(*pairs[inputs], strict=True)]
    ]


def letter(index: int) -> str:
    """An input's short name: A to Z, then AA."""
    return (letter(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)


def letters(indices: Iterable[int]) -> str:
    return listed([*map(letter, indices)])


def listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(words[:-1]), words[-1])))
