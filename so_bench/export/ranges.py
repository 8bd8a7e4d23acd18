"""The ranges to randomise over, as JSON, around the model's own gains and friction.

Those are converted term by term, and an exported MJCF has fitted values. So scale the MJCF's by
low / nominal to high / nominal. Use the factor of `kv` for `damping` too: both hold back-EMF there.
"""

import json

from so_bench.export.subject import Export, Subject
from so_bench.model.ranges import LINK_MASS, SUPPLY, Width, widths_of

RANGES_FORMAT = 1


def export(subject: Subject) -> Export:
    model, rig = subject.model, subject.rig
    joints = {}
    for name, servo in zip(rig.joint_names, subject.servos, strict=True):
        widths = widths_of(model, name)
        joints[name] = {
            "kp_nm_rad": _row(servo.kp, widths.kp),
            "kv_nm_s_rad": _row(servo.kv, widths.kv),
            "damping_nm_s_rad": _row(servo.damping, widths.damping),
            "frictionloss_nm": _row(servo.friction_nm, widths.friction),
            "armature_kg_m2": _row(servo.armature, widths.armature),
            "delay_s": _row(servo.delay_s, widths.delay),
        }
    factors = model.body_for(rig.design).link_mass
    content = {
        "format": RANGES_FORMAT,
        "ranges_of": model.name,
        "supply_v": _row(subject.supply_v, SUPPLY),
        "joints": joints,
        "link_mass_kg": {
            link.name: _row(link.mass_kg * factors.get(link.name, 1.0), LINK_MASS)
            for link in rig.description.links
            if link.hinge
        },
    }
    notes = (
        (
            "to randomise an exported MJCF, multiply its own values by a factor between low / "
            "nominal and high / nominal"
        ),
        "do not randomise the supply as well, since kp's range includes it",
    )
    return Export(json.dumps(content, indent=2) + "\n", notes)


def _row(nominal: float, width: Width) -> dict[str, float]:
    low, high = width.around(nominal)
    return {"nominal": nominal, "low": low, "high": high}
