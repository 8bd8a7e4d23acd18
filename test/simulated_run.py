"""The real tick loop on the virtual rig, on a simulated clock."""

import random
from functools import partial
from pathlib import Path

import numpy as np

from so_bench.bus import registers as reg
from so_bench.control.loop import TickLoop
from so_bench.control.playback import Playback
from so_bench.control.survey import take_survey
from so_bench.recording.case import Case
from so_bench.recording.recording import Recording
from so_bench.rig.load import load_rig
from so_bench.run_description import describe_run
from so_bench.state import Event
from so_bench.sweep.plan import Sweep, compile_sweep, load_sweep, parse_sweep
from so_bench.virtual.simulated import simulated_bus

WIGGLE = {"segments": [{"kind": "steps", "together": True, "levels_deg": [8], "dwell_s": 0.4}]}


class JitteryClock:
    """Oversleeps by up to `jitter_s`, as a busy host does."""

    def __init__(self, bench, jitter_s, seed):
        self.bench, self.now_ns = bench, bench.now_ns
        self.jitter_ns, self.noise = jitter_s * 1e9, random.Random(seed)

    def sleep_until(self, time_ns):
        self.bench.sleep_until(time_ns + round(self.noise.uniform(0, self.jitter_ns)))


class Run:
    """`sweep` is a `Sweep`, a shipped name or a file's content. Without it, commands are taken."""

    def __init__(
        self,
        rig="so101",
        sweep=None,
        faults=(),
        *,
        seed=0,
        rate_hz=100,
        bench=None,
        send=True,
        jitter_s=0.0,
        model=None,
        port="simulated-port",
        **loop_options,
    ):
        self.rig = load_rig(rig) if isinstance(rig, str) else rig
        self.bench = bench or simulated_bus(self.rig, faults, seed)
        self.servos, self.inject = self.bench.servos, self.bench.inject
        self.rate_hz = rate_hz
        self.survey = take_survey(self.bench.bus, self.rig, port)
        if sweep is not None and not isinstance(sweep, Sweep):
            sweep = (
                load_sweep(sweep, self.rig)
                if isinstance(sweep, str)
                else parse_sweep(sweep, "test")
            )
        self.info = describe_run(self.rig, self.survey, "virtual", rate_hz, model, sweep)
        playback = None if sweep is None else Playback()
        self.loop = TickLoop(
            self.bench.bus,
            self.rig,
            self.survey,
            rate_hz,
            JitteryClock(self.bench, jitter_s, seed),
            playback=playback,
            **loop_options,
        )
        self.machine, self.events = self.loop.machine, self.loop.events
        self.states = []
        self.segments = [] if sweep is None else compile_sweep(sweep, self.rig, rate_hz)
        if send:
            self.send(self.segments)
        self.rest_rad = self.servos.position_rad.copy()
        self.found = self.registers()

    def send(self, segments):
        for segment in segments:
            self.machine.add_segment(self.rig.joint_names, segment, self.segments[-1].end_tick)

    def tick(self):
        state = self.loop.tick()
        self.states.append(state)
        if not state.last:
            self.loop.plan(state)
        return state

    def wait(self, seconds):
        for _ in range(round(seconds * self.rate_hz)):
            self.tick()
        return self

    def until(self, condition, limit_s=60):
        for _ in range(round(limit_s * self.rate_hz)):
            if condition(self.tick()):
                return self
        raise AssertionError(f"still {self.states[-1].phase}; events: {self.events}")

    def start(self, phase=None):
        """Activate, and go on until the rig is at work."""
        self.machine.activate()
        phase = phase or ("following" if self.machine.playback is None else "sweeping")
        return self.until(lambda state: state.phase == phase)

    def to_end(self, limit_s=60):
        return self.until(lambda state: state.last, limit_s)

    def interrupt(self):
        self.machine.finish()
        return self.to_end()

    def command(self, **degrees):
        self.machine.commands.command(list(degrees), np.radians(list(degrees.values())), age_s=0)
        return self

    def column(self, name):
        return np.array([getattr(state, name) for state in self.states])

    def writes_during(self, seconds):
        before = len(self.states)
        return [write for state in self.wait(seconds).states[before:] for write in state.writes]

    def written(self, register):
        """The values of each write to `register` so far."""
        writes = (write for state in self.states for write in state.writes)
        return [write.values for write in writes if write.address == register.address]

    def lose_writes(self, register):
        """From now on, writes to `register` never reach the servos."""
        write = self.bench.bus.sync_write
        self.bench.bus.sync_write = lambda to, values: to is register or write(to, values)
        return self

    def falsify(self, servo_id, change):
        """From now on, `change` gives the servo's telemetry, or None to lose it."""
        read = self.bench.bus.read_telemetry

        def falsified(ids):
            replies = read(ids)
            if (reply := change(replies.pop(servo_id))) is not None:
                replies[servo_id] = reply
            return replies

        self.bench.bus.read_telemetry = falsified
        return self

    def kinds(self):
        return [event.kind for event in self.events]

    def said(self, kind):
        return " ".join(event.text for event in self.events if event.kind == kind)

    def registers(self):
        """The settings that a run must leave as it found them."""
        kept = (reg.P_GAIN, reg.I_GAIN, reg.D_GAIN, reg.ACCELERATION, reg.MAX_ACCELERATION)
        return {r.name: self.servos.register(r) for r in (*kept, reg.TORQUE_LIMIT, reg.LOCK)}

    @property
    def torque(self):
        return self.servos.register(reg.TORQUE_ENABLE)

    @property
    def stops(self):
        return list(self.machine.stops)

    def assert_parked(self):
        assert not any(self.torque)
        assert np.degrees(np.abs(self.servos.position_rad - self.rest_rad))[:5].max() < 3
        assert self.registers() == self.found


# A third of the cost, for tests of what is decided and not of how finely it is timed.
CoarseRun = partial(Run, rate_hz=25)


def simulate_sweep(rig, sweep, faults=(), *, seed=0, **options):
    """A `Case` of what the run's bag would hold. `options` are those of `Run`."""
    run, events = Run(rig, sweep, faults, seed=seed, port=None, **options), []
    run.machine.activate()
    while not (run.states and run.states[-1].last):
        tick = run.tick().tick
        events += [(tick, event) for event in run.loop.take_events()]
    failure = run.machine.failure
    outcome = {"ticks": run.loop.ticks, "problem": failure and failure.text}
    events.append((tick, Event("finished", "the run is over", data=outcome)))
    info = run.info.model_copy(update={"calibration": run.loop.guard.joint_map})
    name = f"{sweep.name}_{seed}"
    recording = Recording.from_states(
        run.states,
        rig.joint_names,
        name,
        Path(name),
        source="virtual",
        info=info,
        events=tuple(events),
    )
    return Case(recording, rig, info.model)
