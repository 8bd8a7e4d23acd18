"""A `State` from a message that rclpy or rosbags decoded: the reference for our own decoders."""

import numpy as np

from so_bench.recording.bag.messages import nanoseconds
from so_bench.state import SIGNALS, Settings, State, Write


def state_from_message(message):
    settings = message.settings
    floats = {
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
