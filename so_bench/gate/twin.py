"""A reference rig, run through a recording one joint at a time: fast enough to try hypotheses."""

from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field, PositiveFloat

from so_bench.arrays import Floats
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
_PROBE_KG = 1.0


class Reference(Schema):
    """The rig as it was when it was good."""

    law: Literal["pd", "bam", "firmware"]
    joints: dict[str, ServoParameters]
    body: Body = Body()
    # Only for recordings that do not state the servos' acceleration registers.
    ramp_rad_s2: dict[str, PositiveFloat] = Field(default_factory=dict)

    @staticmethod
    def of_model(model: ServoModel, rig: Rig) -> "Reference":
        joints = {name: model.for_joint(name) for name in rig.joint_names}
        return Reference(law=model.law, joints=joints, body=model.body_for(rig.design))


def twin_tracks(trial: Trial, reference: Reference) -> list[Track]:
    """A track per joint, whose last body term is the payload. Contact gets no weight."""
    tracks = make_tracks(trial.case, reference.law, trial.judged)
    terms = body_terms(trial.rig)
    if ("payload_kg", "") in terms:
        payloads = [each.load_changes[:, terms.index(("payload_kg", ""))] for each in tracks]
    else:
        loaded = trial.rig.model_copy(update={"payload_kg": trial.rig.payload_kg + _PROBE_KG})
        heavier = make_tracks(Case(trial.recording, loaded, trial.case.model), "bam", trial.judged)
        payloads = [
            (a.loads - b.loads)[:, :3] / _PROBE_KG for a, b in zip(heavier, tracks, strict=True)
        ]
    tracks = [
        replace(
            track,
            load_changes=np.concatenate(
                [track.load_changes, payload[:, None].astype(np.float32)], axis=1
            ),
        )
        for track, payload in zip(tracks, payloads, strict=True)
    ]
    return off_the_surface(trial, tracks, reference)


def off_the_surface(trial: Trial, tracks: list[Track], reference: Reference) -> list[Track]:
    """Where the tip presses on the table, the servos are not what holds it up."""
    if reference.body.surface is None:
        return tracks
    # By the simulated tip: a fault in the readings must not be able to excuse itself as contact.
    free = [simulate(track, trial.rig, trial.case.model, reference)[:, 0] for track in tracks]
    height_m = trial.tool_tips_m(np.column_stack(free))[:, 2]
    touching = height_m < reference.body.surface.height_m + _SURFACE_MARGIN_M
    # Nor is the simulation re-seeded there, since a stuck joint would then keep any offset.
    return [replace(track, weight=track.weight * ~touching) for track in tracks]


def simulate(
    track: Track, rig: Rig, model: ServoModel, reference: Reference, added_kg: float = 0.0
) -> Floats:
    """Position, duty and current of `track`'s joint."""
    record = np.zeros(1, servo.SERVO)
    law = model.model_copy(update={"law": reference.law})
    write_parameters(record, [reference.joints[track.joint]], law)
    body = np.append(body_units(body_terms(rig), reference.body), added_kg)
    return track.simulate(record, body, reference.ramp_rad_s2.get(track.joint))
