"""The control table of the STS servos, after Feetech's STS series memory table."""

import enum
from dataclasses import dataclass
from functools import cached_property

STS3215_MODEL = 777  # for released programs; each servo file states its own number
TABLE_SIZE = 87
COUNTS_PER_TURN = 4096
FIRST_RAM_ADDRESS = 40
RAM_ADDRESSES = range(FIRST_RAM_ADDRESS, 80)  # the others survive a power cycle
# The vendor's table leaves out the addresses between these two, so a firmware may refuse them.
MAIN_ADDRESSES, FACTORY_ADDRESSES = range(71), range(80, TABLE_SIZE)
FACTORY_HOMING_OFFSETS = (0, 85)  # sources differ on which a new servo holds
BAUD_RATES = (1_000_000, 500_000, 250_000, 128_000, 115_200, 76_800, 57_600, 38_400)  # by code
BITS_PER_BYTE = 10  # on the wire, with its start and stop bits

AMPS_PER_CURRENT_UNIT = 0.0065
UNITS_PER_VOLT = 10
FULL_DUTY = 1000
MAX_DUTY = 0.97  # the most that the motor's bridge passes on
DUTY_PER_RAD = 0.166  # of position error, per unit of P; measured by BAM with an oscilloscope


class Status(enum.IntFlag):
    """A reply's error byte and the STATUS register. They report health, not a failed command."""

    VOLTAGE = 0x01
    ENCODER = 0x02
    TEMPERATURE = 0x04
    CURRENT = 0x08
    OVERLOAD = 0x20


class Phase(enum.IntFlag):
    """The bits of the PHASE register."""

    MOTOR_REVERSED = 0x01
    FINE_VELOCITY = 0x04  # counts/s; otherwise units of 50 counts/s
    ZERO_VELOCITY_IS_MAXIMUM = 0x08
    MULTI_TURN = 0x10
    ENCODER_REVERSED = 0x80


@dataclass(frozen=True)
class Register:
    """One value in the table: low byte first, and sign-magnitude where it has a `sign_bit`."""

    name: str
    address: int
    size: int = 1
    sign_bit: int | None = None

    @cached_property
    def maximum(self) -> int:
        return (1 << (8 * self.size if self.sign_bit is None else self.sign_bit)) - 1

    @cached_property
    def minimum(self) -> int:
        return 0 if self.sign_bit is None else -self.maximum

    def encode(self, value: int) -> bytes:
        """The bytes to send. Raises ValueError rather than let a value wrap or lose a fraction."""
        if not self.minimum <= value <= self.maximum or value != int(value):
            raise ValueError(
                f"{self.name} takes whole numbers from {self.minimum} to {self.maximum}, "
                f"got {value}"
            )
        word = abs(int(value))
        if value < 0 and self.sign_bit is not None:
            word |= 1 << self.sign_bit
        return word.to_bytes(self.size, "little")

    def decode(self, data: bytes | bytearray) -> int:
        """The value of exactly `size` bytes."""
        if len(data) != self.size:
            raise ValueError(f"{self.name} is {self.size} byte(s) long, got {len(data)}")
        word = int.from_bytes(data, "little")
        if self.sign_bit is None:
            return word
        # Bits above the sign stay in the magnitude, so an out-of-range word looks out of range.
        sign = 1 << self.sign_bit
        return -(word ^ sign) if word & sign else word

    def read_from(self, table: bytes | bytearray, start: int = 0) -> int:
        """The value within a dump whose first byte is address `start`."""
        offset = self.address - start
        if 0 <= offset < len(table) - 1:  # the usual case
            if self.size == 1 and self.sign_bit is None:
                return table[offset]
            if self.size == 2 and (word := table[offset] | table[offset + 1] << 8) <= self.maximum:
                return word
        return self.decode(table[offset : offset + self.size] if offset >= 0 else b"")


# EEPROM. With LOCK = 1 a write takes effect but is lost at power-off.
FIRMWARE_MAJOR = Register("firmware_major", 0)
FIRMWARE_MINOR = Register("firmware_minor", 1)
MODEL = Register("model", 3, 2)
ID = Register("id", 5)
BAUD_CODE = Register("baud_code", 6)  # index into BAUD_RATES
RETURN_DELAY = Register("return_delay", 7)  # 2 µs
RESPONSE_LEVEL = Register("response_level", 8)  # 0 leaves writes unacknowledged
MIN_POSITION = Register("min_position", 9, 2)  # counts
MAX_POSITION = Register("max_position", 11, 2)  # counts
MAX_TEMPERATURE = Register("max_temperature", 13)  # °C
MAX_VOLTAGE = Register("max_voltage", 14)  # 0.1 V
MIN_VOLTAGE = Register("min_voltage", 15)  # 0.1 V
MAX_TORQUE = Register("max_torque", 16, 2)  # 0.1 % duty, copied to TORQUE_LIMIT at power-up
PHASE = Register("phase", 18)
UNLOAD_MASK = Register("unload_mask", 19)  # the Status bits that cut the output
LED_MASK = Register("led_mask", 20)
P_GAIN = Register("p_gain", 21)
D_GAIN = Register("d_gain", 22)
I_GAIN = Register("i_gain", 23)
STARTUP_FORCE = Register("startup_force", 24)  # 0.1 % duty
INTEGRAL_LIMIT = Register("integral_limit", 25)
DEAD_BAND_CW = Register("dead_band_cw", 26)  # counts
DEAD_BAND_CCW = Register("dead_band_ccw", 27)  # counts
PROTECTION_CURRENT = Register("protection_current", 28, 2)  # 6.5 mA
ANGULAR_RESOLUTION = Register("angular_resolution", 30)
HOMING_OFFSET = Register("homing_offset", 31, 2, sign_bit=11)  # counts, taken off the encoder
MODE = Register("mode", 33)  # 0 position, 1 speed, 2 PWM, 3 step
PROTECTIVE_TORQUE = Register("protective_torque", 34)  # % duty left after an overload
PROTECTION_TIME = Register("protection_time", 35)  # 10 ms
OVERLOAD_THRESHOLD = Register("overload_threshold", 36)  # % duty
SPEED_P_GAIN = Register("speed_p_gain", 37)
OVER_CURRENT_TIME = Register("over_current_time", 38)  # 10 ms
SPEED_I_GAIN = Register("speed_i_gain", 39)

# RAM
TORQUE_ENABLE = Register("torque_enable", 40)  # 128 rewrites HOMING_OFFSET, whatever LOCK says
ACCELERATION = Register("acceleration", 41)  # 100 counts/s²; 0 selects MAX_ACCELERATION
GOAL_POSITION = Register("goal_position", 42, 2, sign_bit=15)  # counts; a write enables torque
GOAL_TIME = Register("goal_time", 44, 2, sign_bit=10)  # 0.1 % duty in PWM mode
GOAL_VELOCITY = Register("goal_velocity", 46, 2, sign_bit=15)  # counts/s
TORQUE_LIMIT = Register("torque_limit", 48, 2)  # 0.1 % duty
LOCK = Register("lock", 55)

# Telemetry, read-only
PRESENT_POSITION = Register("present_position", 56, 2, sign_bit=15)  # counts
PRESENT_VELOCITY = Register("present_velocity", 58, 2, sign_bit=15)  # counts/s
PRESENT_LOAD = Register("present_load", 60, 2, sign_bit=10)  # 0.1 % duty, negative driving up
PRESENT_VOLTAGE = Register("present_voltage", 62)  # 0.1 V
PRESENT_TEMPERATURE = Register("present_temperature", 63)  # °C
WRITE_PENDING = Register("write_pending", 64)
STATUS = Register("status", 65)
MOVING = Register("moving", 66)
SETPOINT = Register("setpoint", 67, 2, sign_bit=15)  # counts, the goal after the ramp
# In the logs of Robonine's backlash stand, this is near stall current · duty² at a standstill. So
# it is the supply's current, and not the winding's.
PRESENT_CURRENT = Register("present_current", 69, 2, sign_bit=15)  # 6.5 mA

# Factory settings, stored like EEPROM
MOVING_THRESHOLD = Register("moving_threshold", 80)
DERIVATIVE_WINDOW = Register("derivative_window", 81)  # ms
VELOCITY_FACTOR = Register("velocity_factor", 82)
MIN_VELOCITY = Register("min_velocity", 83)  # 50 counts/s
MAX_VELOCITY = Register("max_velocity", 84)  # 50 counts/s
MAX_ACCELERATION = Register("max_acceleration", 85)  # 100 counts/s²
ACCELERATION_MULTIPLIER = Register("acceleration_multiplier", 86)

REGISTERS: dict[str, Register] = {
    value.name: value for value in list(globals().values()) if isinstance(value, Register)
}
