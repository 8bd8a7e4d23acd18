"""A whole run in this process, with no ROS: the driver's tick loop, the shadow and the bag."""

import contextlib
import time
from collections.abc import Callable, Iterable, Mapping

from so_bench.arrays import Floats
from so_bench.bus.port import PortError
from so_bench.errors import BenchError, FileError
from so_bench.interrupts import Interrupts
from so_bench.model.effort import Motors
from so_bench.model.shadow import Divergence
from so_bench.recording.bag import messages
from so_bench.recording.bag.diagnostics import DIAGNOSTICS_INTERVAL_S, encode_diagnostics
from so_bench.recording.bag.driver_status import closing_events, driver_health
from so_bench.recording.bag.live_shadow import LiveShadow
from so_bench.recording.bag.topics import bag_topics, custom_data
from so_bench.recording.bag.transforms import BagTransforms
from so_bench.recording.bag.writer import McapBagWriter
from so_bench.run_bus import open_bus, prepare_loop
from so_bench.run_config import RunConfig
from so_bench.state import Event, State
from so_bench.sweep.preflight import rehearse_or_refuse


class LocalRun:
    """Call `run_to_end`, or else `tick` until `state.last` and then `close`.

    `on_message` gets each topic's name and serialised message, as the bag does.

    Attributes:
        state, divergence: of the latest tick.
        events: all so far. Each is also passed to `on_event` as it happens.
        bag_error: why the bag stopped. The rig parks then.
    """

    state: State
    divergence: Divergence

    def __init__(
        self,
        config: RunConfig,
        on_event: Callable[[Event], None],
        on_message: Callable[[str, bytes], None] | None = None,
    ) -> None:
        self.events: list[Event] = []
        self.bag_error: FileError | None = None
        self._config, self._on_event, self._on_message = config, on_event, on_message
        self._topics = bag_topics(config.namespace)
        options, rig = config.options, config.connected_rig
        with contextlib.ExitStack() as stack:
            self._bus, self._clock = open_bus(config)
            stack.enter_context(self._bus)
            if self._bus.source != "virtual" and not options.yes:
                raise BenchError(f"the rig on {options.port} would MOVE; pass yes=True to allow it")
            self._epoch_ns = time.time_ns() - self._clock.now_ns()
            self.loop, self.info = prepare_loop(
                config, self._bus, options.port, self._clock, self._epoch_ns
            )
            segments = rehearse_or_refuse(self.info).segments if config.sweep else []
            self._run, self._shadow = messages.Run.of(self.info), LiveShadow(self.info)
            self._motors = Motors(self.info.model, rig.joint_names)
            self._transforms = BagTransforms(self.info, config.namespace)
            self._bag = self._open_bag()
            self._resources = stack.pop_all()
        self._write({"run_info": messages.encode_run_info(self.info, self._now_ns())})
        self._write(self._transforms.latched(self._now_ns()))
        self._emit("driver", self.loop.take_events())
        for segment in segments:
            total_ticks = segments[-1].end_tick
            self.loop.machine.add_segment(rig.joint_names, segment, total_ticks)
            encoded = messages.encode_segment(segment, total_ticks, self._run, self._now_ns())
            self._write({"segments": encoded})
        self.loop.machine.activate()

    @property
    def progress(self) -> float:
        """The share of the sweep that has been played."""
        playback = self.loop.machine.playback
        return (
            playback.played_ticks / playback.total_ticks if playback and playback.total_ticks else 0
        )

    def tick(self) -> None:
        """Wait for the deadline, drive, shadow and record."""
        loop = self.loop
        state = loop.tick()
        if not state.last:
            loop.plan(state)
        self.state, self.divergence = state, self._shadow.step(state)
        if self._bag is not None:
            self._record_tick()
        self._emit("driver", loop.take_events())
        self._emit("shadow", self.divergence.events)
        if loop.guard.joint_map is not self.info.calibration:  # a pendulum has found its zero
            self.info = self.info.model_copy(update={"calibration": loop.guard.joint_map})
            self._write({"run_info": messages.encode_run_info(self.info, self._now_ns())})
        if state.last:
            self._emit("driver", closing_events(loop, loop.ticks, self.info.source))
            self._emit("shadow", [self._shadow.summary()])

    def run_to_end(
        self, interrupts: Interrupts, on_tick: Callable[[], None] = lambda: None
    ) -> None:
        """The first interrupt parks the rig, and a second holds it where it is."""
        machine = self.loop.machine
        answered = 0
        with contextlib.closing(self):
            self.tick()
            while not self.state.last:
                if interrupts.count > answered:
                    with contextlib.suppress(PortError):  # the next tick finds that out too
                        (machine.abort if answered else machine.finish)()
                    answered += 1
                self.tick()
                on_tick()

    def command(self, names: list[str], positions_rad: Floats) -> None:
        self.loop.machine.commands.command(names, positions_rad, age_s=0.0)
        no_velocity = positions_rad[:0]
        encoded = messages.encode_joint_state(self._now_ns(), names, positions_rad, no_velocity)
        self._write({"command": encoded})

    def close(self) -> None:
        """Free the port and finish the bag. This moves nothing."""
        self._resources.close()
        bag, self._bag = self._bag, None
        try:
            if bag is not None:
                bag.close()
        except OSError as error:
            self.bag_error = self._cannot_write(error)

    def _open_bag(self) -> McapBagWriter | None:
        if self._config.bag is None:
            return None
        try:
            bag = McapBagWriter(self._config.bag, custom_data(self.info))
            for topic in self._topics.values():
                bag.add_topic(topic)
        except OSError as error:
            raise self._cannot_write(error) from None
        return bag

    def _record_tick(self) -> None:
        state, result = self.state, self.divergence
        by_topic = messages.encode_tick(state, self._run, self._motors)
        by_topic |= self._shadow.encode(state, result)
        self._write(by_topic)
        for topic, serialized in by_topic.items():
            self._write(self._transforms.follow(topic, serialized, state.time_ns))
        if state.last or state.tick % round(DIAGNOSTICS_INTERVAL_S * self.info.rate_hz) == 0:
            parts = driver_health(self.loop, state, self._run.names, self._bus.stats)
            parts |= self._shadow.health(result)
            encoded = encode_diagnostics(
                state.time_ns, self._config.namespace, parts, self.info.source
            )
            self._write({"/diagnostics": encoded})

    def _emit(self, node: str, events: Iterable[Event]) -> None:
        tick, run_id = max(self.loop.ticks - 1, 0), self.info.run_id
        for event in events:
            self.events.append(event)
            encoded = messages.encode_event(event, tick, self._now_ns(), run_id, node)
            self._write({"events": encoded})
            self._on_event(event)

    def _write(self, by_topic: Mapping[str, bytes]) -> None:
        if self._on_message:
            for topic, serialized in by_topic.items():
                self._on_message(topic, serialized)
        if self._bag is None or self.bag_error:
            return
        try:
            for topic, serialized in by_topic.items():
                self._bag.write(self._topics[topic].name, serialized, self._now_ns())
        except OSError as error:
            self.bag_error = self._cannot_write(error)
            self.loop.machine.finish()

    def _cannot_write(self, error: OSError) -> FileError:
        return FileError(f"cannot write the bag {self._config.bag}: {error.strerror}")

    def _now_ns(self) -> int:
        return self._clock.now_ns() + self._epoch_ns
