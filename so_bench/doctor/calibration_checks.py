"""Findings on the servos' calibration, on the calibration file, and on where the joints rest."""

import math
from collections.abc import Iterator, Sequence

from so_bench.bus import registers as reg
from so_bench.control.survey import MAX_OUTSIDE_LIMITS_RAD, calibration_in
from so_bench.errors import BenchError
from so_bench.inspection.findings import WHOLE, Finding
from so_bench.inspection.found_servo import FoundServo
from so_bench.rig.calibration import Calibration
from so_bench.rig.encoder import RAD_PER_COUNT
from so_bench.rig.joint_map import JointMap, calibrate_command, resolve_joint_map
from so_bench.rig.rig import Rig
from so_bench.rig.travel import WRAPPED_TRAVEL_DEG, find_doubt, find_fault

_NOTABLE_EXCESS_RAD = math.radians(0.5)


def check_calibration(
    rig: Rig, servos: Sequence[FoundServo], port: str
) -> tuple[JointMap | None, list[Finding]]:
    """`servos` are all of the rig's, in its order. The map is the one that a run would use."""
    stored = calibration_in([servo.table for servo in servos])
    command = calibrate_command(rig, port)
    findings: list[Finding] = []
    if rig.uses_calibration and not (rig.calibration and rig.calibration.is_old_format):
        findings += _check_arm(rig, Calibration.from_servos(rig, *stored), servos, command)
    # Whole turns have a finding of their own.
    counts = [servo.reading.position % reg.COUNTS_PER_TURN for servo in servos]
    try:
        joint_map = resolve_joint_map(rig, stored[0], stored[1], stored[2], counts, port=port)
    except BenchError as refusal:
        if all(each.kind == "doubtful_calibration" for each in findings):
            findings.append(_refusal_finding(rig, servos[0], str(refusal), command))
        return None, findings
    limits = zip(joint_map.min_count, joint_map.max_count, strict=True)
    for servo, count, (lowest, highest) in zip(servos, counts, limits, strict=True):
        excess_rad = max(lowest - count, count - highest) * RAD_PER_COUNT
        if excess_rad > _NOTABLE_EXCESS_RAD:
            text = (
                f"{servo.subject} rests {math.degrees(excess_rad):.1f}° outside its limits, and "
                "would move that far as soon as it got torque"
            )
            fails = excess_rad > MAX_OUTSIDE_LIMITS_RAD
            findings.append(servo.subject.finding("outside_limits", text, fails=fails))
    return joint_map, findings


def _check_arm(
    rig: Rig, stored: Calibration, servos: Sequence[FoundServo], command: str
) -> Iterator[Finding]:
    if all(entry.is_unlimited for entry in stored.joints):
        text = "the arm is not calibrated: its servos hold no limits, so their zeros are unknown"
        yield WHOLE.finding("uncalibrated", text, calibrate=command)
        return
    for entry, servo in zip(stored.joints, servos, strict=True):
        subject = servo.subject
        if (fault := find_fault(entry)) and entry.is_unlimited:
            text = f"{subject} is not calibrated: it holds no position limits, like a new servo"
            yield subject.finding("uncalibrated", text, calibrate=command)
        elif fault:
            is_wrapped = entry.travel_deg > WRAPPED_TRAVEL_DEG
            kind = "wrapped_calibration" if is_wrapped else "bad_calibration"
            yield subject.finding(kind, f"{subject}: {fault}", calibrate=command)
        elif doubt := find_doubt(entry):
            yield subject.finding("doubtful_calibration", f"{subject}: {doubt}", calibrate=command)
        if (file := rig.calibration) and (rows := entry.differences(file.joint(entry.name))):
            listed = ", ".join(f"{key} {own} (the file has {filed})" for key, own, filed in rows)
            text = f"{subject} disagrees with {file.origin}: {listed}"
            yield subject.finding("calibration_mismatch", text, calibrate=command)


def _refusal_finding(rig: Rig, first: FoundServo, refusal: str, command: str) -> Finding:
    """Whatever else would stop a run, so that the doctor never passes a rig that a run refuses."""
    problem = refusal.partition(". ")[0]
    if not rig.uses_calibration:
        return first.subject.finding("outside_limits", problem, fails=True)
    kind = "calibration_mismatch" if rig.calibration else "bad_calibration"
    return WHOLE.finding(kind, problem, calibrate=command)
