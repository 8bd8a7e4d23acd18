"""Turns the arguments of `so_bench.api` into cases: recordings with their rig and model."""

import functools
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, TypedDict

from so_bench.errors import BenchError
from so_bench.model.parameters import ServoModel, load_model
from so_bench.recording import recording
from so_bench.recording.arms import of_arm
from so_bench.recording.case import Case, CaseMaker, DriverOptions
from so_bench.recording.inputs import Input, find_inputs
from so_bench.recording.supply import Supplies
from so_bench.results import Model, Recording, StrPath

Inputs = StrPath | Recording | Iterable[StrPath | Recording]
ModelLike = StrPath | Model | None
Gains = tuple[int, int, int] | str | None

_Progress = Callable[[float], None] | None  # gets the share of the inputs that is done
_ARRAYS = ("time_s", "goal", "position", "velocity", "load", "current", "temperature", "valid")


class RigKeywords(TypedDict, total=False):
    """The options --rig, --calibration, --supply (volts), --gains (P, I, D), --arm and so on."""

    rig: StrPath | None
    calibration: StrPath | None
    supply: float | None
    gains: Gains
    arm: str | None
    states: str | None
    commands: str | Iterable[str] | None
    acceleration: int | None
    speed: int | None


class RigOptions(NamedTuple):
    """`RigKeywords` as the command line spells them. Empty text means that one was not given."""

    rig: str = ""
    calibration: str = ""
    supply: float | None = None
    gains: str = ""
    arm: str = ""
    states: str = ""
    commands: str = ""  # separated by spaces
    acceleration: int | None = None
    speed: int | None = None

    @staticmethod
    def of(
        rig: StrPath | None = None,
        calibration: StrPath | None = None,
        supply: float | None = None,
        gains: Gains = None,
        arm: str | None = None,
        states: str | None = None,
        commands: str | Iterable[str] | None = None,
        acceleration: int | None = None,
        speed: int | None = None,
    ) -> "RigOptions":
        text = gains if isinstance(gains, str) else ",".join(map(str, gains or ()))
        topics = commands if isinstance(commands, str) else " ".join(commands or ())
        files = os.fspath(rig or ""), os.fspath(calibration or "")
        return RigOptions(
            *files, supply, text, arm or "", states or "", topics, acceleration, speed
        )

    def case_maker(self, model: ServoModel | None, supplies: Supplies | None = None) -> CaseMaker:
        return CaseMaker.of_options(
            self.rig,
            self.calibration,
            model,
            self.supply,
            self.gains,
            self.arm,
            DriverOptions.of(self),
            supplies,
        )


def as_path(path: StrPath) -> Path:
    return Path(path).expanduser()


def as_model(model: ModelLike) -> ServoModel | None:
    if isinstance(model, Model):
        return model._model
    return load_model(os.fspath(model)) if model else None


def as_list(inputs: Inputs) -> list[Path | Recording]:
    given = [inputs] if isinstance(inputs, str | os.PathLike | Recording) else list(inputs)
    if not given:
        raise BenchError("no recording was given")
    return [each if isinstance(each, Recording) else as_path(each) for each in given]


def read_recordings(inputs: Inputs, options: RigOptions) -> Iterator[Recording]:
    for case, as_read, used in _read(inputs, None, options, None):
        made = case.recording
        arrays = {name: getattr(made, name).view() for name in _ARRAYS}
        for array in arrays.values():
            array.flags.writeable = False  # a change might not reach a replay or a fit
        about = made.name, made.source, made.joint_names, tuple(made.notes)
        yield Recording(*about, **arrays, arm=made.arm, _as_read=as_read, _options=used)


def read_cases(
    inputs: Inputs,
    model: ServoModel | None,
    options: RigOptions,
    progress: _Progress = None,
    *,
    every_arm: bool = False,
    supplies: Supplies | None = None,
) -> Iterator[Case]:
    """One at a time, so that a large data set need not be in memory at once.

    Two arms of one data set differ as much as any two, so only `every_arm` gives both.
    Calls that share `supplies` choose an arm's supply once between them.
    """
    first_arm = ""
    for case, _, _ in _read(inputs, model, options, progress, supplies):
        arm, first_arm = case.recording.arm, first_arm or case.recording.arm
        if arm not in ("", first_arm) and not every_arm:
            raise BenchError(
                f"{case.recording.path} holds several arms, and a fit, a baseline or a gate is of "
                f"one; give --arm {first_arm} or --arm {arm}"
            )
        yield case


def _read(
    inputs: Inputs,
    model: ServoModel | None,
    options: RigOptions,
    progress: _Progress,
    supplies: Supplies | None = None,
) -> Iterator[tuple[Case, recording.Recording, RigOptions]]:
    """Recordings come first, and then paths. `options` outrank those that were given to `read`."""
    maker_for = functools.cache(lambda options: options.case_maker(model, supplies))
    maker = maker_for(options)
    given = as_list(inputs)
    were_read = [each for each in given if isinstance(each, Recording)]
    chosen = set(map(id, of_arm((each._as_read for each in were_read), options.arm)))
    sources: list[Recording | Input] = [
        *(each for each in were_read if id(each._as_read) in chosen),
        *find_inputs([each for each in given if isinstance(each, Path)]),
    ]
    for done, source in enumerate(sources):
        if progress:
            progress(done / len(sources))
        if isinstance(source, Recording):
            pairs = zip(options, source._options, strict=True)
            used = RigOptions._make(old if new in ("", None) else new for new, old in pairs)
            yield maker_for(used).make(source._as_read), source._as_read, used
        else:
            yield from ((maker.make(each), each, options) for each in source.read(options.arm))
