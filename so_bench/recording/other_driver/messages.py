"""The standard messages that other drivers use, decoded without their definitions."""

import functools
import struct
from typing import Any, NamedTuple

from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from so_bench.recording.bag.messages import JOINT_STATE, TRAJECTORY

ARRAY = "std_msgs/msg/Float64MultiArray"
CONTROLLER_STATE = "control_msgs/msg/JointTrajectoryControllerState"
STRING = "std_msgs/msg/String"
COMMAND_TYPES = (JOINT_STATE, ARRAY, TRAJECTORY, CONTROLLER_STATE)

# Every release begins with these fields, and calls the third `desired` or `reference`.
_CONTROLLER_STATE_START = """
std_msgs/Header header
string[] joint_names
trajectory_msgs/JointTrajectoryPoint reference
"""
_ENCAPSULATION_BYTES = 4  # the second of them is 1 for little-endian


class Received(NamedTuple):
    """A serialised message, and when it reached the recorder or us."""

    time_ns: int
    topic: str
    type: str
    serialized: bytes

    def decode(self) -> Any:
        """None if it is damaged. Bytes after the known fields are left, such as rclpy's padding."""
        store, data = _typestore(), self.serialized
        codec = store.get_msgdef(self.type)
        try:
            read = codec.deserialize_cdr_le if data[1] else codec.deserialize_cdr_be
            return read(data[_ENCAPSULATION_BYTES:], 0, codec.cls, store)[0]
        except (ValueError, IndexError, struct.error):
            return None


@functools.cache
def _typestore() -> Typestore:
    store = get_typestore(Stores.ROS2_JAZZY)
    store.register(get_types_from_msg(_CONTROLLER_STATE_START, CONTROLLER_STATE))
    return store
