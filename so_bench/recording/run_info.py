"""What a bag says about itself."""

import json
import platform
from collections.abc import Iterable
from importlib import metadata
from typing import Any, Literal

from pydantic import Field

from so_bench import __version__
from so_bench.bus.servo_type import ServoType, identify
from so_bench.errors import FileError
from so_bench.files import Schema, check_format, parse
from so_bench.model.parameters import ServoModel
from so_bench.rig.joint_map import JointMap
from so_bench.rig.rig import Rig
from so_bench.rig.unit import Marks, marks_of
from so_bench.state import Settings

BAG_FORMAT = 1

Source = Literal["hardware", "relayed", "virtual", "recording"]


def overall_source(sources: Iterable[Source]) -> Source:
    """Anything that rests on a virtual run is virtual."""
    found = set(sources)
    least_real_first: tuple[Source, ...] = ("virtual", "recording", "relayed")
    return next((each for each in least_real_first if each in found), "hardware")


def _versions() -> dict[str, str]:
    versions = {"so_bench": __version__, "python": platform.python_version()}
    for package in ("mujoco", "mujoco-core", "numpy", "numba", "rclpy"):
        try:
            versions[package] = metadata.version(package)
        except metadata.PackageNotFoundError:
            continue
    return versions


class RunInfo(Schema):
    """The `json` field of RunInfo.msg."""

    format: Literal[1] = 1
    run_id: str
    source: Source
    rate_hz: float
    rig: Rig
    model: ServoModel
    supply_v: float  # at the start
    rated_v: float | None = None  # the highest supply the servos accept
    settings: dict[str, tuple[int, ...]]  # at the start
    calibration: JointMap | None = None  # None when a recording is played
    position_rad: tuple[float, ...] = ()  # where the rig rested
    temperature_c: tuple[float, ...] = ()  # at the start
    registers: dict[str, str] = Field(default_factory=dict)  # per joint, addresses 0-86 in hex
    arguments: dict[str, Any] = Field(default_factory=dict)  # how the run was started
    sweep: dict[str, Any] | None = None
    versions: dict[str, str] = Field(default_factory=_versions)

    @property
    def servo_types(self) -> tuple[ServoType, ...]:
        """What each joint's servo was taken for."""
        if not self.registers:  # a recording was played
            return self.model.servo_types(self.rig)
        return tuple(
            identify(bytes.fromhex(self.registers[joint.name]), joint.servo, self.supply_v)
            for joint in self.rig.joints
        )

    @property
    def marks(self) -> Marks:
        """What tells these servos from others. Empty if a recording was played."""
        return marks_of(self.registers, map(bytes.fromhex, self.registers.values()))

    def caveats(self) -> list[str]:
        """What is in doubt about the rig as it was found, and about the model on it."""
        return [
            *self.rig.caveats(),
            *(self.calibration.caveats if self.calibration else ()),
            *self.model.caveats(self.supply_v, [Settings(**self.settings)], self.rig.design),
        ]


def parse_run_info(text: str, origin: object) -> RunInfo:
    try:
        content = json.loads(text)
    except ValueError as error:
        raise FileError(f"{origin}: its run_info is damaged: {error}") from None
    check_format(content, BAG_FORMAT, origin)
    return parse(RunInfo, content, origin)
