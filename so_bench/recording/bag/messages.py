"""Our plain types as ROS messages, and back. Imports no ROS: the `rosbags` library serialises.

The nodes publish these bytes, and a run without ROS writes the same ones to its bag. A function
that takes a `message` accepts both rclpy's and rosbags' message objects.
"""

import functools
import json
import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from so_bench.arrays import Floats
from so_bench.control.segments import Segment
from so_bench.model.effort import Motors
from so_bench.paths import DATA_DIR
from so_bench.recording.run_info import BAG_FORMAT, RunInfo
from so_bench.state import NS_PER_S, SIGNALS, Event, Level, Settings, State, Write

if TYPE_CHECKING:
    from so_bench.model.shadow import Divergence

STATE = "so_bench/msg/BenchState"
DIVERGENCE = "so_bench/msg/Divergence"
EVENT = "so_bench/msg/Event"
RUN_INFO = "so_bench/msg/RunInfo"
SEGMENT = "so_bench/msg/SweepSegment"
JOINT_STATE = "sensor_msgs/msg/JointState"
TRAJECTORY = "trajectory_msgs/msg/JointTrajectory"
DIAGNOSTICS = "diagnostic_msgs/msg/DiagnosticArray"
STRING = "std_msgs/msg/String"
TRANSFORMS = "tf2_msgs/msg/TFMessage"

# Fields that have the same name in the message and in our type.
_STATE_ARRAYS = ("goal", "torque_enabled", *SIGNALS, "valid", "contact")
_STATE_FIELDS = (*_STATE_ARRAYS, "tick", "phase", "sweep_tick", "late", "last")
_DIVERGENCE_FIELDS = (
    *("tick", "gap", "error", "short_horizon_error", "load_error", "current_error"),
    *("tool_tip_offset", "scored", "reseeded"),
    *("shadow_position", "shadow_velocity", "shadow_load", "shadow_current"),
)
_16_BIT_SETTINGS = ("goal_velocity", "torque_limit")
_NONE = np.empty(0)


class Run(NamedTuple):
    """What every tick of a run repeats."""

    run_id: str
    source: str
    names: tuple[str, ...]

    @classmethod
    def of(cls, info: RunInfo) -> Self:
        return cls(info.run_id, info.source, info.rig.joint_names)


@functools.cache
def typestore() -> Typestore:
    """Jazzy's message types, and ours from `msg/`."""
    types, ours = get_typestore(Stores.ROS2_JAZZY), dict[str, Any]()
    for file in sorted((DATA_DIR / "msg").glob("*.msg")):
        ours |= get_types_from_msg(file.read_text(), f"so_bench/msg/{file.stem}")
    types.register(ours)
    return types


def compile_codecs(message_types: Iterable[str]) -> None:
    """The library compiles a type's codec on first use, which would hold a tick up for 50 ms."""
    for message_type in message_types:
        typestore().get_msgdef(message_type)


def build(message_type: str, /, **fields: Any) -> Any:
    """A message object. Each array must have its field's own dtype."""
    return typestore().types[message_type](**fields)


def encode(message_type: str, /, **fields: Any) -> bytes:
    return bytes(typestore().serialize_cdr(build(message_type, **fields), message_type))


def decode(serialized: bytes, message_type: str) -> Any:
    return typestore().deserialize_cdr(serialized, message_type)


def stamp(time_ns: int) -> Any:
    seconds, nanosec = divmod(int(time_ns), NS_PER_S)
    return build("builtin_interfaces/msg/Time", sec=seconds, nanosec=nanosec)


def header(time_ns: int, frame_id: str = "") -> Any:
    return build("std_msgs/msg/Header", stamp=stamp(time_ns), frame_id=frame_id)


def nanoseconds(stamp: Any) -> int:
    """A builtin_interfaces Time or Duration as an integer."""
    return int(stamp.sec) * NS_PER_S + int(stamp.nanosec)


def valid_unicode(text: str) -> str:
    """For text that may quote a path, which can hold any bytes."""
    return text.encode(errors="replace").decode()


def encode_tick(state: State, run: Run, motors: Motors) -> dict[str, bytes]:
    """The messages that the source of a run sends for one tick, by topic."""
    effort_nm = motors.effort_nm(state, state.load, state.velocity)
    return {
        "state": encode_state(state, run),
        "joint_states": encode_joint_state(
            state.time_ns, run.names, state.position, state.velocity, effort_nm
        ),
    }


def encode_state(state: State, run: Run) -> bytes:
    writes = [
        build(
            "so_bench/msg/RegisterWrite",
            stamp=stamp(write.time_ns),
            address=write.address,
            name=write.names,
            value=np.array(write.values, float),
        )
        for write in state.writes
    ]
    settings = _setting_arrays(state.settings)
    return encode(
        STATE,
        header=header(state.time_ns),
        run_id=run.run_id,
        source=run.source,
        name=run.names,
        lateness=state.lateness_s,
        status=state.status.astype(np.uint8),
        settings=build("so_bench/msg/ServoSettings", supply=state.supply_v, **settings),
        writes=writes,
        **_fields(state, _STATE_FIELDS),
    )


def decode_state(serialized: bytes) -> tuple[State, Run]:
    message = decode(serialized, STATE)
    for name in _STATE_ARRAYS:  # compiled code needs them aligned and writable
        setattr(message, name, getattr(message, name).copy())
    return state_from_message(message), Run(message.run_id, message.source, tuple(message.name))


def state_from_message(message: Any) -> State:
    """The state shares its arrays with the message."""
    settings = [tuple(getattr(message.settings, name).tolist()) for name in Settings._fields]
    return State(
        time_ns=nanoseconds(message.header.stamp),
        lateness_s=message.lateness,
        status=np.array(message.status, np.int64),
        settings=Settings(*settings),
        supply_v=message.settings.supply,
        writes=tuple(
            Write(nanoseconds(each.stamp), each.address, tuple(each.name), (*each.value.tolist(),))
            for each in message.writes
        ),
        **{name: getattr(message, name) for name in _STATE_FIELDS},
    )


def encode_divergence(result: "Divergence", run: Run, *, last: bool) -> bytes:
    return encode(
        DIVERGENCE,
        header=header(result.time_ns),
        run_id=run.run_id,
        name=run.names,
        last=last,
        horizon=result.horizon_s,
        band_low=-result.band_rad,
        band_high=result.band_rad,
        tool_tip_error=math.hypot(*result.tool_tip_offset.tolist()),
        **_fields(result, _DIVERGENCE_FIELDS),
    )


def encode_joint_state(
    time_ns: int, names: Sequence[str], position: Floats, velocity: Floats, effort: Floats = _NONE
) -> bytes:
    """Joints without a position are left out, since a NaN would poison the transform tree."""
    known = ~np.isnan(position)
    has_effort = not all(map(math.isnan, effort.tolist()))
    return encode(
        JOINT_STATE,
        header=header(time_ns),
        name=[name for name, is_known in zip(names, known.tolist(), strict=True) if is_known],
        position=position[known],
        velocity=velocity[known] if len(velocity) else velocity,
        effort=effort[known] if has_effort else _NONE,
    )


def encode_run_info(info: RunInfo, time_ns: int) -> bytes:
    return encode(
        RUN_INFO,
        header=header(time_ns),
        run_id=info.run_id,
        format=BAG_FORMAT,
        json=info.model_dump_json(),
    )


def encode_event(event: Event, tick: int, time_ns: int, run_id: str, node: str) -> bytes:
    return encode(
        EVENT,
        header=header(time_ns),
        tick=tick,
        run_id=run_id,
        node=node,
        kind=event.kind,
        level=event.level,
        joint=event.joint,
        text=valid_unicode(event.text),
        data=json.dumps(event.data),
    )


def event_from_message(message: Any) -> Event:
    data = json.loads(message.data or "{}")
    return Event(message.kind, message.text, Level(message.level), message.joint, data)


def encode_segment(segment: Segment, total_ticks: int, run: Run, time_ns: int) -> bytes:
    return encode(
        SEGMENT,
        header=header(time_ns),
        run_id=run.run_id,
        first_tick=segment.first_tick,
        total_ticks=total_ticks,
        label=segment.label,
        cool_before=segment.cool_before_s,
        torque_enabled=segment.torque_enabled,
        name=run.names,
        goal=segment.goals.ravel(),
        setting_joint=[joint for joint, _, _ in segment.overrides],
        setting_name=[name for _, name, _ in segment.overrides],
        setting_value=np.array([value for _, _, value in segment.overrides], np.uint16),
    )


def segment_from_message(message: Any) -> Segment:
    """Raises ValueError if the arrays do not fit each other."""
    values = message.setting_value.tolist()
    return Segment(
        first_tick=message.first_tick,
        label=message.label,
        goals=np.array(message.goal).reshape(-1, len(message.name)),
        torque_enabled=message.torque_enabled,
        overrides=tuple(zip(message.setting_joint, message.setting_name, values, strict=True)),
        cool_before_s=message.cool_before,
    )


@functools.lru_cache(maxsize=1)  # settings seldom change
def _setting_arrays(settings: Settings) -> dict[str, Any]:
    return {
        name: np.array(values, np.uint16 if name in _16_BIT_SETTINGS else np.uint8)
        for name, values in settings._asdict().items()
    }


def _fields(owner: object, names: Sequence[str]) -> dict[str, Any]:
    """The library takes only contiguous arrays, and a row of a recording may not be one."""
    values = {name: getattr(owner, name) for name in names}
    return {
        name: np.ascontiguousarray(value) if isinstance(value, np.ndarray) else value
        for name, value in values.items()
    }
