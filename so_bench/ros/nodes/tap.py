"""The tap: publishes as `state` what another program does with the servos."""

import os
import time
from pathlib import Path

from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

from so_bench.bus.bus import Bus
from so_bench.bus.registers import Status
from so_bench.control.journal import stable_port_name
from so_bench.control.schedule import DEFAULT_RATE_HZ, check_rate
from so_bench.errors import BenchError
from so_bench.interrupts import Interrupts
from so_bench.model.parameters import load_model
from so_bench.rig.load import load_rig
from so_bench.ros.runtime.cdr import Part
from so_bench.ros.runtime.node import main
from so_bench.ros.runtime.source import Source
from so_bench.run_description import describe_run
from so_bench.state import Event, Level, State
from so_bench.tap.feed import Feed
from so_bench.tap.first_read import rig_as_tapped, survey_for_tap
from so_bench.tap.records import Notice, Sample
from so_bench.tap.tracker import Tracker

_LAST_POLL_S = 0.5
_TOLERATED_SHARE = 0.01  # of lost readings


class Tap(Source):
    """Stands where the driver stands, but holds no port: the forwarder, its child, holds both."""

    def __init__(self, interrupts: Interrupts) -> None:
        super().__init__(Node("tap"), interrupts)
        calibration = self.parameter("calibration", "") or None
        self._rig = load_rig(self.parameter("rig", ""), calibration, driven=False)
        self._port, self._link = self.parameter("port", ""), self.parameter("link", "")
        self._rate_hz = check_rate(self.parameter("rate", DEFAULT_RATE_HZ))
        model = self.parameter("model", "")
        self._model = load_model(model) if model else None

    def run(self) -> int:
        device = stable_port_name(self._port)
        with self.spinning(SingleThreadedExecutor()):
            with Bus(device, self._rig.baud) as bus:
                tracker = self._prepare(bus)
            feed = Feed(self._rig, device, Path(self._link), self._rate_hz)
            try:
                problem = self._follow(feed, tracker)
            finally:
                is_staying = feed.release()
            if is_staying and tracker.has_client:
                text = (
                    f"a client still has {self._link} open, so process {feed.pid} goes on "
                    "forwarding, unrecorded, until it closes the port"
                )
                self.emit(Event("warning", text, Level.WARNING))
            if problem:
                self.emit(Event("failed", problem, Level.ERROR))
            self.finish(
                "the run failed" if problem else "the run is over",
                late_ticks=0,
                invalid_samples=tracker.invalid_samples,
                problem=problem,
            )
        return 2 if problem else 0

    def _prepare(self, bus: Bus) -> Tracker:
        survey = survey_for_tap(bus, self._rig, self._port, self._link)
        self._rig = rig_as_tapped(self._rig, survey.joint_map)
        info = describe_run(self._rig, survey, bus.source, self._rate_hz, self._model, None)
        for caveat in info.caveats():
            self.emit(Event("warning", caveat, Level.WARNING))
        info = info.model_copy(update={"run_id": self.run_id, "arguments": self.arguments})
        self.connect(info, ["shadow", "recorder"])
        return Tracker(self._rig, survey, self._port, self._link, self.epoch_ns)

    def _follow(self, feed: Feed, tracker: Tracker) -> str | None:
        """Publish until interrupted. Returns what went wrong, if anything did."""
        problem, stop_ns = None, None
        while True:
            if stop_ns is None and self.is_interrupted:
                stop_ns = time.monotonic_ns()
            record = None if problem else feed.next(_LAST_POLL_S)
            if record is None and stop_ns is None:
                continue
            if isinstance(record, Notice) and record.kind == "ready":
                print(f"Ready: give the client {self._link} as its port.", flush=True)
                os.nice(5)  # from here on the client and the forwarder are in more of a hurry
            try:  # followers wait for a last tick, so without a poll it is an empty one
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


def _health(tracker: Tracker, state: State, names: tuple[str, ...]) -> dict[str, Part]:
    """The driver's parts and keys, so that viewers need not tell the two apart."""
    parts: dict[str, Part] = {}
    for k, name in enumerate(names):
        flags = [stop.kind for stop in tracker.troubles.values() if name in stop.joints]
        flags += [str(flag.name).lower() for flag in Status(int(state.status[k]))]
        flags += [] if state.valid[k] else ["no reading"]
        values = {
            "load": state.load[k],
            "current_a": state.current[k],
            "voltage_v": state.voltage[k],
            "temperature_c": state.temperature[k],
            "torque_enabled": int(state.torque_enabled[k]),
        }
        parts[f"servo/{name}"] = (_level(bool(flags)), ", ".join(flags) or "fine", values)
    lost_share = tracker.invalid_samples / (tracker.ticks * len(names))
    parts["bus"] = (
        _level(lost_share > _TOLERATED_SHARE) if state.valid.any() else Level.ERROR,
        f"{lost_share:.2%} of readings lost",
        {"supply_v": state.supply_v, "invalid_samples": tracker.invalid_samples},
    )
    unused = ("late_ticks", "skipped_deadlines", "sweep_ticks_played", "sweep_ticks")
    parts["loop"] = (Level.INFO, state.phase, {"ticks": tracker.ticks} | dict.fromkeys(unused, 0))
    troubles = "; ".join(f"{stop.kind}: {stop.text}" for stop in tracker.troubles.values())
    parts["guard"] = (_level(bool(troubles)), troubles or "only warns", {"latched_stops": 0})
    return parts


def _level(is_troubled: bool) -> Level:
    return Level.WARNING if is_troubled else Level.INFO


if __name__ == "__main__":
    main(Tap)
