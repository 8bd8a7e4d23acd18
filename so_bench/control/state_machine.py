"""Decides what the rig does next: work, park, or stay stopped."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from so_bench.arrays import Bools
from so_bench.bus.port import PortError
from so_bench.control.cautions import Cautions
from so_bench.control.commands import Commands
from so_bench.control.contact import ContactDetector
from so_bench.control.goals import Goal
from so_bench.control.guard import WRITABLE_SETTINGS, RefusedError
from so_bench.control.identity import OtherRigError
from so_bench.control.maneuvers import Action, Maneuvers, Program
from so_bench.control.playback import Playback, SweepError
from so_bench.control.segments import Segment
from so_bench.control.stops import STILL_RAD_S, Monitor, Reaction, Stop
from so_bench.errors import BenchError
from so_bench.state import Event, Level, State

# A sweep that stopped holding waits this long for `reset` or `release`, then ends.
STOP_GRACE_S = 3.0

_BY_JOINT = ("stall", "over_current")  # a further joint that does this needs relief as well
_LEFT_TO_ARRIVE_S = 0.06  # at top speed; a stop lets a joint this near its goal get there


class StateMachine:
    """One rig's state machine. Every method belongs to the tick loop's thread.

    Requests raise `RefusedError`, with the reason, when they cannot be met.

    Attributes:
        stops: what is latched, by kind.
        failure: why the run must end with a non-zero code, if it must.
        done: nothing more will be written.
    """

    def __init__(
        self,
        maneuvers: Maneuvers,
        monitor: Monitor,
        contacts: ContactDetector,
        playback: Playback | None,
        avoid_collisions: bool,
    ) -> None:
        self.stops: dict[str, Stop] = {}
        self.failure: Stop | None = None
        self.done = False
        self.playback = playback
        self._maneuvers, self._guard, self._monitor = maneuvers, maneuvers.guard, monitor
        self._contacts, self._avoid_collisions = contacts, avoid_collisions
        self._cautions = Cautions(maneuvers.rig)
        self._program: Program[object] | None = None
        self._action: Action = None
        self._commands: Commands | None = None
        self.is_active = self._engaged = self._parking = self.is_finishing = False
        self._was_parking = False  # when a stop interrupted it

    @property
    def is_idle(self) -> bool:
        return self._program is None

    @property
    def is_following(self) -> bool:
        return self._commands is not None

    @property
    def has_torque(self) -> bool:
        return bool(self._guard.torque_enabled.any())

    @property
    def commands(self) -> Commands:
        """Where goals from outside go. Raises if the rig takes none now."""
        self._refuse_if_stopped()
        if self._commands is None:
            raise RefusedError(f"the driver takes no commands while {self._maneuvers.phase}")
        return self._commands

    def act(self) -> None:
        """Do what was planned. This is the part that must happen on the deadline."""
        action, self._action = self._action, None
        if action is not None:
            action()

    def plan(self, state: State) -> None:
        """Take in a tick's readings, and work out the next tick."""
        self._maneuvers.state = state
        for warning in self._cautions.check(state, self._contacts.pressing):
            self._maneuvers.emit(warning)
        for stop in self._monitor.check(state):
            self.trip(stop)
        if self.playback is not None:
            self.playback.sweep_tick = -1
        if self._program is not None:
            try:
                self._action = next(self._program)
                return
            except StopIteration:
                self._start(None)
        self._maneuvers.phase = (
            "stopped" if self.stops else "holding" if self.has_torque else "resting"
        )
        if self.is_finishing and not self.done:
            self._wrap_up()

    def fail(self, error: BenchError) -> None:
        """Stop for an error that `act` or `plan` raised."""
        kinds = {PortError: "port_lost", OtherRigError: "other_rig", BenchError: "refused"}
        kind = next(name for cause, name in kinds.items() if isinstance(error, cause))
        self._was_parking |= self._parking
        stop = Stop(kind, Reaction.HOLD, str(error), exit_code=2)
        self._end_goals(stop)
        self._start(None)
        with contextlib.suppress(BenchError):  # the reaction may need the bus that just failed
            self.trip(stop)
        self.is_finishing |= self.playback is not None and self.is_idle

    def activate(self) -> None:
        reactions = {stop.reaction for stop in self.stops.values()}
        if reactions == {Reaction.PARK} and self.has_torque and not self._engaged:
            # Found holding and in trouble, it has only waited for leave to move.
            self.is_active = self._engaged = True
            self._start_parking()
            return
        self._refuse_if_stopped()
        self.is_active = True
        self.take_torque()

    def deactivate(self) -> None:
        self.is_active = False
        if self.playback is not None:
            self.finish()
        elif not self.stops:
            self._start_parking()

    def take_torque(self) -> None:
        self._refuse_if_stopped()
        if not self.is_active:
            raise RefusedError("the driver is not active; activate it first")
        if self._parking:
            raise RefusedError("the rig is parking; wait for it")
        if self.is_idle:
            self._engaged = True
            self._start(self._work())

    def park(self) -> None:
        self._refuse_if_stopped()
        if self.has_torque and not self._engaged:
            raise RefusedError(
                "the rig was found holding (its torque was already on), and is not moved until "
                "the driver is activated; activate the driver, or support the rig and call release"
            )
        if self.has_torque and not self._maneuvers.knows_rest:
            raise RefusedError(
                "the rig cannot park, because where it rests is unknown; support it and call "
                "release"
            )
        self.is_finishing |= self.playback is not None
        self._start_parking()

    def stop(self) -> None:
        if not self.is_idle:  # asking again must also halt what began since, such as easing off
            self.stops.pop("stop", None)
        self.trip(Stop("stop", Reaction.HOLD, "the stop service was called", exit_code=2))

    def release(self) -> None:
        self.stops.pop("release", None)  # asking again must try again
        self.trip(Stop("release", Reaction.RELEASE, "the release service was called", exit_code=2))

    def reset(self) -> list[str]:
        """Unlatch, and return the kinds of stop cleared. A rig that held goes on holding where it
        is; a sweep's rig parks.
        """
        if not (cleared := list(self.stops)):
            return []
        if self._parking:
            raise RefusedError("the rig is parking; wait for it")
        if silent := self._names_of(~self._maneuvers.state.valid):
            raise RefusedError(f"there is still no reading from {', '.join(silent)}")
        self._guard.audit()
        if self.has_torque and any(s.reaction is Reaction.RELEASE for s in self.stops.values()):
            if self._guard.torque_enabled.all():  # and whoever supported the rig has let go
                text = "the release reached no servo, so torque is still on; call release again"
                self._maneuvers.say("holding", text, Level.WARNING)
            else:
                self._maneuvers.release()  # a servo that was silent then
        goes_on = self._engaged and self.has_torque
        if goes_on:  # first, since a refusal must leave the stop latched
            self._maneuvers.change_settings(self._maneuvers.own_settings)
            self._maneuvers.engage()
        self.stops.clear()
        self._monitor.reset()
        self._maneuvers.say("reset", "the stop is cleared")
        self._start(None)
        self.is_finishing |= self.playback is not None
        if self.playback is None:
            self.failure = None
        if goes_on:
            if self.is_active and not (self.is_finishing or self._was_parking):
                self._start(self._follow() if self._maneuvers.is_unfolded else self._work())
            else:
                self._start_parking()
        self._was_parking = False
        return cleared

    def finish(self) -> None:
        """End the run, parking first unless a stop forbids moving."""
        self.is_finishing = True
        if not self.stops:
            self._start_parking()
        elif not self._parking:
            may_ease = self._engaged and self.has_torque and self._maneuvers.state.valid.all()
            self._start(self._maneuvers.ease_off() if may_ease else None)

    def abort(self) -> None:
        """End the run at once, holding."""
        self.trip(
            Stop("abort", Reaction.HOLD, "frozen by a second Ctrl-C while parking", exit_code=2)
        )
        self._start(None)
        self.is_finishing = True

    def trip(self, stop: Stop) -> None:
        known = self.stops.get(stop.kind)
        if known is not None:
            if stop.kind not in _BY_JOINT or set(stop.joints) <= set(known.joints):
                return
            stop = replace(stop, joints=tuple(dict.fromkeys(known.joints + stop.joints)))
        if self.done:
            return
        if stop.reaction is Reaction.PARK and self.stops and not self._parking and self.has_torque:
            # A rig that was told to hold does not start moving again by itself.
            text = (
                f"{stop.text}. The rig may fall: support it and cut the power, or call reset to "
                "park"
            )
            stop = replace(stop, reaction=Reaction.HOLD, text=text)
        self._latch(stop)
        if stop.reaction is Reaction.HOLD:
            self._was_parking |= self._parking
            self._start(self._hold())
            self._maneuvers.stiffen()
            self._maneuvers.phase = "stopped"
            self._halt(stop.joints if stop.kind in _BY_JOINT else ())
            return
        self.is_finishing |= self.playback is not None
        if stop.reaction is Reaction.PARK:
            self._start_parking()
        else:
            self._start(None)
            self._engaged = False
            self._maneuvers.release()

    def cancel(self, goal: Goal) -> None:
        if self._commands is not None:  # otherwise the goal has ended with the commands
            self._commands.cancel(goal)

    def put_back(self) -> None:
        """Restore the servos' registers, before the port is given up."""
        self._maneuvers.put_back()

    def add_segment(self, names: Sequence[str], segment: Segment, total_ticks: int) -> None:
        if self.playback is None:
            raise RefusedError("this run plays no sweep")
        if tuple(names) != self._guard.names or not len(segment.goals):
            raise RefusedError("a segment needs goals for every joint, in the rig's order")
        self._guard.admit(names, segment.goals, age_s=0.0)
        for joint, setting, _ in segment.overrides:
            if joint not in names or setting not in WRITABLE_SETTINGS:
                raise RefusedError(f"a segment may not set {setting!r} of {joint!r}")
        self.playback.add(segment, total_ticks)

    def _latch(self, stop: Stop) -> None:
        self._end_goals(stop)
        self.stops[stop.kind] = stop
        self.failure = self.failure or stop
        data = {"cause": stop.kind, "reaction": str(stop.reaction), "joints": stop.joints}
        joint = stop.joints[0] if len(stop.joints) == 1 else ""
        text = f"stopped ({stop.kind}; {stop.reaction}): {stop.text}"
        self._maneuvers.emit(Event("stop", text, Level.ERROR, joint, data))

    def _halt(self, names: Sequence[str]) -> None:
        """A goal that leads its joint would go on moving it, or pushing.

        The joints in `names` lose all of that lead. The others keep what may be carrying a load.
        """
        guard, stalled = self._guard, np.isin(self._guard.names, names)
        if not guard.is_engaged:
            guard.relieve(stalled)
            return
        state = self._maneuvers.state
        is_moving = np.abs(state.velocity) >= STILL_RAD_S
        is_moving &= np.abs(guard.goal - guard.measured) > _LEFT_TO_ARRIVE_S * guard.max_speed_rad_s
        lead_rad = self._contacts.carrying_lead_rad(state, guard.measured, guard.goal) * ~stalled
        guard.relieve(
            stalled | is_moving | self._contacts.pressing | self._monitor.stalling, lead_rad
        )

    def _names_of(self, joints: Bools) -> list[str]:
        return [self._guard.names[k] for k in np.flatnonzero(joints)]

    def _refuse_if_stopped(self) -> None:
        if self.is_finishing:
            raise RefusedError("the run is ending")
        if self.stops:
            raise RefusedError(f"the rig is stopped ({', '.join(self.stops)}); call reset first")

    def _end_goals(self, stop: Stop | None) -> None:
        """Take no more commands. Only parking does that without a stop."""
        if self._commands is not None:
            jammed = stop.joints if stop and stop.kind in _BY_JOINT else ()
            text = f"stopped ({stop.kind}): {stop.text}" if stop else "the rig is parking"
            self._commands.abandon(text, jammed)
            self._commands = None

    def _start(self, program: Program[object] | None) -> None:
        self._end_goals(None)
        self._program, self._action = program, None
        self._parking = False
        if self.playback is not None:
            self.playback.sweep_tick = -1

    def _start_parking(self) -> None:
        if not self._parking:
            # A dropped pendulum has no torque to park with, and needs none.
            self._start(self._maneuvers.park() if self._engaged and self.has_torque else None)
            self._parking = not self.is_idle

    def _work(self) -> Program[None]:
        yield from self._maneuvers.unfold()
        try:  # following commands never ends by itself
            yield from self.playback.play(self._maneuvers) if self.playback else self._follow()
        except SweepError as error:
            self.failure = Stop(error.kind, Reaction.PARK, str(error), exit_code=2)
        self.is_finishing = self._parking = True
        yield from self._maneuvers.park()

    def _follow(self) -> Program[None]:
        self._commands = Commands(
            self._maneuvers, self._contacts, avoid_collisions=self._avoid_collisions
        )
        yield from self._commands.follow()

    def _hold(self) -> Program[None]:
        """Write nothing more: the servos keep their goals, and one that rebooted stays limp."""
        if self.playback is not None and "stop" not in self.stops:
            for _ in self._maneuvers.ticks(0 if self.is_finishing else STOP_GRACE_S):
                yield None
            self.is_finishing = True

    def _wrap_up(self) -> None:
        self.done = True
        try:
            self._maneuvers.put_back()
        except BenchError as error:
            text = f"the servos' settings were not put back: {error}. The next run will do it"
            self._maneuvers.say("setting", text, Level.WARNING)
        if self.failure is None and (unmoved := self._cautions.motion.unmoved):
            text = f"{', '.join(unmoved)} was commanded and never moved; free it, or replace it"
            self._latch(Stop("no_motion", Reaction.PARK, text, unmoved))
        if self.failure is None and self.playback is not None and not self.playback.is_complete:
            self.failure = Stop("cut_short", Reaction.PARK, "the sweep was cut short", exit_code=2)
        if self.has_torque:
            text = "The servos are still holding. Support the rig and cut its power"
            if self._maneuvers.knows_rest and self._maneuvers.state.valid.all():
                text += ", or park it: start `so-bench run` with this --rig and --port, then Ctrl-C"
            self._maneuvers.say("holding", text, Level.ERROR)
            if self.failure is None:
                self.failure = Stop("holding", Reaction.HOLD, "the rig did not park", exit_code=2)
        elif overloaded := self._names_of(self._maneuvers.state.status != 0):
            text = f"{', '.join(overloaded)} still reports a fault; power-cycle the servos"
            self._maneuvers.say(
                "servo_error", f"{text}, or LeRobot will call it missing", Level.WARNING
            )
