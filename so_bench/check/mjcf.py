"""The ways in which published MJCF models of the SO-100 and SO-101 differ from the real arms."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

import mujoco

from so_bench.bus.servo_type import load_servo_type
from so_bench.check.mjcf_servos import Servo, find_servos, has_backlash
from so_bench.check.review import Finding
from so_bench.files import read_text
from so_bench.rig.directions import MIRRORED_FINDING, mirrored_joints
from so_bench.rig.load import load_rig
from so_bench.rig.model_file import open_model_file
from so_bench.rig.rig import Rig

_ROUNDING = 1.025  # 3 N·m is the 12 V servo's 30 kg·cm
_GRIPPER_SHARE = 0.5  # LeRobot's cap on the gripper's torque
# From BAM's fits: 2.3 at P = 4 on 7.4 V, and 37 at the factory's P = 32 on 12 V.
_STIFFNESS_NM_RAD = (1.5, 40.0)
_STIFF_FOR_7V4_NM_RAD = 13.0
_REAL_STIFFNESS = "at LeRobot's P = 16 a servo gives about 9 N·m/rad on 7.4 V and 18 on 12 V"
_LEAST_ARMATURE_KG_M2 = 0.006
_MAX_CREEP_DEG_S = 0.01
_MAX_OFF_CENTRE_DEG = 25
_LEADER_GEARS = (147, 191)


def check_mjcf(path: Path, rig: Rig | None = None) -> list[Finding]:
    """`rig` says what the joints are, by default an SO-101's. Those alike share one line."""
    rig = rig if rig and not rig.pendulum else load_rig("so101")
    with open_model_file(path) as spec:
        model = spec.compile()
        text = spec.to_xml()  # unused default classes do not survive compiling
    servos = find_servos(model, rig)
    if not servos:
        return [Finding("servos", "no hinge is driven, so there is no servo to check")]
    joints: dict[Finding, list[str]] = {}
    lerobot_checks = (_zero, _gripper) if rig.kind != "custom" else ()
    for check in (_torque, _gains, *lerobot_checks, _friction, _armature):
        for servo in servos:
            for finding in check(servo):
                joints.setdefault(finding, []).append(servo.name)
    findings = [
        finding._replace(text=f"{', '.join(names)}: {finding.text}")
        for finding, names in joints.items()
    ]
    findings += [
        *_directions(servos, rig),
        *_creep(servos),
        *_backlash(model, text),
        *_gearing(servos, path),
    ]
    return sorted(findings, key=lambda finding: not finding.is_problem)


def _torque(servo: Servo) -> Iterator[Finding]:
    limit_nm = servo.torque_limit_nm
    if limit_nm is None:
        yield Finding("torque", "no actuator, so torque and gain are unchecked", is_problem=False)
        return
    share = _GRIPPER_SHARE if servo.grips else 1.0
    small, large = load_servo_type("sts3215-7v4"), load_servo_type("sts3215-12v")
    if stated := servo.joint and servo.joint.servo:
        small = large = stated
    small_nm, large_nm = share * small.stall_torque_nm, share * large.stall_torque_nm
    if limit_nm <= small_nm * _ROUNDING:
        return
    found = "no torque limit" if math.isinf(limit_nm) else f"a torque limit of {limit_nm:.3g} N·m"
    is_problem = limit_nm > large_nm * _ROUNDING
    name = f"an {stated.name}" if stated else "the 7.4 V servo"
    if servo.grips:
        topic, fact = (
            "gripper_torque",
            f"LeRobot caps the gripper at 50 %: {small_nm:.3g} N·m on {name}",
        )
    else:
        topic = "torque"
        fact = (
            f"{name} stalls at {small_nm:g} N·m and holds {small.continuous_torque_nm:g} N·m "
            "continuously"
        )
    other = "" if stated else f", or to ±{large_nm:.3g} for the 12 V servo"
    yield Finding(
        topic, f"{found}, but {fact}. Set forcerange to ±{small_nm:.3g}{other}", is_problem
    )


def _gains(servo: Servo) -> Iterator[Finding]:
    stiffness, (least, most) = servo.stiffness_nm_rad, _STIFFNESS_NM_RAD
    if stiffness is None:
        return
    if not least <= stiffness <= most:
        text = f"kp is {stiffness:g} N·m/rad, but {_REAL_STIFFNESS}. Set kp to one of those"
        yield Finding("gains", text)
    elif stiffness > _STIFF_FOR_7V4_NM_RAD:
        text = f"kp is {stiffness:g} N·m/rad; {_REAL_STIFFNESS}. Lower it for a 7.4 V arm"
        yield Finding("gains", text, is_problem=False)


def _zero(servo: Servo) -> Iterator[Finding]:
    if servo.joint and not (servo.grips or servo.joint.turns_fully) and servo.range_rad:
        middle_deg = math.degrees(sum(servo.range_rad) / 2)
        if abs(middle_deg) > _MAX_OFF_CENTRE_DEG:
            yield Finding(
                "zero",
                f"its range is centred on {middle_deg:.0f}°, as with the old zero (the arm "
                "stretched out), but LeRobot's zero is mid-range. Start from "
                "so101_new_calib.xml, whose lift and elbow zeros are 90° from the old ones",
            )


def _gripper(servo: Servo) -> Iterator[Finding]:
    if not servo.grips or servo.range_rad is None:
        return
    low_deg, high_deg = map(math.degrees, servo.range_rad)
    widest = max(map(abs, (*servo.range_rad, *(servo.command_range or ()))))
    if widest > math.tau * servo.gear:
        text = (
            f"its range or ctrlrange reaches {widest:g}, like LeRobot's 0-100, but MuJoCo takes "
            "radians. Use -0.175 to 1.745, and convert LeRobot's values"
        )
        yield Finding("gripper_range", text)
    else:
        text = (
            f"a hinge of {low_deg:.0f}° to {high_deg:.0f}°, where LeRobot counts 0 (closed) to 100 "
            f"over about 130°. Convert with angle = {low_deg:.0f}° + 1.3° · value"
        )
        yield Finding("gripper_range", text, is_problem=False)


def _friction(servo: Servo) -> Iterator[Finding]:
    if servo.friction_nm == 0:
        yield Finding(
            "friction",
            "no frictionloss, but a real servo's gears have 0.05-0.2 N·m of friction. Set "
            "frictionloss, unless your controller sets it at run time",
            is_problem=servo.stiffness_nm_rad is not None,
        )


def _armature(servo: Servo) -> Iterator[Finding]:
    if servo.armature_kg_m2 < _LEAST_ARMATURE_KG_M2:
        yield Finding(
            "armature",
            f"armature is {servo.armature_kg_m2:g} kg·m², but a real servo's geared rotor has "
            '0.02-0.03 kg·m², more than most links. Set armature="0.028"',
        )


def _directions(servos: list[Servo], rig: Rig) -> Iterator[Finding]:
    arms: list[dict[str, Servo]] = [{}]
    for servo in servos:  # A scene lists one arm after another.
        if servo.joint is rig.joints[0]:
            arms.append({})
        if servo.joint:
            arms[-1].setdefault(servo.joint.name, servo)
    names = [
        arm[joint].name
        for arm in arms
        for joint in mirrored_joints({joint: servo.axis for joint, servo in arm.items()})
    ]
    if names:
        yield Finding("direction", f"{', '.join(names)}: {MIRRORED_FINDING}")


def _creep(servos: list[Servo]) -> Iterator[Finding]:
    speeds_deg_s = {servo.name: math.degrees(servo.creep_rad_s) for servo in servos}
    if creeping := [name for name, speed in speeds_deg_s.items() if speed > _MAX_CREEP_DEG_S]:
        yield Finding(
            "creep",
            f"{', '.join(creeping)}: MuJoCo's friction is soft, so a joint that should stand "
            f"still creeps at up to {max(speeds_deg_s.values()):.2g}°/s. "
            'Set solimpfriction="0.9999 0.9999 0.001" and solreffriction="0.004 1" on the joints',
        )


def _backlash(model: mujoco.MjModel, text: str) -> Iterator[Finding]:
    if has_backlash(model):
        return
    found = "no joint has backlash"
    if declared := re.search(r'<default class="([^"]*backlash[^"]*)', text, re.IGNORECASE):
        found = f"the class {declared[1]!r} is declared but never used"
    yield Finding(
        "backlash",
        f"{found}; real servos have about 1°. To simulate it, use so_bench.scene.Servos",
        is_problem=False,  # a position actuator does not see a second hinge, as an encoder would
    )


def _gearing(servos: list[Servo], path: Path) -> Iterator[Finding]:
    title = re.search(r"<mujoco[^>]*>", read_text(path, 2**16, head=True))
    names = f"{path.name} {title[0] if title else ''}".lower()
    is_named_leader = "leader" in names and "follower" not in names
    if is_named_leader or any(round(servo.gear) in _LEADER_GEARS for servo in servos):
        yield Finding(
            "gearing",
            "this seems to be a leader arm, going by its "
            f"{'name' if is_named_leader else 'gears'}. The SO-101 leader mixes 1:191, 1:345 and "
            "1:147, and every published fit is of the follower's 1:345. Use this model for "
            "kinematics only",
        )
