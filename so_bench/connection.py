"""`api.connect`: a rig that a Python program drives, while a thread keeps its ticks going."""

import atexit
import logging
import math
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Self

import numpy as np

from so_bench.control.schedule import DEFAULT_RATE_HZ
from so_bench.control.stops import Stop
from so_bench.errors import BenchError
from so_bench.local_run import LocalRun
from so_bench.model.shadow import Divergence
from so_bench.notes import log
from so_bench.reading import ModelLike, as_model
from so_bench.results import StrPath
from so_bench.run_config import Options, RunConfig, configure
from so_bench.state import Event, Level, State

_LOG_LEVELS = {Level.INFO: logging.INFO, Level.WARNING: logging.WARNING, Level.ERROR: logging.ERROR}
_WAKE_EARLY_S = 0.001  # the tick loop sleeps the rest itself, more exactly
_SHORTEST_PAUSE_S = 0.0001  # lets the program's own thread in, however busy the ticks are


class StoppedError(BenchError):
    """The guard stopped the rig, or the rig could not park.

    Attributes:
        cause: the stop's name in docs/reference/safety.md, such as "stall".
        joints: those at fault, if any are.
    """

    def __init__(self, stop: Stop, is_holding: bool) -> None:
        holding = ". The servos are still holding" if is_holding else ""
        super().__init__(f"the rig stopped ({stop.kind}): {stop.text}{holding}")
        self.cause, self.joints = stop.kind, stop.joints


def connect(
    rig: StrPath,
    port: StrPath | None = None,
    *,
    out: StrPath | None = None,
    model: ModelLike = None,
    calibration: StrPath | None = None,
    rate: float = DEFAULT_RATE_HZ,
    yes: bool = False,
    avoid_collisions: bool = False,
    seed: int = 0,
    fault: Iterable[str] = (),
) -> "Bench":
    """Take torque, and return once the rig has unfolded to its ready pose.

    Without `port` the rig is virtual, and without `out` no bag is recorded. Real hardware moves
    only with `yes=True`. `rate` is in ticks per second.
    """
    given: dict[str, object] = {"rig": rig, "port": port, "calibration": calibration}
    given |= {"out": out, "rate": rate, "seed": seed}
    given |= {"fault": [fault] if isinstance(fault, str) else fault}
    given |= {"yes": yes is True, "avoid_collisions": avoid_collisions}  # "no" is true as well
    config = configure(Options.of("run", given), model=as_model(model))
    return Bench(config if out else replace(config, bag=None))


def log_event(event: Event) -> None:
    log.log(_LOG_LEVELS[event.level], event.text)


class Bench:
    """A connected rig: guarded, shadowed and recorded. Leaving its `with` block parks it.

    Attributes:
        joint_names: the order of every array.
        source: "virtual", "hardware" or "relayed".
        bag: where it records, if it does.
    """

    def __init__(self, config: RunConfig) -> None:
        self._run = LocalRun(config, log_event)
        self.joint_names = self._run.info.rig.joint_names
        self.source, self.bag = self._run.info.source, config.bag
        self._machine, self._is_simulated = self._run.loop.machine, not config.options.port
        self._turn = threading.Condition()  # held by whoever uses the run
        self._is_awaited: Callable[[], bool] = lambda: True
        self._is_over = self._is_closed = False
        self._crash: Exception | None = None
        self._raised: list[Stop] = []
        threading.Thread(target=self._keep_ticking, name="so_bench", daemon=True).start()
        atexit.register(self.close)
        try:
            self._wait_until(self._is_following)
        except BaseException:
            self._park()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if error is None:
            self.close()
        else:
            self._park()  # its own trouble is logged, and must not hide the program's

    @property
    def state(self) -> State:
        """The latest tick's goals and readings, in SI units."""
        with self._turn:
            self._raise_if_crashed()
            return self._run.state

    @property
    def divergence(self) -> Divergence:
        """The rig minus its shadow, at the latest tick."""
        with self._turn:
            self._raise_if_crashed()
            return self._run.divergence

    @property
    def events(self) -> list[Event]:
        """Everything that has happened so far. Warnings and errors are also logged."""
        with self._turn:
            return self._run.events.copy()

    def command(self, positions_rad: Mapping[str, float]) -> None:
        """Send these joints on their way, at the rig's top speed. The others carry on."""
        if not isinstance(positions_rad, Mapping):
            raise BenchError(f"a command names its joints, as in {{{self.joint_names[0]!r}: 0.1}}")
        try:
            goals_rad = np.array([float(each) for each in positions_rad.values()])
        except (TypeError, ValueError):
            raise BenchError(f"a command takes numbers of radians; got {positions_rad}") from None
        with self._turn:
            self._raise_if_crashed()
            self._run.command(list(positions_rad), goals_rad)

    def wait(self, seconds: float) -> None:
        """Let the rig run. Raises `StoppedError` as soon as the guard stops it.

        The virtual rig gets through this time as fast as it can be simulated.
        """
        if not 0 <= seconds < math.inf:
            raise BenchError(f"cannot wait for {seconds} s")
        with self._turn:
            end_ns = self._run.state.time_ns + seconds * 1e9 - self._run.loop.schedule.period_ns / 2
            self._wait_until(lambda: self._run.state.time_ns >= end_ns)

    def stop(self) -> None:
        """Hold here, and take no commands until `reset`."""
        with self._turn:
            self._machine.stop()
            self._raised += self._machine.stops.values()

    def reset(self) -> None:
        """Clear a stop, and return once the rig takes commands again."""
        with self._turn:
            self._machine.reset()
            self._raised.clear()
            self._machine.take_torque()
            self._wait_until(self._is_following)

    def close(self) -> None:
        """Park, and finish the bag. Raises `StoppedError` if the rig is left holding or failed."""
        if self._is_closed:
            return
        self._park()
        if error := self._crash or self._run.bag_error:
            raise error
        failure, is_holding = self._machine.failure, self._machine.has_torque
        if failure and (is_holding or failure not in self._raised):
            raise StoppedError(failure, is_holding)

    def _is_following(self) -> bool:
        """The latest state trails the machine by a tick, and the program reads that state."""
        return self._machine.is_following and self._run.state.phase != "unfolding"

    def _raise_if_crashed(self) -> None:
        if self._crash:
            raise self._crash

    def _park(self) -> None:
        self._is_closed = True
        atexit.unregister(self.close)
        with self._turn:
            self._machine.finish()
            self._is_awaited = lambda: False
            try:
                self._turn.wait_for(lambda: self._is_over)
            except KeyboardInterrupt:  # as in the commands, Ctrl-C while parking holds at once
                self._machine.abort()
                self._turn.wait_for(lambda: self._is_over)
                raise

    def _wait_until(self, is_done: Callable[[], bool]) -> None:
        def new_stops() -> list[Stop]:
            return [stop for stop in self._machine.stops.values() if stop not in self._raised]

        with self._turn:
            self._is_awaited = lambda: is_done() or self._is_over or bool(new_stops())
            try:
                self._turn.wait_for(self._is_awaited)
            finally:
                self._is_awaited = lambda: True
            if stops := new_stops():
                self._raised += stops
                raise StoppedError(stops[0], self._machine.has_torque)
            if self._is_over:
                raise self._crash or self._run.bag_error or BenchError("the bench is closed")

    def _keep_ticking(self) -> None:
        with self._turn:
            try:
                while True:
                    started_s = time.monotonic()
                    self._run.tick()
                    if self._run.state.last:
                        break
                    self._turn.notify_all()
                    self._turn.wait(max(self._pause_s(started_s), _SHORTEST_PAUSE_S))
            except Exception as error:  # noqa: BLE001 (the program's thread raises it again)
                log.exception("the tick loop has failed, and the servos keep their last goals")
                self._crash = error
            finally:
                self._is_over = True
                self._turn.notify_all()
                self._run.close()  # still before anyone else's turn

    def _pause_s(self, started_s: float) -> float:
        """A simulated rig keeps pace with the wall clock, unless the program is waiting for it."""
        schedule = self._run.loop.schedule
        if not self._is_simulated:
            return schedule.time_left_s - _WAKE_EARLY_S
        return started_s + schedule.period_ns / 1e9 - time.monotonic() if self._is_awaited() else 0
