"""The one definition of the graph, for the command line and the launch files. Imports no ROS."""

import json
import re
import sys
import tempfile
import time
import uuid
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Literal

from so_bench.control.priority import PRIORITIES, check_cpu, cpus_for
from so_bench.control.schedule import DEFAULT_RATE_HZ, check_rate
from so_bench.errors import BenchError
from so_bench.ros.runtime.dds import NETWORK_VARIABLE

DEFAULT_NAMESPACE = "bench"
DEFAULT_ADAPTER_LATENCY_MS = 1.0
# A graph has one of these. It publishes `state`, and its end ends the run.
SOURCES = ("driver", "player", "tap")

# Long enough for a driver to park from anywhere after it is told to stop.
SHUTDOWN_TIMEOUT_S = 40.0

Parameter = str | float | int | bool


@dataclass(frozen=True)
class Options:
    """A run, in the names that the command line and the launch files share. Empty is unset."""

    mode: Literal["sweep", "run", "replay", "tap", "follow"]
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
    supply: float = 0.0
    gains: str = ""
    link: str = ""  # where the tap offers its terminal
    network: bool = False
    remote: bool = False  # the shadow and the recorder are another host's `follow`
    rviz: bool = False
    plotjuggler: bool = False
    realtime: bool = False
    pin: int = -1  # the CPU that the driver gets to itself
    adapter_latency: float = DEFAULT_ADAPTER_LATENCY_MS  # of the virtual rig

    @property
    def viewers(self) -> list[str]:
        return [name for name in ("rviz", "plotjuggler") if getattr(self, name)]


@dataclass(frozen=True)
class Process:
    """One process of the graph: a ROS node, unless it has plain `arguments`."""

    name: str
    module: str
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    arguments: tuple[str, ...] = ()
    is_optional: bool = False  # the run neither waits for it nor ends with it

    @property
    def is_node(self) -> bool:
        return not self.arguments

    @property
    def command(self) -> list[str]:
        # -P keeps a checkout in the working folder from hiding the installed package.
        return [sys.executable, "-P", "-m", self.module, *self.arguments]

    @property
    def ros_arguments(self) -> list[str]:
        """The parameters, quoted so that a path such as `1.0` or `a: b` stays text."""
        pairs = (
            f"{key}:={json.dumps(value, ensure_ascii=False)}"
            for key, value in self.parameters.items()
        )
        return [word for pair in pairs for word in ("-p", pair)]


@dataclass(frozen=True)
class Graph:
    """What to start. Every process ends by itself once the driver or the player has."""

    run_id: str  # empty if the run is another host's
    namespace: str
    bag: Path | None  # None if another host records
    processes: tuple[Process, ...]
    link: Path | None  # of the virtual rig, if the graph has one
    network: bool

    @property
    def environment(self) -> dict[str, str]:
        """Added to each process's. Idle BLAS threads would only compete with the tick loop."""
        return {
            "OPENBLAS_NUM_THREADS": "1",
            "OMP_NUM_THREADS": "1",
            "MUJOCO_GL": "disable",  # nothing is drawn, and looking for a display is slow
            "PYDANTIC_DISABLE_PLUGINS": "1",  # looking for them reads every package's metadata
            NETWORK_VARIABLE: str(int(self.network)),
        }


def absolute_namespace(text: str) -> str:
    if not re.fullmatch(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", text, re.ASCII):
        raise BenchError(f"{text!r} is no ROS namespace; use letters, digits and _, like 'bench'")
    return "/" + text.lstrip("/")


def check_options(options: Options) -> None:
    """Find what can be found wrong before any process starts."""
    # Imported here, since every node imports this module and few need these.
    from so_bench.model.parameters import load_model
    from so_bench.recording.bag.writer import check_bag_path
    from so_bench.rig.load import load_rig
    from so_bench.ros.view.viewers import find_viewer
    from so_bench.sweep.plan import compile_sweep, load_sweep
    from so_bench.virtual.faults import check_faults, check_latency, parse_fault

    absolute_namespace(options.namespace)
    if options.remote and not options.network:
        raise BenchError("--remote needs --network, which lets anyone on the subnet move the rig")
    if options.remote and options.out:
        raise BenchError("with --remote the other host records; give --out to `so-bench follow`")
    for viewer in options.viewers:
        find_viewer(viewer)
    if options.out:
        check_bag_path(Path(options.out).expanduser())
    if options.model:
        load_model(options.model)
    if options.mode in ("replay", "follow"):
        return
    check_rate(options.rate)
    rig = load_rig(options.rig, options.calibration or None, driven=options.mode != "tap")
    check_faults(rig, [parse_fault(text) for text in options.fault])
    if options.fault and options.port:
        raise BenchError("--fault is for the run's own virtual rig; leave out --port or --fault")
    if check_latency(options.adapter_latency) != DEFAULT_ADAPTER_LATENCY_MS and options.port:
        raise BenchError(
            "--adapter-latency is for the run's own virtual rig; leave it or --port out"
        )
    if options.pin != -1:
        check_cpu(options.pin)
    if options.mode == "sweep":
        compile_sweep(load_sweep(options.sweep, rig), rig, options.rate)


def build_graph(options: Options) -> Graph:
    check_options(options)
    is_follower = options.mode == "follow"
    run_id = "" if is_follower else uuid.uuid4().hex[:12]
    bag = Path(options.out).expanduser().absolute() if options.out else _default_bag(options)
    common: dict[str, Parameter] = {"run_id": run_id}
    source = common | {
        "rig": options.rig,
        "calibration": options.calibration,
        "model": options.model,
        "arguments": json.dumps(asdict(options)),
    }
    processes = [
        Process("shadow", "so_bench.ros.nodes.shadow", common),
        Process("recorder", "so_bench.ros.nodes.recorder", common | {"out": str(bag)}),
    ]
    if options.remote:
        processes.clear()
    if options.viewers:
        viewers = common | dict.fromkeys(options.viewers, True)
        processes.append(Process("view", "so_bench.ros.nodes.view", viewers, is_optional=True))
    link = None
    if options.mode == "replay":
        source |= {"input": options.input, "index": options.index, "gains": options.gains}
        processes.append(
            Process(
                "player", "so_bench.ros.nodes.player", source | {"supply": float(options.supply)}
            )
        )
    elif options.mode == "tap":
        source |= {"port": options.port, "link": options.link, "rate": float(options.rate)}
        processes.append(Process("tap", "so_bench.ros.nodes.tap", source))
    elif not is_follower:
        if not options.port:
            link = Path(tempfile.gettempdir()) / f"so_bench_{run_id}"
            processes.insert(0, _virtual_rig(options, link))
        source |= {
            "port": options.port or str(link),
            "wait_for_port": link is not None,
            "rate": float(options.rate),
            "yes": options.yes,
            "avoid_collisions": options.avoid_collisions,
            "sweep": options.sweep if options.mode == "sweep" else "",
        }
        processes.append(Process("driver", "so_bench.ros.nodes.driver", source))
        if options.mode == "sweep":
            processes.append(Process("sweep", "so_bench.ros.nodes.sweep", common))
    return Graph(
        run_id,
        absolute_namespace(options.namespace),
        None if options.remote else bag,
        tuple(_scheduled(process, options) for process in processes),
        link,
        options.network,
    )


def _virtual_rig(options: Options, link: Path) -> Process:
    arguments = [f"--rig={options.rig}", f"--link={link}", f"--seed={options.seed}", "--linger"]
    arguments += [f"--fault={fault}" for fault in options.fault]
    arguments.append(f"--adapter-latency={options.adapter_latency}")
    if options.calibration:
        arguments.append(f"--calibration={options.calibration}")
    return Process("virtual", "so_bench.virtual", arguments=tuple(arguments))


def _scheduled(process: Process, options: Options) -> Process:
    """With its share of `realtime` and `pin`, which it takes up once it has started."""
    priority = PRIORITIES.get(process.name, 0) if options.realtime else 0
    cpus = "" if options.pin == -1 else " ".join(map(str, cpus_for(process.name, options.pin)))
    if not (priority or cpus):
        return process
    if process.is_node:
        return replace(
            process, parameters={**process.parameters, "priority": priority, "cpus": cpus}
        )
    return replace(
        process, arguments=(*process.arguments, f"--priority={priority}", f"--cpus={cpus}")
    )


def _default_bag(options: Options) -> Path:
    from so_bench.bus.source import port_source

    words = [
        Path(options.rig).stem,
        Path(options.sweep).stem if options.mode == "sweep" else options.mode,
    ]
    if (namespace := options.namespace.strip("/")) != DEFAULT_NAMESPACE:
        words.insert(0, namespace.replace("/", "_"))  # two rigs may start in the same second
    is_virtual = not options.port or port_source(options.port) == "virtual"
    if options.mode in ("sweep", "run", "tap") and is_virtual:
        words.append("virtual")
    name = "_".join([*filter(None, words), time.strftime("%Y%m%d_%H%M%S")])
    bag = Path("bags", name).absolute()
    return bag.with_name(f"{name}_{uuid.uuid4().hex[:4]}") if bag.exists() else bag
