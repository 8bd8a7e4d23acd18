"""The messages that are too rare to need `cdr`: events and segments."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from std_msgs.msg import Header

from so_bench import msg
from so_bench.control.segments import Segment
from so_bench.state import NS_PER_S, Event


def header(time_ns: int) -> Any:
    seconds, nanoseconds = divmod(int(time_ns), NS_PER_S)
    return Header(stamp=Time(sec=seconds, nanosec=nanoseconds))


def event_message(event: Event, tick: int, time_ns: int, run_id: str, node: str) -> Any:
    return msg.Event(
        header=header(time_ns),
        tick=tick,
        run_id=run_id,
        node=node,
        kind=event.kind,
        level=int(event.level),
        joint=event.joint,
        text=event.text,
        data=json.dumps(event.data),
    )


def segment_message(
    segment: Segment, total_ticks: int, names: Sequence[str], time_ns: int, run_id: str
) -> Any:
    return msg.SweepSegment(
        header=header(time_ns),
        run_id=run_id,
        first_tick=segment.first_tick,
        total_ticks=total_ticks,
        label=segment.label,
        cool_before=float(segment.cool_before_s),
        torque_enabled=segment.torque_enabled,
        name=list(names),
        goal=segment.goals.ravel().tolist(),
        setting_joint=[joint for joint, _, _ in segment.overrides],
        setting_name=[name for _, name, _ in segment.overrides],
        setting_value=[value for _, _, value in segment.overrides],
    )


def segment_from_message(message: Any) -> Segment:
    """Raises ValueError if the arrays do not fit each other."""
    overrides = zip(message.setting_joint, message.setting_name, message.setting_value, strict=True)
    return Segment(
        first_tick=message.first_tick,
        label=message.label,
        goals=np.array(message.goal).reshape(-1, len(message.name)),
        torque_enabled=message.torque_enabled,
        overrides=tuple(overrides),
        cool_before_s=message.cool_before,
    )
