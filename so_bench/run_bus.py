"""Opens the bus of a configured run in this process, reads the rig on it, and builds its loop."""

from so_bench.bus.bus import Bus
from so_bench.control.journal import stable_port_name
from so_bench.control.loop import TickLoop
from so_bench.control.playback import Playback
from so_bench.control.schedule import Clock, SystemClock
from so_bench.control.survey import Survey, take_survey
from so_bench.notes import log
from so_bench.recording.run_info import RunInfo
from so_bench.run_config import RunConfig
from so_bench.state import Event, Level


def open_bus(config: RunConfig) -> tuple[Bus, Clock]:
    """Without a port, a virtual rig in this process, on whose clock waiting takes no time."""
    options, rig = config.options, config.connected_rig
    if options.port:
        return Bus(stable_port_name(options.port), rig.baud), SystemClock()
    from so_bench.virtual.simulated import simulated_bus  # the driver node needs no model

    latency_s = options.adapter_latency / 1000
    virtual = simulated_bus(rig, options.fault, options.seed, latency_s=latency_s)
    return virtual.bus, virtual


def inspect_rig(config: RunConfig) -> tuple[RunInfo, tuple[str, ...]]:
    """Read the rig, and write nothing to it. Also returns what the user must be asked."""
    with open_bus(config)[0] as bus:
        survey, info, warnings = _survey(config, bus, config.options.port)
    for warning in warnings:
        log.warning(warning)
    return info, survey.questions


def prepare_loop(
    config: RunConfig, bus: Bus, port: str, clock: Clock, epoch_ns: int
) -> tuple[TickLoop, RunInfo]:
    """Read the rig, and build its loop, whose first events are the warnings. Writes nothing."""
    survey, info, warnings = _survey(config, bus, port)
    loop = TickLoop(
        bus,
        info.rig,
        survey,
        info.rate_hz,
        clock,
        epoch_ns=epoch_ns,
        playback=Playback() if config.sweep else None,
        avoid_collisions=config.options.avoid_collisions,
    )
    loop.events += [Event("warning", warning, Level.WARNING) for warning in warnings]
    return loop, info


def _survey(config: RunConfig, bus: Bus, port: str) -> tuple[Survey, RunInfo, list[str]]:
    survey = take_survey(bus, config.connected_rig, port or None)
    survey.check_rate(config.options.rate)
    info = config.describe(survey, bus.source)
    return survey, info, [*survey.warnings, *info.caveats(), *survey.questions]
