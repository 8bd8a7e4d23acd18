"""The recorder: every topic of the run into a bag, as the bytes came off the wire."""

import os
import select
import shutil
from collections import Counter
from collections.abc import Mapping
from typing import Any

from so_bench.errors import BenchError, FileError
from so_bench.files import unknown
from so_bench.interrupts import Interrupts
from so_bench.recording.bag.diagnostics import Diagnostic, decode_diagnostics
from so_bench.recording.bag.messages import decode
from so_bench.recording.bag.topics import (
    LATCHED_TOPICS,
    OTHER_TOPICS,
    TICK_TOPICS,
    bag_topics,
    custom_data,
)
from so_bench.recording.bag.transforms import BagTransforms
from so_bench.recording.bag.writer import BagWriter, check_bag_path
from so_bench.ros.runtime.bag_writers import WRITERS, default_writer
from so_bench.ros.runtime.endpoints import RECEIVED
from so_bench.ros.runtime.listener import Listener
from so_bench.ros.runtime.message_buffer import Arrival, MessageBuffer
from so_bench.ros.runtime.node import main
from so_bench.ros.runtime.parameters import parameter
from so_bench.state import Event, Level

# rosbag2 does not report a failed write, so the recorder stops while the bag can still be closed.
MIN_FREE_BYTES = 8 * 2**20

_MOST_EARLY_MESSAGES = 10_000
# Waking for each message takes twice the CPU, and takes it just when the shadow needs it.
_TURN_S = 0.05


class Recorder(Listener):
    """Opens the bag at the first tick, so that a run that never starts leaves nothing behind."""

    def __init__(self, interrupts: Interrupts) -> None:
        super().__init__("recorder", interrupts)
        assert self.config.bag is not None
        self._path = self.config.bag
        default = os.environ.get("SO_BENCH_WRITER") or default_writer()
        self._writer_name = parameter(self.node, "writer", default)
        if self._writer_name not in WRITERS:
            raise BenchError(unknown("bag writer", self._writer_name, WRITERS))
        self._writer: BagWriter | None = None
        self._topics = {  # the bag has an input under its own name
            RECEIVED.get(name, name): topic._replace(name=self.node.resolve_topic_name(name))
            for name, topic in bag_topics(self.node.get_namespace()).items()
        }
        self._buffer = MessageBuffer(self.node, self.now_ns)
        self._unwritten: list[Arrival] = []
        self._counts: Counter[str] = Counter()
        self._kept_events: set[str] = set()

    def run(self) -> int:
        try:
            check_bag_path(self._path)
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._check_room()
            try:
                self._record()
            finally:
                self._close()
        except (OSError, RuntimeError) as error:  # rosbag2 raises the latter
            reason = getattr(error, "strerror", None) or error
            raise FileError(f"cannot write the bag {self._path}: {reason}") from None
        outcome = self.outcome
        if outcome is not None and (missing := self._missing(outcome)):
            raise BenchError(f"the bag {self._path} lacks {missing}")
        return 0

    def _record(self) -> None:
        for topic in LATCHED_TOPICS:
            self._buffer.subscribe(topic)
        if (info := self.await_run_info()) is None:
            return
        self._transforms = BagTransforms(info, self.node.get_namespace())
        # Not before: until then, these topics could be another run's.
        for topic in TICK_TOPICS | OTHER_TOPICS:
            self._buffer.subscribe(RECEIVED.get(topic, topic))
        self.prepare_for_ticks()
        self.emit(Event("ready", f"recording to {self._path}", data={"writer": self._writer_name}))
        self.spin_until(self._is_complete, self._take_turn)

    def _take_turn(self) -> None:
        select.select([], [], [], _TURN_S)  # time.sleep fails under libfaketime
        for arrival in filter(self._is_ours, self._buffer.take(self._executor)):
            if arrival.topic in TICK_TOPICS:
                self.note_tick()
            if self._has_seen_tick or len(self._unwritten) < _MOST_EARLY_MESSAGES:
                self._unwritten.append(arrival)
        self._write()
        if self._writer is not None and self._info is not None and self.diagnostics_are_due():
            values = {"messages": self._counts.total(), "free_mib": self._check_room() / 2**20}
            health = Diagnostic(Level.INFO, str(self._path), values)
            self.diagnose({"recorder": health}, self._info.source)

    def _is_ours(self, arrival: Arrival) -> bool:
        if arrival.topic == "/diagnostics":
            return bool(decode_diagnostics(arrival.serialized, self.node.get_namespace()))
        if arrival.topic not in LATCHED_TOPICS:
            return True
        message = decode(arrival.serialized, LATCHED_TOPICS[arrival.topic])
        is_ours = bool(message.run_id == self.run_id)
        if is_ours and arrival.topic == "events":
            self.hear(message)  # the node's other subscription to `events` may be behind
            self._kept_events.add(message.kind)
        return is_ours

    def _write(self) -> None:
        if not (self._has_seen_tick and self._unwritten):
            return
        messages, self._unwritten = self._unwritten, []
        if self._writer is None:
            self._open()
            self._store(self._transforms.latched(messages[0].time_ns), messages[0].time_ns)
        for topic, serialized, time_ns in messages:
            transforms = self._transforms.follow(topic, serialized, time_ns)
            self._store({topic: serialized} | transforms, time_ns)

    def _store(self, by_topic: Mapping[str, bytes], time_ns: int) -> None:
        assert self._writer is not None
        for topic, serialized in by_topic.items():
            self._writer.write(self._topics[topic].name, serialized, time_ns)
            self._counts[topic] += 1

    def _open(self) -> None:
        assert self._info is not None
        self._writer = WRITERS[self._writer_name](self._path, custom_data(self._info))
        for topic in self._topics.values():
            self._writer.add_topic(topic)

    def _close(self) -> None:
        try:
            self._write()
        finally:
            if self._writer is not None:
                self._writer.close()

    def _is_complete(self) -> bool:
        outcome = self._kept_events >= {"finished", "summary"} and self.outcome
        return bool(outcome and not self._missing(outcome))

    def _missing(self, outcome: Mapping[str, Any]) -> str:
        ticks = outcome["ticks"]
        short = {topic: ticks - self._counts[topic] for topic in TICK_TOPICS}
        missing = [f"{n} of {ticks} ticks of {topic}" for topic, n in short.items() if n > 0]
        if ticks and self._counts["run_info"] < outcome.get("run_infos", 0):
            missing.append("the latest calibration, in run_info")
        return ", ".join(missing)

    def _check_room(self) -> int:
        folder = self._path if self._path.is_dir() else self._path.parent
        if not os.access(folder, os.W_OK):
            raise FileError(
                f"cannot write the bag {self._path}: no permission; choose another --out"
            )
        free_bytes = shutil.disk_usage(folder).free
        if free_bytes < MIN_FREE_BYTES:
            raise FileError(
                f"the disk that holds {self._path} is full; make room, or choose another --out"
            )
        return free_bytes


if __name__ == "__main__":
    main(Recorder)
