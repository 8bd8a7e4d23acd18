"""The tick loop: on each deadline one goal write, one telemetry read, one state."""

from collections.abc import Callable

import numpy as np

from so_bench.bus.bus import Bus
from so_bench.bus.port import PortError
from so_bench.bus.telemetry import Telemetry
from so_bench.control.contact import ContactDetector
from so_bench.control.guard import Guard
from so_bench.control.identity import OtherRigError, find_differences
from so_bench.control.maneuvers import Maneuvers
from so_bench.control.playback import Playback
from so_bench.control.readings import Reader
from so_bench.control.schedule import Clock, Schedule
from so_bench.control.state_machine import StateMachine
from so_bench.control.stops import Monitor, Reaction, Stop
from so_bench.control.survey import Survey
from so_bench.errors import BenchError
from so_bench.rig.rig import Rig
from so_bench.state import NS_PER_S, Event, Level, State, Write

# A servo silent for this long may have rebooted. It gets no goals until it is read back.
_SUSPECT_SILENCE_S = 0.1
_SUSPECT_TICKS = 3
_REOPEN_INTERVAL_NS = 250_000_000
_STRANGER_INTERVAL_NS = 2_000_000_000  # leaves another rig's port free for its own driver


class TickLoop:
    """Runs a rig. Call `tick()`, hand the state on, then `plan(state)`, until `state.last`.

    Args:
        epoch_ns: added to the monotonic clock to give the states' stamps.
        playback: a sweep's segments. Without it, the rig follows commands.
        avoid_collisions: commands stop short of the table and the arm itself, and not only warn.

    Attributes:
        events: what happened since the last `take_events`.
    """

    def __init__(
        self,
        bus: Bus,
        rig: Rig,
        survey: Survey,
        rate_hz: float,
        clock: Clock,
        *,
        epoch_ns: int = 0,
        playback: Playback | None = None,
        avoid_collisions: bool = False,
    ) -> None:
        survey.check_rate(rate_hz)
        self.events: list[Event] = []
        self.ticks = self.late_ticks = self.invalid_samples = 0
        self.schedule = Schedule(rate_hz, clock)
        self.guard = Guard(bus, rig, survey, 1 / rate_hz)
        self._maneuvers = Maneuvers(rig, self.guard, survey, rate_hz, self.events.append)
        self._contacts = ContactDetector(rig)
        monitor = Monitor(rig, survey.supply_v, survey.max_current_a(rig))
        self.machine = StateMachine(
            self._maneuvers, monitor, self._contacts, playback, avoid_collisions
        )
        self._rig, self._survey, self._source = rig, survey, bus.source
        self._bus, self._names, self._clock, self._epoch_ns = bus, rig.joint_names, clock, epoch_ns
        self._reader = Reader(rig, survey.supply_v)
        self._reader.seed(survey.joint_map.to_counts(survey.position_rad), clock.now_ns())
        self._missed = np.zeros(len(rig.joints), dtype=np.int64)
        self._suspect = np.zeros(len(rig.joints), dtype=bool)
        self._reported_bounded = np.zeros(len(rig.joints), dtype=bool)
        self._reopen_at_ns: int | None = None

    def tick(self, before_write: Callable[[], None] = lambda: None) -> State:
        """Wait for the deadline, run `before_write`, write, and read."""
        deadline_ns = self.schedule.wait()
        last = self.machine.done
        try:
            before_write()
            self.machine.act()
        except BenchError as error:
            self._stop_for(error)
        read_ns = self._clock.now_ns()
        replies: dict[int, Telemetry] = {}
        if self._reopen_at_ns is None:
            try:
                replies = self._bus.read_telemetry(self._reader.ids)
                read_ns = self._bus.last_request_ns
            except BenchError as error:
                self._stop_for(error)
        state = self._state(replies, read_ns, read_ns - deadline_ns)
        state.last = last
        self.ticks += 1
        self.late_ticks += state.late
        self.invalid_samples += state.valid.tolist().count(False)
        return state

    def plan(self, state: State) -> None:
        """The slow work, in the slack before the next deadline."""
        for step in (self._try_reopening, self._audit_returning, self.machine.plan):
            try:
                step(state)
            except BenchError as error:
                self._stop_for(error)
        for k in (self.guard.bounded > self._reported_bounded).nonzero()[0].tolist():
            text = (
                f"a goal for {self._names[k]} was outside its limits, so the joint goes only as "
                "far as the limit"
            )
            self.events.append(Event("clamped", text, Level.WARNING, self._names[k]))
        self._reported_bounded = self.guard.bounded

    def take_events(self) -> list[Event]:
        events, self.events[:] = self.events.copy(), []
        return events

    def _state(self, replies: dict[int, Telemetry], read_ns: int, lateness_ns: int) -> State:
        guard, playback = self.guard, self.machine.playback
        readings = self._reader.convert(replies, read_ns, guard.joint_map)
        if all(readings.valid.tolist()):
            self._missed.fill(0)
        else:
            self._missed = (self._missed + 1) * ~readings.valid
            silence_s = self._reader.silence_s(read_ns)
            self._suspect |= (self._missed >= _SUSPECT_TICKS) & (silence_s > _SUSPECT_SILENCE_S)
        guard.observe(readings.position, readings.valid, ~self._suspect)
        state = State(
            tick=self.ticks,
            time_ns=read_ns + self._epoch_ns,
            goal=guard.goal.copy(),  # whoever gets the state may change it
            torque_enabled=guard.torque_enabled.copy(),
            contact=readings.valid,  # replaced below, since the detector needs the rest
            settings=guard.settings,
            writes=tuple(Write(w.time_ns + self._epoch_ns, *w[1:]) for w in guard.take_writes()),
            phase=self._maneuvers.phase,
            sweep_tick=-1 if playback is None else playback.sweep_tick,
            lateness_s=lateness_ns / NS_PER_S,
            late=2 * lateness_ns > self.schedule.period_ns,
            **readings._asdict(),
        )
        state.contact = self._contacts.update(state, guard.lower, guard.upper)
        if self._maneuvers.is_unmodelled:
            state.contact.fill(True)
        return state

    def _audit_returning(self, state: State) -> None:
        returning = self._suspect & state.valid
        if not any(returning.tolist()) or not self._is_same_rig():
            return
        changed = self.guard.audit()
        self._suspect &= ~returning
        self.guard.observe(state.position, state.valid, ~self._suspect)
        if changed:
            text = f"{', '.join(changed)} rebooted and lost its settings; check the supply"
            self.machine.trip(Stop("servo_reset", Reaction.HOLD, text, tuple(changed)))

    def _try_reopening(self, _state: State) -> None:
        if self._reopen_at_ns is None or self._clock.now_ns() < self._reopen_at_ns:
            return
        try:
            self._bus.reopen()
            if not self._is_same_rig():
                return
        except PortError:
            self._close_for(_REOPEN_INTERVAL_NS)
            return
        self._reopen_at_ns = None
        self._suspect[:] = True
        self.events.append(Event("port", "the port is back; call reset to move again"))

    def _is_same_rig(self) -> bool:
        """If not, or if nothing answers, the port is closed, so that no write can get through."""
        differences = find_differences(self._bus, self._rig, self._survey)
        if self._bus.source != self._source:
            differences = [f"the port was {self._source}, and is {self._bus.source}"]
        if differences == []:
            return True
        self._close_for(_STRANGER_INTERVAL_NS if differences else _REOPEN_INTERVAL_NS)
        if differences:
            text = (
                f"another rig answers on this port, and gets no commands: {differences[0]}. Plug "
                "the original rig back in, or start the run again"
            )
            raise OtherRigError(text)
        return False

    def _close_for(self, wait_ns: int) -> None:
        self._bus.close()  # an adapter that is held open comes back under another name
        self._reopen_at_ns = self._clock.now_ns() + wait_ns

    def _stop_for(self, error: BenchError) -> None:
        if isinstance(error, PortError) and self._reopen_at_ns is None:
            self._close_for(_REOPEN_INTERVAL_NS)
        self.machine.fail(error)
