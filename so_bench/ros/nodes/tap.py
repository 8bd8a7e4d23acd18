"""The tap: publishes as `state` what another program does with the servos."""

import os
import time
from dataclasses import replace
from pathlib import Path

from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

from so_bench.bus.bus import Bus
from so_bench.control.journal import stable_port_name
from so_bench.errors import BenchError
from so_bench.interrupts import Interrupts
from so_bench.recording.bag.diagnostics import Diagnostic
from so_bench.recording.bag.driver_status import (
    bus_health,
    finished_event,
    list_stops,
    servo_health,
)
from so_bench.ros.runtime.node import main
from so_bench.ros.runtime.source import Source
from so_bench.state import Event, Level, State
from so_bench.tap.first_read import rig_as_tapped, survey_for_tap
from so_bench.tap.forwarder_process import ForwarderProcess
from so_bench.tap.records import Notice, Sample
from so_bench.tap.tracker import Tracker

_LAST_POLL_S = 0.5


class Tap(Source):
    """Takes the driver's place in the graph. Its child, the forwarder, holds both ports."""

    def __init__(self, interrupts: Interrupts) -> None:
        super().__init__(Node("tap"), interrupts)
        self._rig, options = self.config.connected_rig, self.config.options
        self._port, self._link, self._rate_hz = options.port, options.link, options.rate

    def run(self) -> int:
        device = stable_port_name(self._port)
        with self.spinning(SingleThreadedExecutor()):
            with Bus(device, self._rig.baud) as bus:
                tracker = self._prepare(bus)
            forwarder = ForwarderProcess(self._rig, device, Path(self._link), self._rate_hz)
            try:
                problem = self._follow(forwarder, tracker)
            finally:
                is_staying = forwarder.release()
            if is_staying and tracker.has_client:
                text = (
                    f"a client still has {self._link} open, so process {forwarder.pid} goes on "
                    "forwarding, unrecorded, until it closes the port"
                )
                self.emit(Event("warning", text, Level.WARNING))
            if problem:
                self.emit(Event("failed", problem, Level.ERROR))
            text = "the run failed" if problem else "the run is over"
            figures = {"invalid_samples": tracker.invalid_samples, "problem": problem}
            self.finish(finished_event(text, self.published, self.info.source, **figures))
        return 2 if problem else 0

    def _prepare(self, bus: Bus) -> Tracker:
        survey = survey_for_tap(bus, self._rig, self._port, self._link)
        self._rig = rig_as_tapped(self._rig, survey.joint_map)
        info = replace(self.config, rig=self._rig).describe(survey, bus.source)
        for caveat in info.caveats():
            self.emit(Event("warning", caveat, Level.WARNING))
        self.connect(info, ["shadow", "recorder"])
        return Tracker(self._rig, survey, self._port, self._link, self.epoch_ns)

    def _follow(self, forwarder: ForwarderProcess, tracker: Tracker) -> str | None:
        """Publish until interrupted. Returns what went wrong, if anything did."""
        problem, stop_ns = None, None
        while True:
            if stop_ns is None and self.is_interrupted:
                stop_ns = time.monotonic_ns()
            record = None if problem else forwarder.next(_LAST_POLL_S)
            if record is None and stop_ns is None:
                continue
            if isinstance(record, Notice) and record.kind == "ready":
                print(
                    f"Ready: give {self._link} to LeRobot, or another program, as its port.",
                    flush=True,
                )
                os.nice(5)  # from here on, the client and the forwarder are more urgent
            try:  # listeners wait for a last tick, so without a poll it is an empty one
                state = tracker.take(record or Sample(time.monotonic_ns(), {}))
            except BenchError as error:
                if not self.published:
                    raise
                problem, stop_ns = str(error), 0
                continue
            if state is not None:
                state.last = stop_ns is not None and state.time_ns - self.epoch_ns >= stop_ns
                self._pass_on(state, tracker)
                if state.last:
                    return problem

    def _pass_on(self, state: State, tracker: Tracker) -> None:
        if tracker.joint_map is not self.info.calibration:
            self.announce(self.info.model_copy(update={"calibration": tracker.joint_map}))
        self.publish(state)
        for event in tracker.events:
            self.emit(event)
        tracker.events.clear()
        if state.last or self.diagnostics_are_due():
            self.diagnose(_health(tracker, state, self._rig.joint_names), self.info.source)


def _health(tracker: Tracker, state: State, names: tuple[str, ...]) -> dict[str, Diagnostic]:
    """The driver's parts and keys, so that viewers need not tell the two apart."""
    stops = tracker.troubles.values()
    unused = ("late_ticks", "skipped_deadlines", "sweep_ticks_played", "sweep_ticks")
    progress = {"ticks": tracker.ticks} | dict.fromkeys(unused, 0)
    level = Level.WARNING if stops else Level.INFO
    return servo_health(state, names, stops, Level.WARNING) | {
        "bus": bus_health(state, tracker.ticks, tracker.invalid_samples),
        "loop": Diagnostic(Level.INFO, state.phase, progress),
        "guard": Diagnostic(level, list_stops(stops) or "only warns", {"latched_stops": 0}),
    }


if __name__ == "__main__":
    main(Tap)
