"""The supply that all servos share, and the heat that each one makes."""

from collections.abc import Sequence

from so_bench.bus.servo_type import ServoType, assumed_types, shipped_servo_types
from so_bench.rig.rig import Rig
from so_bench.virtual.faults import Fault

IDLE_TEMPERATURE_C = 31.0  # powered servos read a few degrees above the room
BROWNOUT_V = 3.0

_LEAD_OHMS = 0.12
_KIT_BELOW_V = 6.0
_KIT_LIMIT_A = 4.0  # the 5 V plug-top supply of the standard kit
_BENCH_LIMIT_A = 10.0

# Estimates, not measurements: holding the rated torque for ever ends just at the 70 °C limit.
_CONTINUOUS_A = 0.45  # in the winding of a fitted servo type
_CONTINUOUS_RISE_C = 39.0
_THERMAL_TIME_S = 480.0


def choose_servo_types(rig: Rig, supplies: Sequence[Fault]) -> tuple[ServoType, ...]:
    """Those that the rig states, or that go with the supply it starts on, unless a fault says."""
    if supplies and (variant := supplies[-1].values.get("variant")):
        return (shipped_servo_types()[f"sts3215-{variant}"],) * len(rig.joints)
    supply_v = supplies[-1].number("volts") if supplies else None
    return assumed_types([joint.servo for joint in rig.joints], supply_v)


class Supply:
    """A voltage behind a resistance, which folds back at its current limit."""

    def __init__(self, nominal_v: float) -> None:
        self._nominal_v = nominal_v
        self.current_a = 0.0
        self._settings: tuple[float, float, float] | None = None
        self.follow(())

    def follow(self, faults: Sequence[Fault]) -> None:
        """Take the settings of the latest of the `supply` faults in force."""
        given = faults[-1].values if faults else {}
        idle_v = float(given.get("volts", self._nominal_v))
        limit_a = float(
            given.get("amps", _KIT_LIMIT_A if idle_v < _KIT_BELOW_V else _BENCH_LIMIT_A)
        )
        settings = (idle_v, limit_a, float(given.get("ohms", _LEAD_OHMS)))
        if settings != self._settings:
            self._settings = self._idle_v, self._limit_a, self._ohms = settings
            self.voltage_v = idle_v

    def draw(self, current_a: float) -> None:
        """Sag under `current_a`, which was drawn at the present voltage."""
        self.current_a = current_a
        # Taking the load as a conductance keeps a weak supply from oscillating between updates.
        siemens = current_a / max(self.voltage_v, 0.1)
        self.voltage_v = self._idle_v / (1 + self._ohms * siemens)
        if self.voltage_v * siemens > self._limit_a:
            self.voltage_v = self._limit_a / siemens


def continuous_current(servo: ServoType) -> float:
    """In A, in the winding: that of the fitted type it is derived from, scaled by data sheet."""
    own, fitted = (
        each.stall_current_a * each.continuous_torque_nm / each.stall_torque_nm
        for each in (servo, shipped_servo_types()[servo.model])
    )
    return _CONTINUOUS_A * own / fitted


def warmed(temperature_c: float, current_share: float, step_s: float) -> float:
    """The temperature after `step_s` of I²R heating against first-order cooling.

    `current_share` is the winding's current over its `continuous_current`.
    """
    settles_at_c = IDLE_TEMPERATURE_C + _CONTINUOUS_RISE_C * current_share**2
    return temperature_c + (settles_at_c - temperature_c) * step_s / _THERMAL_TIME_S
