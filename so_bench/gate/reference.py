"""A baseline's reference model. It simulates one joint at a time, which is fast enough to fit."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field, PositiveFloat

from so_bench.arrays import Bools, Floats
from so_bench.files import Schema
from so_bench.fit.links import body_terms, body_units
from so_bench.fit.tracks import Track, make_tracks
from so_bench.gate.trial import Trial
from so_bench.model import servo
from so_bench.model.parameters import Body, ServoModel, ServoParameters
from so_bench.model.records import write_parameters
from so_bench.recording.case import Case
from so_bench.rig.rig import Rig

_SURFACE_MARGIN_M = 0.004
_SET_OFF_RAD = np.radians(5)  # of the goal, which drags a joint from wherever friction held it
_LONGEST_WAIT = 0.3  # of a recording; a joint that rests for longer is judged at rest
_PROBE_KG = 1.0  # added to a rig, to find what a payload does to its loads


class Reference(Schema):
    """Each joint's servo and the links, as fitted to the rig's good runs."""

    law: Literal["pd", "bam", "firmware"]
    joints: dict[str, ServoParameters]
    body: Body = Body()
    # Only for recordings that do not state the servos' acceleration registers.
    ramp_rad_s2: dict[str, PositiveFloat] = Field(default_factory=dict)
    # Limits hold only for the samples that they were derived on, and cd66351 took them all.
    skips_first_rest: bool = False

    @staticmethod
    def of_model(model: ServoModel, rig: Rig) -> "Reference":
        joints = {name: model.for_joint(name) for name in rig.joint_names}
        body = model.body_for(rig.design)
        return Reference(law=model.law, joints=joints, body=body, skips_first_rest=True)

    def with_joint(self, name: str, parameters: ServoParameters) -> "Reference":
        return self.model_copy(update={"joints": self.joints | {name: parameters}})

    def tracks(self, trial: Trial) -> list[Track]:
        """A track for each joint, with one more body term: a payload added to the reference's."""
        # A fit leaves out a joint that does not follow, but a gate must judge it.
        case = replace(trial.case, recording=replace(trial.recording, stuck=()))
        tracks, terms = make_tracks(case, self.law, trial.judged), body_terms(trial.rig)
        if ("payload_kg", "") in terms:
            payloads = [each.load_changes[:, terms.index(("payload_kg", ""))] for each in tracks]
        else:
            loaded = trial.rig.model_copy(update={"payload_kg": trial.rig.payload_kg + _PROBE_KG})
            heavier = make_tracks(replace(case, rig=loaded), "bam", trial.judged)
            pairs = zip(heavier, tracks, strict=True)
            payloads = [(a.loads - b.loads)[:, :3] / _PROBE_KG for a, b in pairs]
        for k, payload in enumerate(payloads):
            changes = np.hstack([tracks[k].load_changes, payload[:, None].astype(np.float32)])
            weight = tracks[k].weight * (_has_set_off(trial, k) if self.skips_first_rest else 1)
            tracks[k] = replace(tracks[k], load_changes=changes, weight=weight)
        return self.without_contact(trial, tracks)

    def without_contact(self, trial: Trial, tracks: list[Track]) -> list[Track]:
        """Gives no weight to the samples in which the tool tip presses on the table."""
        if self.body.surface is None:
            return tracks
        # The simulated tip decides, so that faulty readings cannot pass for contact.
        height_m = trial.tool_tips_m(self.positions(trial, tracks))[:, 2]
        touching = height_m < self.body.surface.height_m + _SURFACE_MARGIN_M
        # Not `Track.without`, which re-seeds: that would hide the offset of a stuck joint.
        return [replace(track, weight=track.weight * ~touching) for track in tracks]

    def positions(self, trial: Trial, tracks: list[Track]) -> Floats:
        """The simulated angles in rad, as (samples, joints)."""
        return np.column_stack([self.simulate(track, trial.case)[:, 0] for track in tracks])

    def simulate(self, track: Track, case: Case) -> Floats:
        """Position, duty and current of `track`'s joint, as (samples, 3)."""
        return np.asarray(self.simulate_many(track, case, [self.joints[track.joint]], [0.0])[0])

    def simulate_many(
        self, track: Track, case: Case, servos: Sequence[ServoParameters], added_kg: Iterable[float]
    ) -> Floats:
        """The same for each of `servos`, with its added payload, as (servos, samples, 3)."""
        records = np.zeros(len(servos), servo.SERVO)
        model = case.model.without_network().model_copy(update={"law": self.law})
        write_parameters(records, servos, model)
        body = body_units(body_terms(case.rig), self.body)
        ramps = np.full(len(servos), self.ramp_rad_s2.get(track.joint, np.nan))
        return track.simulate_many(records, np.array([[*body, kg] for kg in added_kg]), ramps)


def _has_set_off(trial: Trial, joint: int) -> Bools:
    """Per sample. No model knows where friction held a joint when a recording began."""
    goal = trial.recording.goal[:, joint]
    first = int((np.abs(goal - goal[0]) > _SET_OFF_RAD).argmax())
    is_waiting = trial.sweep is None and first < _LONGEST_WAIT * len(goal)
    return np.arange(len(goal)) >= first * is_waiting
