"""Ranges to randomise over in training: around the fitted nominal, never instead of it.

One unit's fit cannot show how units differ, so the ranges are at least the published ones. They
widen to hold nine in ten of the real arms behind the model's `variation`, or without that, to the
fit's own band. Each parameter is drawn on its own.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from so_bench.model.parameters import ServoModel, ServoParameters, Spread

_PUBLISHED = Spread()
# Shares. Damping and link mass are published for this servo; armature is our choice.
_DAMPING, _ARMATURE, _LINK_MASS = 0.2, 0.1, 0.08
_WIDEST = 0.9
_DEVIATIONS_90 = 1.645  # either way, to hold 90 % of rigs


class Width(NamedTuple):
    """The widest of three ranges: ± a share, × and ÷ a factor, and ± an amount."""

    share: float = 0.0
    factor: float = 1.0
    amount: float = 0.0
    least_share: float = 1 - _WIDEST  # of the nominal, below which it never goes

    def around(self, nominal: float) -> tuple[float, float]:
        share = min(self.share, _WIDEST)
        low = min(nominal * (1 - share), nominal / self.factor, nominal - self.amount)
        high = max(nominal * (1 + share), nominal * self.factor, nominal + self.amount)
        return max(low, nominal * self.least_share), high

    def draw(self, nominal: float, rng: np.random.Generator, scale: float) -> float:
        """As likely above the nominal as below, and up to `scale` of the way to either end."""
        side = rng.uniform(-scale, scale)
        return nominal + abs(side) * (self.around(nominal)[int(side > 0)] - nominal)


SUPPLY, LINK_MASS = Width(_PUBLISHED.supply), Width(_LINK_MASS)


class Widths(NamedTuple):
    """How one joint's servo may differ from its model."""

    kp: Width  # covers the supply's range
    kv: Width
    damping: Width
    friction: Width
    armature: Width
    delay: Width


def widths_of(model: ServoModel, joint: str) -> Widths:
    def varies(name: str) -> float:
        return _DEVIATIONS_90 * model.variation.get(name, 0.0)

    # A band also covers timing and the model's own faults, so `variation` is the better guide.
    spread = _PUBLISHED if model.variation else model.spread.get(joint, _PUBLISHED).or_published()
    # kp goes with gain * kt / resistance, and kv with kt^2 / resistance.
    kp = math.hypot(varies("kt"), varies("resistance"), varies("error_gain_ratio"), varies("kp"))
    kv = math.hypot(2 * varies("kt"), varies("resistance"))
    return Widths(
        kp=Width(spread.supply, math.exp(kp)),
        kv=Width(_DAMPING, math.exp(kv)),
        damping=Width(_DAMPING, amount=varies("friction_viscous")),
        friction=Width(spread.friction, amount=varies("friction_base")),
        armature=Width(_ARMATURE, math.exp(varies("armature"))),
        delay=Width(amount=max(spread.delay_s, varies("command_delay")), least_share=0),
    )


def to_draw(nominal: Mapping[str, float], widths: Widths) -> dict[str, tuple[Width, float]]:
    """What a draw consists of, each with its range and middle: three factors, then four values."""
    factors = {"kp": widths.kp, "kv": widths.kv, "friction": Width(widths.friction.share)}
    values = {
        "friction_viscous": widths.damping,
        "friction_base": widths.friction,
        "armature": widths.armature,
        "command_delay": widths.delay,
    }
    return {name: (width, 1.0) for name, width in factors.items()} | {
        name: (width, nominal[name]) for name, width in values.items()
    }


def changed_by(drawn: Mapping[str, Any], nominal: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters that a draw changes, as numbers or as tensors of them.

    The friction that depends on load and speed scales as one.
    """
    values = dict(drawn)
    kp, kv, friction = map(values.pop, ("kp", "kv", "friction"))
    factors = {name: friction for name in nominal if "friction" in name}
    factors |= {"kp": kp, "kv": kv, "kt": kv / kp, "resistance": kv / kp**2}
    return {name: nominal[name] * factor for name, factor in factors.items()} | values


def drawn_servo(
    servo: ServoParameters, widths: Widths, rng: np.random.Generator, scale: float
) -> ServoParameters:
    """Another servo like `servo`."""
    nominal = dict(servo)
    ranges = to_draw(nominal, widths).items()
    drawn = {name: width.draw(middle, rng, scale) for name, (width, middle) in ranges}
    return servo.model_copy(update=changed_by(drawn, nominal))
