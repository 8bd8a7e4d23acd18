"""What a servo reports in addresses 56-70."""

import struct
from typing import NamedTuple

from so_bench.bus import registers

_LAYOUT = struct.Struct("<HHHBBxBBHH")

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
    """Decode the 15 bytes from address 56."""
    position, velocity, load, voltage, temperature, status, moving, setpoint, current = (
        _LAYOUT.unpack(data)
    )
    return Telemetry(
        position=_signed(position, 15),
        velocity=_signed(velocity, 15),
        # The load's "sign" bit is set while the motor pushes towards higher counts.
        duty=-_signed(load, 10) / registers.FULL_DUTY,
        voltage_v=voltage / registers.UNITS_PER_VOLT,
        temperature_c=temperature,
        status=registers.Status(status),
        moving=bool(moving),
        setpoint=_signed(setpoint, 15),
        current_a=abs(_signed(current, 15)) * registers.AMPS_PER_CURRENT_UNIT,
    )


def _signed(word: int, sign_bit: int) -> int:
    sign = 1 << sign_bit
    return -(word ^ sign) if word & sign else word
