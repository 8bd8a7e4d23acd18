"""The servo under test: the moves that experiments are made of, and the checks during them."""

import contextlib
import math
import statistics
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from so_bench.bus import registers as reg
from so_bench.bus.bus import Bus
from so_bench.bus.port import Port
from so_bench.bus.registers import Register
from so_bench.bus.telemetry import TELEMETRY_ADDRESS, TELEMETRY_SIZE
from so_bench.bus.timing import listen
from so_bench.control.survey import take_survey
from so_bench.doctor.examine import lone_servo_rig
from so_bench.doctor.probe.guard import ProbeGuard
from so_bench.errors import BenchError
from so_bench.inspection.found_servo import FoundServo, read_servo
from so_bench.inspection.health_checks import MAX_TEMPERATURE_C
from so_bench.rig.encoder import RAD_PER_COUNT
from so_bench.rig.rig import Rig

STEP_COUNTS = 120
STEP_DEG = math.degrees(STEP_COUNTS * RAD_PER_COUNT)
WORKING_DUTY_LIMIT = 300  # 0.1 %
RAMP_S = 0.35  # for a whole step, at the factory's acceleration

_RANGE_COUNTS = STEP_COUNTS + 20
_RUNAWAY_COUNTS = 2 * STEP_COUNTS
_SAMPLE_PAUSE_NS = 3_000_000
_ALARMING_SAMPLES = 3  # in a row, as single ones glitch
_SILENCE_NS = 500_000_000
_KNOWN_SETTINGS = {
    reg.TORQUE_LIMIT: WORKING_DUTY_LIMIT,
    reg.ACCELERATION: 50,
    reg.GOAL_VELOCITY: 0,
    reg.P_GAIN: 16,
    reg.I_GAIN: 0,
    reg.D_GAIN: 32,
    reg.STARTUP_FORCE: 16,
    reg.INTEGRAL_LIMIT: 0,
}


class Reading(NamedTuple):
    """One disputed point of the firmware, and how this servo behaves on it.

    The virtual rig's fault `disputed` uses the same names for the points that it emulates.
    """

    point: str
    value: str | None  # None if this run could not tell
    evidence: str


class Sample(NamedTuple):
    """Registers with their sign bits read as minus, and no other interpretation."""

    time_s: float
    position: int  # counts
    setpoint: int  # counts
    load: int  # 0.1 % duty
    current: int  # nominally 6.5 mA
    voltage: int  # 0.1 V
    temperature: int  # °C
    status: int


_SAMPLED = (
    *(reg.PRESENT_POSITION, reg.SETPOINT, reg.PRESENT_LOAD, reg.PRESENT_CURRENT),
    *(reg.PRESENT_VOLTAGE, reg.PRESENT_TEMPERATURE, reg.STATUS),
)


class Shaft:
    """One servo that moves between `home`, where it was found, and `away`, both in counts.

    Making one writes nothing, and raises if the servo is not fit to move.
    """

    def __init__(self, port: Port, servo: FoundServo, is_interrupted: Callable[[], bool]) -> None:
        self.port, self.bus = port, Bus.over(port)
        # Read it again: before confirming, the user may have turned it or taken its load off.
        fresh = read_servo(self.bus, servo.servo_id, servo.rig_joint)
        if fresh is None:
            raise BenchError(f"{servo.subject} stopped answering; nothing was moved")
        self.servo = servo = fresh
        lowest, highest = servo.limits
        lowest, highest = max(lowest, 0), min(highest, reg.COUNTS_PER_TURN - 1)
        self.home = min(max(servo.reading.position, lowest), highest)
        self.direction = 1 if highest - self.home >= self.home - lowest else -1
        self.away = self.home + self.direction * STEP_COUNTS
        if not lowest <= self.away <= highest:
            raise BenchError(
                f"{servo.subject} has limits {lowest}..{highest} counts, which leave no room for "
                f"a step of {STEP_COUNTS} counts; probe another servo"
            )
        rig = _one_joint_rig(servo, self.home)
        self.guard = ProbeGuard(self.bus, rig, take_survey(self.bus, rig, in_arm=True))
        self.samples: list[Sample] = []
        self._is_interrupted = is_interrupted
        self._start_ns = port.now_ns()

    def prepare(self) -> None:
        """Set gentle settings that are the same on every servo. The first write locks EEPROM."""
        for register, value in _KNOWN_SETTINGS.items():
            self.guard.set(register, self.guard.clipped(register, value))

    @contextlib.contextmanager
    def settings(self, values: Mapping[Register, int]) -> Iterator[None]:
        """Change settings for a while, and only while limp: some firmware may insist on that."""
        self.guard.release()
        for register, value in values.items():
            self.guard.set(register, value)
        yield  # after an error, `put_back` sees to all of it
        self.guard.release()
        for register in values:
            self.guard.set(register, _KNOWN_SETTINGS.get(register, self.guard.original(register)))

    def engage(self) -> int:
        """Hold where the shaft is now, and return that place."""
        position = self.position()
        self.guard.engage()
        return position

    def step_to(self, counts: int) -> list[Sample]:
        """Step there at the working duty limit, and settle."""
        self.guard.set(reg.TORQUE_LIMIT, WORKING_DUTY_LIMIT)
        self.engage()
        self.guard.aim(counts)
        return self.record(RAMP_S + 0.15)

    def aim_without_duty(self, counts: int, wait_s: float = RAMP_S) -> None:
        """Set a goal with no duty allowed, so that the error builds while the shaft is still."""
        self.guard.set(reg.TORQUE_LIMIT, 0)
        self.engage()
        self.guard.aim(counts)
        self.record(wait_s)

    def allow_duty(self, duty_limit: int, duration_s: float) -> list[Sample]:
        """Raise the duty limit, so that the servo starts for the goal that it has."""
        self.guard.set(reg.TORQUE_LIMIT, duty_limit)
        return self.record(duration_s)

    def position(self) -> int:
        position = statistics.median_low(self.sample().position for _ in range(3))
        valid = np.ones(1, dtype=bool)
        self.guard.observe(self.guard.joint_map.to_radians([position]), valid, valid)
        return position

    def record(self, duration_s: float) -> list[Sample]:
        """Sample for that long, and at least once."""
        end_ns = self.port.now_ns() + round(duration_s * 1e9)
        samples = [self.sample()]
        while self.port.now_ns() < end_ns:
            listen(self.port, _SAMPLE_PAUSE_NS)
            samples.append(self.sample())
        return samples

    def sample(self) -> Sample:
        """One reading. Raises if the probe must end, which cuts the experiment short."""
        if self._is_interrupted():
            raise BenchError("interrupted")
        asked_ns, subject = self.port.now_ns(), self.servo.subject
        while not (reply := self.bus.read(self.servo.servo_id, TELEMETRY_ADDRESS, TELEMETRY_SIZE)):
            if self.port.now_ns() - asked_ns > _SILENCE_NS:
                raise BenchError(f"{subject} stopped answering")
        time_s = round((self.bus.last_request_ns - self._start_ns) / 1e9, 4)
        values = (each.read_from(reply.data, TELEMETRY_ADDRESS) for each in _SAMPLED)
        self.samples.append(Sample(time_s, *values))
        if len(latest := self.samples[-_ALARMING_SAMPLES:]) == _ALARMING_SAMPLES:
            if all(abs(each.position - self.home) > _RUNAWAY_COUNTS for each in latest):
                raise BenchError(f"{subject} moved further than it was sent; is it loaded?")
            if all(each.temperature >= MAX_TEMPERATURE_C for each in latest):
                raise BenchError(f"{subject} reached {latest[-1].temperature} °C")
        return self.samples[-1]


def _one_joint_rig(servo: FoundServo, home: int) -> Rig:
    """A rig whose zero is `home` and whose range is little more than a step."""
    rig = lone_servo_rig(servo.servo_id)
    assert rig.pendulum is not None
    range_rad = _RANGE_COUNTS * RAD_PER_COUNT
    joint = rig.joints[0].model_copy(
        update={"name": servo.joint or "the servo", "range_rad": (-range_rad, range_rad)}
    )
    pendulum = rig.pendulum.model_copy(update={"zero_count": home})
    return rig.model_copy(update={"joints": (joint,), "pendulum": pendulum})
