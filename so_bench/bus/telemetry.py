"""What a servo reports in addresses 56-70."""

import statistics
import struct
from collections.abc import Iterable
from typing import NamedTuple

from so_bench.bus import registers

_LAYOUT = struct.Struct("<HHHBBxBBHH")
_SIGN, _LOAD_SIGN = 1 << 15, 1 << 10
_STATUSES = [registers.Status(byte) for byte in range(256)]

TELEMETRY_ADDRESS = registers.PRESENT_POSITION.address
TELEMETRY_SIZE = _LAYOUT.size


class Telemetry(NamedTuple):
    """One servo's readings, all sampled when the request reached it."""

    position: int  # counts
    velocity: int  # counts/s
    duty: float  # -1..1, positive towards higher counts
    voltage_v: float
    temperature_c: int
    status: registers.Status
    moving: bool
    setpoint: int  # counts, the goal after the servo's own ramp
    current_a: float  # magnitude


def decode_telemetry(data: bytes) -> Telemetry:
    """Decode 15 bytes or more, from address 56."""
    position, velocity, load, voltage, temperature, status, moving, setpoint, current = (
        _LAYOUT.unpack_from(data)
    )
    return Telemetry(
        _SIGN - position if position & _SIGN else position,
        _SIGN - velocity if velocity & _SIGN else velocity,
        # The load's "sign" bit is set while the motor pushes towards higher counts.
        (load ^ _LOAD_SIGN if load & _LOAD_SIGN else -load) / registers.FULL_DUTY,
        voltage / registers.UNITS_PER_VOLT,
        temperature,
        _STATUSES[status],
        moving != 0,
        _SIGN - setpoint if setpoint & _SIGN else setpoint,
        (current & ~_SIGN) * registers.AMPS_PER_CURRENT_UNIT,
    )


def median_reading(readings: Iterable[Telemetry]) -> Telemetry:
    """Each field's median over several readings of one servo, since single ones glitch."""
    return Telemetry(*map(statistics.median_low, zip(*readings, strict=True)))
