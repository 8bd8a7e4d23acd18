"""The one physical unit that the virtual rig stands for: how it was built and calibrated.

Nothing here is random. Like a real unit, it differs from the shipped model the same way each day.
"""

import itertools
import math
from dataclasses import dataclass

from so_bench.bus import registers as reg
from so_bench.rig.calibration import Calibration
from so_bench.rig.joint_map import RAD_PER_COUNT, expected_joint_map
from so_bench.rig.rig import Rig
from so_bench.virtual.schedule import Schedule

_TURN = reg.COUNTS_PER_TURN
_HANGING_ENCODER = 2102  # counts; a horn's splines never land exactly on the middle
_WRAPPED_RANGE = (3, 4092)  # what LeRobot records for a joint that crosses the seam

# Homing offset, lowest and highest count of an SO arm, typical of published calibrations.
_CALIBRATION = (
    (-1412, 731, 3419),
    (872, 845, 3207),
    (1236, 921, 3131),
    (-655, 889, 3215),
    (1790, 0, 4095),
    (-1108, 2031, 3511),
)
_LEROBOT_SETTINGS = {reg.RETURN_DELAY: 0, reg.P_GAIN: 16, reg.MAX_ACCELERATION: 254}
_LEROBOT_GRIPPER = {reg.MAX_TORQUE: 500, reg.PROTECTION_CURRENT: 250, reg.OVERLOAD_THRESHOLD: 25}


@dataclass(frozen=True)
class Deviation:
    """How a joint differs from the shipped model: three ratios, and its play."""

    friction: float
    gain: float
    link_mass: float
    backlash_deg: float


_DEVIATIONS = (
    Deviation(friction=1.12, gain=0.95, link_mass=1.04, backlash_deg=0.5),
    Deviation(friction=0.91, gain=1.04, link_mass=1.06, backlash_deg=0.6),
    Deviation(friction=1.15, gain=0.93, link_mass=0.97, backlash_deg=0.7),
    Deviation(friction=0.88, gain=1.06, link_mass=1.05, backlash_deg=0.5),
    Deviation(friction=1.07, gain=0.97, link_mass=0.95, backlash_deg=0.4),
    Deviation(friction=0.94, gain=1.03, link_mass=1.03, backlash_deg=0.6),
)


@dataclass
class Assembly:
    """One servo in its place: encoder = encoder_at_zero + direction · angle / RAD_PER_COUNT."""

    encoder_at_zero: float  # counts, before the homing offset and not wrapped
    direction: int
    travel_rad: tuple[float, float]  # from hard stop to hard stop
    start_rad: float
    stored: dict[reg.Register, int]  # where its EEPROM differs from the factory's
    deviation: Deviation

    def to_encoder(self, angle_rad: float) -> float:
        return self.encoder_at_zero + self.direction * angle_rad / RAD_PER_COUNT

    def to_angle(self, encoder: float) -> float:
        return (encoder - self.encoder_at_zero) * self.direction * RAD_PER_COUNT


def assemble(rig: Rig, schedule: Schedule, factory_offset: int) -> list[Assembly]:
    """Each joint as it is found, given the faults in force at the start."""
    assemblies = [_pendulum(rig, factory_offset)] if rig.pendulum else _robot(rig, factory_offset)
    for index, (joint, assembly) in enumerate(zip(rig.joints, assemblies, strict=True)):
        if schedule.active("uncalibrated", index):
            assembly.stored = {}
        assembly.stored |= {reg.ID: joint.servo_id, reg.BAUD_CODE: reg.BAUD_RATES.index(rig.baud)}
        for fault in schedule.active("zero_offset", index):
            slip_rad = math.radians(fault.number("deg"))
            assembly.encoder_at_zero = assembly.to_encoder(slip_rad)
        for fault in schedule.active("seam", index):
            _move_seam(assembly, math.radians(fault.number("deg")), factory_offset)
        for fault in schedule.active("outside_limits", index):
            _rest_outside(assembly, math.radians(fault.number("deg")), factory_offset)
    return assemblies


def wrap_offset(counts: float) -> int:
    """`counts`, less whole turns, within the ±2047 that a homing offset can be."""
    return max((round(counts) + _TURN // 2) % _TURN - _TURN // 2, reg.HOMING_OFFSET.minimum)


def _pendulum(rig: Rig, factory_offset: int) -> Assembly:
    joint = rig.joints[0]
    stored_zero = rig.pendulum.zero_count if rig.pendulum else None
    encoder: float = _HANGING_ENCODER
    if stored_zero is not None:
        encoder = stored_zero + factory_offset - joint.sign * joint.trim_rad / RAD_PER_COUNT
    return Assembly(encoder, joint.sign, (-math.inf, math.inf), 0.0, {}, _DEVIATIONS[0])


def _robot(rig: Rig, factory_offset: int) -> list[Assembly]:
    """Calibrated by LeRobot, or else built from new servos to the zeros in the rig's file."""
    calibration = (rig.calibration or _own_calibration(rig)) if rig.uses_calibration else None
    joint_map = expected_joint_map(rig.model_copy(update={"calibration": calibration}))
    assert joint_map is not None
    assemblies = []
    for index, joint in enumerate(rig.joints):
        offset, stored = factory_offset, {}
        if calibration:
            entry = calibration.joints[index]
            offset = wrap_offset(entry.homing_offset)
            stored = _LEROBOT_SETTINGS | (_LEROBOT_GRIPPER if joint.is_gripper else {})
            stored |= {
                reg.HOMING_OFFSET: offset,
                reg.MIN_POSITION: entry.range_min,
                reg.MAX_POSITION: entry.range_max,
            }
        lower_rad, upper_rad = float(joint_map.lower_rad[index]), float(joint_map.upper_rad[index])
        assemblies.append(
            Assembly(
                encoder_at_zero=joint_map.zero_count[index] + offset,
                direction=joint_map.direction[index],
                travel_rad=(lower_rad, upper_rad),
                start_rad=min(max(joint.folded_rad, lower_rad), upper_rad),
                stored=stored,
                deviation=_DEVIATIONS[index % len(_DEVIATIONS)],
            )
        )
    return assemblies


def _own_calibration(rig: Rig) -> Calibration:
    entries = []
    for joint, typical in zip(rig.joints, itertools.cycle(_CALIBRATION)):
        offset, low, high = typical
        if rig.kind == "custom":  # from stop to stop, as the model has them
            low_rad, high_rad = rig.description.hinges[joint.name].range_rad
            half = min(round((high_rad - low_rad) / 2 / RAD_PER_COUNT), _TURN // 2 - 1)
            low, high = _TURN // 2 - half, _TURN // 2 + half
        entries.append(joint.calibrated(homing_offset=offset, range_min=low, range_max=high))
    return Calibration(origin="the virtual arm", joints=tuple(entries))


def _move_seam(assembly: Assembly, seam_rad: float, factory_offset: int) -> None:
    if reg.HOMING_OFFSET in assembly.stored:
        assembly.stored[reg.HOMING_OFFSET] = wrap_offset(assembly.to_encoder(seam_rad))
        assembly.stored[reg.MIN_POSITION], assembly.stored[reg.MAX_POSITION] = _WRAPPED_RANGE
    else:  # the horn went on at an unlucky angle
        assembly.encoder_at_zero += factory_offset - assembly.to_encoder(seam_rad)


def _rest_outside(assembly: Assembly, excess_rad: float, factory_offset: int) -> None:
    lower_rad, upper_rad = assembly.travel_rad
    if math.isinf(lower_rad):  # a servo taken from an arm, with that arm's limits still in it
        hanging = (assembly.encoder_at_zero - factory_offset) % _TURN
        assembly.stored[reg.MIN_POSITION] = min(round(hanging + excess_rad / RAD_PER_COUNT), 4094)
    elif assembly.start_rad - lower_rad < upper_rad - assembly.start_rad:
        assembly.start_rad = lower_rad - excess_rad
        assembly.travel_rad = (assembly.start_rad, upper_rad)
    else:
        assembly.start_rad = upper_rad + excess_rad
        assembly.travel_rad = (lower_rad, assembly.start_rad)
