"""Compares each servo's registers with what is expected, and with the other servos'.

The doctor, the survey before a run and the tap all use this. Nothing here touches the bus.
"""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence

from so_bench.bus import registers as reg
from so_bench.bus.registers import Phase
from so_bench.bus.servo_type import shipped_servo_types, variants_of
from so_bench.inspection.expected_settings import EXPECTED_SETTINGS, Expected
from so_bench.inspection.findings import WHOLE, Finding
from so_bench.inspection.found_servo import FoundServo
from so_bench.rig.joint_map import calibrate_command
from so_bench.rig.rig import Rig
from so_bench.rig.travel import LEADER_TRIGGER_BELOW_DEG

_USUAL_PHASE = int(Phase.FINE_VELOCITY | Phase.ZERO_VELOCITY_IS_MAXIMUM)
_REVERSALS = int(Phase.MOTOR_REVERSED | Phase.ENCODER_REVERSED)
_OTHER_PHASE_BITS = 0xFF ^ sum(flag.value for flag in Phase)  # they configure the motor's bridge
_FOLLOWER_GRIPPER = {reg.MAX_TORQUE: 500, reg.PROTECTION_CURRENT: 250, reg.OVERLOAD_THRESHOLD: 25}
_LEADER_RAMP_AND_GAIN = (254, 32)  # LeRobot's and the factory's
_NO_LIMITS = (0, reg.COUNTS_PER_TURN - 1)


def check_settings(
    servos: Sequence[FoundServo], rig: Rig | None, port: str = "PORT"
) -> Iterator[Finding]:
    """`servos` are whichever answered. `port` completes suggested commands."""
    for servo in servos:
        yield from _check_type(servo)
    known = [servo for servo in servos if servo.variants]  # others' registers may differ
    by_model: dict[int, list[FoundServo]] = {}  # and only servos of one model are compared
    for servo in known:
        by_model.setdefault(servo[reg.MODEL], []).append(servo)
    yield from _check_firmware(known)
    for servo in known:
        yield from _check_mode(servo)
        yield from _check_phase(servo, by_model[servo[reg.MODEL]])
        yield from _check_factory_area(servo)
    if rig is not None and rig.uses_calibration:
        yield from _check_homing_offsets([each for each in known if each.joint], rig, port)
    if rig is not None and rig.family == "arm":
        yield from _check_for_a_leader([s for s in known if s.rig_joint and s.rig_joint.is_gripper])
    for expected, alike in itertools.product(EXPECTED_SETTINGS, by_model.values()):
        compared = [servo for servo in alike if not _is_excused(servo, expected)]
        yield from _check_setting(expected, compared)


def _check_type(servo: FoundServo) -> Iterator[Finding]:
    subject, stated, by_number = servo.subject, servo.stated, variants_of(servo[reg.MODEL])
    found = f"{subject} is model {servo[reg.MODEL]} (register 3)"
    found += f", an {by_number[0].part}" if by_number else ""
    if not servo.variants:
        wanted = [stated] if stated else shipped_servo_types().values()
        parts = " or ".join(sorted({f"an {each.part} ({each.model_number})" for each in wanted}))
        text = f"{found}, not {parts}" + (" as the rig states" if stated else "")
        yield subject.finding("wrong_model", text, register=reg.MODEL)
    elif stated is None and not by_number[0].usual:
        name = servo.servo_type.name
        yield subject.finding("unstated_model", found, register=reg.MODEL, name=name)
    elif stated is not None:
        for other in by_number:
            if other.rated_v != stated.rated_v and other.factory_limits_v == servo.accepted_v:
                text = (
                    f"{subject} has the voltage limits of a new {other.rated_v:g} V servo "
                    f"(register 14), but the rig states {stated.name}"
                )
                yield subject.finding("wrong_variant", text, register=reg.MAX_VOLTAGE)


def _check_firmware(servos: Sequence[FoundServo]) -> Iterator[Finding]:
    owners: dict[str, list[str]] = {}
    for servo in servos:
        owners.setdefault(servo.firmware, []).append(str(servo.servo_id))
    if len(owners) > 1:
        versions = "; ".join(f"{version} on ID {', '.join(ids)}" for version, ids in owners.items())
        yield WHOLE.finding("mixed_firmware", f"mixed firmware may garble replies: {versions}")


def _check_mode(servo: FoundServo) -> Iterator[Finding]:
    subject, position = servo.subject, servo.reading.position
    if mode := servo[reg.MODE]:
        text = f"{subject} is in mode {mode}, not position control"
        yield subject.finding("wrong_mode", text, register=reg.MODE)
    is_turns_out = not 0 <= position < reg.COUNTS_PER_TURN
    if is_turns_out or servo[reg.PHASE] & Phase.MULTI_TURN:
        text = f"{subject} is set to count whole turns, and its position reads {position} counts"
        yield subject.finding("multi_turn", text, fails=is_turns_out, register=reg.PHASE)


def _check_phase(servo: FoundServo, servos: Sequence[FoundServo]) -> Iterator[Finding]:
    phase = servo[reg.PHASE]
    reversed_bits = phase & _REVERSALS
    runs_away = reversed_bits not in (0, _REVERSALS)
    if runs_away:
        effect = "its motor and encoder turn opposite ways, so it would run away from its goal"
    elif reversed_bits:
        effect = "it turns the other way from a new servo"
    elif phase & _USUAL_PHASE != _USUAL_PHASE:
        effect = "it may not move, or misreport its speed"
    elif phase & _OTHER_PHASE_BITS and any(
        not other[reg.PHASE] & _OTHER_PHASE_BITS for other in servos
    ):
        effect = "it drives its motor differently from the other servos"
    else:
        return
    text = f"{servo.subject} has Phase {phase} (register 18), not {_USUAL_PHASE}: {effect}"
    yield servo.subject.finding("odd_phase", text, fails=runs_away, register=reg.PHASE)


def _check_homing_offsets(servos: Sequence[FoundServo], rig: Rig, port: str) -> Iterator[Finding]:
    """Calibrating lands on a factory offset once in 2000 joints. A file can vouch for those."""
    file = rig.calibration
    if (file and file.is_old_format) or all(servo.limits == _NO_LIMITS for servo in servos):
        return
    for servo in servos:
        offset = servo[reg.HOMING_OFFSET]
        filed = file.joint(str(servo.joint)).homing_offset if file else None
        # LeRobot gives no limits to a joint that turns fully. Any other such is uncalibrated.
        turns_fully = servo.rig_joint and servo.rig_joint.turns_fully
        is_calibrated = servo.limits != _NO_LIMITS or turns_fully
        if is_calibrated and offset in reg.FACTORY_HOMING_OFFSETS and offset != filed:
            text = (
                f"{servo.subject} has homing offset {offset} (register 31) like a new servo, "
                + (f"where the file has {filed}" if file else "though the arm is calibrated")
                + (
                    ". If the offset was lost, as in a firmware update, the joint's zero and "
                    "limits are wrong, and it would be driven into its end stop"
                )
            )
            yield servo.subject.finding(
                "lost_homing_offset",
                text,
                register=reg.HOMING_OFFSET,
                calibrate=calibrate_command(rig, port),
            )


def _check_for_a_leader(grippers: Sequence[FoundServo]) -> Iterator[Finding]:
    """LeRobot raises register 85 on either arm, but sets gains and limits only on a follower."""
    for servo in grippers:
        if servo.limits == _NO_LIMITS or any(servo[r] == v for r, v in _FOLLOWER_GRIPPER.items()):
            continue
        lowest, highest = servo.limits
        travel_deg = (highest - lowest) * 360 / reg.COUNTS_PER_TURN
        if travel_deg < LEADER_TRIGGER_BELOW_DEG:
            sign = f"it travels {travel_deg:.0f}° like a trigger, where a jaw travels about 130°"
        elif (servo[reg.MAX_ACCELERATION], servo[reg.P_GAIN]) == _LEADER_RAMP_AND_GAIN:
            sign = "it has a new servo's P gain although LeRobot has connected to it"
        else:
            continue
        text = (
            f"this may be a leader arm: {servo.subject} lacks the limits that LeRobot gives a "
            f"follower's gripper (registers 16, 28 and 36), and {sign}"
        )
        yield servo.subject.finding("leader_arm", text)


def _check_factory_area(servo: FoundServo) -> Iterator[Finding]:
    if not servo.has_factory_settings:
        text = (
            f"{servo.subject} does not report registers 80-86, so its limits on speed and "
            "acceleration are unknown, and predictions for it may be off"
        )
        yield servo.subject.finding("no_factory_settings", text)


def _is_excused(servo: FoundServo, expected: Expected) -> bool:
    """Some joints differ from the rest by design, and a new servo until it is calibrated."""
    if expected.register.address in reg.FACTORY_ADDRESSES and not servo.has_factory_settings:
        return True
    value = servo[expected.register]
    is_new = servo.limits == _NO_LIMITS and servo[reg.HOMING_OFFSET] in reg.FACTORY_HOMING_OFFSETS
    if is_new and expected.is_certain and value in expected.usual:
        return True
    return value in expected.common_on(servo.rig_joint)


def _check_setting(expected: Expected, servos: Sequence[FoundServo]) -> Iterator[Finding]:
    register = expected.register
    counts = Counter(servo[register] for servo in servos)
    if len(counts) == 1 and not expected.is_certain:
        return
    # The usual value that most servos have, unless the factory's is in doubt.
    candidates = expected.usual if expected.is_certain else (*expected.usual, *counts)
    wanted = max(candidates, key=lambda value: counts[value])
    for servo in servos:
        value = servo[register]
        if value == wanted or (expected.varies and value in expected.usual):
            continue
        if register == reg.TORQUE_LIMIT and value == servo[reg.MAX_TORQUE] != 0:
            continue  # a copy of that register, which has a finding of its own
        usual = f"other servos have {wanted}" if counts[wanted] else f"{wanted} is usual"
        text = (
            f"{servo.subject} has {register.name} {value} (register {register.address}), but "
            f"{usual}. This setting {expected.effect}"
        )
        if value in expected.unusable:
            text += ", and with this value the joint cannot follow its goals"
        step = f"set register {register.address} to {wanted} with Feetech's FD tool"
        if register.address in reg.RAM_ADDRESSES:
            step = "support the rig and power-cycle the servos, which resets it"
        elif own := expected.common_on(servo.rig_joint):
            step += f", or to {own[0]}, which is common on this joint"
        yield servo.subject.finding(
            "odd_setting", text, fails=value in expected.unusable, register=register, step=step
        )
