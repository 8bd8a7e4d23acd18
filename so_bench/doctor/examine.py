"""The examination of one port, from the scan to the findings. It sends only read requests."""

import dataclasses
import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from statistics import mode
from typing import Any

from so_bench.bus import registers as reg
from so_bench.bus.bus import Bus
from so_bench.bus.port import Port
from so_bench.bus.source import Source
from so_bench.doctor.bus_checks import check_quality, check_scan, subject_of
from so_bench.doctor.calibration_checks import check_calibration
from so_bench.doctor.quality import Quality, latency_timer_ms, measure_quality
from so_bench.doctor.scan import Scan, scan_bus, switch_baud
from so_bench.inspection.findings import Finding, exit_code
from so_bench.inspection.found_servo import FoundServo, read_servo
from so_bench.inspection.health_checks import check_health
from so_bench.inspection.register_checks import check_settings
from so_bench.notes import Progress, no_progress
from so_bench.rig.encoder import MAX_COUNT
from so_bench.rig.joint_map import JointMap
from so_bench.rig.load import load_rig
from so_bench.rig.rig import Rig

USUAL_ARM = "so101"  # an SO-100 looks the same on the bus


@dataclass
class Examination:
    """What one port turned out to have behind it."""

    device: str
    source: Source | None  # None if there is no such device
    findings: list[Finding] = field(default_factory=list)
    scan: Scan = field(default_factory=Scan)
    rig: Rig | None = None
    is_rig_inferred: bool = False
    baud: int | None = None  # at which `servos` were read
    servos: list[FoundServo] = field(default_factory=list)
    joint_map: JointMap | None = None
    quality: Quality | None = None
    latency_timer_ms: int | None = None

    @property
    def exit_code(self) -> int:
        return exit_code(self.findings)

    def limits(self, servo: FoundServo) -> tuple[int, int]:
        """In counts: those that a run would keep to, or else the servo's own."""
        if self.joint_map is None or servo.joint is None:
            return servo.limits
        index = self.joint_map.names.index(servo.joint)
        return self.joint_map.min_count[index], self.joint_map.max_count[index]

    def angle_deg(self, servo: FoundServo, counts: int) -> float | None:
        if self.joint_map is None or servo.joint is None:
            return None
        index = self.joint_map.names.index(servo.joint)
        return math.degrees(self.joint_map.to_radians(counts)[index])

    def as_json(self) -> dict[str, Any]:
        quality = self.quality
        return {
            "port": self.device,
            "source": self.source,
            "rig": self.rig.name if self.rig else None,
            "rig_inferred": self.is_rig_inferred,
            "baud": self.baud,
            "latency_timer_ms": self.latency_timer_ms,
            "bus": quality and dataclasses.asdict(quality) | {"loss_rate": quality.loss_rate},
            "servos": [servo.as_json() for servo in self.servos],
            "findings": [finding.as_json() for finding in self.findings],
        }


def examine(
    port: Port, device: str, rig: Rig | None = None, progress: Progress = no_progress
) -> Examination:
    """`port` is open at the rate that the servos should have, and is left at the one they have."""
    wanted_baud = port.baud
    expected = [joint.servo_id for joint in (rig or load_rig(USUAL_ARM)).joints]
    scan = scan_bus(port, expected, rig is None, progress)
    found = Examination(device, port.source, scan=scan, rig=rig)
    found.latency_timer_ms = latency_timer_ms(device)
    if rig is None:
        found.rig = _infer_rig(scan.heard)
        found.is_rig_inferred = found.rig is not None
    found.findings += check_scan(scan, found.rig, wanted_baud)
    if scan.answering:
        found.baud = mode(scan.answering.values())
        switch_baud(port, found.baud)
        _examine_servos(port, found)
    found.findings.sort(key=lambda finding: -finding.level)
    return found


def lone_servo_rig(servo_id: int) -> Rig:
    """The shipped pendulum, with that ID."""
    rig = load_rig("pendulum")
    joint = rig.joints[0].model_copy(update={"servo_id": servo_id})
    return rig.model_copy(update={"joints": (joint,)})


def _infer_rig(ids: Collection[int]) -> Rig | None:
    if len(ids) == 1:
        return lone_servo_rig(*ids)
    arm = load_rig(USUAL_ARM)
    return arm if sum(joint.servo_id in ids for joint in arm.joints) > 1 else None


def _examine_servos(port: Port, found: Examination) -> None:
    bus, rig = Bus.over(port), found.rig
    ids = sorted(each for each, baud in found.scan.answering.items() if baud == found.baud)
    joints = {joint.servo_id: joint for joint in rig.joints} if rig else {}
    for servo_id in ids:
        if servo := read_servo(bus, servo_id, joints.get(servo_id)):
            found.servos.append(servo)
        else:
            subject = subject_of(servo_id, rig)
            text = f"{subject} answers too seldom for its settings to be read"
            found.findings.append(subject.finding("lossy_bus", text, fails=True))
    found.findings += check_health(found.servos)
    found.findings += check_settings(found.servos, rig, found.device)
    for servo in found.servos:
        found.findings += _check_leftovers(servo)
    if found.is_rig_inferred and len(found.scan.heard) == 1:
        found.findings += [
            servo.subject.finding(
                "lone_arm_servo",
                f"only servo {servo.servo_id} answers, but it is calibrated like a joint of an arm",
            )
            for servo in found.servos
            if servo.limits != (0, MAX_COUNT)
        ]
    by_joint = {servo.joint: servo for servo in found.servos}
    if rig is not None and all(name in by_joint for name in rig.joint_names):
        in_order = [by_joint[name] for name in rig.joint_names]
        found.joint_map, findings = check_calibration(rig, in_order, found.device)
        # A joint without its offset only seems to be outside its limits.
        unzeroed = {each.joint for each in found.findings if each.kind == "lost_homing_offset"}
        found.findings += [
            each for each in findings if each.kind != "outside_limits" or each.joint not in unzeroed
        ]
    found.quality = measure_quality(port, bus, ids)
    found.findings += check_quality(found.quality, found.latency_timer_ms, rig)


def _check_leftovers(servo: FoundServo) -> Iterator[Finding]:
    """Torque or an unlocked EEPROM that the last program left. A run deals with both."""
    if servo.variants and servo[reg.TORQUE_ENABLE]:
        yield servo.subject.finding("torque_on", f"{servo.subject} has torque on")
    if servo.variants and not servo[reg.LOCK]:
        yield servo.subject.finding("eeprom_unlocked", f"{servo.subject} has its EEPROM unlocked")
