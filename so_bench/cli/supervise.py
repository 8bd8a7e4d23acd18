"""A graph as the command line runs it: a confirmation, a progress bar, a closing table."""

import contextlib
import dataclasses
import re
import shlex
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from so_bench.cli.output import Output, describe_source, number
from so_bench.errors import BenchError
from so_bench.interrupts import uninterrupted
from so_bench.local_run import LocalRun
from so_bench.recording.run_info import RunInfo
from so_bench.ros.runtime import typesupport
from so_bench.ros.runtime.children import started
from so_bench.ros.runtime.graph import Graph, check_installed
from so_bench.ros.runtime.launch_interrupts import LaunchInterrupts
from so_bench.run_bus import inspect_rig
from so_bench.run_config import Options, RunConfig, configure
from so_bench.state import Level
from so_bench.view.feed import Feed
from so_bench.view.viewer import check_rerun

_SEVERITIES = {"WARN": "warning", "ERROR": "error", "FATAL": "error"}


def drive(options: Options, as_json: bool) -> int:
    """Run a sweep or the daemon, and return the exit code."""
    output = Output(as_json)
    with uninterrupted(), output.notes():
        config = configure(options)
    options = config.options  # with the port that `--port auto` found
    if options.port and not options.is_virtual and not options.yes:
        check_runnable(config)
        with output.notes():
            info, questions = inspect_rig(config)
        confirm(info, questions, options.port, output)
        config = config.confirmed(info)
    exit_code, result = supervise(config, output)
    if "joints" in result:
        output.errors(result, result["source"], result["model"])
    if "ticks" in result:
        output.line(
            f"{result['ticks']} ticks, {result['late_ticks']} late, "
            f"{result['invalid_samples']} invalid samples"
        )
    if options.mode in ("sweep", "follow") and result["bag"] and "ticks" in result:
        result |= _measured(Path(result["bag"]), output)
    if result["bag"]:
        output.line(f"bag: {result['bag']}")
        if options.rerun:
            output.note(f"To see it again: so-bench view {shlex.quote(result['bag'])}")
    output.json(result)
    return exit_code


def _measured(bag: Path, output: Output) -> dict[str, Any]:
    """Print what a measuring sweep found, and return it for --json. The bag is there either way."""
    from so_bench.cli.measurements import print_measurements  # SciPy would delay the first tick
    from so_bench.measure.catalogue import measure_bag

    try:
        measurements, source = measure_bag(bag)
    except BenchError as error:
        output.note(f"warning: the bag could not be read back to measure it: {error}")
        return {}
    print_measurements(measurements, source, output)
    return {"measurements": list(map(dataclasses.asdict, measurements))} if measurements else {}


def check_runnable(config: RunConfig) -> None:
    """Raises what `supervise` would for missing software. Call it before asking the user."""
    if not _runs_without_ros(config):
        check_installed(config)
    elif config.options.rerun:
        check_rerun()


def _runs_without_ros(config: RunConfig) -> bool:
    """Where ROS is absent, a sweep runs in this process, unless it asks for what only nodes do."""
    options = config.options
    needs_nodes = options.ros_viewers or options.network or options.realtime or options.pin != -1
    if options.mode != "sweep" or needs_nodes:
        return False
    try:
        typesupport.load()
    except BenchError:
        return True
    return False


def _sweep_without_ros(config: RunConfig, output: Output) -> tuple[int, dict[str, Any]]:
    check_runnable(config)
    output.note("ROS is not available, so the sweep runs in this process and publishes nothing.")
    prefixes = {Level.INFO: "", Level.WARNING: "warning: ", Level.ERROR: "error: "}
    options, title = config.options, config.options.port or "virtual rig"
    with contextlib.ExitStack() as stack:
        send = None
        if options.rerun:
            send = stack.enter_context(contextlib.closing(Feed(output.note))).send
        run = LocalRun(config, lambda event: output.note(prefixes[event.level] + event.text), send)
        machine, show = run.loop.machine, stack.enter_context(output.following(title))
        started_s = time.monotonic()

        def on_tick() -> None:
            show(f"{title}: {run.state.phase}", run.progress)
            if options.rerun and not options.port:  # a simulated rig would be too quick to watch
                time.sleep(max(started_s + run.state.tick / options.rate - time.monotonic(), 0))

        run.run_to_end(LaunchInterrupts(), on_tick)
    finished, summary = (event.data for event in run.events[-2:])
    figures = {**summary, **finished, "bag": str(config.bag)}
    problem = figures.pop("problem")
    if run.bag_error:
        output.note(f"error: {run.bag_error}")
        return 2, figures | {"error": str(run.bag_error)}
    if machine.failure:
        return machine.failure.exit_code, figures | {"error": problem}
    return 0, figures


def supervise(config: RunConfig, output: Output) -> tuple[int, dict[str, Any]]:
    """Run the graph to its end. Returns the exit code and the figures."""
    if _runs_without_ros(config):
        return _sweep_without_ros(config, output)
    interrupts, options, bag = LaunchInterrupts(), config.options, config.bag
    graph, is_virtual = Graph(config), options.is_virtual
    title = "virtual rig" if is_virtual else options.port or options.input or config.namespace
    errors = []

    def show(line: str) -> None:
        line = re.sub(r"^(WARN|ERROR|FATAL):", lambda match: f"{_SEVERITIES[match[1]]}:", line)
        if line.startswith("error: "):
            errors.append(line.removeprefix("error: "))
        output.note(line)

    with started(graph, interrupts) as children, output.progress() as progress:
        from so_bench.ros.runtime.supervisor import Supervisor  # needs ROS

        _announce(options, config.namespace, title, output)
        task = progress.add_task(f"{title}: starting", total=None)

        def advance(phase: str, played: int, planned: int) -> None:
            progress.update(
                task,
                description=f"{title}: {phase}",
                completed=played,
                total=planned + 1 if planned else None,
            )

        result = Supervisor(graph, children, show, advance).run(interrupts)
    for problem in result.problems:
        show(f"error: {problem}")
    if result.exit_code and not errors:
        unsaid = "was interrupted" if interrupts.count else "did not get to its end"
        show(f"error: {result.outcome.get('problem') or f'the run {unsaid}'}")
    figures = {"source": "virtual" if is_virtual else None} | result.summary | result.outcome
    figures["bag"] = str(bag) if bag and any(bag.glob("*.mcap")) else None
    figures = {key: value for key, value in figures.items() if key not in ("problem", "run_infos")}
    if result.exit_code:
        figures["error"] = errors[0]
    return result.exit_code, figures


def _announce(options: Options, namespace: str, title: str, output: Output) -> None:
    if options.mode == "run":
        output.note(f"Starting {namespace} on the {title}. Ctrl-C parks the rig and ends the run.")
    if options.remote:
        command = f"so-bench follow --network --namespace {namespace}"
        output.note(f"Waiting for `{command}` on another host.")
    elif options.mode == "follow":
        reach = "" if options.network else " on this machine only, without --network"
        output.note(f"Waiting for a run with --remote in {namespace}{reach}.")


def print_dry_run(options: Options, as_json: bool) -> int:
    output = Output(as_json)
    with output.notes():
        info, _ = inspect_rig(configure(dataclasses.replace(options, out="")))
    result = _print_rehearsal(info, output)
    output.json(result | {"source": info.source, "model": info.model.name})
    return 1 if result["problems"] else 0


def _print_rehearsal(info: RunInfo, output: Output) -> dict[str, Any]:
    from so_bench.sweep.preflight import rehearse

    result = rehearse(info).as_json()
    output.table(
        ("joint", "from °", "to °", "peak load N·m", "peak °C"),
        (
            (name, *map(number, row.values(), (0, 0, 2, 0)))
            for name, row in result["joints"].items()
        ),
    )
    cooling = f", {result['cooling_s']:.0f} s of it cooling" if result["cooling_s"] else ""
    clearance = result["table_clearance_mm"]
    output.line(
        f"It takes {result['duration_s']:.1f} s{cooling} "
        f"({describe_source(info.source)}; model {info.model.name}).\n"
        f"At {info.supply_v:g} V the servos stall at {result['stall_torque_nm']:.2f} N·m, and can "
        f"hold {result['continuous_torque_nm']:.2f} N·m for long."
    )
    if clearance is not None:
        output.line(f"At its lowest, the rig is {clearance:.0f} mm above the table.")
    for problem in result["problems"]:
        output.note(f"error: {problem}")
    return result


def confirm(info: RunInfo, questions: Sequence[str], port: str, output: Output) -> None:
    if info.sweep is not None and _print_rehearsal(info, output)["problems"]:
        raise BenchError("the sweep is not safe on this rig; nothing was moved")
    for question in questions:
        output.note(f"Check before you answer: {question}")
    output.confirm_motion(
        f"The {info.rig.name} on {port} is about to MOVE. Clear the space around it, and "
        "keep its power switch within reach."
    )
