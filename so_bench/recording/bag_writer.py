"""Writes a rosbag2 directory with the `mcap` library, for machines without `rosbag2_py`."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import yaml
from mcap.writer import CompressionType, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from so_bench.errors import FileError
from so_bench.paths import DATA_DIR

# A crash loses the open chunk. This is about 0.15 s of an arm at 100 Hz.
CHUNK_BYTES = 32 * 1024

_FLUSH_INTERVAL_S = 0.25
_METADATA_VERSION = 9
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
        self._file_name = f"{path.resolve().name}_0.mcap"
        self._custom_data = dict(custom_data)
        self._stream = (path / self._file_name).open("xb")
        self._writer = Writer(
            self._stream, chunk_size=CHUNK_BYTES, compression=CompressionType.ZSTD
        )
        self._writer.start(profile="ros2")
        self._types = get_typestore(Stores.ROS2_JAZZY)
        for file in sorted((DATA_DIR / "msg").glob("*.msg")):
            self._types.register(get_types_from_msg(file.read_text(), f"so_bench/msg/{file.stem}"))
        self._channels: dict[str, int] = {}
        self._topics: dict[str, dict[str, Any]] = {}
        self._span_ns: tuple[int, int] | None = None
        self._flushed_s = time.monotonic()

    def add_topic(self, topic: Topic) -> None:
        definition, _ = self._types.generate_msgdef(topic.type, ros_version=2)
        schema = self._writer.register_schema(topic.type, "ros2msg", definition.encode())
        qos, type_hash = [_qos(topic.latched)], self._types.hash_rihs01(topic.type)
        # The rosbags library finds no messages unless the channel repeats metadata.yaml's QoS.
        details = {"offered_qos_profiles": _dump(qos).strip(), "topic_type_hash": type_hash}
        self._channels[topic.name] = self._writer.register_channel(
            topic.name, "cdr", schema, details
        )
        self._topics[topic.name] = {
            "topic_metadata": {
                "name": topic.name,
                "type": topic.type,
                "serialization_format": "cdr",
                "offered_qos_profiles": qos,
                "type_description_hash": type_hash,
            },
            "message_count": 0,
        }

    def write(self, topic: str, serialized: bytes, time_ns: int) -> None:
        self._writer.add_message(self._channels[topic], time_ns, serialized, time_ns)
        self._topics[topic]["message_count"] += 1
        first_ns, last_ns = self._span_ns or (time_ns, time_ns)
        self._span_ns = (min(first_ns, time_ns), max(last_ns, time_ns))
        if time.monotonic() - self._flushed_s > _FLUSH_INTERVAL_S:
            self._writer.flush()
            self._flushed_s = time.monotonic()

    def close(self) -> None:
        with self._stream:
            self._writer.finish()
        first_ns, last_ns = self._span_ns or (0, 0)
        span = {
            "starting_time": {"nanoseconds_since_epoch": first_ns},
            "duration": {"nanoseconds": last_ns - first_ns},
            "message_count": sum(topic["message_count"] for topic in self._topics.values()),
        }
        information = {
            "version": _METADATA_VERSION,
            "storage_identifier": "mcap",
            **span,
            "topics_with_message_count": list(self._topics.values()),
            "compression_format": "",
            "compression_mode": "",
            "relative_file_paths": [self._file_name],
            "files": [{"path": self._file_name, **span}],
            "custom_data": self._custom_data,
            "ros_distro": "jazzy",
        }
        text = _dump({"rosbag2_bagfile_information": information})
        (self._path / "metadata.yaml").write_text(text, encoding="utf-8")


def _qos(latched: bool) -> dict[str, Any]:
    return {
        "history": "keep_all",
        "depth": 0,
        "reliability": "reliable",
        "durability": "transient_local" if latched else "volatile",
        "deadline": _FOREVER,
        "lifespan": _FOREVER,
        "liveliness": "automatic",
        "liveliness_lease_duration": _FOREVER,
        "avoid_ros_namespace_conventions": False,
    }


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, _data: Any) -> bool:
        return True


def _dump(content: Any) -> str:
    return yaml.dump(content, Dumper=_Dumper, sort_keys=False, allow_unicode=True)
