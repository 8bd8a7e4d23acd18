"""Bags written without ROS, from made-up states."""

from made_up import swinging_states

from so_bench.model.parameters import load_model
from so_bench.model.shadow import Shadow
from so_bench.paths import DATA_DIR
from so_bench.recording.bag import messages
from so_bench.recording.bag.writer import McapBagWriter, Topic
from so_bench.recording.case import Case
from so_bench.recording.recording import Recording
from so_bench.recording.run_info import RunInfo

TOPICS = {"BenchState": "state", "Divergence": "divergence", "Event": "events", "RunInfo": "info"}
MODEL = load_model("sts3215-7v4")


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
    details = {"info": run_info(rig, source)} | details
    states, path = states or swinging_states(rig, 100), DATA_DIR / name
    recording = Recording.from_states(states, rig.joint_names, name, path, source=source, **details)
    return Case(recording, rig, MODEL)


def run_messages(rig, states, events=(), shadowed=None):
    """As (kind, bytes). Only the first `shadowed` ticks get a divergence; by default all."""
    info = run_info(rig)
    run = messages.Run.of(info)
    yield "RunInfo", messages.encode_run_info(info, 0)
    for tick, event in events:
        yield "Event", messages.encode_event(event, tick, 0, info.run_id, "driver")
    shadow = None if shadowed == 0 else Shadow(rig, MODEL, short_horizon=False)
    for k, state in enumerate(states):
        yield "BenchState", messages.encode_state(state, run)
        if shadowed is None or k < shadowed:
            yield "Divergence", messages.encode_divergence(shadow.step(state), run, last=False)


def write_bag(path, payloads):
    writer = McapBagWriter(path, {})
    for kind, topic in TOPICS.items():
        writer.add_topic(Topic(f"/bench/{topic}", f"so_bench/msg/{kind}"))
    for time_ns, (kind, payload) in enumerate(payloads):
        writer.write(f"/bench/{TOPICS[kind]}", payload, time_ns)
    writer.close()
    return path
