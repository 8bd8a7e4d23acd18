"""The player: publishes a recording as `state`, at the pace it was recorded."""

import itertools
import time
from dataclasses import asdict
from pathlib import Path

import numpy as np
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

from so_bench.errors import BenchError
from so_bench.interrupts import Interrupts
from so_bench.recording.bag.diagnostics import Diagnostic
from so_bench.recording.bag.driver_status import finished_event
from so_bench.recording.case import Case, CaseMaker, DriverOptions, parse_gains
from so_bench.recording.inputs import find_inputs
from so_bench.recording.run_info import RunInfo
from so_bench.ros.runtime.node import main
from so_bench.ros.runtime.source import Source
from so_bench.state import NS_PER_S, Event, Level

_LONGEST_PAUSE_S = 1.0


class Player(Source):
    """Takes the driver's place in the graph. The shadow and the recorder see no difference."""

    def __init__(self, interrupts: Interrupts) -> None:
        super().__init__(Node("player"), interrupts)

    def run(self) -> int:
        options = self.config.options
        maker = CaseMaker(
            options.rig or None,
            calibration=options.calibration or None,
            model=self.config.model,
            supply_v=options.supply or None,
            gains=parse_gains(options.gains),
            arm=options.arm,
            driver=DriverOptions.of(options),
        )
        inputs = find_inputs([Path(options.input)])
        recordings = (each for found in inputs for each in found.read(options.arm))
        recording = next(itertools.islice(recordings, max(options.index, 0), None), None)
        if recording is None:
            raise BenchError(f"{options.input} holds no recording with the index {options.index}")
        case = maker.make(recording)
        with self.spinning(SingleThreadedExecutor()):
            self.connect(self._describe(case), ["shadow", "recorder"])
            for note in case.recording.notes:
                self.emit(Event("note", note))
            return self._play(case)

    def _describe(self, case: Case) -> RunInfo:
        recording, first = case.recording, next(case.recording.states())
        return RunInfo(
            run_id=self.run_id,
            source="virtual" if recording.source == "virtual" else "recording",
            rate_hz=(len(recording) - 1) / max(float(recording.time_s[-1]), 1e-9),
            rig=case.rig,
            model=case.model,
            supply_v=first.supply_v,
            settings=first.settings._asdict(),
            calibration=recording.info.calibration if recording.info else None,
            arguments=asdict(self.config.options),
        )

    def _play(self, case: Case) -> int:
        recording = case.recording
        # One shift for every stamp leaves the intervals, and so the shadow, as they were.
        shift_ns = self.now_ns() - int(recording.time_ns[0])
        pauses_s = np.diff(recording.time_ns, prepend=recording.time_ns[0]) / NS_PER_S
        deadlines_s = time.monotonic() + np.minimum(pauses_s, _LONGEST_PAUSE_S).cumsum()
        for state, deadline_s in zip(recording.states(), deadlines_s, strict=True):
            time.sleep(max(deadline_s - time.monotonic(), 0))
            state.time_ns += shift_ns
            state.writes = tuple(w._replace(time_ns=w.time_ns + shift_ns) for w in state.writes)
            state.phase = "replaying"
            state.last |= self.is_interrupted
            self.publish(state)
            if self.diagnostics_are_due():
                values = {"sweep_ticks_played": self.published, "sweep_ticks": len(recording)}
                health = {"loop": Diagnostic(Level.INFO, state.phase, values)}
                self.diagnose(health, self.info.source)
            if state.last:
                break
        problem = None if self.published == len(recording) else "the replay was cut short"
        invalid = int((~recording.valid[: self.published]).sum())
        text, source = problem or "the replay is over", self.info.source
        self.finish(
            finished_event(text, self.published, source, invalid_samples=invalid, problem=problem)
        )
        return 2 if problem else 0


if __name__ == "__main__":
    main(Player)
