"""The motions that exist for a measurement: steady passes, a grip, and a light touch."""

import math
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field

from so_bench.arrays import Floats
from so_bench.sweep.waveforms import Degrees, Motion, Overrides, Seconds

# At 14 V, a stall is a demand above 43 %. A touch stays clear of that however long it presses.
MAX_TOUCH_LIMIT = 300

_ACCELERATION_RAD_S2 = 25.0  # under the 39 of the servo's own fastest ramp
_TRANSIT_RAD_S = 0.8


class Leg(NamedTuple):
    """A move from rest to rest, at a constant speed but for its two ends."""

    start_s: float
    from_rad: float
    to_rad: float
    speed_rad_s: float
    is_pass: bool  # else it only leads to one

    @property
    def ramp_s(self) -> float:
        return self.speed_rad_s / _ACCELERATION_RAD_S2

    @property
    def end_s(self) -> float:
        return self.start_s + abs(self.to_rad - self.from_rad) / self.speed_rad_s + self.ramp_s

    def moved_rad(self, time_s: Floats) -> Floats:
        """The integral of a ramp up to speed, less that of the same ramp at the far end."""

        def ramped(since_s: Floats) -> Floats:
            rising_s = np.clip(since_s, 0, self.ramp_s)
            return np.asarray(rising_s**2 / (2 * self.ramp_s) + since_s.clip(0) - rising_s)

        at_speed_s = ramped(time_s - self.start_s) - ramped(time_s - self.end_s + self.ramp_s)
        return math.copysign(self.speed_rad_s, self.to_rad - self.from_rad) * at_speed_s


class Passes(Motion):
    """At each speed, one pass each way through the pose, for `pass_s` or ±`amplitude_deg`."""

    kind: Literal["passes"]
    speeds_rad_s: tuple[Annotated[float, Field(ge=0.01, le=20)], ...] = Field(
        min_length=1, max_length=64
    )
    amplitude_deg: float = Field(ge=0.1, le=360)
    pass_s: Seconds = 2.0

    def within(self, max_speed_rad_s: float) -> Self:
        allowed = tuple(each for each in self.speeds_rad_s if each <= max_speed_rad_s)
        return self.model_copy(update={"speeds_rad_s": allowed}) if allowed else self

    @property
    def legs(self) -> list[Leg]:
        legs: list[Leg] = []
        transit_rad_s = min(_TRANSIT_RAD_S, max(self.speeds_rad_s))

        def go(to_rad: float, speed_rad_s: float, *, is_pass: bool) -> None:
            start_s, from_rad = (legs[-1].end_s, legs[-1].to_rad) if legs else (0.0, 0.0)
            if to_rad != from_rad:
                legs.append(Leg(start_s, from_rad, to_rad, speed_rad_s, is_pass))

        for speed in self.speeds_rad_s:
            reach_rad = min(math.radians(self.amplitude_deg), speed * self.pass_s / 2)
            go(-reach_rad, transit_rad_s, is_pass=False)
            go(reach_rad, speed, is_pass=True)
            go(-reach_rad, speed, is_pass=True)
        go(0.0, transit_rad_s, is_pass=False)
        return legs

    @property
    def length_s(self) -> float:
        return math.ceil(10 * self.legs[-1].end_s + 0.5) / 10  # whole ticks, so it ends at zero

    def offset_deg(self, time_s: Floats, _joint: int) -> Floats:
        return np.asarray(np.degrees(sum(leg.moved_rad(time_s) for leg in self.legs)))


class _Visits(Motion):
    """To each end in turn at one speed, with a wait at each, and back."""

    speed_deg_s: float
    dwell_s: Seconds

    @property
    def _ends_deg(self) -> tuple[float, ...]:
        raise NotImplementedError

    @property
    def corners(self) -> tuple[Floats, Floats]:
        """The times in s and offsets in degrees between which it is straight."""
        offsets = np.repeat([0.0, *self._ends_deg, 0.0], 2)[1:]
        spans_s = np.abs(np.diff(offsets)) / self.speed_deg_s
        spans_s[1::2] = self.dwell_s
        return np.r_[0.0, np.cumsum(spans_s)], offsets

    @property
    def length_s(self) -> float:
        return float(self.corners[0][-1])

    def offset_deg(self, time_s: Floats, _joint: int) -> Floats:
        return np.asarray(np.interp(time_s, *self.corners))


class Grip(_Visits):
    """Open the jaw as far as its limit, then close it as far as its limit, or on what it holds."""

    kind: Literal["grip"]
    open_deg: float = Field(110.0, ge=1, le=180)
    close_deg: float = Field(45.0, ge=1, le=180)
    speed_deg_s: float = Field(40.0, ge=1, le=90)
    dwell_s: Seconds = 0.8
    torque_limit: int = Field(500, ge=20, le=1000)  # by default as LeRobot sets it

    @property
    def _ends_deg(self) -> tuple[float, ...]:
        return self.open_deg, -self.close_deg

    @property
    def own_settings(self) -> Overrides:
        return Overrides.model_validate({"torque_limit": self.torque_limit})


class Touch(_Visits):
    """Feel for a datum within `amplitude_deg` of the pose, slowly and weakly, and back off."""

    kind: Literal["touch"]
    joints: tuple[str, ...] = Field(min_length=1)
    amplitude_deg: Degrees
    speed_deg_s: float = Field(5.0, ge=0.1, le=15)
    dwell_s: Seconds = 0.6
    torque_limit: int = Field(150, ge=20, le=MAX_TOUCH_LIMIT)

    @property
    def _ends_deg(self) -> tuple[float, ...]:
        return (self.amplitude_deg,)

    @property
    def own_settings(self) -> Overrides:
        return Overrides.model_validate({"torque_limit": self.torque_limit})
