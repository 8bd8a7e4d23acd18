"""What a servo measures, and how that ends up in addresses 56-70."""

import random
import struct
from collections.abc import Iterable

from so_bench.bus import registers as reg
from so_bench.bus.registers import Phase
from so_bench.virtual.faults import Fault
from so_bench.virtual.power import IDLE_TEMPERATURE_C
from so_bench.virtual.servo import Servo
from so_bench.virtual.variants import put

VELOCITY_STEP = 50  # counts/s: one count in the 20 ms between two updates

_FLICKER_SHARE = 0.15  # of position readings; the rest are the nearest count
_FLICKER_COUNTS = 0.4
_VOLTAGE_NOISE_V = 0.03
_TEMPERATURE_NOISE_C = 0.15
_CURRENT_NOISE_A = 0.002
_SMALLEST_SPIKE_COUNTS = 500
_TELEMETRY = struct.Struct("<HHHBBBBBHH")  # from PRESENT_POSITION on
_MULTI_TURN, _FINE_VELOCITY = int(Phase.MULTI_TURN), int(Phase.FINE_VELOCITY)
_WORD_SIGN, _LOAD_SIGN = reg.PRESENT_POSITION.maximum + 1, reg.PRESENT_LOAD.maximum + 1
_TURN, _FIRST_ADDRESS = reg.COUNTS_PER_TURN, reg.PRESENT_POSITION.address
_PHASE, _TORQUE_ENABLE = reg.PHASE.address, reg.TORQUE_ENABLE.address
_WRITE_PENDING = reg.WRITE_PENDING.address


class Sensors:
    """One servo's true quantities, and the noisy, quantised registers made from them."""

    def __init__(self, servo: Servo, noise: random.Random) -> None:
        self._servo = servo
        self._noise = noise
        self._is_current_signed = servo.readings["current_sign"] == "signed"
        self.setpoint_encoder = 0.0  # counts
        self.is_ramping = False
        self.duty = 0.0  # -1..1, positive towards higher counts
        self.voltage_v = 0.0
        self.temperature_c = IDLE_TEMPERATURE_C
        self.current_a = 0.0  # as the servo's shunt sees it
        self._velocity = 0  # counts/s
        self._last_encoder: int | None = None

    def update_velocity(self) -> None:
        """Call every 20 ms."""
        encoder = round(self._servo.encoder)
        if self._last_encoder is not None:
            to_position = self._servo.to_position
            moved = to_position(encoder) - to_position(self._last_encoder)
            self._velocity = min(max(round(moved * VELOCITY_STEP), 1 - _WORD_SIGN), _WORD_SIGN - 1)
        self._last_encoder = encoder

    def sample(self, glitches: Iterable[Fault]) -> None:
        """Refresh the telemetry registers."""
        servo, noise, gauss = self._servo, self._noise, self._noise.gauss
        table = servo.table
        phase = table[_PHASE]
        position = servo.position
        if noise.random() < _FLICKER_SHARE:
            position += gauss(0, _FLICKER_COUNTS)
        position, setpoint = round(position), round(servo.to_position(self.setpoint_encoder))
        if phase & _MULTI_TURN:
            words = _sign_magnitude(position, _WORD_SIGN), _sign_magnitude(setpoint, _WORD_SIGN)
        else:
            position %= _TURN
            words = position, setpoint % _TURN
        current_a = max(self.current_a + gauss(0, _CURRENT_NOISE_A), 0)
        if self._is_current_signed and self.duty > 0:
            current_a = -current_a
        velocity = self._velocity
        voltage = round((self.voltage_v + gauss(0, _VOLTAGE_NOISE_V)) * reg.UNITS_PER_VOLT)
        temperature_c = round(self.temperature_c + gauss(0, _TEMPERATURE_NOISE_C))
        _TELEMETRY.pack_into(
            table,
            _FIRST_ADDRESS,
            words[0],
            _sign_magnitude(
                velocity if phase & _FINE_VELOCITY else velocity / VELOCITY_STEP, _WORD_SIGN
            ),
            _sign_magnitude(-self.duty * reg.FULL_DUTY, _LOAD_SIGN),
            _byte(voltage),
            _byte(temperature_c),
            table[_WRITE_PENDING],
            servo.status,
            self.is_ramping or (velocity != 0 and table[_TORQUE_ENABLE] != 0),
            words[1],
            _sign_magnitude(current_a / reg.AMPS_PER_CURRENT_UNIT, _WORD_SIGN),
        )
        for glitch in glitches:
            if noise.random() < glitch.number("rate"):
                put(table, self._spike(str(glitch.values["signal"]), position))

    def _spike(self, signal: str, position: int) -> dict[reg.Register, int]:
        """One wild reading under a good checksum, as real logs have."""
        noise = self._noise
        jump = noise.randint(_SMALLEST_SPIKE_COUNTS, reg.COUNTS_PER_TURN - _SMALLEST_SPIKE_COUNTS)
        spikes: dict[str, dict[reg.Register, int]] = {
            "voltage": {reg.PRESENT_VOLTAGE: noise.choice((0, 12, 198, 250))},
            "temperature": {reg.PRESENT_TEMPERATURE: noise.choice((0, 96, 150, 255))},
            "position": {reg.PRESENT_POSITION: (position + jump) % reg.COUNTS_PER_TURN},
        }
        return spikes[noise.choice(list(spikes)) if signal == "any" else signal]


def _sign_magnitude(value: float, sign: int) -> int:
    """The nearest that a register holds whose sign bit is worth `sign`."""
    whole = round(value)
    if whole >= 0:
        return whole if whole < sign else sign - 1
    return sign | (-whole if -whole < sign else sign - 1)


def _byte(value: int) -> int:
    return min(max(value, 0), 0xFF)
