"""From our messages to plain values. rclpy's and rosbags' messages both fit."""

import json
from typing import Any

from so_bench.state import NS_PER_S, Event, Level


def nanoseconds(stamp: Any) -> int:
    """A builtin_interfaces Time or Duration as an integer."""
    return int(stamp.sec) * NS_PER_S + int(stamp.nanosec)


def event_from_message(message: Any) -> Event:
    data = json.loads(message.data or "{}")
    return Event(message.kind, message.text, Level(message.level), message.joint, data)
