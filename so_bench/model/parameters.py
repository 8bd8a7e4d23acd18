"""Servo models as files: the shipped ones, ours, and BAM's parameter files."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, PositiveFloat

from so_bench.errors import FileError
from so_bench.files import Schema, check_format, lower_keys, parse, read_json, unknown
from so_bench.paths import DATA_DIR
from so_bench.state import LEROBOT_GAINS, Settings

MODEL_FORMAT = 1
SHIPPED_MODELS = ("stock", "sts3215-7v4", "sts3215-12v")

# Halfway between the highest supply of a 7.4 V servo and the lowest usual one of a 12 V servo.
VARIANT_THRESHOLD_V = 9.5

_SUPPLY_TOLERANCE = 0.15
_BAM_SUPPLY_V = {"sts3215": 7.4, "sts3215_7v4": 7.4, "sts3215_12v": 12.0}
_BAM_DEFAULT_MAX_VELOCITY = 5.215534678810477  # rad/s, 3400 counts/s
_STRIBECK = ("friction_stribeck", "dtheta_stribeck", "alpha")
_DIRECTIONAL = tuple(
    f"load_friction_{side}{part}" for side in ("motor", "external") for part in ("", "_stribeck")
)
_BAM_KEYS = {
    "m1": (),
    "m2": _STRIBECK,
    "m3": ("load_friction_base",),
    "m4": (*_STRIBECK, "load_friction_base", "load_friction_stribeck"),
    "m5": (*_STRIBECK, *_DIRECTIONAL),
    "m6": (*_STRIBECK, *_DIRECTIONAL, "load_friction_motor_quad", "load_friction_external_quad"),
}


class ServoParameters(Schema):
    """One servo, at its output shaft. Names that BAM also has mean the same there."""

    armature: float = Field(ge=1e-4, le=1)  # kg m^2, the rotor's reflected inertia
    command_delay: float = Field(default=0.0, ge=0, le=0.1)  # s
    release_delay: float = Field(
        default=0.0, ge=0, le=0.1
    )  # s from the request until torque is off
    read_delay: float = Field(default=0.0, ge=0, le=0.05)  # s by which the encoder trails the shaft
    backlash: float = Field(
        default=0.0, ge=0, le=0.5
    )  # rad, the total play; the encoder reads through it
    max_velocity: float = Field(default=1000.0, gt=0)  # rad/s, of the setpoint
    max_torque: float = Field(default=1000.0, gt=0)  # N m

    kt: float = Field(default=1.0, gt=0)  # N m/A
    resistance: float = Field(default=1.0, gt=0)  # ohm
    error_gain_ratio: float = Field(default=1.0, gt=0)  # unitless

    supply_resistance: float = Field(
        default=0.0, ge=0
    )  # ohm; the supply sags under this servo's current
    coast_braking: float = Field(
        default=0.0, ge=0, le=1
    )  # the share of back-EMF braking with torque off
    current_per_volt: float | None = Field(default=None, ge=0)  # A/V; by default the data sheet's

    # Law "firmware" only: how much of its documented effect each register has. Unitless.
    derivative_ratio: float = Field(default=1.0, ge=0)
    dead_band_ratio: float = Field(default=1.0, ge=0)
    startup_ratio: float = Field(default=1.0, ge=0)

    kp: float = Field(default=0.0, ge=0)  # N m/rad, law "pd" only
    kv: float = Field(default=0.0, ge=0)  # N m s/rad, law "pd" only

    friction_base: float = Field(default=0.0, ge=0)  # N m
    friction_viscous: float = Field(default=0.0, ge=0)  # N m s/rad
    friction_stribeck: float = Field(default=0.0, ge=0)  # N m
    load_friction_motor: float = Field(default=0.0, ge=0)  # N m per N m
    load_friction_external: float = Field(default=0.0, ge=0)  # N m per N m
    load_friction_motor_stribeck: float = Field(default=0.0, ge=0)  # N m per N m
    load_friction_external_stribeck: float = Field(default=0.0, ge=0)  # N m per N m
    load_friction_motor_quad: float = Field(default=0.0, ge=0)  # N m per (N m)^2
    load_friction_external_quad: float = Field(default=0.0, ge=0)  # N m per (N m)^2
    dtheta_stribeck: float = Field(default=1.0, gt=0)  # rad/s
    alpha: float = Field(default=1.0, gt=0)  # unitless

    def with_friction_scaled(self, scale: float) -> "ServoParameters":
        """The same servo with its whole friction budget multiplied by `scale`."""
        scaled = {name: value * scale for name, value in self if "friction" in name}
        return self.model_copy(update=scaled)


class Surface(Schema):
    """A level surface that the tool tip pressed on, as seen through the links' own give."""

    height_m: float
    stiffness: float = Field(gt=0)  # 1/s^2: per unit of mass, as in MuJoCo's solref
    friction: float = Field(ge=0)  # N per N


class Body(Schema):
    """How the rig that a model was fitted on differs from its description."""

    link_mass: dict[str, PositiveFloat] = Field(default_factory=dict)  # factors, by link
    gyration_m2: float = Field(
        default=0.0, ge=0
    )  # inertia per kg that a pendulum's weight has of its own
    payload_kg: float = Field(default=0.0, ge=0)
    zero_rad: dict[str, float] = Field(default_factory=dict)  # the true angle at a reading of zero
    surface: Surface | None = None


class Spread(Schema):
    """What the 90 % band allows for. The defaults are published ranges, not calibrated ones."""

    friction: float = Field(default=0.3, ge=0)  # a share of it
    supply: float = Field(default=0.08, ge=0)  # a share of it
    delay_s: float = Field(default=0.003, ge=0)
    contact: float = Field(default=0.5, ge=0)  # a share of the give that a contact's push causes
    floor_rad: float = Field(
        default=0.005, ge=0
    )  # what none of those explain: encoder steps and play

    def or_published(self) -> "Spread":
        """For other units and other days, which one fit cannot show: never less than published."""
        published = Spread()
        return Spread(**{name: max(value, getattr(published, name)) for name, value in self})


class Provenance(Schema):
    """What a model was fitted on, and what came of it."""

    rig: str  # its kind
    rung: str
    seed: int
    source: str
    recordings: dict[str, str]  # a SHA-256 of each one's goals and positions
    settings: dict[str, tuple[int, ...]]  # the values that occur, by field of ServoSettings.msg
    # Registers 85 and 86 as fitted, for recordings that do not state their ramp.
    assumed_ramp: tuple[int, int] | None = None
    results: dict[str, Any] = Field(default_factory=dict)


class ServoModel(Schema):
    """A control law and its parameters: one set for every joint, unless `joints` has its own."""

    format: Literal[1] = 1
    name: str
    credit: str = ""
    law: Literal["pd", "bam", "firmware"]
    supply_v: float = Field(gt=0, le=30)  # nominal: what the parameters were found at
    stiff_friction: bool = True
    servo: ServoParameters
    joints: dict[str, ServoParameters] = Field(default_factory=dict)
    body: Body = Body()
    spread: dict[str, Spread] = Field(default_factory=dict)  # by joint
    fitted: Provenance | None = None

    def for_joint(self, name: str) -> ServoParameters:
        return self.joints.get(name, self.servo)

    def body_for(self, rig_kind: str) -> Body:
        """Link masses and zeros found on one kind of rig say nothing about another."""
        return self.body if self.fitted is None or self.fitted.rig == rig_kind else Body()

    def usual_gains(self) -> tuple[int, int, int]:
        """P, I and D: LeRobot's, unless the model was fitted without one of those values."""
        known = self.fitted.settings if self.fitted else {}
        choices = (
            known.get(name) or (usual,) for name, usual in zip("pid", LEROBOT_GAINS, strict=True)
        )
        p, i, d = (
            usual if usual in each else each[-1]
            for usual, each in zip(LEROBOT_GAINS, choices, strict=True)
        )
        return p, i, d

    def assumed_settings(self, settings: Settings) -> Settings:
        """`settings`, with the ramp that the fit found where its recordings did not state one."""
        if self.fitted is None or self.fitted.assumed_ramp is None:
            return settings
        highest, multiplier = ((each,) * len(settings.p) for each in self.fitted.assumed_ramp)
        return settings._replace(
            acceleration=(0,) * len(settings.p),
            max_acceleration=highest,
            acceleration_multiplier=multiplier,
        )

    def caveats(
        self, supply_v: float, settings: Iterable[Settings] = (), rig_kind: str = ""
    ) -> list[str]:
        """Warnings about using this model under conditions it was not made for."""
        differences = []
        if (self.law != "pd" or self.fitted) and abs(
            supply_v / self.supply_v - 1
        ) > _SUPPLY_TOLERANCE:
            differences.append(f"at {self.supply_v:g} V and runs at {supply_v:.1f} V")
        if self.fitted is not None:
            if rig_kind not in ("", self.fitted.rig):
                differences.append(f"on the {self.fitted.rig} and runs on the {rig_kind}")
            used = settings_in_use(settings)
            for name, known in self.fitted.settings.items():
                if known and (new := [v for v in used.get(name, ()) if v not in known]):
                    was, now = (", ".join(map(str, each)) for each in (known, new))
                    differences.append(f"with {name} = {was} and runs with {now}")
        return [
            f"the shadow is extrapolated: {self.name} was fitted {each}" for each in differences
        ]


def settings_in_use(settings: Iterable[Settings]) -> dict[str, tuple[int, ...]]:
    """The gains that occur, and the ramps in 100 counts/s^2."""
    distinct = set(settings)
    values = {name: {v for each in distinct for v in getattr(each, name)} for name in "pid"}
    values["ramp"] = {value for each in distinct for value in each.ramp}
    return {name: tuple(sorted(each)) for name, each in values.items()}


def default_model_name(supply_v: float | None) -> str:
    """The shipped model for a supply, or for a servo's rated maximum voltage."""
    is_12v = supply_v is not None and supply_v > VARIANT_THRESHOLD_V
    return "sts3215-12v" if is_12v else "sts3215-7v4"


def load_model(name_or_path: str) -> ServoModel:
    """Load a shipped model by name, one of our model files, or a BAM parameter file."""
    if name_or_path.lower() in SHIPPED_MODELS:
        path = DATA_DIR / "config" / "models" / f"{name_or_path.lower()}.json"
    else:
        path = Path(name_or_path).expanduser()
        if not path.exists():
            raise FileError(f"{unknown('model', name_or_path, SHIPPED_MODELS)}, or give a file")
    content = read_json(path)
    if isinstance(content, Mapping):
        keys = lower_keys(content)
        if "model" in keys and "law" not in keys:
            content = _from_bam(keys, path)
    check_format(content, MODEL_FORMAT, path)
    model = parse(ServoModel, content, path)
    needed = ("kp",) if model.law == "pd" else ("kt", "resistance")
    for parameters in (model.servo, *model.joints.values()):
        for key in needed:
            if key not in parameters.model_fields_set:
                raise FileError(f"{path}: law {model.law!r} needs {key!r} for every servo")
    return model


def _from_bam(content: Mapping[str, Any], path: Path) -> dict[str, Any]:
    """Restate BAM's M1-M6 as M6, of which each is a special case."""
    rung = str(content["model"]).lower()
    if rung not in _BAM_KEYS:
        raise FileError(f"{path}: {unknown('BAM model', rung, _BAM_KEYS)}")
    actuator = str(content.get("actuator", "")).lower()
    if actuator not in _BAM_SUPPLY_V:
        raise FileError(f"{path}: not an STS3215: {unknown('actuator', actuator, _BAM_SUPPLY_V)}")
    required = ("kt", "r", "armature", "friction_base", "friction_viscous", *_BAM_KEYS[rung])
    optional = ("error_gain_ratio", "max_velocity", "command_delay")
    # q_offset belongs to the author's rig, not to the servo.
    known = (*required, *optional, "q_offset", "model", "actuator")
    for key in content:
        if key not in known:
            raise FileError(f"{path}: {unknown(f'{rung} key', key, known)}")
    if missing := [key for key in required if key not in content]:
        raise FileError(f"{path}: BAM's {rung} needs {', '.join(missing)}")

    servo = {key: content[key] for key in (*required, *optional) if key in content}
    servo.setdefault("max_velocity", _BAM_DEFAULT_MAX_VELOCITY)
    servo["resistance"] = servo.pop("r")
    for key, suffix in (("load_friction_base", ""), ("load_friction_stribeck", "_stribeck")):
        if key in servo:
            both = servo.pop(key)
            servo[f"load_friction_motor{suffix}"] = servo[f"load_friction_external{suffix}"] = both
    return {"name": path.name, "law": "bam", "supply_v": _BAM_SUPPLY_V[actuator], "servo": servo}
