"""From our messages to plain values. rclpy's and rosbags' messages both fit."""

import json
from typing import Any

import numpy as np

from so_bench.state import NS_PER_S, SIGNALS, Event, Level, Settings, State, Write


def nanoseconds(stamp: Any) -> int:
    """A builtin_interfaces Time or Duration as an integer."""
    return int(stamp.sec) * NS_PER_S + int(stamp.nanosec)


def state_from_message(message: Any) -> State:
    settings = message.settings
    floats: dict[str, Any] = {
        name: np.asarray(getattr(message, name), dtype=np.float64) for name in ("goal", *SIGNALS)
    }
    return State(
        tick=int(message.tick),
        time_ns=nanoseconds(message.header.stamp),
        torque_enabled=np.array(message.torque_enabled, dtype=bool),
        status=np.array(message.status, dtype=np.int64),
        valid=np.array(message.valid, dtype=bool),
        contact=np.array(message.contact, dtype=bool),
        settings=Settings(*(tuple(getattr(settings, name).tolist()) for name in Settings._fields)),
        supply_v=settings.supply,
        writes=tuple(
            Write(nanoseconds(w.stamp), w.address, tuple(w.name), tuple(w.value.tolist()))
            for w in message.writes
        ),
        phase=message.phase,
        sweep_tick=message.sweep_tick,
        lateness_s=message.lateness,
        late=message.late,
        last=message.last,
        **floats,
    )


def event_from_message(message: Any) -> Event:
    data = json.loads(message.data or "{}")
    return Event(message.kind, message.text, Level(message.level), message.joint, data)
