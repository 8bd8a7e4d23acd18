"""One servo's memory, and what its firmware makes of writes to it.

The control law itself is `so_bench.model.servo`; this tells it what to aim for.
"""

import math
from collections.abc import Mapping

from so_bench.bus import registers as reg
from so_bench.bus.registers import Phase, Status
from so_bench.virtual.protection import Protection
from so_bench.virtual.unit import wrap_offset
from so_bench.virtual.variants import Readings, put

BOOT_S = 0.8
POSITION_MODE, SPEED_MODE, PWM_MODE, STEP_MODE = range(4)

_TURN = reg.COUNTS_PER_TURN
_EEPROM = frozenset(range(reg.ID.address, reg.FIRST_RAM_ADDRESS))
_RAM = frozenset((*range(reg.FIRST_RAM_ADDRESS, 50), reg.LOCK.address))
_FACTORY_AREA = frozenset(range(80, reg.TABLE_SIZE))
_GOAL = frozenset((reg.GOAL_POSITION.address, reg.GOAL_POSITION.address + 1))
_OFFSET = frozenset((reg.HOMING_OFFSET.address, reg.HOMING_OFFSET.address + 1))
_DAMPING, _RECENTRE = 2, 128  # values of TORQUE_ENABLE
_ANGLE_BIT = 0x10
_ENDLESS_COUNTS = 1e9
# Every tick looks at these.
_ID, _BAUD_CODE, _MODE = reg.ID.address, reg.BAUD_CODE.address, reg.MODE.address
_TORQUE_ENABLE, _GOAL_POSITION = reg.TORQUE_ENABLE.address, reg.GOAL_POSITION.address
_BAUDS = tuple(reg.BAUD_RATES[code % len(reg.BAUD_RATES)] for code in range(256))


class Servo:
    """`servo[register]` is a register's value. Telemetry is as of the last read over the bus.

    Attributes:
        table: addresses 0-86 as the bus sees them.
        flash: what `table` goes back to at power-up.
        encoder: the shaft in counts, before the homing offset and never wrapped.
        ramp: the setpoint's acceleration in 100 counts/s², or 0 for no ramp.
        forced_status: flags that a fault holds up whatever the firmware thinks.
    """

    def __init__(
        self, factory: bytearray, stored: Mapping[reg.Register, int], readings: Readings
    ) -> None:
        self.readings = readings
        self.flash = bytearray(factory)
        put(self.flash, stored)
        self.table = bytearray(self.flash)
        self._backup = bytes(factory)
        self.encoder = 0.0
        self.forced_status = 0
        self.has_power = True
        self.reboot(0.0)

    def __getitem__(self, register: reg.Register) -> int:
        return register.read_from(self.table)

    @property
    def is_running(self) -> bool:
        return self.has_power and self.booting_s <= 0

    def id_at(self, baud: int | None) -> int | None:
        """Its ID, if it can hear a host that sends at `baud` (None for any)."""
        is_in_step = baud is None or baud == _BAUDS[self.table[_BAUD_CODE]]
        return self.table[_ID] if self.is_running and is_in_step else None

    @property
    def status(self) -> int:
        return self.protection.flags | self.forced_status | self._angle_flag

    @property
    def position(self) -> float:
        """The shaft as the controller sees it: counts after the offset, with whole turns."""
        return self.to_position(self.encoder)

    def to_position(self, encoder: float) -> float:
        return self._encoder_sign * encoder + self._shift

    @property
    def target_encoder(self) -> float:
        """Where the controller aims, in the frame of `encoder`; NaN with torque off."""
        if not (self.is_running and self.table[_TORQUE_ENABLE]):
            return math.nan
        goal, mode = self._goal, self.table[_MODE]
        if mode == SPEED_MODE:
            goal = math.copysign(_ENDLESS_COUNTS, self[reg.GOAL_VELOCITY])
        elif mode == PWM_MODE:  # signed like the load: bit 10 drives up
            goal = math.copysign(_ENDLESS_COUNTS, -self[reg.GOAL_TIME])
        return (goal - self._shift) * self._encoder_sign

    @property
    def duty_limit(self) -> int:
        """The most duty the controller may ask for now, in 0.1 %."""
        unloading = self[reg.UNLOAD_MASK]
        if self.readings["voltage_fault"] == "unload":
            unloading |= Status.VOLTAGE
        unloading &= self.status
        cutting = Status.VOLTAGE | Status.ENCODER | Status.TEMPERATURE
        if unloading & cutting or self[reg.TORQUE_ENABLE] == _DAMPING:
            return 0
        limit = min(self[reg.TORQUE_LIMIT], reg.FULL_DUTY)
        if self[reg.MODE] == PWM_MODE:
            limit = min(limit, abs(self[reg.GOAL_TIME]))
        if unloading & Status.OVERLOAD:
            limit = min(limit, 10 * self[reg.PROTECTIVE_TORQUE])
        return limit

    def reboot(self, boot_s: float = BOOT_S) -> None:
        """Lose everything that is not in flash, and stay silent for `boot_s`."""
        self.booting_s = boot_s
        self.table[:] = self.flash
        put(self.table, {reg.TORQUE_LIMIT: self[reg.MAX_TORQUE]})
        self.protection = Protection(self.table, self.readings)
        self._held_write: tuple[int, bytes] | None = None
        self._angle_flag = 0
        self._take_acceleration()
        self.reset_turns()
        self._goal = self.position
        self.settings_changed = self.target_changed = True

    def reset_turns(self, turns: int = 0) -> None:
        self._encoder_sign = -1 if self[reg.PHASE] & Phase.ENCODER_REVERSED else 1
        self._shift = -self[reg.HOMING_OFFSET]
        self._shift += (turns - round(self.position) // _TURN) * _TURN
        self.target_changed = True

    def store(self, values: Mapping[reg.Register, int]) -> None:
        """Set registers as a program did earlier, saving those that can be saved."""
        put(self.flash, {r: value for r, value in values.items() if r.address not in _RAM})
        before = bytes(self.table)
        put(self.table, values)
        self._react({r.address for r in values}, before)
        if values.keys() & {reg.MAX_ACCELERATION, reg.ACCELERATION_MULTIPLIER}:
            self._take_acceleration()

    def write(self, address: int, data: bytes) -> None:
        """Apply a write from the bus. Bytes that cannot be written are ignored."""
        table = self.table
        if address == _GOAL_POSITION and len(data) == 2 and table[_TORQUE_ENABLE] == 1:
            # Every tick's, so it is kept short.
            table[address : address + 2] = data
            protection = self.protection
            before_flags = protection.flags | self._angle_flag
            protection.goal_written()
            self._take_goal()
            self.target_changed = True
            self.settings_changed |= protection.flags | self._angle_flag != before_flags
            return
        before, writable = bytes(table), _RAM
        if self.readings["eeprom_writes"] == "always" or not self[reg.TORQUE_ENABLE]:
            writable |= _EEPROM
        if self.readings["factory_writes"] == "allowed":
            writable |= _FACTORY_AREA
        written = {place for place in range(address, address + len(data)) if place in writable}
        for place in written:
            table[place] = data[place - address]
            if place not in _RAM and not before[reg.LOCK.address]:
                self.flash[place] = table[place]
        self._react(written, before)

    def hold_write(self, address: int, data: bytes) -> None:
        self._held_write = (address, data)
        self.table[reg.WRITE_PENDING.address] = 1

    def release_write(self) -> None:
        held, self._held_write = self._held_write, None
        self.table[reg.WRITE_PENDING.address] = 0
        if held is not None:
            self.write(*held)

    def recentre(self, position: int = _TURN // 2) -> None:
        """Make the present pose read `position`. This is saved whatever LOCK says."""
        self.switch_torque_off()
        self.store({reg.HOMING_OFFSET: wrap_offset(self._encoder_sign * self.encoder - position)})

    def back_up(self) -> None:
        self._backup = bytes(self.table)

    def restore(self) -> None:
        before = bytes(self.table)
        places = (_EEPROM | _FACTORY_AREA) - {reg.ID.address}
        for place in places:
            self.table[place] = self.flash[place] = self._backup[place]
        self._react(set(places), before)

    def switch_torque_off(self) -> None:
        self.table[_TORQUE_ENABLE] = 0
        self.protection.torque_switched(is_on=False)
        self.target_changed = True

    def _react(self, written: set[int], before: bytes) -> None:
        status_before = self.status
        reversed_encoder = (self[reg.PHASE] ^ before[reg.PHASE.address]) & Phase.ENCODER_REVERSED
        if reversed_encoder or any(self.table[place] != before[place] for place in _OFFSET):
            self.reset_turns()
        if self[reg.MODE] != before[_MODE]:
            put(self.table, {reg.ACCELERATION: 0, reg.GOAL_VELOCITY: 0})
            self.switch_torque_off()
        if reg.ACCELERATION.address in written or self[reg.MODE] != before[_MODE]:
            self._take_acceleration()
        was_on = bool(before[_TORQUE_ENABLE])
        if not was_on:
            self._goal = self.position
        if self[reg.TORQUE_ENABLE] == _RECENTRE:
            self.recentre()
        elif written & _GOAL:
            self.table[_TORQUE_ENABLE] = 1
            self.protection.goal_written()
            self._take_goal()
        elif self[reg.TORQUE_ENABLE] and not was_on and self.readings["torque_on"] == "swing":
            self._take_goal()
        if bool(self[reg.TORQUE_ENABLE]) != was_on:
            self.protection.torque_switched(is_on=not was_on)
        self.target_changed = True
        self.settings_changed |= not written <= _GOAL or self.status != status_before

    def _take_acceleration(self) -> None:
        """Addresses 85 and 86 count only now: writing them leaves the ramp as it was."""
        asked, most = self[reg.ACCELERATION], self[reg.MAX_ACCELERATION]
        put(self.table, {reg.ACCELERATION: min(asked, most or asked)})
        self.ramp = self[reg.ACCELERATION] or most * self[reg.ACCELERATION_MULTIPLIER]

    def _take_goal(self) -> None:
        asked = self[reg.GOAL_POSITION]
        lowest, highest = self[reg.MIN_POSITION], self[reg.MAX_POSITION]
        if self.table[_MODE] == STEP_MODE:
            self._goal += asked
            return
        # The register keeps what was written, even when the limits overrule it.
        self._goal = min(max(asked, lowest), highest) if lowest or highest else asked
        is_flagged = self._goal != asked and self.readings["angle_bit"] == "used"
        self._angle_flag = _ANGLE_BIT if is_flagged else 0
