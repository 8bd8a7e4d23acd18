"""Which servo may be probed."""

from so_bench.bus import registers as reg
from so_bench.doctor.examine import Examination
from so_bench.errors import BenchError
from so_bench.files import unknown
from so_bench.inspection.found_servo import FoundServo
from so_bench.rig.rig_file import find_name
from so_bench.state import Level

# The probe works in counts from wherever the shaft is, and reads every write back.
_HARMLESS_KINDS = (
    "uncalibrated",
    "calibration_mismatch",
    "lost_homing_offset",
    "other_baud",
    "lossy_bus",
)


def choose_servo(found: Examination, joint: str = "") -> FoundServo:
    """The only servo on the bus, or an arm's unloaded `joint`. Raises if it must not be moved."""
    rig = found.rig
    if not found.servos or found.scan.garbled:
        raise BenchError("no servo can be probed until the errors above are fixed")
    if joint and rig is not None:
        if (name := find_name(joint, rig.joint_names)) is None:
            raise BenchError(f"--joint: {unknown('joint', joint, rig.joint_names)}")
        joint = name
    if rig is not None and rig.falls_when_limp:
        unloaded = [j.name for j in rig.joints if not j.lifts and (j.is_gripper or j.turns_fully)]
        if joint not in unloaded:
            choices = "".join(f", or give --joint {name}" for name in unloaded)
            raise BenchError(
                "this is an assembled arm, and the probe needs a servo that carries no load. "
                f"Connect a loose servo alone{choices}"
            )
    elif len(found.scan.heard) > 1:
        raise BenchError(
            "several servos answer, and the probe cannot tell which of them carry a load. Connect "
            "one alone, or describe the arm with --rig"
        )
    chosen = [servo for servo in found.servos if not joint or servo.joint == joint]
    if not chosen:
        raise BenchError(f"{joint} does not answer, so it cannot be probed")
    servo = chosen[0]
    for finding in found.findings:
        is_own_error = finding.servo_id == servo.servo_id and finding.level == Level.ERROR
        if (
            is_own_error and finding.kind not in _HARMLESS_KINDS
        ) or finding.kind == "lone_arm_servo":
            raise BenchError(f"not probing, since {finding.text}. {finding.remedy}")
    if servo[reg.TORQUE_ENABLE]:
        raise BenchError(
            f"{servo.subject} has torque on, and may be holding something that the probe would "
            "drop. Support the rig and power-cycle it first"
        )
    return servo
