"""Servo models as files: the shipped ones, ours, and BAM's parameter files."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, PositiveFloat, model_serializer, model_validator

from so_bench.bus.registers import MAX_DUTY
from so_bench.bus.servo_type import (
    SERVO_DIR,
    ServoType,
    assumed_types,
    shipped_servo_types,
)
from so_bench.errors import BenchError, FileError
from so_bench.files import Schema, check_format, lower_keys, parse, read_json, unknown
from so_bench.model.bam_parameters import from_bam
from so_bench.model.network import Network
from so_bench.paths import DATA_DIR
from so_bench.rig.rig import Rig
from so_bench.rig.stored import MODEL_FILE, stored_file
from so_bench.state import LEROBOT_GAINS, Settings

MODEL_FORMAT = 2  # only a learned model needs it; the others are still written as 1
MODEL_DIR = DATA_DIR / "config" / "models"
# A servo type's name is also that of its model.
SHIPPED_MODELS = tuple(
    sorted({path.stem for path in (*MODEL_DIR.glob("*.json"), *SERVO_DIR.glob("*.yaml"))})
)

_SUPPLY_TOLERANCE = 0.15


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
    resting_rad: float = Field(default=0.0, ge=0)  # while the simulated tip is below the table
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

    format: Literal[1, 2] = 1
    name: str
    credit: str = ""
    law: Literal["pd", "bam", "firmware"]
    supply_v: float = Field(gt=0, le=30)  # nominal: what the parameters were found at
    highest_supply_v: float | None = Field(default=None, gt=0, le=30)  # if it also holds up to this
    stiff_friction: bool = True
    servo: ServoParameters
    joints: dict[str, ServoParameters] = Field(default_factory=dict)
    body: Body = Body()
    spread: dict[str, Spread] = Field(default_factory=dict)  # by joint
    # How rigs differ: the standard deviation of a fit's unknown, or of its logarithm if `is_log`.
    variation: dict[str, PositiveFloat] = Field(default_factory=dict)
    fitted: Provenance | None = None
    seen: tuple[str, ...] = ()  # how the digests of the recordings behind a shipped model begin
    network: Network | None = None  # with one, the model is a learned one

    @model_validator(mode="after")
    def _check_network(self) -> Self:
        if self.network and self.network.output == "torque":
            is_pd = self.law == "pd" and all(s.kp for s in (self.servo, *self.joints.values()))
            if not is_pd:
                raise ValueError("an actuator network needs the law 'pd', and a kp above 0")
        return self

    @model_serializer(mode="wrap")
    def _without_absent_network(self, dump: Callable[[Self], dict[str, Any]]) -> Any:
        """Format 1 has no such key."""
        return {key: value for key, value in dump(self).items() if key != "network" or value}

    def without_network(self) -> "ServoModel":
        return self.model_copy(update={"network": None})

    def refuse_if_learned(self, use: str) -> None:
        """For a `use` that works from the parameters, and so would leave the network out."""
        if self.network:
            raise BenchError(
                f"{use} needs a physical model, and {self.name} is {self.network.kind}; fit one "
                "without --rung, or export this one with `export --format onnx`"
            )

    def for_joint(self, name: str) -> ServoParameters:
        return self.joints.get(name, self.servo)

    def body_for(self, rig_kind: str) -> Body:
        """Link masses and zeros found on one kind of rig say nothing about another."""
        return self.body if self.fitted is None or self.fitted.rig == rig_kind else Body()

    def servo_types(self, rig: Rig) -> tuple[ServoType, ...]:
        """Where no servo can be read: those that `rig` states, or else those the model suits."""
        own = shipped_servo_types().get(self.name)
        return assumed_types([joint.servo or own for joint in rig.joints], self.supply_v)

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
        nearest_v = min(max(supply_v, self.supply_v), self.highest_supply_v or self.supply_v)
        if (self.law != "pd" or self.fitted) and abs(supply_v / nearest_v - 1) > _SUPPLY_TOLERANCE:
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


def load_model(name_or_path: str) -> ServoModel:
    """Load a shipped or a stored rig's model by name, our model file, or a BAM parameter file."""
    name, path = name_or_path.lower(), Path(name_or_path).expanduser()
    if name in shipped_servo_types():
        return model_of(shipped_servo_types()[name])
    if name in SHIPPED_MODELS:
        return _read_model(MODEL_DIR / f"{name}.json")
    if not path.is_file() and (stored := stored_file(name, MODEL_FILE)):
        return _read_model(Path(stored))
    if not path.exists():
        raise FileError(f"{unknown('model', name_or_path, SHIPPED_MODELS)}, or give a file")
    return _read_model(path)


def default_model(rig: Rig, types: Sequence[ServoType]) -> ServoModel:
    """The model for `rig`, whose joints have servos of `types`.

    That is the one fitted to real rigs of its family with those servos, where one is shipped.
    """
    name = f"{rig.family}-{types[0].name}"
    is_shipped = set(types) == {shipped_servo_types().get(types[0].name)} and name in SHIPPED_MODELS
    return load_model(name) if is_shipped else model_of_types(rig, types)


def model_of_types(rig: Rig, types: Sequence[ServoType]) -> ServoModel:
    """Each joint of `rig` with the model of its servo type."""
    models = {each: model_of(each) for each in dict.fromkeys(types)}
    if len(models) == 1:
        return models[types[0]]
    joints = {}
    for name, each in zip(rig.joint_names, types, strict=True):
        current = {"current_per_volt": current_per_volt(each)}
        joints[name] = models[each].servo.model_copy(update=current)
    commonest = models[max(models, key=types.count)]
    mixed = {
        "name": "+".join(each.name for each in models),
        "credit": ". ".join(dict.fromkeys(model.credit for model in models.values())),
        "joints": joints,
    }
    return commonest.model_copy(update=mixed)


def model_of(servo: ServoType) -> ServoModel:
    """A servo type's model: a fitted one, or that scaled to the type's data sheet."""
    model = _read_model(MODEL_DIR / f"{servo.model}.json")
    if servo.model_source == "fitted":
        return model
    base, fitted = shipped_servo_types()[servo.model], model.servo
    gearing = servo.gear_ratio / base.gear_ratio
    volts = servo.rated_v / base.rated_v
    speed = servo.no_load_speed_rad_s / base.no_load_speed_rad_s
    torque = servo.stall_torque_nm / base.stall_torque_nm
    # A motor runs free at V / kt and stalls at kt V / R. Its rotor and its own friction are
    # taken to be the fitted servo's, behind the other gears.
    factors = {
        "kt": volts / speed,
        "resistance": volts**2 / speed / torque,
        "max_velocity": speed,
        "armature": gearing**2,
        "friction_viscous": gearing**2,
        "friction_base": gearing,
        "friction_stribeck": gearing,
        "dtheta_stribeck": 1 / gearing,
    }
    scaled = {name: getattr(fitted, name) * factor for name, factor in factors.items()}
    return ServoModel(
        name=servo.name,
        credit=f"Not fitted: {model.name} scaled to the data sheet of {servo.name}",
        law=model.law,
        supply_v=servo.rated_v,
        servo=fitted.model_copy(update=scaled | {"current_per_volt": current_per_volt(servo)}),
    )


def current_per_volt(servo: ServoType) -> float:
    """In A/V, from the data sheet's stall current. BAM's resistance is no guide to it."""
    return servo.stall_current_a / servo.rated_v / MAX_DUTY**2


def _read_model(path: Path) -> ServoModel:
    content = read_json(path)
    if isinstance(content, Mapping):
        keys = lower_keys(content)
        if "model" in keys and "law" not in keys:
            content = from_bam(keys, path)
    check_format(content, MODEL_FORMAT, path)
    model = parse(ServoModel, content, path)
    needed = ("kp",) if model.law == "pd" else ("kt", "resistance")
    for parameters in (model.servo, *model.joints.values()):
        for key in needed:
            if key not in parameters.model_fields_set:
                raise FileError(f"{path}: law {model.law!r} needs {key!r} for every servo")
    return model
