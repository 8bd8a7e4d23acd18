"""The driver: a lifecycle node around the tick loop.

configure opens and checks the bus, activate takes torque, deactivate parks, cleanup frees the port.
The main thread owns the bus; ROS's threads reach it through a mailbox.
"""

import contextlib
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn

from so_bench.bus.bus import Bus
from so_bench.control.guard import RefusedError
from so_bench.control.journal import stable_port_name
from so_bench.control.loop import TickLoop
from so_bench.control.playback import Playback
from so_bench.control.schedule import DEFAULT_RATE_HZ, SystemClock, check_rate
from so_bench.control.state_machine import StateMachine
from so_bench.control.survey import take_survey
from so_bench.errors import BenchError
from so_bench.interrupts import InterruptedStartError, Interrupts
from so_bench.model.parameters import load_model
from so_bench.rig.load import load_rig
from so_bench.ros.runtime.cdr import Part
from so_bench.ros.runtime.executor import ServingExecutor
from so_bench.ros.runtime.health import driver_health
from so_bench.ros.runtime.inputs import Inputs
from so_bench.ros.runtime.mailbox import Mailbox
from so_bench.ros.runtime.node import main
from so_bench.ros.runtime.source import Source
from so_bench.run_description import describe_run
from so_bench.state import Event, Level, State
from so_bench.sweep.plan import load_sweep

_PORT_TIMEOUT_S = 90.0
_PUBLISHING_NS = 400_000  # with planning the next tick
# For the kernel thread that carries a request to a terminal, and which we may outrank.
_HEAD_START_S = 0.0001


class _Lifecycle(LifecycleNode):
    """Runs each transition's job, and fails the transition if the job raises."""

    def __init__(self, jobs: dict[str, Callable[[], object]]) -> None:
        super().__init__("driver")
        self._jobs = jobs
        self.error: BenchError | None = None

    def on_configure(self, _state: Any) -> Any:
        return self._attempt("configure")

    def on_activate(self, _state: Any) -> Any:
        return self._attempt("activate")

    def on_deactivate(self, _state: Any) -> Any:
        return self._attempt("deactivate")

    def on_cleanup(self, _state: Any) -> Any:
        return self._attempt("cleanup")

    def on_shutdown(self, _state: Any) -> Any:
        return self._attempt("shutdown")

    def _attempt(self, transition: str) -> Any:
        try:
            self._jobs[transition]()
        except BenchError as error:
            self.error = error
            if threading.current_thread().name != "autostart":  # whose error ends the process
                self.get_logger().error(f"cannot {transition}: {error}")
            return TransitionCallbackReturn.FAILURE
        return TransitionCallbackReturn.SUCCESS


class Driver(Source):
    """Configures itself, and activates itself on a virtual rig or when `yes` is set."""

    def __init__(self, interrupts: Interrupts) -> None:
        self._mailbox = mailbox = Mailbox()
        self._must_finish = False
        node = _Lifecycle(
            {
                "configure": lambda: mailbox.call(self._configure),
                "activate": lambda: mailbox.call(lambda: self._machine().activate()),
                "deactivate": self._deactivate,
                "cleanup": lambda: mailbox.call(self._cleanup),
                "shutdown": lambda: setattr(self, "_must_finish", True),
            }
        )
        super().__init__(node, interrupts)
        self._rig = load_rig(self.parameter("rig", ""), self.parameter("calibration", "") or None)
        self._port = self.parameter("port", "")
        self._waits_for_port = self.parameter("wait_for_port", False)
        self._rate_hz = check_rate(self.parameter("rate", DEFAULT_RATE_HZ))
        self._is_confirmed = self.parameter("yes", False)
        model, sweep = self.parameter("model", ""), self.parameter("sweep", "")
        self._model = load_model(model) if model else None
        self._sweep = load_sweep(sweep, self._rig) if sweep else None
        self._avoids_collisions = self.parameter("avoid_collisions", False)
        self._bus: Bus | None = None
        self._loop: TickLoop | None = None
        self._pending: State | None = None
        self._health: Callable[[], dict[str, Part]] | None = None
        self._has_started = threading.Event()
        self._inputs = Inputs(self, mailbox, self._machine)

    def run(self) -> int:
        sys.setswitchinterval(0.0001)  # a callback must hand the interpreter back before a deadline
        with self.spinning(ServingExecutor()):
            threading.Thread(target=self._autostart, name="autostart", daemon=True).start()
            try:
                while not self._has_started.wait(0.01):
                    self._mailbox.run_pending()
                if self.node.error is not None:
                    raise self.node.error
                self.settle()
                return self._tick_until_done()
            finally:
                self._mailbox.close()
                if self._bus is not None:
                    self._bus.close()
                self._publish_pending()  # after a crash, the tick that caused it

    def _autostart(self) -> None:
        if self.node.trigger_configure() == TransitionCallbackReturn.SUCCESS:
            if self._is_confirmed or self.info.source == "virtual":
                self.node.trigger_activate()
            else:
                text = (
                    "this is no virtual rig, so nothing moves until you run `ros2 lifecycle set "
                    f"{self.node.get_fully_qualified_name()} activate`, or launch with yes:=true"
                )
                self.emit(Event("confirm", text, Level.WARNING))
        self._has_started.set()

    def _tick_until_done(self) -> int:
        interrupts_seen = 0
        while True:
            loop, bus = self._loop, self._bus
            interrupts = max(self.interrupts.count, self.is_interrupted or self._must_finish)
            if loop is None or bus is None:  # cleaned up
                if interrupts:
                    self.finish("the run is over", late_ticks=0, invalid_samples=0, problem=None)
                    return 0
                self._mailbox.run_pending()
                time.sleep(0.01)
                continue
            if interrupts > interrupts_seen and loop.ticks:
                self._mailbox.post(loop.machine.abort if interrupts_seen else loop.machine.finish)
                interrupts_seen += 1
            bus.while_next_waiting(self._catch_up)
            state = loop.tick(self._mailbox.run_pending)
            self._catch_up()  # in case nothing was read
            if self._loop is not loop:
                continue
            state.tick = self.published  # ticks run on through a cleanup and a new configure
            self._pending = state
            if state.last or loop.schedule.has_room_for(_PUBLISHING_NS):
                self._publish_pending()
            if not state.last:
                loop.plan(state)
            self._pass_on_events(loop)
            if state.last or self.diagnostics_are_due():
                self._health = partial(driver_health, loop, state, self._rig.joint_names, bus.stats)
            if state.last:
                self._catch_up()
                return self._conclude(loop)

    def _catch_up(self) -> None:
        """What was put off until a read is on the wire, which is time that no tick can use."""
        self._publish_pending()
        health, self._health = self._health, None
        if health is not None:
            time.sleep(_HEAD_START_S)
            self.diagnose(health(), self.info.source)

    def _publish_pending(self) -> None:
        state, self._pending = self._pending, None
        if state is not None:
            self.publish(state)

    def _pass_on_events(self, loop: TickLoop) -> None:
        if loop.events:
            self._publish_pending()  # an event bears the number of the latest tick
        for event in loop.events:
            self.emit(event)
        loop.events.clear()
        if loop.guard.joint_map is not self.info.calibration:  # a pendulum has found its zero
            self.announce(self.info.model_copy(update={"calibration": loop.guard.joint_map}))

    def _conclude(self, loop: TickLoop) -> int:
        failure = loop.machine.failure
        if (late_share := loop.late_ticks / loop.ticks) > 0.1:
            text = f"{late_share:.0%} of the ticks were late; lower --rate, or free the machine"
            self.emit(Event("warning", text, Level.WARNING))
        self.finish(
            "the run is over" if failure is None else f"the run failed: {failure.text}",
            late_ticks=loop.late_ticks,
            invalid_samples=loop.invalid_samples,
            problem=failure and failure.text,
            holding=loop.machine.has_torque,
        )
        return 0 if failure is None else failure.exit_code

    def _machine(self) -> StateMachine:
        if self._loop is None:
            raise RefusedError("the driver is not configured")
        return self._loop.machine

    def _configure(self) -> None:
        deadline_s = time.monotonic() + _PORT_TIMEOUT_S * self._waits_for_port
        while not Path(self._port).exists() and time.monotonic() < deadline_s:
            if self.is_interrupted:
                raise InterruptedStartError
            time.sleep(0.02)
        with contextlib.ExitStack() as on_failure:
            bus = on_failure.enter_context(Bus(stable_port_name(self._port), self._rig.baud))
            survey = take_survey(bus, self._rig, self._port)
            survey.check_rate(self._rate_hz)
            info = describe_run(
                self._rig, survey, bus.source, self._rate_hz, self._model, self._sweep
            )
            for warning in (*survey.warnings, *info.caveats(), *survey.questions):
                self.emit(Event("warning", warning, Level.WARNING))
            info = info.model_copy(update={"run_id": self.run_id, "arguments": self.arguments})
            self.connect(info, ["shadow", "recorder", *(["sweep"] if self._sweep else [])])
            on_failure.pop_all()
        self._bus = bus
        self._loop = TickLoop(
            bus,
            self._rig,
            survey,
            self._rate_hz,
            SystemClock(),
            epoch_ns=self.epoch_ns,
            playback=Playback() if self._sweep else None,
            avoid_collisions=self._avoids_collisions,
        )

    def _deactivate(self) -> None:
        """Runs on a ROS thread, which waits here while the loop parks."""
        machine = self._machine()
        self._mailbox.call(machine.deactivate)
        while not machine.is_idle:
            time.sleep(0.02)
        if machine.has_torque:
            machine.is_active = True
            raise RefusedError("the rig could not park, and is still holding")

    def _cleanup(self) -> None:
        if self._sweep is not None:
            raise RefusedError("a sweep cannot be taken up again; stop the run instead")
        self._machine().put_back()
        if self._bus is not None:
            self._bus.close()
        self._bus = self._loop = None


if __name__ == "__main__":
    main(Driver)
