"""The bridge: publishes as `state` what another ROS driver reads, and what it is told."""

import math
import time
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

from so_bench.errors import BenchError
from so_bench.interrupts import Interrupts
from so_bench.recording.bag.diagnostics import Diagnostic
from so_bench.recording.bag.driver_status import finished_event
from so_bench.recording.case import CaseMaker, DriverOptions, parse_gains
from so_bench.recording.other_driver.translator import Translator
from so_bench.recording.run_info import RunInfo
from so_bench.ros.runtime.driver_topics import DriverTopics
from so_bench.ros.runtime.node import main
from so_bench.ros.runtime.source import Source
from so_bench.state import NS_PER_S, Event, Level, State

_FIRST_READINGS = 10  # they give the rate
_TURN_S = 0.01
_REVIEW_S = 2.0
_PATIENCE_S = 5.0
_LAST_READING_S = 0.5


class Bridge(Source):
    """Takes the driver's place in the graph, and opens no port."""

    def __init__(self, interrupts: Interrupts) -> None:
        super().__init__(Node("bridge"), interrupts)
        options, self._rig = self.config.options, self.config.connected_rig
        self._maker = CaseMaker(
            self._rig,
            model=self.config.model,
            supply_v=options.supply or None,
            gains=parse_gains(options.gains),
            arm=options.arm,
            driver=DriverOptions.of(options),
        )
        self._inputs = DriverTopics(self.node, self._maker.topics)
        self._said: set[str] = set()
        self._invalid_samples = 0

    def run(self) -> int:
        with self.spinning(SingleThreadedExecutor()):
            self.await_nodes(self.receivers)
            self._translator = Translator(self._rig, self._maker.topics, self._await_topic())
            states = self._await_readings()
            self.connect(self._describe(states), self.receivers)
            problem = self._follow(states)
            text = "the run failed" if problem else "the run is over"
            figures = {"invalid_samples": self._invalid_samples, "problem": problem}
            self.finish(finished_event(text, self.published, self.info.source, **figures))
        return 2 if problem else 0

    def _await_topic(self) -> str:
        remind_s = time.monotonic() + _PATIENCE_S
        while (topic := self._inputs.find_states()) is None:
            self._pause()
            if time.monotonic() > remind_s:
                wanted = self._maker.topics.states or "a JointState topic"
                self._warn(f"waiting for {wanted}; check ROS_DOMAIN_ID, or try --network")
        self.emit(Event("note", f"took states from {topic}"))
        return topic

    def _await_readings(self) -> list[State]:
        states: list[State] = []
        remind_s = time.monotonic() + _PATIENCE_S
        while len(states) < _FIRST_READINGS:
            self._pause()
            states += self._new_states()
            if time.monotonic() > remind_s and not states:
                self._warn(
                    f"waiting for readings of {', '.join(self._rig.joint_names)}; if the driver "
                    "names them otherwise, give each joint's ros_name in a rig file"
                )
        return states

    def _new_states(self) -> Iterator[State]:
        messages = self._inputs.take()
        self._translator.orders = self._inputs.orders | self._translator.orders
        return filter(None, map(self._translator.take, messages))

    def _describe(self, first: list[State]) -> RunInfo:
        """Assumes what a replay of the driver's own bag would."""
        recording = self._translator.recording(first, "live", Path(self._inputs.states))
        recording.position[:] = math.nan  # they are too few to call a joint stuck
        case = self._maker.make(recording)
        for note in case.recording.notes:
            self.emit(Event("note", note))
        self._assumed = assumed = next(case.recording.states())
        return RunInfo(
            run_id=self.run_id,
            source=recording.source,  # nothing says whether the driver has an arm or simulates one
            rate_hz=(len(first) - 1) * NS_PER_S / (first[-1].time_ns - first[0].time_ns),
            rig=self._rig,
            model=case.model,
            supply_v=assumed.supply_v,
            settings=assumed.settings._asdict(),
            arguments=asdict(self.config.options),
        )

    def _follow(self, states: list[State]) -> str | None:
        """Publish until interrupted. Returns what went wrong, if anything did."""
        problem, review_s = None, time.monotonic() + _REVIEW_S
        try:
            while not self.is_interrupted:
                while states:
                    self._pass_on(states.pop(0))
                if time.monotonic() > review_s:
                    review_s = time.monotonic() + _REVIEW_S
                    self._review()
                time.sleep(_TURN_S)
                states += self._new_states()
            deadline_s = time.monotonic() + _LAST_READING_S
            while not states and time.monotonic() < deadline_s:
                time.sleep(_TURN_S)
                states += self._new_states()
            self._review()
        except BenchError as error:
            problem = str(error)
            self.emit(Event("failed", problem, Level.ERROR))
        # Listeners wait for a last tick, so without a reading it is an empty one.
        states = states or [self._translator.empty_tick()]
        states[-1].last = True
        for state in states:
            self._pass_on(state)
        return problem

    def _pass_on(self, state: State) -> None:
        state.settings, state.supply_v = self._assumed.settings, self._assumed.supply_v
        state.phase = "shadowing"
        self._invalid_samples += int((~state.valid).sum())
        self.publish(state)
        if self.diagnostics_are_due():
            unused = ("late_ticks", "skipped_deadlines", "sweep_ticks_played", "sweep_ticks")
            values = {"ticks": self.published} | dict.fromkeys(unused, 0)
            self.diagnose({"loop": Diagnostic(Level.INFO, state.phase, values)}, self.info.source)

    def _review(self) -> None:
        translator = self._translator
        for note in (*translator.notes, *translator.lacks()):
            self._say(Event("note", note))
        for text in (*self._inputs.doubts(), translator.rivalry(), *translator.directions.judge()):
            if text:
                self._warn(text)

    def _warn(self, text: str) -> None:
        self._say(Event("warning", text, Level.WARNING))

    def _say(self, event: Event) -> None:
        """Each text once."""
        if event.text not in self._said:
            self._said.add(event.text)
            self.emit(event)


if __name__ == "__main__":
    main(Bridge)
