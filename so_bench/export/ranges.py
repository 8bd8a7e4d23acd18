"""Ranges to randomise over in training: around the fitted nominal, never instead of it."""

import json
import math

from so_bench.export.subject import Export, Subject
from so_bench.model.parameters import Spread

RANGES_FORMAT = 1

_PUBLISHED = Spread()
# Shares. Damping and link mass are published for this servo; armature is our choice.
_DAMPING, _ARMATURE, _LINK_MASS = 0.2, 0.1, 0.08
_WIDEST = 0.9
_DEVIATIONS_90 = 1.645  # either way, to hold 90 % of rigs


def export(subject: Subject) -> Export:
    model, rig = subject.model, subject.rig
    joints = {}

    def varies(name: str) -> float:
        return _DEVIATIONS_90 * model.variation.get(name, 0.0)

    for name, servo in zip(rig.joint_names, subject.servos, strict=True):
        # A band also covers timing and the model's own faults, so `variation` is the better guide.
        spread = (
            _PUBLISHED if model.variation else model.spread.get(name, _PUBLISHED).or_published()
        )
        delay_s = max(spread.delay_s, varies("command_delay"))
        # kp goes with gain * kt / resistance, and kv with kt^2 / resistance.
        kp = math.hypot(
            varies("kt"), varies("resistance"), varies("error_gain_ratio"), varies("kp")
        )
        kv = math.hypot(2 * varies("kt"), varies("resistance"))
        joints[name] = {
            "kp_nm_rad": _around(servo.kp, spread.supply, factor=math.exp(kp)),
            "kv_nm_s_rad": _around(servo.kv, _DAMPING, factor=math.exp(kv)),
            "damping_nm_s_rad": _around(servo.damping, _DAMPING, by=varies("friction_viscous")),
            "frictionloss_nm": _around(
                servo.friction_nm, spread.friction, by=varies("friction_base")
            ),
            "armature_kg_m2": _around(
                servo.armature, _ARMATURE, factor=math.exp(varies("armature"))
            ),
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


def _around(nominal: float, share: float, factor: float = 1, by: float = 0) -> dict[str, float]:
    """The widest of three ranges: ± a share, × and ÷ a factor, and ± an amount."""
    share = min(share, _WIDEST)
    low = min(nominal * (1 - share), nominal / factor, nominal - by)
    high = max(nominal * (1 + share), nominal * factor, nominal + by)
    return {"nominal": nominal, "low": max(low, nominal * (1 - _WIDEST)), "high": high}
