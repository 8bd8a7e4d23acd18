"""Ranges to randomise over in training: around the fitted nominal, never instead of it."""

import json

from so_bench.export.subject import Export, Subject
from so_bench.model.parameters import Spread

RANGES_FORMAT = 1

_PUBLISHED = Spread()
# Shares. Damping and link mass are published for this servo; armature is our choice.
_DAMPING, _ARMATURE, _LINK_MASS = 0.2, 0.1, 0.08
_WIDEST = 0.9


def export(subject: Subject) -> Export:
    model, rig = subject.model, subject.rig
    joints = {}
    for name, servo in zip(rig.joint_names, subject.servos, strict=True):
        spread = model.spread.get(name, _PUBLISHED).or_published()
        delay_s = spread.delay_s
        joints[name] = {
            "kp_nm_rad": _around(servo.kp, spread.supply),
            "kv_nm_s_rad": _around(servo.kv, _DAMPING),
            "damping_nm_s_rad": _around(servo.damping, _DAMPING),
            "frictionloss_nm": _around(servo.friction_nm, spread.friction),
            "armature_kg_m2": _around(servo.armature, _ARMATURE),
            "delay_s": {
                "nominal": servo.delay_s,
                "low": max(servo.delay_s - delay_s, 0),
                "high": servo.delay_s + delay_s,
            },
        }
    factors = model.body_for(rig.design).link_mass
    content = {
        "format": RANGES_FORMAT,
        "ranges_of": model.name,
        "supply_v": _around(subject.supply_v, _PUBLISHED.supply),
        "joints": joints,
        "link_mass_kg": {
            link.name: _around(link.mass_kg * factors.get(link.name, 1.0), _LINK_MASS)
            for link in rig.description.links
            if link.hinge
        },
    }
    notes = (
        "the nominal values are those of the MJCF export; kp already covers the supply's range",
    )
    return Export(json.dumps(content, indent=2) + "\n", notes)


def _around(nominal: float, share: float) -> dict[str, float]:
    share = min(share, _WIDEST)
    return {"nominal": nominal, "low": nominal * (1 - share), "high": nominal * (1 + share)}
