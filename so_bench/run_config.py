"""The configuration of a run: its options, checked once, with the files that they name loaded.

The user confirms a `RunConfig`, and every process of the run receives that same one.
"""

import json
import re
import time
import uuid
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self

from so_bench.bus.source import port_source
from so_bench.control.find_port import find_port
from so_bench.control.priority import check_cpu
from so_bench.control.schedule import DEFAULT_RATE_HZ, check_rate
from so_bench.control.survey import Survey
from so_bench.errors import BenchError
from so_bench.model.parameters import ServoModel, load_model
from so_bench.notes import log
from so_bench.recording.bag.writer import check_bag_path
from so_bench.recording.run_info import RunInfo, Source
from so_bench.rig.load import load_rig
from so_bench.rig.rig import Rig
from so_bench.rig.stored import MODEL_FILE, stored_file
from so_bench.run_description import describe_run
from so_bench.sweep.plan import Sweep, compile_sweep, load_sweep, parse_sweep
from so_bench.virtual.faults import check_faults, check_latency, parse_fault, with_stored_faults

DEFAULT_NAMESPACE = "bench"
DEFAULT_ADAPTER_LATENCY_MS = 1.0

Mode = Literal["sweep", "run", "replay", "tap", "shadow", "follow"]


@dataclass(frozen=True)
class Options:
    """A run as typed, in the names that flags and launch arguments share. Empty is unset."""

    mode: Mode
    rig: str = ""
    port: str = ""
    calibration: str = ""
    sweep: str = "quick"
    rate: float = DEFAULT_RATE_HZ
    model: str = ""
    out: str = ""
    namespace: str = DEFAULT_NAMESPACE
    yes: bool = False
    avoid_collisions: bool = False  # commands stop short of an obstacle, and not only warn
    seed: int = 0
    fault: tuple[str, ...] = ()
    input: str = ""
    index: int = 0  # which of the recordings in `input`
    arm: str = ""  # of a data set that holds several
    supply: float = 0.0
    gains: str = ""
    states: str = ""  # another driver's topic
    commands: str = ""  # its command topics, separated by spaces
    acceleration: int = 0  # that it sets, in 100 counts/s^2
    speed: int = 0  # that it sets, in counts/s
    link: str = ""  # where the tap offers its terminal
    network: bool = False
    remote: bool = False  # the shadow and the recorder are another host's `follow`
    rviz: bool = False
    plotjuggler: bool = False
    realtime: bool = False
    pin: int = -1  # the CPU that the driver gets to itself
    adapter_latency: float = DEFAULT_ADAPTER_LATENCY_MS  # of the virtual rig
    rerun: bool = False

    @classmethod
    def of(cls, mode: Mode, values: Mapping[str, Any]) -> Self:
        """From a command's parameters. Those that are None, or no option of a run, are ignored."""
        if isinstance(topics := values.get("commands"), list | tuple):
            values = {**values, "commands": " ".join(topics)}
        given = {
            name: type(default)(values[name])
            for name, default in asdict(cls(mode)).items()
            if name != "mode" and values.get(name) is not None
        }
        return cls(mode, **given)

    @property
    def ros_viewers(self) -> list[str]:
        return [name for name in ("rviz", "plotjuggler") if getattr(self, name)]

    @property
    def is_virtual(self) -> bool:
        if self.mode in ("replay", "shadow", "follow"):
            return False
        return not self.port or port_source(self.port) == "virtual"


@dataclass(frozen=True)
class RunConfig:
    """Made by `configure`. Nothing that receives it reads a rig, model or sweep file again."""

    options: Options
    run_id: str  # empty if the run is another host's
    namespace: str  # absolute, like /bench
    bag: Path | None  # None if another host records
    rig: Rig | None  # None if a recording or another host supplies it
    model: ServoModel | None  # None takes the shipped model for the servos found
    sweep: Sweep | None

    @property
    def connected_rig(self) -> Rig:
        """The rig of a run that opens a port, or that shadows another driver."""
        assert self.rig is not None
        return self.rig

    def describe(self, survey: Survey, source: Source) -> RunInfo:
        """The run on the rig as `survey` found it."""
        rig, options = self.connected_rig, self.options
        info = describe_run(rig, survey, source, options.rate, self.model, self.sweep)
        return info.model_copy(update={"run_id": self.run_id, "arguments": asdict(options)})

    def confirmed(self, shown: RunInfo | None = None) -> Self:
        """With permission to move hardware, and the model of the run that the user was `shown`."""
        model = shown.model if shown else self.model
        return replace(self, options=replace(self.options, yes=True), model=model)

    def to_json(self) -> str:
        content = {
            "options": asdict(self.options),
            "run_id": self.run_id,
            "namespace": self.namespace,
            "bag": self.bag and str(self.bag),
            "rig": self.rig and self.rig.model_dump_json(),
            "model": self.model and self.model.model_dump_json(),
            "sweep": self.sweep and (self.sweep.as_json(), self.sweep.origin),
        }
        return json.dumps(content)

    @classmethod
    def from_json(cls, text: str) -> Self:
        content = json.loads(text)
        return cls(
            Options.of(content["options"]["mode"], content["options"]),
            content["run_id"],
            content["namespace"],
            content["bag"] and Path(content["bag"]),
            content["rig"] and Rig.model_validate(json.loads(content["rig"])),
            content["model"] and ServoModel.model_validate(json.loads(content["model"])),
            content["sweep"] and parse_sweep(*content["sweep"]),
        )


def configure(
    options: Options,
    *,
    rig: Rig | None = None,
    model: ServoModel | None = None,
    sweep: Sweep | None = None,
) -> RunConfig:
    """Check `options`, and load the files that they name. Only `--port auto` opens any port.

    A `rig`, `model` or `sweep` that the caller has loaded already takes its option's place.
    """
    namespace = absolute_namespace(options.namespace)
    if options.remote and not options.network:
        raise BenchError("--remote needs --network, which lets anyone on the subnet move the rig")
    if options.remote and options.out:
        raise BenchError("with --remote the other host records; give --out to `so-bench follow`")
    if options.out:
        check_bag_path(Path(options.out).expanduser())
    if model is None and options.model:
        model = load_model(options.model)
    if options.mode not in ("replay", "follow"):
        check_rate(options.rate)
        is_driven = options.mode not in ("tap", "shadow")
        rig = rig or load_rig(options.rig, options.calibration or None, driven=is_driven)
        options = resolve_options(options, rig)
        if model is None and rig.unit:
            model = load_model(stored_file(rig.name, MODEL_FILE))
        if model and model.network:
            model.network.weights(rig.joint_names)  # raises for other joints, before any moves
        _check_virtual_options(options, rig)
        if options.pin != -1:
            check_cpu(options.pin)
        if options.mode == "sweep":
            sweep = sweep or load_sweep(options.sweep, rig)
            compile_sweep(sweep, rig, options.rate)
            for note in sweep.notes:
                log.warning(note)
    run_id = "" if options.mode == "follow" else new_run_id()
    bag = Path(options.out).expanduser().absolute() if options.out else _default_bag(options)
    return RunConfig(options, run_id, namespace, None if options.remote else bag, rig, model, sweep)


def resolve_options(options: Options, rig: Rig) -> Options:
    """Finds the port for "auto". Without a port, adds what a stored virtual rig was set up with."""
    if options.port:
        return replace(options, port=find_port(options.port, rig))
    latency_ms = rig.unit.adapter_latency_ms if rig.unit else None
    if latency_ms is not None and options.adapter_latency == DEFAULT_ADAPTER_LATENCY_MS:
        options = replace(options, adapter_latency=latency_ms)
    return replace(options, fault=with_stored_faults(rig, options.fault))


def new_run_id() -> str:
    return uuid.uuid4().hex[:12]


def absolute_namespace(text: str) -> str:
    if not re.fullmatch(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", text, re.ASCII):
        raise BenchError(f"{text!r} is no ROS namespace; use letters, digits and _, like 'bench'")
    return "/" + text.lstrip("/")


def _check_virtual_options(options: Options, rig: Rig) -> None:
    check_faults(rig, [parse_fault(text) for text in options.fault])
    if options.fault and options.port:
        raise BenchError("--fault is for the run's own virtual rig; leave out --port or --fault")
    if check_latency(options.adapter_latency) != DEFAULT_ADAPTER_LATENCY_MS and options.port:
        raise BenchError(
            "--adapter-latency is for the run's own virtual rig; leave it or --port out"
        )


def _default_bag(options: Options) -> Path:
    words = [
        Path(options.rig).stem,
        Path(options.sweep).stem if options.mode == "sweep" else options.mode,
    ]
    if (namespace := options.namespace.strip("/")) != DEFAULT_NAMESPACE:
        words.insert(0, namespace.replace("/", "_"))  # two rigs may start in the same second
    if options.is_virtual:
        words.append("virtual")
    name = "_".join([*filter(None, words), time.strftime("%Y%m%d_%H%M%S")])
    bag = Path("bags", name).absolute()
    return bag.with_name(f"{name}_{uuid.uuid4().hex[:4]}") if bag.exists() else bag
