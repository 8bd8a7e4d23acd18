"""What a fit may change: each unknown's prior and bounds, and which of them each rung uses."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from so_bench.arrays import Floats
from so_bench.errors import BenchError
from so_bench.files import unknown
from so_bench.model.parameters import Body, ServoModel, ServoParameters
from so_bench.model.records import RAMP_UNIT_RAD_S2

RAMP = "ramp"  # rad/s^2, where the recordings do not state theirs

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Unknown:
    """A Gaussian prior of `width` about the start, in the logarithm if `is_log`.

    `excited_by` names the kind of sweep segment that shows it. `own` is the share of the width by
    which one joint's servo differs from the rig's others; the rest they have in common.
    """

    lowest: float
    highest: float
    width: float
    excited_by: str
    is_log: bool = False
    own: float = 0.7

    def value(self, start: float, steps: float) -> float:
        """`steps` prior widths away from `start`, or the bound that comes before."""
        value = start * math.exp(steps * self.width) if self.is_log else start + steps * self.width
        return self.bounded(value)

    def bounded(self, value: float) -> float:
        return min(max(value, self.lowest), self.highest)

    def steps(self, start: float, value: float) -> float:
        return (math.log(value / start) if self.is_log else value - start) / self.width


_FAST, _SLOW = "ramped_sine, up to the servo's top speed", "raise_lower under several loads"
_STEPS, _SMALL = "steps of 10° or more", "steps of 1-3°, or ripple"
_DROP = "lift_and_drop (pendulum only; an arm's shadow does without)"
_POSES = "raise_lower from several poses (pose_deg)"

UNKNOWNS = {
    "kp": Unknown(0.5, 200, 1.5, _SLOW, is_log=True),
    "kv": Unknown(0, 5, 1, _FAST),
    "kt": Unknown(0.4, 4, 0.3, _FAST, is_log=True, own=0.2),
    "resistance": Unknown(0.8, 15, 0.4, _SLOW, is_log=True, own=0.3),
    "error_gain_ratio": Unknown(
        0.4, 2.5, 0.2, "steps, in a recording that has the load", is_log=True, own=0.3
    ),
    "armature": Unknown(0.005, 0.1, 0.3, "chirp", is_log=True, own=0.2),
    "command_delay": Unknown(0, 0.08, 0.02, "chirp", own=0.2),
    "release_delay": Unknown(0, 0.08, 0.02, _DROP, own=0.2),
    "read_delay": Unknown(0, 0.02, 0.004, "chirp", own=0.2),
    "max_velocity": Unknown(1.5, 20, 0.3, "steps of 45° or more", is_log=True, own=0.1),
    "backlash": Unknown(0, 0.06, 0.012, "ripple where gravity's torque changes sign", own=0.4),
    "supply_resistance": Unknown(0, 3, 0.5, _STEPS, own=0.1),
    "coast_braking": Unknown(0, 1, 0.2, _DROP, own=0.1),
    "derivative_ratio": Unknown(0, 4, 0.7, "multisine with gains: [{d: 0}, {d: 32}]", own=0.1),
    "dead_band_ratio": Unknown(0, 5, 1, _SMALL, own=0.1),
    "startup_ratio": Unknown(0, 4, 1, _SMALL, own=0.1),
    "friction_base": Unknown(0, 1, 0.1, _SLOW),
    "friction_viscous": Unknown(0, 1.5, 0.1, _DROP),
    "friction_stribeck": Unknown(0, 0.5, 0.05, _SMALL),
    "dtheta_stribeck": Unknown(
        0.02, 3, 0.7, "raise_lower at 2, 5 and 20 deg/s", is_log=True, own=0.3
    ),
    "alpha": Unknown(1, 10, 0.7, "raise_lower at 2, 5 and 20 deg/s", is_log=True, own=0.1),
    "load_friction": Unknown(0, 0.6, 0.15, _SLOW),
    "load_friction_stribeck": Unknown(0, 0.6, 0.15, _SLOW),
    "load_friction_motor": Unknown(0, 0.7, 0.15, _SLOW),
    "load_friction_external": Unknown(0, 0.9, 0.15, _SLOW, own=0.4),
    "load_friction_motor_stribeck": Unknown(0, 0.7, 0.15, _SLOW),
    "load_friction_external_stribeck": Unknown(0, 1, 0.15, _SLOW, own=0.4),
    "load_friction_motor_quad": Unknown(0, 0.05, 0.01, "raise_lower under a heavy load"),
    "load_friction_external_quad": Unknown(0, 0.05, 0.01, "raise_lower under a heavy load"),
    "friction_scale": Unknown(0.1, 10, 0.7, _SLOW, is_log=True),
    "gain_scale": Unknown(0.2, 5, 0.7, _SLOW, is_log=True),
    RAMP: Unknown(2, 5000, 1.2, _STEPS, is_log=True),
    "link_mass": Unknown(0.6, 1.6, 0.08, _POSES),
    "gyration_m2": Unknown(0, 0.02, 0.002, "lift_and_drop under several loads"),
    "payload_kg": Unknown(0, 0.5, 0.03, _POSES),
    "zero_rad": Unknown(-0.15, 0.15, 0.03, _POSES),
}

_MOTOR = ("kt", "resistance", "error_gain_ratio", "armature", "friction_viscous")
_M1 = (*_MOTOR, "friction_base", "command_delay", "max_velocity")
_STRIBECK = ("friction_stribeck", "dtheta_stribeck", "alpha")
_DIRECTIONAL = tuple(
    f"load_friction_{s}{part}" for s in ("motor", "external") for part in ("", "_stribeck")
)
_M6 = (*_M1, *_STRIBECK, *_DIRECTIONAL, "load_friction_motor_quad", "load_friction_external_quad")

# What the full model adds to M6, by the name that --without takes.
EFFECTS = {
    "ramp": (RAMP,),
    "derivative": ("derivative_ratio",),
    "dead_band": ("dead_band_ratio",),
    "startup_force": ("startup_ratio",),
    "command_delay": ("command_delay", "release_delay"),
    "read_delay": ("read_delay",),
    "supply_sag": ("supply_resistance",),
    "coast_braking": ("coast_braking",),
    "backlash": ("backlash",),
    "links": ("link_mass", "gyration_m2", "payload_kg", "zero_rad"),
    "surface": (),
    "per_joint": (),
}

# The law and the unknowns of each rung. "scales" keeps its start model, law and all.
RUNGS = {
    "pd": ("pd", ("kp", "kv", "armature", "friction_viscous", "friction_base")),
    "dc": ("bam", _MOTOR),
    "m1": ("bam", _M1),
    "m2": ("bam", (*_M1, *_STRIBECK)),
    "m3": ("bam", (*_M1, "load_friction")),
    "m4": ("bam", (*_M1, *_STRIBECK, "load_friction", "load_friction_stribeck")),
    "m5": ("bam", (*_M1, *_STRIBECK, *_DIRECTIONAL)),
    "m6": ("bam", _M6),
    "full": ("firmware", tuple(dict.fromkeys(_M6 + sum(EFFECTS.values(), ())))),
    "scales": ("", ("friction_scale", "gain_scale")),
}

# These make the error rough, by stick-slip and rattle, so they are freed last, from zero.
ROUGH = ("friction_stribeck", "load_friction_stribeck", "backlash", *_DIRECTIONAL[1::2], *_M6[-2:])
SHAPE_OF_ROUGH = ("dtheta_stribeck", "alpha")

# On an arm these keep the start's values. It is never let fall, loaded heavily or run flat out,
# and a start-up force other than the documented one could not be told from less friction.
HELD_ON_ARMS = (
    *("release_delay", "coast_braking", "supply_resistance", "max_velocity", "startup_ratio"),
    *("alpha", "load_friction_motor_stribeck", *_M6[-2:]),
)

# One value for the whole rig, and not one a joint.
RIG_WIDE = (RAMP, *EFFECTS["links"])

_TIED = {
    "load_friction": ("load_friction_motor", "load_friction_external"),
    "load_friction_stribeck": ("load_friction_motor_stribeck", "load_friction_external_stribeck"),
}
_ABSENT = {"derivative_ratio": 0.0, "dead_band_ratio": 0.0, "startup_ratio": 0.0}
# Where the start model says nothing: LeRobot's ramp, the data sheet's play, a mild PD.
_TYPICAL = {RAMP: 39.0, "backlash": 0.009, "read_delay": 0.002, "kp": 12.0, "kv": 1.0}
_NEUTRAL = {"friction_scale": 1.0, "gain_scale": 1.0, "link_mass": 1.0}


def spec_of(name: str) -> Unknown:
    return UNKNOWNS[kind_of(name)]


def kind_of(name: str) -> str:
    """`link_mass.wrist` is one link's, and `kt/elbow_flex` is one joint's own instead of `kt`."""
    return name.partition("/")[0].partition(".")[0]


def of_joint(values: Mapping[str, _Value], joint: str) -> dict[str, _Value]:
    """What acts on `joint`, by plain names: the rig's values, or in their place its own."""
    found = {name: value for name, value in values.items() if "/" not in name}
    return {name: values.get(f"{name}/{joint}", value) for name, value in found.items()}


def covariance(names: Sequence[str], variation: Mapping[str, float]) -> Floats:
    """Of the priors, in widths². `variation` replaces the width of the unknowns that it names."""
    shared = np.array([name.partition("/")[0] for name in names])
    own = np.array([spec_of(name).own for name in names]) ** 2
    has_own = np.isin(shared, [name.partition("/")[0] for name in names if "/" in name])
    matrix = (shared == shared[:, None]) * (1 - own * has_own) + np.diag(own * (shared != names))
    widths = [variation.get(kind_of(name), spec_of(name).width) for name in names]
    return np.asarray(matrix * (np.array(widths) / [spec_of(name).width for name in names]) ** 2)


def chosen(rung: str, without: Collection[str]) -> tuple[str, ...]:
    if rung not in RUNGS:
        raise BenchError(unknown("rung", rung, RUNGS))
    for effect in without:
        if effect not in EFFECTS:
            raise BenchError(unknown("effect", effect, EFFECTS))
    left_out = {name for effect in without for name in EFFECTS[effect]}
    return tuple(name for name in RUNGS[rung][1] if name not in left_out)


def start_value(name: str, start: ServoParameters) -> float:
    """Where the prior is centred, inside the bounds."""
    kind, spec = name.partition(".")[0], spec_of(name)
    fields = _TIED.get(kind, (kind,))
    value = sum(getattr(start, each, 0.0) for each in fields) / len(fields)
    value = _NEUTRAL.get(kind) or value or _TYPICAL.get(kind, 0.0)
    return spec.bounded(value)


def centre(name: str, start: ServoModel, rig_kind: str) -> float:
    """`start_value` for any unknown: a joint's own, the links' or the ramp."""
    kind, part = kind_of(name), name.partition(".")[2]
    parameters, value = start.for_joint(name.partition("/")[2]), None
    if kind in EFFECTS["links"]:
        value = getattr(start.body_for(rig_kind), kind)
        value = value.get(part) if part else value
    elif kind == RAMP and start.fitted and any(ramp := start.fitted.assumed_ramp or ()):
        value = math.prod(ramp) * RAMP_UNIT_RAD_S2
    elif start.law == "firmware" and kind in ("backlash", "read_delay"):  # its zero is a finding
        value = getattr(parameters, kind)
    return start_value(kind, parameters) if value is None else spec_of(name).bounded(value)


def parameters_from(values: Mapping[str, float], start: ServoParameters) -> ServoParameters:
    """The servo that `values` stand for. Whatever the rung has no unknown for is absent."""
    if "gain_scale" in values:
        scale = values["gain_scale"]
        gains = {"error_gain_ratio": start.error_gain_ratio * scale, "kp": start.kp * scale}
        return start.with_friction_scaled(values["friction_scale"]).model_copy(update=gains)
    fields = dict(_ABSENT)
    for name, value in values.items():
        for field in _TIED.get(name, (name,)):
            if field in ServoParameters.model_fields:
                fields[field] = float(value)
    return ServoParameters.model_construct(**fields)  # type: ignore[arg-type]


def body_from(values: Mapping[str, float], start: Body) -> Body:
    """`start`, with whatever `values` say about the links."""
    fields: dict[str, Any] = {"link_mass": dict(start.link_mass), "zero_rad": dict(start.zero_rad)}
    for name, value in values.items():
        kind, _, part = name.partition(".")
        if part:
            fields[kind][part] = value
        elif kind in EFFECTS["links"]:
            fields[kind] = value
    return start.model_copy(update=fields)
