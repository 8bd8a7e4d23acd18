"""Pairs a recording with the rig and model that shadow it, and fills in what it does not say."""

import functools
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from so_bench.bus.servo_type import ServoType, assumed_types, type_for_supply, types_named_in
from so_bench.errors import BenchError
from so_bench.model.parameters import ServoModel, default_model, load_model
from so_bench.recording.arms import own_calibration
from so_bench.recording.following import clamp_goals, servo_limits, stuck_joints
from so_bench.recording.importers.lerobot_units import LeRobotRecording
from so_bench.recording.importers.ros_bag import DriverBag
from so_bench.recording.matching import as_logged, check_motor, check_zero, in_rig_order
from so_bench.recording.other_driver.topics import Topics
from so_bench.recording.recording import Recording
from so_bench.recording.supply import Supplies, shadow_error_rad
from so_bench.rig.load import load_rig
from so_bench.rig.rig import Rig
from so_bench.rig.rig_file import KINDS, kind_name
from so_bench.rig.stored import MODEL_FILE, stored_file
from so_bench.rig.unit import differing_joints
from so_bench.state import LEROBOT_GAINS, Settings


def parse_gains(text: str | None) -> tuple[int, int, int] | None:
    """Read `P,I,D`. Empty text means that none were given."""
    if not text:
        return None
    try:
        p, i, d = (int(part) for part in text.split(","))
        if p >= 1 and min(i, d) >= 0 and max(p, i, d) <= 254:
            return p, i, d
    except ValueError:
        pass
    raise BenchError(f"--gains takes P,I,D as whole numbers up to 254, like 16,0,32; got {text!r}")


def check_supply(supply_v: float | None) -> float | None:
    if supply_v is not None and not 3 <= supply_v <= 20:
        raise BenchError(f"--supply takes volts, from 3 to 20; got {supply_v:g}")
    return supply_v


class DriverOptions(NamedTuple):
    """What the user says of another driver: its topics, and two registers that it writes."""

    states: str = ""
    commands: str = ""  # separated by spaces
    acceleration: int | None = None  # in 100 counts/s^2
    speed: int | None = None  # in counts/s

    @staticmethod
    def of(options: object) -> "DriverOptions":
        """From anything that has these attributes."""
        return DriverOptions(*(getattr(options, name) for name in DriverOptions._fields))

    def check(self) -> None:
        if not 0 <= (self.acceleration or 0) <= 254:
            raise BenchError(
                f"--acceleration takes 1 to 254, in 100 counts/s²; got {self.acceleration}"
            )
        if not 0 <= (self.speed or 0) <= 32767:
            raise BenchError(f"--speed takes counts/s, from 1 to 32767; got {self.speed}")

    def applied_to(self, settings: Settings) -> Settings:
        stated = {"acceleration": self.acceleration, "goal_velocity": self.speed}
        return settings._replace(**{key: (v,) * len(settings.p) for key, v in stated.items() if v})

    def ignored(self, names: Sequence[str], reason: str) -> list[str]:
        return [f"ignored --{name}: {reason}" for name in names if getattr(self, name)]


def ignored_by(model: ServoModel, **options: object) -> list[str]:
    """A note for each option that was given, and that a plain PD actuator has no use for."""
    kind = model.network.kind if model.network else "a PD actuator"
    return [
        f"ignored --{name}: {model.name} is {kind}, which does not depend on it (--model)"
        for name, value in options.items()
        if value and model.law == "pd"
    ]


@dataclass(frozen=True)
class Case:
    """A recording that states its settings and supply, with all that is needed to shadow it."""

    recording: Recording
    rig: Rig
    model: ServoModel

    def with_model(self, model: ServoModel) -> "Case":
        """Where the servos' ramp is not known, a fitted model has found one."""
        recording = self.recording
        if not recording.knows_ramp and recording.settings is not None:
            assumed = {each: model.assumed_settings(each) for each in set(recording.settings)}
            recording = replace(recording, settings=[assumed[each] for each in recording.settings])
        return Case(recording, self.rig, model)


def typical_default(cases: Sequence[Case]) -> ServoModel:
    """The default model that most of `cases` would have if none were given."""
    types = statistics.mode(_servo_types(case.recording, case.rig) for case in cases)
    return default_model(cases[0].rig, types)


def _servo_types(
    recording: Recording, rig: Rig, supply_v: float | None = None
) -> tuple[ServoType, ...]:
    """As the rig states, or else as the recording says, or else as suits the supply."""
    stated = [joint.servo for joint in rig.joints]
    if recording.info is not None:
        found = recording.info.servo_types
        return tuple(own or other for own, other in zip(stated, found, strict=True))
    if recording.supply_v is not None:
        supply_v = float(np.median(recording.supply_v))
    if named := types_named_in(recording.motor):
        stated = [own or type_for_supply(supply_v, named) for own in stated]
    return assumed_types(stated, supply_v)


def _uses_calibration(recording: Recording, rig: Rig | None) -> bool:
    """A gate judges its bag with the options of the run, and these did count."""
    given = rig and rig.calibration
    if recording.info is None:
        return bool(given and not given.is_old_format)
    stored = recording.info.rig.calibration
    return bool(given and stored and given.joints == stored.joints)


def _as_followed(recording: Recording, rig: Rig) -> Recording:
    """Another program logs what it asked for. A servo clamps that to its calibrated limits."""
    if rig.calibration and not rig.calibration.is_old_format:
        recording = clamp_goals(recording, *servo_limits(rig))
    recording.stuck = stuck_joints(recording)
    recording.notes += [
        f"{name} does not follow its commands at all; check that servo. Its error is shown, but a "
        "fit leaves it out"
        for name in recording.stuck
    ]
    return recording


def _name_as(plain: Recording, recording: Recording, model: ServoModel) -> None:
    """A model must know a recording that it was fitted on, whatever options it is read with."""
    named = model.fitted.recordings.values() if model.fitted else ()
    if recording.digest not in (plain.digest, *named):  # earlier releases stored this digest
        recording.plain_digest = plain.digest


class CaseMaker:
    """Applies the user's choices. What a recording says outranks `supply_v` and `gains`."""

    def __init__(
        self,
        rig: str | Rig | None = None,
        *,
        calibration: str | None = None,
        model: str | ServoModel | None = None,
        supply_v: float | None = None,
        gains: tuple[int, int, int] | None = None,
        arm: str = "",
        driver: DriverOptions | None = None,
        supplies: Supplies | None = None,
    ) -> None:
        self._driver = driver = driver or DriverOptions()
        driver.check()
        self.topics = Topics.of_options(driver.states, driver.commands, arm)
        self._rig = rig if isinstance(rig, Rig) else None
        rig = rig.name if isinstance(rig, Rig) else rig
        self._rig_name, self._calibration, self._arm = rig, calibration, arm
        self._load_rig = functools.cache(functools.partial(load_rig, driven=False))
        self._rig_is_generic = rig is None or kind_name(rig) in KINDS
        model = model or stored_file(rig or "", MODEL_FILE) or None
        self._model = load_model(model) if isinstance(model, str) else model
        self._supply_v = check_supply(supply_v)
        self._gains = gains
        self._supplies = supplies or Supplies()

    @staticmethod
    def of_options(
        rig: str | None,
        calibration: str | None,
        model: str | ServoModel | None,
        supply_v: float | None,
        gains: str | None,
        arm: str | None = None,
        driver: DriverOptions | None = None,
        supplies: Supplies | None = None,
    ) -> "CaseMaker":
        """From the command line's options, where empty text means that one was not given."""
        return CaseMaker(
            rig or None,
            calibration=calibration or None,
            model=model or None,
            supply_v=supply_v,
            gains=parse_gains(gains),
            arm=arm or "",
            driver=driver,
            supplies=supplies,
        )

    def make(self, recording: Recording) -> Case:
        recording = replace(recording, notes=list(recording.notes))
        if isinstance(recording, DriverBag):
            rig = self._given_rig(recording)
            if rig is None:
                raise BenchError(f"{recording.path} does not say which rig it is of; give --rig")
            recording = recording.for_rig(rig, self.topics)
        elif self._rig is None:  # a loaded rig is that of a live driver
            reason = "the recording is not another driver's bag"
            recording.notes += self._driver.ignored(("states", "commands"), reason)
            if self._arm and not recording.arm:
                recording.notes.append("ignored --arm: the recording holds only one arm")
        return self._make(recording, self._supply_for(recording))

    def _supply_for(self, recording: Recording) -> float | None:
        """--supply, or for an arm under the default model the likely one."""
        if recording.supply_v is None:
            rig = None if self._model else self._given_rig(recording)
            if not rig or rig.family != "arm" or any(joint.servo for joint in rig.joints):
                return self._supply_v
        return self._supplies.choose(recording, self._supply_v, self._error_rad)

    def _error_rad(self, recordings: Sequence[Recording], supply_v: float) -> float:
        cases = [self._make(each, supply_v) for each in recordings]
        return shadow_error_rad((case.recording for case in cases), cases[0].rig, cases[0].model)

    def _make(self, recording: Recording, supply_v: float | None) -> Case:
        recording = replace(recording, notes=list(recording.notes))
        given = self._given_rig(recording)
        if given is not None and not self._rig_name:
            recording.notes.append(
                f"assumed the rig {given.name}, from the data set's robot_type (--rig)"
            )
        if given is not None and recording.info is None:
            given = as_logged(given, recording)
            recording = in_rig_order(recording, given)
        rig = self._rig_for(recording, given)
        plain = recording
        if isinstance(recording, LeRobotRecording):
            shipped = self._load_rig(recording.rig_kind or "so101", None)
            plain = recording.for_rig(shipped.with_only(recording.joint_names))
            recording = recording.for_rig(rig)
        elif self._calibration and not _uses_calibration(recording, given):
            recording.notes.append("ignored --calibration: the recording already holds angles")
        if recording.info is None:
            check_zero(recording, rig)
            recording = _as_followed(recording, rig)
        if recording.info and recording.info.calibration:
            recording.notes += recording.info.calibration.caveats
        marks = recording.info and recording.info.marks
        if marks and rig.unit and differing_joints(rig.unit.marks, marks):
            recording.notes.append(
                f"this recording is not of {rig.name}, but of another arm or calibration"
            )
        recording.notes += rig.caveats()
        check_motor(recording, rig)
        model = self._model_for(recording, rig, supply_v)
        if recording.info is None:
            _name_as(plain, recording, model)
        recording.notes += ignored_by(model, supply=self._supply_v, gains=self._gains)
        self._fill_in(recording, model, supply_v)
        case = Case(recording, rig, model).with_model(model)
        assert recording.supply_v is not None
        supply_v, in_use = float(np.median(recording.supply_v)), case.recording.settings or ()
        case.recording.note_conditions(*model.caveats(supply_v, in_use, rig.design))
        return case

    def _fill_in(self, recording: Recording, model: ServoModel, supply_v: float | None) -> None:
        """Give `recording` the supply and the settings that it does not state."""
        if recording.supply_v is None:
            if supply_v is None:
                text = f"assumed a supply of {model.supply_v:g} V, the model's nominal (--supply)"
                recording.notes.append(text)
            recording.supply_v = np.full(len(recording), supply_v or model.supply_v)
        elif self._supply_v is not None:
            recording.note_conditions("ignored --supply: the recording states its own")
        if recording.settings is None:
            if self._gains is None:
                text = "assumed LeRobot's gains P,I,D = {},{},{} (--gains)".format(*LEROBOT_GAINS)
                recording.notes.append(text)
            settings = Settings.assumed(len(recording.joint_names), self._gains or LEROBOT_GAINS)
            recording.settings = [settings] * len(recording)
        elif self._gains is not None:
            recording.note_conditions("ignored --gains: the recording states its own")
        if recording.info is not None:
            reason = "the recording states its own"
            recording.notes += self._driver.ignored(("acceleration", "speed"), reason)
        elif self._driver.acceleration or self._driver.speed:
            stated = {each: self._driver.applied_to(each) for each in set(recording.settings)}
            recording.settings = [stated[each] for each in recording.settings]
            recording.is_ramp_stated = bool(self._driver.acceleration)

    def _given_rig(self, recording: Recording) -> Rig | None:
        """--rig, or else the one that a data set names, with the calibration of this arm."""
        name = self._rig_name or recording.rig_kind
        if self._rig or not name:
            return self._rig
        calibration, arm = self._calibration, recording.arm
        own = own_calibration(calibration, arm) if calibration and arm else None
        rig = self._load_rig(name, own or calibration)
        if arm and rig.calibration and not (own or self._arm):
            raise BenchError(
                f"{recording.path} holds several arms, but {rig.calibration.origin} calibrates "
                "only one; give --arm, or give --calibration a folder with a file for each arm"
            )
        return rig

    def _rig_for(self, recording: Recording, rig: Rig | None) -> Rig:
        if recording.info is not None and self._rig_is_generic:
            stored = recording.info.rig
            if rig is not None and rig.design != stored.design:
                raise BenchError(
                    f"{recording.path} was recorded on the rig {stored.design}, not {rig.design}; "
                    "leave --rig out to use the bag's own"
                )
            if rig is not None and rig.name != stored.name:
                recording.notes.append(f"ignored --rig: the bag holds its own, {stored.name}")
            return stored
        if rig is None:
            raise BenchError(f"{recording.path} does not say which rig it is of; give --rig")
        if recording.joint_names != rig.joint_names:
            raise BenchError(
                f"{recording.path} holds the joints {', '.join(recording.joint_names)}, but the "
                f"rig {rig.name} has {', '.join(rig.joint_names)}; check --rig, and that the "
                "recording has each of the rig's joints under that name"
            )
        if recording.info is not None:  # its contacts were flagged with these joints in mind
            rig = rig.model_copy(update={"unscored": recording.info.rig.unscored})
        if recording.pendulum is not None and rig.pendulum is not None:
            mass_kg, length_m, arm_mass_kg = recording.pendulum
            if arm_mass_kg is None:
                arm_mass_kg = rig.pendulum.arm_mass_kg
                recording.notes.append(
                    f"assumed the rig's arm mass of {arm_mass_kg:g} kg: the pendulum's log states "
                    "none"
                )
            logged = rig.with_pendulum(mass_kg, length_m, arm_mass_kg)
            if not self._rig_is_generic and logged.pendulum != rig.pendulum:
                recording.notes.append("ignored the rig file's load: the log states its own")
            return logged
        if rig.pendulum is not None and self._rig_is_generic:
            recording.notes.append(
                f"assumed a load of {rig.pendulum.mass_kg:g} kg at {rig.pendulum.length_m:g} m "
                "(give yours in a rig file)"
            )
        return rig

    def _model_for(self, recording: Recording, rig: Rig, supply_v: float | None) -> ServoModel:
        if self._model is not None:
            return self._model
        if recording.info is not None:
            return recording.info.model
        model = default_model(rig, _servo_types(recording, rig, supply_v))
        recording.notes.append(f"assumed the model {model.name} (--model)")
        return model
