"""Writes a rosbag2 directory with the `mcap` library, for machines without `rosbag2_py`."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import yaml
from mcap.writer import CompressionType, Writer

from so_bench.errors import FileError
from so_bench.recording.bag.messages import typestore

# A crash loses the open chunk. This is about 0.15 s of an arm at 100 Hz.
CHUNK_BYTES = 32 * 1024

# A file's index stays in memory until it is closed. This is about seven minutes of an arm.
FILE_BYTES = 128 * 2**20

_FLUSH_INTERVAL_S = 0.25
METADATA_VERSION = 9
_FOREVER = {"sec": 9223372036, "nsec": 854775807}


class Topic(NamedTuple):
    """A full topic name and a type such as `so_bench/msg/Event`."""

    name: str
    type: str
    latched: bool = False


class BagWriter(Protocol):
    """What the recorder needs of a writer. Its constructor takes `(path, custom_data)`."""

    def add_topic(self, topic: Topic) -> None: ...

    def write(self, topic: str, serialized: bytes, time_ns: int) -> None: ...

    def close(self) -> None: ...


def check_bag_path(path: Path) -> None:
    """Refuse a place that holds anything already: a bag is never overwritten."""
    try:
        if path.exists() and not (path.is_dir() and not any(path.iterdir())):
            raise FileError(
                f"{path} exists already, and is never overwritten; choose another --out"
            )
    except OSError as error:
        raise FileError(f"{path}: {error.strerror}") from None


class McapBagWriter:
    """A `BagWriter` whose bags ROS 2 Jazzy reads as its own."""

    def __init__(self, path: Path, custom_data: Mapping[str, str]) -> None:
        check_bag_path(path)
        path.mkdir(parents=True, exist_ok=True)
        self._path = path
        self._custom_data = dict(custom_data)
        self._topics: dict[str, dict[str, Any]] = {}
        self._spans: list[_Span] = []
        self._flushed_s = time.monotonic()
        self._open_file()

    def add_topic(self, topic: Topic) -> None:
        self._topics[topic.name] = {
            "topic_metadata": {
                "name": topic.name,
                "type": topic.type,
                "serialization_format": "cdr",
                "offered_qos_profiles": [_qos(topic.latched)],
                "type_description_hash": typestore().hash_rihs01(topic.type),
            },
            "message_count": 0,
        }
        self._register(self._topics[topic.name]["topic_metadata"])

    def write(self, topic: str, serialized: bytes, time_ns: int) -> None:
        if self._written_bytes > FILE_BYTES:
            self._close_file()
            self._open_file()
        self._writer.add_message(self._channels[topic], time_ns, serialized, time_ns)
        self._written_bytes += len(serialized)
        self._topics[topic]["message_count"] += 1
        self._spans[-1].add(time_ns, time_ns, 1)
        if time.monotonic() - self._flushed_s > _FLUSH_INTERVAL_S:
            self._writer.flush()
            self._flushed_s = time.monotonic()

    def close(self) -> None:
        self._close_file()
        text = _dump({"rosbag2_bagfile_information": self._information()})
        (self._path / "metadata.yaml").write_text(text, encoding="utf-8")

    def _information(self) -> dict[str, Any]:
        names = [self._file_name(k) for k in range(len(self._spans))]
        whole = _Span()
        for span in self._spans:
            whole.add(span.first_ns, span.last_ns, span.messages)
        return {
            "version": METADATA_VERSION,
            "storage_identifier": "mcap",
            **whole.as_metadata(),
            "topics_with_message_count": list(self._topics.values()),
            "compression_format": "",
            "compression_mode": "",
            "relative_file_paths": names,
            "files": [
                {"path": name} | span.as_metadata()
                for name, span in zip(names, self._spans, strict=True)
            ],
            "custom_data": self._custom_data,
            "ros_distro": "jazzy",
        }

    def _file_name(self, index: int) -> str:
        return f"{self._path.resolve().name}_{index}.mcap"

    def _open_file(self) -> None:
        self._stream = (self._path / self._file_name(len(self._spans))).open("xb")
        self._spans.append(_Span())
        self._writer = Writer(
            self._stream, chunk_size=CHUNK_BYTES, compression=CompressionType.ZSTD
        )
        self._writer.start(profile="ros2")
        # `ros2 bag reindex` takes a killed bag's custom_data from here.
        self._writer.add_metadata("rosbag2", {"serialized_metadata": _dump(self._information())})
        self._written_bytes = 0
        self._channels: dict[str, int] = {}
        for topic in self._topics.values():
            self._register(topic["topic_metadata"])

    def _close_file(self) -> None:
        with self._stream:
            self._writer.finish()

    def _register(self, topic: Mapping[str, Any]) -> None:
        definition, _ = typestore().generate_msgdef(topic["type"], ros_version=2)
        schema = self._writer.register_schema(topic["type"], "ros2msg", definition.encode())
        # The rosbags library finds no messages unless the channel repeats metadata.yaml's QoS.
        details = {
            "offered_qos_profiles": _dump(topic["offered_qos_profiles"]).strip(),
            "topic_type_hash": topic["type_description_hash"],
        }
        self._channels[topic["name"]] = self._writer.register_channel(
            topic["name"], "cdr", schema, details
        )


@dataclass
class _Span:
    first_ns: int = 0
    last_ns: int = 0
    messages: int = 0

    def add(self, first_ns: int, last_ns: int, messages: int) -> None:
        if messages and (first_ns < self.first_ns or not self.messages):
            self.first_ns = first_ns
        if last_ns > self.last_ns:
            self.last_ns = last_ns
        self.messages += messages

    def as_metadata(self) -> dict[str, Any]:
        return {
            "starting_time": {"nanoseconds_since_epoch": self.first_ns},
            "duration": {"nanoseconds": self.last_ns - self.first_ns},
            "message_count": self.messages,
        }


def qos_yaml(latched: bool) -> str:
    """A topic's `offered_qos_profiles`, as rosbag2 stores them."""
    return _dump([_qos(latched)])


def _qos(latched: bool) -> dict[str, Any]:
    return {
        "history": "keep_all",
        "depth": 0,
        "reliability": "reliable",
        "durability": "transient_local" if latched else "volatile",
        "deadline": _FOREVER.copy(),  # or YAML would write aliases
        "lifespan": _FOREVER.copy(),
        "liveliness": "automatic",
        "liveliness_lease_duration": _FOREVER.copy(),
        "avoid_ros_namespace_conventions": False,
    }


def _dump(content: Any) -> str:
    return yaml.safe_dump(content, sort_keys=False, allow_unicode=True)
