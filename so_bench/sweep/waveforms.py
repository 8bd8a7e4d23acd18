"""The motions a sweep is made of. Each is an offset in degrees that starts and ends at zero."""

import math
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, field_validator

from so_bench.arrays import Floats
from so_bench.control.guard import WRITABLE_SETTINGS
from so_bench.files import Schema

MAX_MOTION_S = 600.0

Seconds = Annotated[float, Field(ge=0.05, le=MAX_MOTION_S)]
Degrees = Annotated[float, Field(ge=-360, le=360)]
Share = Annotated[float, Field(gt=0, le=1)]
Hertz = Annotated[float, Field(gt=0, le=100)]

FADE_S = 0.5


def _setting(name: str) -> int | None:
    lowest, highest = WRITABLE_SETTINGS[name]
    return Field(None, ge=lowest, le=highest)


class Overrides(Schema):
    """Register values for part of a sweep. ServoSettings.msg gives the units."""

    p: int | None = _setting("p")
    i: int | None = _setting("i")
    d: int | None = _setting("d")
    acceleration: int | None = _setting("acceleration")
    max_acceleration: int | None = _setting("max_acceleration")
    torque_limit: int | None = _setting("torque_limit")


class Motion(Schema):
    """What every kind of segment has."""

    kind: str
    joints: tuple[str, ...] | None = Field(None, min_length=1)  # default: all
    together: bool = False  # else one joint after another
    pose_deg: dict[str, Degrees] = Field(default_factory=dict)  # default: the rig's ready pose
    scale: dict[str, Share] | None = None  # by joint, the share of the motion that it plays
    gains: tuple[Overrides, ...] = Field((Overrides(),), min_length=1)  # played once with each
    repeat: int = Field(1, ge=1, le=1000)
    measure: tuple[str, ...] | None = Field(None, min_length=1)

    @field_validator("measure", mode="before")
    @classmethod
    def _in_lower_case(cls, names: Any) -> Any:
        if not isinstance(names, list | tuple):
            return names
        return [each.strip().lower() if isinstance(each, str) else each for each in names]

    @property
    def own_settings(self) -> Overrides:
        """The most that this kind allows on the joints that move, whatever the sweep says."""
        return Overrides()

    def within(self, _max_speed_rad_s: float) -> Self:
        """The part of the motion that a rig with this speed limit plays."""
        return self

    @property
    def length_s(self) -> float:
        raise NotImplementedError

    @property
    def highest_hz(self) -> float:
        return 0.0

    @property
    def start_deg(self) -> dict[str, float]:
        """The pose that the offsets count from, where it is not the ready pose."""
        return self.pose_deg

    def tick_times_s(self, rate_hz: float) -> Floats:
        return np.arange(1, round(self.length_s * rate_hz) + 1) / rate_hz

    def offset_deg(self, time_s: Floats, joint: int) -> Floats:
        """The offset at `time_s` for the `joint`-th of the joints that move together."""
        raise NotImplementedError


class _Timed(Motion):
    duration_s: Seconds

    @property
    def length_s(self) -> float:
        return self.duration_s

    def _fade(self, time_s: Floats) -> Floats:
        edge_s = np.minimum(time_s, self.duration_s - time_s)
        return _ease(edge_s / min(FADE_S, self.duration_s / 2))


def _ease(progress: Floats) -> Floats:
    return np.asarray((1 - np.cos(np.pi * np.clip(progress, 0, 1))) / 2)


class Hold(_Timed):
    """Stand still."""

    kind: Literal["hold"]
    together: bool = True

    def offset_deg(self, time_s: Floats, _joint: int) -> Floats:
        return np.zeros_like(time_s)


class Steps(Motion):
    """Jump to each level in turn, then back to zero. The speed limit slews the edges."""

    kind: Literal["steps"]
    levels_deg: tuple[Degrees, ...] = Field(min_length=1)
    dwell_s: Seconds

    @property
    def length_s(self) -> float:
        return self.dwell_s * (len(self.levels_deg) + 1)

    def offset_deg(self, time_s: Floats, _joint: int) -> Floats:
        level = np.minimum(np.ceil(time_s / self.dwell_s - 1e-9) - 1, len(self.levels_deg))
        return np.asarray(np.array([*self.levels_deg, 0.0])[level.astype(int)])


class Chirp(_Timed):
    """A sine whose frequency changes by the same factor every second."""

    kind: Literal["chirp"]
    amplitude_deg: Degrees
    start_hz: Hertz
    end_hz: Hertz

    @property
    def highest_hz(self) -> float:
        return max(self.start_hz, self.end_hz)

    def cycles(self, time_s: Floats) -> Floats:
        growth = math.log(self.end_hz / self.start_hz) / self.duration_s
        return self.start_hz * (np.expm1(growth * time_s) / growth if growth else time_s)

    def offset_deg(self, time_s: Floats, _joint: int) -> Floats:
        wave = np.sin(math.tau * self.cycles(time_s))
        return np.asarray(self.amplitude_deg * wave * self._fade(time_s))


class RampedSine(_Timed):
    """A sine whose peak speed rises steadily from zero: sin(t²)."""

    kind: Literal["ramped_sine"]
    amplitude_deg: Degrees
    end_hz: Hertz

    @property
    def highest_hz(self) -> float:
        return self.end_hz

    def offset_deg(self, time_s: Floats, _joint: int) -> Floats:
        cycles = self.end_hz * time_s**2 / (2 * self.duration_s)
        return np.asarray(self.amplitude_deg * np.sin(math.tau * cycles) * self._fade(time_s))


class RaiseLower(Motion):
    """Out and back at a constant speed, which separates friction from gravity."""

    kind: Literal["raise_lower"]
    amplitude_deg: Degrees
    speed_deg_s: float = Field(gt=0)

    @property
    def length_s(self) -> float:
        return 2 * abs(self.amplitude_deg) / self.speed_deg_s

    def offset_deg(self, time_s: Floats, _joint: int) -> Floats:
        travel_deg = self.speed_deg_s * np.minimum(time_s, self.length_s - time_s)
        return np.asarray(np.copysign(np.maximum(travel_deg, 0), self.amplitude_deg))


class Ripple(_Timed):
    """One slow swing each way with a fast ripple on it: many reversals, at every load."""

    kind: Literal["ripple"]
    amplitude_deg: Degrees
    ripple_deg: Degrees
    ripple_hz: Hertz

    @property
    def highest_hz(self) -> float:
        return self.ripple_hz

    def offset_deg(self, time_s: Floats, _joint: int) -> Floats:
        swing = self.amplitude_deg * np.sin(math.tau * time_s / self.duration_s)
        ripple = self.ripple_deg * np.sin(math.tau * self.ripple_hz * time_s)
        return np.asarray((swing + ripple) * self._fade(time_s))


class Multisine(_Timed):
    """Sines of equal peak speed, never more than `amplitude_deg` in sum, out of step by joint."""

    kind: Literal["multisine"]
    amplitude_deg: Degrees
    frequencies_hz: tuple[Hertz, ...] = Field(min_length=1, max_length=64)

    @property
    def highest_hz(self) -> float:
        return max(self.frequencies_hz)

    def offset_deg(self, time_s: Floats, joint: int) -> Floats:
        hertz = np.array(self.frequencies_hz)
        k = np.arange(1, len(hertz) + 1)
        schroeder = -np.pi * k * (k - 1) / len(hertz)
        golden_angle = np.pi * (3 - math.sqrt(5))
        waves = np.sin(math.tau * np.outer(time_s, hertz) + schroeder + golden_angle * joint * k)
        shares = (1 / hertz) / (1 / hertz).sum()
        return np.asarray(self.amplitude_deg * (waves * shares).sum(axis=1) * self._fade(time_s))


class LiftAndDrop(_Timed):
    """Lift a pendulum over `duration_s`, then let it fall with torque off for `drop_s`."""

    kind: Literal["lift_and_drop"]
    amplitude_deg: Degrees
    drop_s: Seconds

    def offset_deg(self, time_s: Floats, _joint: int) -> Floats:
        return self.amplitude_deg * _ease(time_s / self.duration_s)
