"""Chooses how bags are written: by rosbag2 itself where ROS provides it."""

import importlib.util
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

from so_bench.recording.bag.messages import typestore
from so_bench.recording.bag.writer import (
    CHUNK_BYTES,
    FILE_BYTES,
    METADATA_VERSION,
    BagWriter,
    McapBagWriter,
    Topic,
    check_bag_path,
    qos_yaml,
)


class Rosbag2Writer:
    """A `BagWriter` on rosbag2_py."""

    def __init__(self, path: Path, custom_data: Mapping[str, str]) -> None:
        import rosbag2_py

        check_bag_path(path)
        if path.exists():
            path.rmdir()  # rosbag2 insists on making the folder itself
        self._rosbag2 = rosbag2_py
        self._writer = rosbag2_py.SequentialWriter()
        self._topic_count = 0
        # It lasts until `close`, since rosbag2 reads it again for each new file.
        self._storage = tempfile.NamedTemporaryFile("w", suffix=".yaml")  # noqa: SIM115
        # Compressed chunks would be small enough to wait in stdio's buffer, and die with it.
        self._storage.write(f"chunkSize: {CHUNK_BYTES}\ncompression: None\n")
        self._storage.flush()
        options = rosbag2_py.StorageOptions(
            uri=str(path),
            storage_id="mcap",
            max_bagfile_size=FILE_BYTES,
            storage_config_uri=self._storage.name,
            custom_data=dict(custom_data),
        )
        self._writer.open(options, rosbag2_py.ConverterOptions("cdr", "cdr"))

    def add_topic(self, topic: Topic) -> None:
        qos = self._rosbag2.to_rclcpp_qos_vector(qos_yaml(topic.latched), METADATA_VERSION)
        self._topic_count += 1
        self._writer.create_topic(
            self._rosbag2.TopicMetadata(
                id=self._topic_count,
                name=topic.name,
                type=topic.type,
                serialization_format="cdr",
                offered_qos_profiles=qos,
                type_description_hash=typestore().hash_rihs01(topic.type),
            )
        )

    def write(self, topic: str, serialized: bytes, time_ns: int) -> None:
        self._writer.write(topic, serialized, time_ns)

    def close(self) -> None:
        with self._storage:
            self._writer.close()


WRITERS: dict[str, Callable[[Path, Mapping[str, str]], BagWriter]] = {
    "rosbag2": Rosbag2Writer,
    "mcap": McapBagWriter,
}


def default_writer() -> str:
    return "rosbag2" if importlib.util.find_spec("rosbag2_py") else "mcap"
