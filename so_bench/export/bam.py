"""M6 parameters that `better-actuator-models` loads."""

import json

from so_bench.errors import BenchError
from so_bench.export.subject import Export, Subject
from so_bench.model.parameters import ServoModel, ServoParameters
from so_bench.state import Settings

_KEPT = ("kt", "resistance", "error_gain_ratio", "armature", "max_velocity", "command_delay")
_SHAPE = ("dtheta_stribeck", "alpha")


def export(subject: Subject) -> Export:
    model = subject.model
    if model.law == "pd":
        raise BenchError(f"{model.name} is a PD actuator, which BAM has no parameters for")
    parameters = model.for_joint(subject.joint)
    kept = {
        name: value for name, value in parameters if name in _KEPT + _SHAPE or "friction" in name
    }
    reduced = ServoModel(
        name=model.name, law="bam", supply_v=model.supply_v, servo=ServoParameters(**kept)
    )
    content = {"model": "m6", "actuator": "sts3215", "q_offset": 0.0}
    content |= {"R" if name == "resistance" else name: value for name, value in kept.items()}
    notes = [
        f"in BAM, set vin = {subject.supply_v:g} and kp = {subject.settings.p[0]}",
        "BAM 1.0.2 ignores command_delay, so it loses more accuracy than is measured here",
    ]
    if model.joints and not subject.joint:
        notes.append("exported the parameters that all joints share; --joint gives one joint's own")
    only_p = Settings.assumed(len(subject.rig.joints))._replace(p=subject.settings.p)  # as in BAM
    loss_deg = subject.loss_deg(subject.play(reduced, only_p))
    return Export(json.dumps(content, indent=2) + "\n", tuple(notes), loss_deg)
