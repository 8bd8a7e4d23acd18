"""From plain values to ROS messages, and the segment back again."""

import json
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from builtin_interfaces.msg import Time
from sensor_msgs.msg import JointState
from std_msgs.msg import Header

from so_bench import msg
from so_bench.arrays import Floats
from so_bench.control.segments import Segment
from so_bench.state import NS_PER_S, SIGNALS, Event, State

if TYPE_CHECKING:  # importing it would load MuJoCo into every node
    from so_bench.model.shadow import Divergence

_STATE_ARRAYS = ("goal", "torque_enabled", *SIGNALS, "status", "valid", "contact")
_DIVERGENCE_ARRAYS = (
    *("error", "short_horizon_error", "load_error", "current_error", "scored", "reseeded"),
    *("shadow_position", "shadow_velocity", "shadow_load", "shadow_current"),
)


def stamp(time_ns: int) -> Any:
    seconds, nanoseconds = divmod(int(time_ns), NS_PER_S)
    return Time(sec=seconds, nanosec=nanoseconds)


def header(time_ns: int) -> Any:
    return Header(stamp=stamp(time_ns))


def state_message(state: State, names: Sequence[str], run_id: str, source: str) -> Any:
    return msg.BenchState(
        header=header(state.time_ns),
        tick=state.tick,
        run_id=run_id,
        source=source,
        phase=state.phase,
        sweep_tick=state.sweep_tick,
        lateness=state.lateness_s,
        late=state.late,
        last=state.last,
        name=list(names),
        settings=msg.ServoSettings(supply=float(state.supply_v), **state.settings._asdict()),
        writes=[
            msg.RegisterWrite(
                stamp=stamp(write.time_ns),
                address=write.address,
                name=list(write.names),
                value=write.values,
            )
            for write in state.writes
        ],
        **{name: getattr(state, name).tolist() for name in _STATE_ARRAYS},
    )


def divergence_message(divergence: "Divergence", state_message: Any) -> Any:
    return msg.Divergence(
        header=state_message.header,
        tick=divergence.tick,
        run_id=state_message.run_id,
        gap=divergence.gap,
        last=state_message.last,
        name=state_message.name,
        horizon=divergence.horizon_s,
        band_low=(-divergence.band_rad).tolist(),
        band_high=divergence.band_rad.tolist(),
        tool_tip_error=math.hypot(*divergence.tool_tip_offset),
        tool_tip_offset=divergence.tool_tip_offset,
        **{name: getattr(divergence, name).tolist() for name in _DIVERGENCE_ARRAYS},
    )


def joint_state_message(state_message: Any, position: Floats, velocity: Floats) -> Any:
    """Joints without a position are left out, since a NaN would poison the transform tree."""
    known = ~np.isnan(position)
    return JointState(
        header=state_message.header,
        name=[name for name, is_known in zip(state_message.name, known, strict=True) if is_known],
        position=position[known].tolist(),
        velocity=velocity[known].tolist(),
    )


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
