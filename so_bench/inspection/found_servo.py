"""One servo as it was found."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from so_bench.bus import registers as reg
from so_bench.bus.bus import Bus
from so_bench.bus.registers import Register, Status
from so_bench.bus.servo_type import ServoType, identify, variants_of
from so_bench.bus.telemetry import (
    TELEMETRY_ADDRESS,
    TELEMETRY_SIZE,
    Telemetry,
    decode_telemetry,
    median_reading,
)
from so_bench.inspection.findings import Subject
from so_bench.rig.rig import Rig, RigJoint

_SAMPLES = 5
_TABLE_TRIES = 8
_TELEMETRY = range(TELEMETRY_ADDRESS, TELEMETRY_ADDRESS + TELEMETRY_SIZE)


@dataclass(frozen=True)
class FoundServo:
    """`servo[register]` is a setting. `reading` is a median, as single readings glitch."""

    servo_id: int
    rig_joint: RigJoint | None  # None if it is no part of the rig
    table: bytes  # addresses 0-86
    reading: Telemetry

    def __getitem__(self, register: Register) -> int:
        return register.read_from(self.table)

    @property
    def joint(self) -> str | None:
        return self.rig_joint.name if self.rig_joint else None

    @property
    def stated(self) -> ServoType | None:
        return self.rig_joint.servo if self.rig_joint else None

    @property
    def subject(self) -> Subject:
        return Subject(self.servo_id, self.joint)

    @property
    def variants(self) -> list[ServoType]:
        """The types that it may be, lowest voltage first. Empty if no servo file fits it."""
        if self.stated is None:
            return variants_of(self[reg.MODEL])
        return [self.stated] if self.stated.model_number == self[reg.MODEL] else []

    @property
    def servo_type(self) -> ServoType:
        """The one of `variants` that it is taken for."""
        return identify(self.table, self.stated, self.reading.voltage_v)

    @property
    def has_factory_settings(self) -> bool:
        """They are all 0 if its firmware refuses to read them."""
        return any(self.table[reg.FACTORY_ADDRESSES.start :])

    @property
    def firmware(self) -> str:
        return f"{self[reg.FIRMWARE_MAJOR]}.{self[reg.FIRMWARE_MINOR]}"

    @property
    def accepted_v(self) -> tuple[float, float]:
        lowest, highest = self[reg.MIN_VOLTAGE], self[reg.MAX_VOLTAGE]
        return lowest / reg.UNITS_PER_VOLT, highest / reg.UNITS_PER_VOLT

    @property
    def limits(self) -> tuple[int, int]:
        """In counts. Both registers at 0 mean none."""
        lowest, highest = self[reg.MIN_POSITION], self[reg.MAX_POSITION]
        return lowest, highest if lowest or highest else reg.COUNTS_PER_TURN - 1

    def as_json(self) -> dict[str, Any]:
        return {
            "id": self.servo_id,
            "joint": self.joint,
            "servo_type": self.servo_type.name if self.variants else None,
            "firmware": self.firmware,
            "position_counts": self.reading.position,
            "voltage_v": self.reading.voltage_v,
            "temperature_c": self.reading.temperature_c,
            "faults": fault_names(self.reading.status),
            "registers": {
                name: self[register]
                for name, register in reg.REGISTERS.items()
                if register.address not in _TELEMETRY
            },
        }


def found_servos(
    rig: Rig, tables: Sequence[bytes], readings: Sequence[Telemetry] | None = None
) -> list[FoundServo]:
    """The rig's servos, in its order. Without `readings`, each has the one in its table."""
    rows = zip(rig.joints, tables, readings or map(_reading_in, tables), strict=True)
    return [FoundServo(joint.servo_id, joint, bytes(table), each) for joint, table, each in rows]


def read_servo(bus: Bus, servo_id: int, joint: RigJoint | None) -> FoundServo | None:
    table = bus.read_table(servo_id, _TABLE_TRIES)
    if table is None:
        return None
    samples = [_reading_in(table)]
    for _ in range(3 * _SAMPLES):
        if len(samples) < _SAMPLES and (
            reply := bus.read(servo_id, TELEMETRY_ADDRESS, TELEMETRY_SIZE)
        ):
            samples.append(decode_telemetry(reply.data))
    return FoundServo(servo_id, joint, table, median_reading(samples))


def _reading_in(table: bytes) -> Telemetry:
    return decode_telemetry(table[_TELEMETRY.start : _TELEMETRY.stop])


def fault_names(status: int) -> list[str]:
    """Bits that the manual does not name are given by number."""
    names = {flag.value: str(flag.name).lower() for flag in Status}
    return [names.get(1 << bit, f"bit {bit}") for bit in range(8) if status >> bit & 1]
