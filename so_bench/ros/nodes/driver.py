"""The driver: a lifecycle node around the tick loop.

configure opens and checks the bus, activate takes torque, deactivate parks, cleanup frees the port.
The main thread owns the bus; ROS's threads reach it through a job queue.
"""

import contextlib
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn

from so_bench.bus.bus import Bus
from so_bench.control.guard import RefusedError
from so_bench.control.journal import stable_port_name
from so_bench.control.loop import TickLoop
from so_bench.control.schedule import SystemClock
from so_bench.control.state_machine import StateMachine
from so_bench.errors import BenchError
from so_bench.interrupts import InterruptedStartError, Interrupts
from so_bench.recording.bag.driver_status import closing_events, driver_health, finished_event
from so_bench.ros.runtime.executor import ServingExecutor
from so_bench.ros.runtime.graph import virtual_port
from so_bench.ros.runtime.inputs import Inputs
from so_bench.ros.runtime.job_queue import JobQueue
from so_bench.ros.runtime.node import main
from so_bench.ros.runtime.source import Source
from so_bench.run_bus import prepare_loop
from so_bench.state import Event, Level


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
        self._job_queue = job_queue = JobQueue()
        self._must_finish = False
        node = _Lifecycle(
            {
                "configure": lambda: job_queue.call(self._configure),
                "activate": lambda: job_queue.call(lambda: self._machine().activate()),
                "deactivate": self._deactivate,
                "cleanup": lambda: job_queue.call(self._cleanup),
                "shutdown": lambda: setattr(self, "_must_finish", True),
            }
        )
        super().__init__(node, interrupts)
        self._rig, self._options = self.config.connected_rig, self.config.options
        self._bus: Bus | None = None
        self._loop: TickLoop | None = None
        self._has_started = threading.Event()
        self._inputs = Inputs(self, job_queue, self._machine)
        if self.config.sweep is None:
            self._serve_actions()

    def run(self) -> int:
        sys.setswitchinterval(0.0001)  # a callback must hand the interpreter back before a deadline
        with self.spinning(ServingExecutor()):
            threading.Thread(target=self._autostart, name="autostart", daemon=True).start()
            try:
                while not self._has_started.wait(0.01):
                    self._job_queue.run_pending()
                if self.node.error is not None:
                    raise self.node.error
                self.prepare_for_ticks()
                return self._tick_until_done()
            finally:
                self._job_queue.close()
                if self._bus is not None:
                    self._bus.close()

    def _serve_actions(self) -> None:
        try:
            from so_bench.ros.runtime.actions import serve_actions
        except ImportError as error:
            text = f"the trajectory and gripper actions are off: they need control_msgs ({error})"
            self.emit(Event("actions", text, Level.WARNING))
        else:
            serve_actions(self, self._job_queue, self._machine)

    def _autostart(self) -> None:
        if self.node.trigger_configure() == TransitionCallbackReturn.SUCCESS:
            if self._options.yes or self.info.source == "virtual":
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
                    self.finish(finished_event("the run is over", self.published, self.info.source))
                    return 0
                self._job_queue.run_pending()
                time.sleep(0.01)
                continue
            if interrupts > interrupts_seen and loop.ticks:
                self._job_queue.post(loop.machine.abort if interrupts_seen else loop.machine.finish)
                interrupts_seen += 1
            state = loop.tick(self._job_queue.run_pending)
            if self._loop is not loop:
                continue
            state.tick = self.published  # ticks run on through a cleanup and a new configure
            self.publish(state)
            if not state.last:
                loop.plan(state)
            self._pass_on_events(loop)
            if state.last or self.diagnostics_are_due():
                health = driver_health(loop, state, self._rig.joint_names, bus.stats)
                self.diagnose(health, self.info.source)
            if state.last:
                return self._conclude(loop)

    def _pass_on_events(self, loop: TickLoop) -> None:
        for event in loop.take_events():
            self.emit(event)
        if loop.guard.joint_map is not self.info.calibration:  # a pendulum has found its zero
            self.announce(self.info.model_copy(update={"calibration": loop.guard.joint_map}))

    def _conclude(self, loop: TickLoop) -> int:
        *warnings, finished = closing_events(loop, self.published, self.info.source)
        for warning in warnings:
            self.emit(warning)
        self.finish(finished)
        failure = loop.machine.failure
        return 0 if failure is None else failure.exit_code

    def _machine(self) -> StateMachine:
        if self._loop is None:
            raise RefusedError("the driver is not configured")
        return self._loop.machine

    def _configure(self) -> None:
        link = virtual_port(self.config)
        port = str(link or self._options.port)
        while link and not link.exists():  # if the virtual rig fails instead, the run is ended
            if self.is_interrupted:
                raise InterruptedStartError
            time.sleep(0.02)
        sweep = ["sweep"] if self.config.sweep else []
        with contextlib.ExitStack() as on_failure:
            bus = on_failure.enter_context(Bus(stable_port_name(port), self._rig.baud))
            # The survey times the bus, and would find it slow while this host's nodes are starting.
            self.await_nodes(sweep if self._options.remote else [*self.receivers, *sweep])
            loop, info = prepare_loop(self.config, bus, port, SystemClock(), self.epoch_ns)
            for warning in loop.take_events():
                self.emit(warning)
            self.connect(info, [*self.receivers, *sweep])
            on_failure.pop_all()
        self._bus, self._loop = bus, loop

    def _deactivate(self) -> None:
        """Runs on a ROS thread, which waits here while the loop parks."""
        machine = self._machine()
        self._job_queue.call(machine.deactivate)
        while not machine.is_idle:
            time.sleep(0.02)
        if machine.has_torque:
            machine.is_active = True
            raise RefusedError("the rig could not park, and is still holding")

    def _cleanup(self) -> None:
        if self.config.sweep is not None:
            raise RefusedError("a sweep cannot be taken up again; stop the run instead")
        self._machine().put_back()
        if self._bus is not None:
            self._bus.close()
        self._bus = self._loop = None


if __name__ == "__main__":
    main(Driver)
