"""Whether the servos that answer are those that were surveyed. Device names can swap."""

from so_bench.bus import registers as reg
from so_bench.bus.bus import Bus
from so_bench.control.survey import Survey
from so_bench.errors import BenchError
from so_bench.rig.rig import Rig

# Servos have no serial number, but no two arms have the same calibration.
_MARKS = (reg.HOMING_OFFSET, reg.MIN_POSITION, reg.MAX_POSITION, reg.MODEL, reg.FIRMWARE_MINOR)


class OtherRigError(BenchError):
    """The port now leads to other servos."""


def find_differences(bus: Bus, rig: Rig, survey: Survey) -> list[str] | None:
    """Each register that is not as surveyed, or None if too little answers to tell."""
    ids = [joint.servo_id for joint in rig.joints]
    differences = []
    for register in _MARKS:
        found = bus.read_register(ids, register)
        if not (ids := list(found)):
            return None
        for joint, value in zip(rig.joints, survey.column(register), strict=True):
            if found.get(joint.servo_id, value) != value:
                differences.append(
                    f"{joint.name} has {register.name} {found[joint.servo_id]} "
                    f"(register {register.address}), and had {value}"
                )
    return differences
