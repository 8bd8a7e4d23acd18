"""What must be the same for two runs to be comparable: rig, model, sweep and settings."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress, product
from typing import Any, Self

import numpy as np

from so_bench.control.guard import WRITABLE_SETTINGS
from so_bench.errors import BenchError
from so_bench.files import Schema
from so_bench.gate.trial import Trial
from so_bench.model.parameters import ServoModel
from so_bench.recording.run_info import RunInfo, Source
from so_bench.rig.rig import Rig
from so_bench.state import Settings
from so_bench.sweep.plan import Sweep, parse_sweep
from so_bench.sweep.waveforms import Overrides

_SAME_GOAL_RAD, _SAME_LENGTH = np.radians(1), 0.95

JointSettings = dict[str, dict[str, int]]  # by joint, then by field of `Settings`


class Conditions(Schema):
    """How runs were made. None means that they do not say, or that they differ."""

    source: Source
    rig: str  # its `design`
    rig_digests: tuple[str, ...]  # pendulum logs have one for each load
    zero_counts: tuple[float, ...] | None = None  # the calibration, which tells arms apart
    model: str
    model_digest: str
    sweep: dict[str, Any] | None = None
    rate_hz: float | None = None
    settings: JointSettings | None = None

    @classmethod
    def of_run(cls, source: Source, rig: Rig, model: ServoModel, info: RunInfo | None) -> Self:
        # A pendulum may find its zero anew in each run.
        calibration = info.calibration if info and rig.pendulum is None else None
        return cls(
            source=source,
            rig=rig.design,
            rig_digests=(_rig_digest(rig),),
            zero_counts=calibration.zero_count if calibration else None,
            model=model.name,
            model_digest=model_digest(model),
            sweep=info.sweep if info else None,
            rate_hz=info.rate_hz if info else None,
        )

    @classmethod
    def of_trial(cls, trial: Trial) -> Self:
        recording = trial.recording
        own = cls.of_run(recording.source, trial.rig, trial.case.model, recording.info)
        return own.model_copy(update={"settings": _settings(trial)})

    def differences(self, run: "Conditions") -> list[str]:
        """Why `run` cannot be judged by a baseline made under these conditions."""
        found = []
        if run.rig != self.rig:
            return [f"the baseline is of another rig: a {self.rig}, not a {run.rig}"]
        if (run.source == "virtual") != (self.source == "virtual"):
            found.append(
                f"the baseline is of another rig: it is {self.source}, this is {run.source}"
            )
        if not set(run.rig_digests) <= set(self.rig_digests):
            found.append("the baseline is of another rig: the links, load or joints differ")
        elif (
            None not in (run.zero_counts, self.zero_counts) and run.zero_counts != self.zero_counts
        ):
            found.append(
                "the baseline is of another rig, or this one has been calibrated again since"
            )
        if run.model_digest != self.model_digest:
            theirs = "another version of " * (run.model == self.model) + self.model
            found.append(f"the baseline is of another model: {theirs}, not {run.model} (--model)")
        if self.sweep is not None and _motions(run.sweep) != _motions(self.sweep):
            found.append(
                f"the baseline is of the sweep {self.sweep.get('name', '')}, and this run is of "
                "another motion; leave out --sweep to run the baseline's"
            )
        return found

    def with_its_settings(self, sweep: Sweep) -> Sweep:
        """`sweep`, with the servo settings that held in these runs."""
        if self.settings is None:
            return sweep
        by_joint = {
            joint: Overrides(**{key: own[key] for key in WRITABLE_SETTINGS if key in own})
            for joint, own in self.settings.items()
        }
        return replace(sweep, joint_settings=by_joint)


def shared_conditions(trials: Sequence[Trial]) -> Conditions:
    """Refuses runs that are not of one rig and model, and bags of different sweeps."""
    each = [Conditions.of_trial(trial) for trial in trials]
    digests = {digest for own in each for digest in own.rig_digests}
    first = each[0]
    if all(trial.recording.pendulum is not None for trial in trials):
        first = first.model_copy(update={"rig_digests": tuple(sorted(digests))})
    for trial, own in zip(trials, each, strict=True):
        is_ours = trial.recording.info is not None and trials[0].recording.info is not None
        if (
            first.differences(own)
            or (own.sweep is None) != (first.sweep is None)
            or (is_ours and own.sweep is not None and own.settings != first.settings)
        ):
            raise BenchError(
                f"{trial.recording.path} and {trials[0].recording.path} differ in their "
                f"{_what_differs(first, own)}; give runs of one rig, all made the same way"
            )
    unshared = [
        key
        for key in ("rate_hz", "settings")
        if any(getattr(own, key) != getattr(first, key) for own in each)
    ]
    return first.model_copy(update=dict.fromkeys(unshared))


def have_the_same_goals(trials: Sequence[Trial]) -> bool:
    """Whether recordings that hold no sweep repeat one motion, as replays of an episode do."""
    goals = [trial.recording.goal for trial in trials]
    shortest = min(map(len, goals))
    return shortest >= _SAME_LENGTH * max(map(len, goals)) and all(
        np.allclose(each[:shortest], goals[0][:shortest], atol=_SAME_GOAL_RAD, equal_nan=True)
        for each in goals
    )


def _what_differs(first: Conditions, other: Conditions) -> str:
    if other.model_digest != first.model_digest:
        return "model (give --model)"
    if _motions(other.sweep) != _motions(first.sweep):
        return "sweep"
    return "rig or its calibration" if first.differences(other) else "servo settings"


def _motions(sweep: dict[str, Any] | None) -> object:
    return None if sweep is None else parse_sweep(sweep, "the sweep").motions


def _settings(trial: Trial) -> JointSettings | None:
    """The servo settings of the run, apart from those that single segments' `gains` changed."""
    recording, info, sweep = trial.recording, trial.recording.info, trial.sweep
    used = Counter(compress(recording.settings or (), trial.judged))
    if not used or info is None:  # the settings of other recordings are partly assumed
        return None
    gains = [each for motion in (sweep.motions if sweep else ()) for each in motion.gains]
    by_joint: JointSettings = {joint: {} for joint in recording.joint_names}
    for (k, joint), key in product(enumerate(by_joint), Settings._fields):
        if sweep and any(getattr(each, key, None) is not None for each in gains):
            asked = (sweep.joint_settings.get(joint), sweep.settings)
            values = [*(getattr(each, key, None) for each in asked), info.settings[key][k]]
            by_joint[joint][key] = next(each for each in values if each is not None)
        else:  # a servo may ignore what it was asked, so take what it reported most often
            seen: Counter[int] = Counter()
            for settings, count in used.items():
                seen[getattr(settings, key)[k]] += count
            by_joint[joint][key] = seen.most_common(1)[0][0]
    return by_joint


# Defaults are left out of both digests, so that a key added in a later release changes neither.
def _rig_digest(rig: Rig) -> str:
    links = rig.description.model_dump(exclude_defaults=True)["links"]
    joints = [(each.name, each.servo_id, each.sign, each.trim_rad) for each in rig.joints]
    content = [links, joints, rig.payload_kg]
    if rig.kind == "custom":  # released baselines of the other kinds hold a digest without these
        content.append(rig.description.tool.model_dump(exclude_defaults=True))
        content += [(j.servo and j.servo.name, j.range_rad, j.ready_rad) for j in rig.joints]
    return digest(content)


def model_digest(model: ServoModel) -> str:
    physics = {"law", "stiff_friction", "servo", "joints", "body", "network"}
    return digest(model.model_dump(include=physics, exclude_defaults=True))


def digest(content: object) -> str:
    """Numbers are rounded first, since their last bits differ between machines."""
    rounded = json.loads(json.dumps(content), parse_float=lambda text: round(float(text), 9) + 0.0)
    return hashlib.sha256(json.dumps(rounded, sort_keys=True).encode()).hexdigest()[:16]
