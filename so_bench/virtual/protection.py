"""The firmware's four protections, after the open reimplementation 0o8o0-blip/sts3215-firmware."""

from so_bench.bus import registers as reg
from so_bench.bus.registers import Status
from so_bench.virtual.variants import Readings

_TIMER_UNIT_S = 0.01
_DEBOUNCE_S = 0.05
_COOLING_MARGIN_C = 5
_PROGRESS_COUNTS = 50  # a shaft that gets this far is working, not stalled
_EPSILON = 1e-9
# As plain numbers, since arithmetic on flags is slow and this runs for each servo every 10 ms.
_VOLTAGE, _TEMPERATURE = int(Status.VOLTAGE), int(Status.TEMPERATURE)
_CURRENT, _OVERLOAD = int(Status.CURRENT), int(Status.OVERLOAD)


class Protection:
    """Raises and clears the status flags. What a flag then does is up to the unload mask."""

    def __init__(self, table: bytearray, readings: Readings) -> None:
        self._table = table
        self._overload_clears = readings["overload_clears"]
        self.flags = 0
        self._stalled_s = self._over_current_s = self._hot_s = self._over_voltage_s = 0.0
        self._stall_position: float | None = None
        self._stall_direction = 0.0

    def torque_switched(self, is_on: bool) -> None:
        if is_on:
            self._set(_CURRENT, False)
        elif self._overload_clears == "demand":
            self._clear_overload()

    def goal_written(self) -> None:
        if self._overload_clears == "goal" and self.flags & _OVERLOAD:
            self._clear_overload()

    def watch_load(self, duty: float, position: float, step_s: float) -> None:
        """`duty` is -1..1 and `position` in counts."""
        table = self._table
        percent = abs(duty) * 100 + _EPSILON
        has_eased = percent < table[reg.PROTECTIVE_TORQUE.address]
        if self.flags & _OVERLOAD:
            if self._overload_clears == "demand" and (
                has_eased or duty * self._stall_direction < 0
            ):
                self._clear_overload()
        elif self._stall_position is None:
            if percent > table[reg.OVERLOAD_THRESHOLD.address] + 2 * _EPSILON:
                self._stall_position, self._stalled_s = position, 0.0
        elif has_eased or abs(position - self._stall_position) >= _PROGRESS_COUNTS:
            self._stall_position = None
        else:
            self._stalled_s += step_s
            self._stall_direction = duty
            allowed_s = table[reg.PROTECTION_TIME.address] * _TIMER_UNIT_S
            self._set(_OVERLOAD, self._stalled_s + _EPSILON >= allowed_s)

    def watch_current(self, current_a: float, step_s: float) -> None:
        limit_a = reg.PROTECTION_CURRENT.read_from(self._table) * reg.AMPS_PER_CURRENT_UNIT
        self._over_current_s = self._over_current_s + step_s if current_a > limit_a else 0.0
        # Both timers are 2 s as shipped, and what people report from a stall is the overload.
        allowed_s = self._table[reg.OVER_CURRENT_TIME.address] * _TIMER_UNIT_S + _DEBOUNCE_S
        if self._over_current_s > allowed_s:
            self._set(_CURRENT, True)
            self._over_current_s = 0.0

    def watch_temperature(self, temperature_c: float, step_s: float) -> None:
        limit_c = self._table[reg.MAX_TEMPERATURE.address]
        self._hot_s = self._hot_s + step_s if temperature_c > limit_c else 0.0
        if self._hot_s >= _DEBOUNCE_S:
            self._set(_TEMPERATURE, True)
        elif temperature_c < limit_c - _COOLING_MARGIN_C:
            self._set(_TEMPERATURE, False)

    def watch_voltage(self, voltage_v: float, step_s: float) -> None:
        reading = round(voltage_v * reg.UNITS_PER_VOLT)
        is_high = reading > self._table[reg.MAX_VOLTAGE.address]
        self._over_voltage_s = self._over_voltage_s + step_s if is_high else 0.0
        is_low = reading < self._table[reg.MIN_VOLTAGE.address]
        self._set(_VOLTAGE, is_low or self._over_voltage_s >= _DEBOUNCE_S)

    def _clear_overload(self) -> None:
        self._set(_OVERLOAD, False)
        self._stall_position = None

    def _set(self, flag: int, is_raised: bool) -> None:
        self.flags = self.flags | flag if is_raised else self.flags & ~flag
