"""Reads the servos before anything moves, and refuses a rig that is not fit to. Writes nothing."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from so_bench.arrays import Bools, Floats
from so_bench.bus import registers as reg
from so_bench.bus.bus import Bus
from so_bench.bus.registers import Register, Status
from so_bench.bus.servo_type import ServoType, identify
from so_bench.bus.telemetry import Telemetry, median_reading
from so_bench.control.journal import Journal
from so_bench.errors import BenchError
from so_bench.inspection.findings import Finding, summarise
from so_bench.inspection.found_servo import FoundServo, found_servos
from so_bench.inspection.health_checks import check_health
from so_bench.inspection.register_checks import check_settings
from so_bench.rig.joint_map import JointMap, resolve_joint_map
from so_bench.rig.rig import Rig
from so_bench.rig.stored import check_unit
from so_bench.rig.unit import marks_of
from so_bench.state import NS_PER_S, Level, Settings

SETTING_REGISTERS = dict(
    zip(
        Settings._fields,
        (
            *(reg.P_GAIN, reg.I_GAIN, reg.D_GAIN),
            *(reg.ACCELERATION, reg.MAX_ACCELERATION, reg.ACCELERATION_MULTIPLIER),
            *(reg.GOAL_VELOCITY, reg.TORQUE_LIMIT, reg.DEAD_BAND_CW, reg.STARTUP_FORCE),
        ),
        strict=True,
    )
)
MAX_OUTSIDE_LIMITS_RAD = math.radians(10)

_ARM_IDS = range(1, 7)
_QUESTION_KINDS = ("unsure_variant", "leader_arm")
_SAMPLES = 7
_HANGING_DUTY = 0.05


@dataclass(frozen=True)
class Survey:
    """A rig as found. Arrays are per joint."""

    tables: tuple[bytes, ...]  # addresses 0-86
    joint_map: JointMap
    settings: Settings
    position_rad: Floats
    torque_enabled: Bools
    temperature_c: Floats
    supply_v: float
    journal: Journal
    warnings: tuple[str, ...]
    read_s: float = 0.0  # the quickest that one tick's read came back
    questions: tuple[str, ...] = ()  # doubts that only the user can settle, before anything moves

    def check_rate(self, rate_hz: float) -> None:
        """Refuse a rate that this bus cannot hold: every motion would play slower than written."""
        if self.read_s * rate_hz > 1:
            raise BenchError(
                f"reading the servos takes {1000 * self.read_s:.1f} ms, too long for {rate_hz:g} "
                f"Hz. Use --rate {int(0.8 / self.read_s)} or less; `so-bench doctor` shows "
                "whether the adapter can be made faster"
            )

    def column(self, register: Register) -> tuple[int, ...]:
        return _column(self.tables, register)

    def servo_types(self, rig: Rig) -> tuple[ServoType, ...]:
        """What each joint's servo is taken for."""
        rows = zip(self.tables, rig.joints, strict=True)
        return tuple(identify(table, joint.servo, self.supply_v) for table, joint in rows)

    def max_current_a(self, rig: Rig) -> list[float]:
        """Each type's limit, or less where the firmware is set to drop torque before that."""
        rows = zip(self.servo_types(rig), self.column(reg.PROTECTION_CURRENT), strict=True)
        return [
            min(each.max_current_a, units * reg.AMPS_PER_CURRENT_UNIT or math.inf)
            for each, units in rows
        ]


def take_survey(bus: Bus, rig: Rig, port: str | None = None, *, in_arm: bool = False) -> Survey:
    """`port` names the journal on disk; without it, nothing is kept between runs.

    `in_arm` allows a rig of one servo to be part of an arm.
    """
    if bus.source != "virtual" and (refusal := rig.hardware_refusal()):
        raise BenchError(refusal)
    tables = read_tables(bus, rig, port)
    if rig.pendulum is not None and not in_arm:
        _refuse_an_arm(bus, rig)
    readings, read_s = _typical_readings(bus, rig)
    calibration = calibration_in(tables)
    journal = Journal(port, calibration)
    _forget_overwritten(journal, tables)
    restored = [_restored(table, journal, k) for k, table in enumerate(tables)]
    warnings, questions = _judge(found_servos(rig, restored, readings), rig, port or "PORT")
    torque_enabled = np.array(_column(tables, reg.TORQUE_ENABLE)) == 1
    counts = [reading.position for reading in readings]
    rest_counts = journal.entry.rest_counts if torque_enabled.any() else None
    if rest_counts is None and torque_enabled.any():
        warnings += _held_by_a_stranger(rig, readings)
    if journal.entry.original or rest_counts:
        warnings.append(
            "an earlier run did not end cleanly; this run will restore the servos' settings and "
            "the rest pose"
        )
    offsets, lowest, highest = calibration
    joint_map = resolve_joint_map(
        rig, offsets, lowest, highest, rest_counts or counts, port=port or "PORT"
    )
    position_rad = joint_map.to_radians(counts)
    warnings += outside_limits(joint_map, position_rad)
    return Survey(
        tables=tables,
        joint_map=joint_map,
        settings=settings_in(tables),
        position_rad=position_rad,
        torque_enabled=torque_enabled,
        temperature_c=np.array([reading.temperature_c for reading in readings], dtype=float),
        supply_v=statistics.median(reading.voltage_v for reading in readings),
        journal=journal,
        warnings=tuple(warnings),
        read_s=read_s,
        questions=tuple(questions),
    )


def outside_limits(joint_map: JointMap, position_rad: Floats) -> list[str]:
    """Warn of joints that the first goal will move, and refuse if one would jump far."""
    inside = np.clip(position_rad, joint_map.lower_rad, joint_map.upper_rad)
    warnings = []
    for name, beyond in zip(joint_map.names, np.abs(position_rad - inside), strict=True):
        text = f"{name} rests {math.degrees(beyond):.1f}° outside its limits"
        if beyond > MAX_OUTSIDE_LIMITS_RAD:
            raise BenchError(
                f"{text}, and would jump to the limit when it gets torque. Move it towards the "
                "middle of its travel by hand. If it is there already, calibrate again"
            )
        if beyond > math.radians(0.5):
            warnings.append(f"{text}, and will move that far as soon as it gets torque")
    return warnings


def settings_in(tables: Sequence[bytes]) -> Settings:
    return Settings(*(tuple(map(abs, _column(tables, r))) for r in SETTING_REGISTERS.values()))


def calibration_in(tables: Sequence[bytes]) -> list[tuple[int, ...]]:
    """The servos' homing offsets, lower limits and upper limits, in counts."""
    return [_column(tables, r) for r in (reg.HOMING_OFFSET, reg.MIN_POSITION, reg.MAX_POSITION)]


def _column(tables: Sequence[bytes], register: Register) -> tuple[int, ...]:
    return tuple(register.read_from(table) for table in tables)


def read_tables(bus: Bus, rig: Rig, port: str | None = None) -> tuple[bytes, ...]:
    """Each joint's registers. Raises if a servo does not answer, or is not the stored rig's."""
    tables = [bus.read_table(joint.servo_id) for joint in rig.joints]
    silent = [joint for joint, table in zip(rig.joints, tables, strict=True) if table is None]
    if len(silent) == len(tables):
        raise BenchError(
            "no servo answers. Check the servos' power supply (USB alone is not enough) and the "
            "cable to the first one; `so-bench doctor` scans other baud rates and IDs"
        )
    if silent:
        names = ", ".join(f"{joint.name} (servo {joint.servo_id})" for joint in silent)
        raise BenchError(
            f"no answer from {names}. Check the cable into {silent[0].name}; "
            "`so-bench doctor` looks for wrong and duplicate IDs"
        )
    found = tuple(table for table in tables if table is not None)
    marks = marks_of(rig.joint_names, found)
    check_unit(rig, marks, port or "PORT", is_virtual=bus.source == "virtual")
    return found


def _refuse_an_arm(bus: Bus, rig: Rig) -> None:
    """A pendulum's sweep would swing one joint of it, with no check for collisions."""
    own = rig.joints[0].servo_id
    if others := bus.read_register([each for each in _ARM_IDS if each != own], reg.ID, tries=2):
        raise BenchError(
            f"the rig is a pendulum on servo {own}, but other servos answer too (ID "
            f"{', '.join(map(str, others))}), as in an arm. For an arm give --rig so101 or so100; "
            "for a pendulum, unplug the other servos"
        )


def _typical_readings(bus: Bus, rig: Rig) -> tuple[list[Telemetry], float]:
    """The median of several readings, since single ones glitch, and the shortest read in s."""
    ids = [joint.servo_id for joint in rig.joints]
    samples, times_ns = [], []
    for _ in range(_SAMPLES):
        samples.append(bus.read_telemetry(ids))
        times_ns.append(bus.last_request_ns)
    typical = []
    for joint in rig.joints:
        own = [sample[joint.servo_id] for sample in samples if joint.servo_id in sample]
        if len(own) <= _SAMPLES // 3:
            raise BenchError(
                f"{joint.name} (servo {joint.servo_id}) answered {len(own)} of {_SAMPLES} reads. "
                "Check its cables; `so-bench doctor` measures the loss"
            )
        typical.append(median_reading(own))
    return typical, float(np.diff(times_ns).min() / NS_PER_S)


def _forget_overwritten(journal: Journal, tables: Sequence[bytes]) -> None:
    registers = SETTING_REGISTERS | {"lock": reg.LOCK}
    # A run leaves a goal behind, and only a power cycle takes that away.
    restarted = [
        not (reg.GOAL_POSITION.read_from(table) or reg.TORQUE_ENABLE.read_from(table))
        for table in tables
    ]
    journal.forget_overwritten({n: _column(tables, r) for n, r in registers.items()}, restarted)


def _restored(table: bytes, journal: Journal, index: int) -> bytes:
    """A joint's table as it will be once the settings of a killed run are put back."""
    restored = bytearray(table)
    for name, values in journal.entry.original.items():
        if register := SETTING_REGISTERS.get(name):
            end = register.address + register.size
            restored[register.address : end] = register.encode(values[index])
    return bytes(restored)


def _judge(servos: Sequence[FoundServo], rig: Rig, port: str) -> tuple[list[str], list[str]]:
    """The warnings and the questions. Raises if the servos must not be driven."""
    by_id: dict[int | None, FoundServo] = {servo.servo_id: servo for servo in servos}
    refusals, warnings, questions = [], [], []
    for finding in (*check_health(servos), *check_settings(servos, rig, port)):
        if finding.level == Level.ERROR and not _is_let_in(finding, by_id[finding.servo_id]):
            refusals.append(finding)
        elif finding.kind in _QUESTION_KINDS:
            questions.append(finding)
        elif finding.level != Level.INFO:
            warnings.append(finding)
    if refusals:
        raise BenchError("\n".join(summarise(refusals)))
    return summarise(warnings), summarise(questions)


def _is_let_in(error: Finding, servo: FoundServo) -> bool:
    """A hot servo that holds must be parked, and most flags clear once the load eases."""
    if error.kind == "too_hot":
        return bool(servo[reg.TORQUE_ENABLE])
    return error.kind == "faulted_servo" and not servo.reading.status & Status.ENCODER


def _held_by_a_stranger(rig: Rig, readings: Sequence[Telemetry]) -> list[str]:
    if rig.parking == "fold":
        return [
            (
                "the arm already has torque on, so its rest pose is unknown and it will be left "
                "holding at the end. To avoid that, first support it, power-cycle it and fold it "
                "by hand"
            )
        ]
    if rig.pendulum and rig.pendulum.zero_count is None and abs(readings[0].duty) > _HANGING_DUTY:
        raise BenchError(
            "the pendulum is being held up, so its zero cannot be found. Power-cycle the servo "
            "and let it hang, or give zero_count in the rig file"
        )
    return []
