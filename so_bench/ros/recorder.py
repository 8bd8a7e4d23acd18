"""The recorder: every topic of the run into a bag, as the bytes came off the wire."""

import os
import shutil
from collections import Counter
from functools import partial
from pathlib import Path

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory

from so_bench import msg
from so_bench.errors import BenchError, FileError
from so_bench.files import unknown
from so_bench.interrupts import Interrupts
from so_bench.recording.bag_writer import BagWriter, Topic, check_bag_path, describe_type
from so_bench.recording.run_info import BAG_FORMAT
from so_bench.ros import cdr
from so_bench.ros.follower import Follower
from so_bench.ros.node import LATCHED, STREAM, main
from so_bench.ros.writers import WRITERS, default_writer
from so_bench.state import Event, Level

# rosbag2 does not report a failed write, so the recorder stops while the bag can still be closed.
MIN_FREE_BYTES = 8 * 2**20

_LATCHED_TOPICS = {"run_info": msg.RunInfo, "events": msg.Event}
_TICK_TOPICS = {
    "state": msg.BenchState,
    "divergence": msg.Divergence,
    "joint_states": JointState,
    "shadow/joint_states": JointState,
    "divergence/joint_states": JointState,
}
_LAST_OF_A_TICK = "divergence/joint_states"
_OTHER_TOPICS = {
    "segments": msg.SweepSegment,
    "command": JointState,
    "joint_trajectory": JointTrajectory,
    "/diagnostics": DiagnosticArray,
}
_MOST_EARLY_MESSAGES = 10_000
_LONGEST_UNWRITTEN_NS = 20_000_000  # then the next turn writes them, with or without a shadow


class Recorder(Follower):
    """Opens the bag at the first tick, so that a run that never starts leaves nothing behind."""

    def __init__(self, interrupts: Interrupts) -> None:
        super().__init__("recorder", interrupts)
        self._path = Path(self.parameter("out", "bag"))
        self._writer_name = self.parameter(
            "writer", os.environ.get("SO_BENCH_WRITER") or default_writer()
        )
        if self._writer_name not in WRITERS:
            raise BenchError(unknown("bag writer", self._writer_name, WRITERS))
        self._writer: BagWriter | None = None
        self._topics = {
            topic: Topic(
                self.node.resolve_topic_name(topic),
                f"{kind.__module__.split('.')[0]}/msg/{kind.__name__}",
                topic in _LATCHED_TOPICS,
            )
            for topic, kind in (_LATCHED_TOPICS | _TICK_TOPICS | _OTHER_TOPICS).items()
        }
        self._unwritten: list[tuple[str, bytes, int]] = []
        self._counts: Counter[str] = Counter()
        self._error: Exception | None = None
        self._has_summary = self._has_outcome = False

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
        if outcome is not None and (missing := self._missing(outcome["ticks"])):
            raise BenchError(f"the bag {self._path} lacks {missing}")
        return 0

    def _record(self) -> None:
        self.node.create_subscription(msg.Event, "events", self._on_event, LATCHED, raw=True)
        if self._writer_name == "mcap":
            for each in self._topics.values():
                describe_type(each.type)
        if self.await_run_info() is None:
            return
        # Not before: until then, these topics could be another run's.
        for topic, kind in (_TICK_TOPICS | _OTHER_TOPICS).items():
            handler = partial(self._on_message, topic)
            self.node.create_subscription(kind, topic, handler, STREAM, raw=True)
        self.settle()
        self.emit(Event("ready", f"recording to {self._path}", data={"writer": self._writer_name}))
        self.spin_until(self._is_complete, self._look_after_itself)

    def on_run_info(self, serialized: bytes) -> bool:
        if is_ours := super().on_run_info(serialized):
            self._on_message("run_info", serialized)
        return is_ours

    def _on_event(self, serialized: bytes) -> None:
        message = deserialize_message(serialized, msg.Event)
        if message.run_id == self.run_id:
            self._has_summary |= message.kind == "summary"
            self._has_outcome |= message.kind == "finished"
            self._on_message("events", serialized)

    def _on_message(self, topic: str, serialized: bytes) -> None:
        if topic == "/diagnostics" and cdr.frame_id(serialized) != self.node.get_namespace():
            return
        if topic in _TICK_TOPICS:
            self.note_tick()
        if self._has_seen_tick or len(self._unwritten) < _MOST_EARLY_MESSAGES:
            self._unwritten.append((topic, serialized, self.now_ns()))
        # Not sooner: a write can take a millisecond, and the tick's other messages would wait.
        if topic == _LAST_OF_A_TICK:
            try:
                self._write()
            except (OSError, RuntimeError, BenchError) as error:  # the executor would log a crash
                self._error = self._error or error

    def _write(self) -> None:
        if not (self._has_seen_tick and self._unwritten):
            return
        messages, self._unwritten = self._unwritten, []
        writer = self._writer or self._open()
        for topic, serialized, time_ns in messages:
            writer.write(self._topics[topic].name, serialized, time_ns)
            self._counts[topic] += 1

    def _open(self) -> BagWriter:
        assert self._info is not None
        custom_data = {
            "so_bench_format": str(BAG_FORMAT),
            "so_bench_source": self._info.source,
            "so_bench_run_id": self.run_id,
        }
        self._writer = WRITERS[self._writer_name](self._path, custom_data)
        for topic in self._topics.values():
            self._writer.add_topic(topic)
        return self._writer

    def _close(self) -> None:
        try:
            if self._error is None:
                self._write()
        finally:
            if self._writer is not None:
                self._writer.close()

    def _is_complete(self) -> bool:
        outcome = self._has_outcome and self._has_summary and self.outcome
        return bool(outcome and not self._missing(outcome["ticks"]))

    def _missing(self, ticks: int) -> str:
        short = {topic: ticks - self._counts[topic] for topic in _TICK_TOPICS}
        return ", ".join(
            f"{count} of {ticks} ticks of {topic}" for topic, count in short.items() if count > 0
        )

    def _look_after_itself(self) -> None:
        if self._error is not None:
            raise self._error
        if self._unwritten and self.now_ns() - self._unwritten[0][2] > _LONGEST_UNWRITTEN_NS:
            self._write()
        if self._writer is not None and self._info is not None and self.diagnostics_are_due():
            values = {"messages": self._counts.total(), "free_mib": self._check_room() / 2**20}
            self.diagnose({"recorder": (Level.INFO, str(self._path), values)}, self._info.source)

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
