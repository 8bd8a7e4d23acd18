"""Bags written without ROS, from made-up states."""

import json

import numpy as np
from made_up import swinging_states
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from so_bench.model.parameters import load_model
from so_bench.model.shadow import Shadow
from so_bench.paths import DATA_DIR
from so_bench.recording.bag.writer import McapBagWriter, Topic
from so_bench.recording.case import Case
from so_bench.recording.recording import RecordingBuilder
from so_bench.recording.run_info import RunInfo
from so_bench.state import SIGNALS

STORE = get_typestore(Stores.ROS2_JAZZY)
for file in (DATA_DIR / "msg").glob("*.msg"):
    STORE.register(get_types_from_msg(file.read_text(), f"so_bench/msg/{file.stem}"))
TOPICS = {"BenchState": "state", "Divergence": "divergence", "Event": "events", "RunInfo": "info"}
MODEL = load_model("sts3215-7v4")


def ours(kind, /, **fields):
    return STORE.types[f"so_bench/msg/{kind}"](**fields)


def stamp(time_ns):
    return STORE.types["builtin_interfaces/msg/Time"](*divmod(time_ns, 10**9))


def header(time_ns):
    return STORE.types["std_msgs/msg/Header"](stamp(time_ns), "")


def run_info(rig, source="virtual", **details):
    return RunInfo(
        run_id="run",
        source=source,
        rate_hz=100,
        rig=rig,
        model=MODEL,
        supply_v=7.4,
        settings={},
        **details,
    )


def made_up_case(rig, states=None, name="made_up", source="virtual", **details):
    builder = RecordingBuilder(rig.joint_names)
    for state in states or swinging_states(rig, 100):
        builder.add(state)
    details = {"info": run_info(rig, source)} | details
    return Case(builder.build(name, DATA_DIR / name, source=source, **details), rig, MODEL)


def state_message(state, names, run_id="run", source="virtual"):
    registers = {
        name: np.array(values, np.uint16 if name in ("goal_velocity", "torque_limit") else np.uint8)
        for name, values in state.settings._asdict().items()
    }
    writes = [
        ours(
            "RegisterWrite",
            stamp=stamp(write.time_ns),
            address=write.address,
            name=list(write.names),
            value=np.array(write.values, float),
        )
        for write in state.writes
    ]
    same = ("tick", "phase", "sweep_tick", "late", "last", "goal", "torque_enabled", *SIGNALS)
    return ours(
        "BenchState",
        header=header(state.time_ns),
        run_id=run_id,
        source=source,
        lateness=state.lateness_s,
        name=list(names),
        status=state.status.astype(np.uint8),
        settings=ours("ServoSettings", supply=state.supply_v, **registers),
        writes=writes,
        **{name: getattr(state, name) for name in (*same, "valid", "contact")},
    )


def divergence_message(result, names):
    same = ("tick", "gap", "error", "short_horizon_error", "load_error", "current_error", "scored")
    shadows = ("shadow_position", "shadow_velocity", "shadow_load", "shadow_current")
    return ours(
        "Divergence",
        header=header(result.time_ns),
        run_id="run",
        last=False,
        name=list(names),
        horizon=result.horizon_s,
        band_low=-result.band_rad,
        band_high=result.band_rad.copy(),
        tool_tip_error=float(np.linalg.norm(result.tool_tip_offset)),
        **{
            name: getattr(result, name) for name in (*same, *shadows, "reseeded", "tool_tip_offset")
        },
    )


def serialized(message, little_endian=True):
    return bytes(STORE.serialize_cdr(message, message.__msgtype__, little_endian=little_endian))


def run_messages(rig, states, events=(), shadowed=None):
    """As (kind, bytes). Only the first `shadowed` ticks get a divergence; by default all."""
    info = run_info(rig).model_dump_json()
    yield (
        "RunInfo",
        serialized(ours("RunInfo", header=header(0), run_id="run", format=1, json=info)),
    )
    for tick, event in events:
        fields = {
            "kind": event.kind,
            "level": event.level,
            "joint": event.joint,
            "text": event.text,
        }
        fields |= {"node": "driver", "run_id": "run", "data": json.dumps(event.data)}
        yield "Event", serialized(ours("Event", header=header(0), tick=tick, **fields))
    shadow = None if shadowed == 0 else Shadow(rig, MODEL, short_horizon=False)
    for k, state in enumerate(states):
        yield "BenchState", serialized(state_message(state, rig.joint_names))
        if shadowed is None or k < shadowed:
            yield "Divergence", serialized(divergence_message(shadow.step(state), rig.joint_names))


def write_bag(path, messages):
    writer = McapBagWriter(path, {})
    for kind, topic in TOPICS.items():
        writer.add_topic(Topic(f"/bench/{topic}", f"so_bench/msg/{kind}"))
    for time_ns, (kind, payload) in enumerate(messages):
        writer.write(f"/bench/{TOPICS[kind]}", payload, time_ns)
    writer.close()
    return path
