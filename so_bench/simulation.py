"""A whole sweep on the virtual rig, in this process: no ROS, and faster than real time."""

import random
from collections.abc import Sequence
from pathlib import Path

from so_bench.control.loop import TickLoop
from so_bench.control.playback import Playback
from so_bench.control.schedule import DEFAULT_RATE_HZ
from so_bench.control.survey import take_survey
from so_bench.model.parameters import ServoModel
from so_bench.recording.case import Case
from so_bench.recording.recording import Recording
from so_bench.rig.rig import Rig
from so_bench.run_description import describe_run
from so_bench.state import NS_PER_S, Event
from so_bench.sweep.plan import Sweep, compile_sweep
from so_bench.virtual.simulated import SimulatedBus, simulated_bus


class _JitteryClock:
    """Oversleeps by up to `jitter_s`, as a busy host does."""

    def __init__(self, bench: SimulatedBus, jitter_s: float, seed: int) -> None:
        self._bench, self._jitter_ns = bench, jitter_s * NS_PER_S
        self._noise = random.Random(seed)

    def now_ns(self) -> int:
        return self._bench.now_ns()

    def sleep_until(self, time_ns: int) -> None:
        self._bench.sleep_until(time_ns + round(self._noise.uniform(0, self._jitter_ns)))


def simulate_sweep(
    rig: Rig,
    sweep: Sweep,
    faults: Sequence[str] = (),
    *,
    seed: int = 0,
    rate_hz: float = DEFAULT_RATE_HZ,
    jitter_s: float = 0.0,
    model: ServoModel | None = None,
) -> Case:
    """What the run's bag would hold. The tick loop, guard, bus and servos are the real run's."""
    bench = simulated_bus(rig, faults, seed)
    survey = take_survey(bench.bus, rig, None)
    info = describe_run(rig, survey, "virtual", rate_hz, model, sweep)
    loop = TickLoop(
        bench.bus,
        rig,
        survey,
        rate_hz,
        _JitteryClock(bench, jitter_s, seed),
        playback=Playback(),
    )
    segments = compile_sweep(sweep, rig, rate_hz)
    for segment in segments:
        loop.machine.add_segment(rig.joint_names, segment, segments[-1].end_tick)
    loop.machine.activate()
    states, events = [], list[tuple[int, Event]]()
    while True:
        state = loop.tick()
        states.append(state)
        if not state.last:
            loop.plan(state)
        events += [(state.tick, event) for event in loop.events]
        loop.events.clear()
        if state.last:
            break
    failure = loop.machine.failure
    outcome = {"ticks": loop.ticks, "problem": failure and failure.text}
    events.append((state.tick, Event("finished", "the run is over", data=outcome)))
    info = info.model_copy(update={"calibration": loop.guard.joint_map})
    name = f"{sweep.name}_{seed}"
    recording = Recording.from_states(
        states, rig.joint_names, name, Path(name), source="virtual", info=info, events=tuple(events)
    )
    return Case(recording, rig, info.model)
