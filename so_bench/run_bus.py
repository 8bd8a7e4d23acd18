"""Opens the bus of a configured run in this process, and reads the rig on it."""

from so_bench.bus.bus import Bus
from so_bench.control.journal import stable_port_name
from so_bench.control.schedule import Clock, SystemClock
from so_bench.control.survey import take_survey
from so_bench.notes import log
from so_bench.recording.run_info import RunInfo
from so_bench.run_config import RunConfig
from so_bench.virtual.simulated import simulated_bus


def open_bus(config: RunConfig) -> tuple[Bus, Clock]:
    """Without a port, a virtual rig in this process, on whose clock waiting takes no time."""
    options, rig = config.options, config.connected_rig
    if options.port:
        return Bus(stable_port_name(options.port), rig.baud), SystemClock()
    latency_s = options.adapter_latency / 1000
    virtual = simulated_bus(rig, options.fault, options.seed, latency_s=latency_s)
    return virtual.bus, virtual


def inspect_rig(config: RunConfig) -> tuple[RunInfo, tuple[str, ...]]:
    """Read the rig, and write nothing to it. Also returns what the user must be asked."""
    rig, options = config.connected_rig, config.options
    with open_bus(config)[0] as bus:
        survey = take_survey(bus, rig, options.port or None)
    survey.check_rate(options.rate)
    info = config.describe(survey, bus.source)
    for warning in (*survey.warnings, *info.caveats(), *survey.questions):
        log.warning(warning)
    return info, survey.questions
