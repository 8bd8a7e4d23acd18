"""Our plain types as messages, judged by what ROS itself reads and writes."""

import math
from dataclasses import asdict, replace

import numpy as np
import pytest
from graph_runs import need_ros

need_ros()

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import JointState

from so_bench import msg
from so_bench.control.segments import Segment
from so_bench.model.shadow import Divergence
from so_bench.recording.bag import messages
from so_bench.recording.bag.diagnostics import decode_diagnostics, encode_diagnostics
from so_bench.recording.bag.messages import nanoseconds, state_from_message
from so_bench.state import SIGNALS, Event, Level, Settings, State, Write

# Names and arrays of every length, so that each field meets every alignment.
pytestmark = pytest.mark.parametrize("count", range(1, 10))
TIME_NS = 1_800_000_000_123_456_789


def run_of(count):
    return messages.Run("r" * count, "virtual", tuple(f"é{'j' * k}" for k in range(count)))


def both_read(serialized, kind):
    name = f"{kind.__module__.split('.')[0]}/msg/{kind.__name__}"
    return deserialize_message(serialized, kind), messages.decode(serialized, name)


def random_state(count, chance):
    names = run_of(count).names
    writes = [
        Write(TIME_NS - int(chance.integers(10**10)), 40 + k, names[:k], tuple(chance.random(k)))
        for k in range(count % 4)
    ]
    limits = [
        65536 if name in ("goal_velocity", "torque_limit") else 256 for name in Settings._fields
    ]
    return State(
        tick=int(chance.integers(2**62)),
        time_ns=TIME_NS + int(chance.integers(10**10)),
        status=chance.integers(256, size=count),
        settings=Settings(*(tuple(chance.integers(top, size=count).tolist()) for top in limits)),
        supply_v=chance.random(),
        writes=tuple(writes),
        phase="p" * (count // 2),
        sweep_tick=int(chance.integers(-1, 3)),
        lateness_s=chance.random(),
        late=chance.random() < 0.5,
        last=chance.random() < 0.5,
        **{name: chance.random(count) < 0.5 for name in ("torque_enabled", "valid", "contact")},
        **{name: chance.random(count) for name in ("goal", *SIGNALS)},
    )


def test_a_state_is_read_as_written_and_ross_own_bytes_too(count):
    state, run = random_state(count, np.random.default_rng(count)), run_of(count)
    state.position[0] = math.nan
    state.load = np.repeat(state.load, 2)[::2]  # as a column of a table is
    ross, rosbagss = both_read(messages.encode_state(state, run), msg.BenchState)
    for message in (ross, rosbagss):
        assert (message.run_id, message.source, tuple(message.name)) == run
        np.testing.assert_equal(asdict(state_from_message(message)), asdict(state))
    for serialized in (messages.encode_state(state, run), serialize_message(ross)):
        decoded, decoded_run = messages.decode_state(serialized)
        assert decoded_run == run
        np.testing.assert_equal(asdict(decoded), asdict(state))
        assert decoded.valid.dtype == bool


def test_a_divergence_is_read_as_written(count):
    chance, run = np.random.default_rng(count), run_of(count)
    same = {name: chance.random(count) < 0.5 for name in ("scored", "reseeded")}
    for name in ("error", "short_horizon_error", "load_error", "current_error"):
        same[name] = chance.random(count)
    for name in ("position", "velocity", "load", "current"):
        same[f"shadow_{name}"] = chance.random(count)
    same |= {"tick": count, "gap": count % 2 == 0, "tool_tip_offset": np.array([3.0, 0, -4])}
    band = chance.random(count)
    result = Divergence(time_ns=TIME_NS, horizon_s=0.07, band_rad=band, events=(), **same)
    expected = same | {"band_low": -band, "band_high": band, "horizon": 0.07, "tool_tip_error": 5}
    expected |= {"run_id": run.run_id, "name": run.names, "last": count % 3 == 0}
    assert {"header", *expected} == set(msg.Divergence.get_fields_and_field_types())
    for message in both_read(
        messages.encode_divergence(result, run, last=count % 3 == 0), msg.Divergence
    ):
        assert nanoseconds(message.header.stamp) == TIME_NS
        for name, value in expected.items():
            np.testing.assert_array_equal(getattr(message, name), value, name)


@pytest.mark.parametrize("lost", [0, 1, 9])
def test_a_joint_state_leaves_out_joints_without_a_position(count, lost):
    names, position = run_of(count).names, np.arange(count, dtype=float)
    velocity = -position
    position[:lost] = math.nan
    for message in both_read(
        messages.encode_joint_state(TIME_NS, names, position, velocity), JointState
    ):
        assert (nanoseconds(message.header.stamp), tuple(message.name)) == (TIME_NS, names[lost:])
        assert list(message.position) == list(position[lost:])
        assert (list(message.velocity), len(message.effort)) == (list(velocity[lost:]), 0)


def test_diagnostics_are_read_as_written(count):
    namespace = "/" + "n" * count
    parts = {
        "bus": (Level.ERROR, "é" * count, {"k" * count: 0.25, "n": 3}),
        "x": (Level.INFO, "", {}),
    }
    serialized = encode_diagnostics(TIME_NS, namespace, parts, "virtual")
    ross = serialize_message(deserialize_message(serialized, DiagnosticArray))
    assert decode_diagnostics(ross, namespace) == parts
    assert decode_diagnostics(ross, "/other") == {}
    assert decode_diagnostics(ross.replace(b"0.25", b"warm"), namespace) == {}
    for message in both_read(serialized, DiagnosticArray):
        bus, other = message.status
        assert (message.header.frame_id, other.name) == (namespace, f"{namespace}/x")
        assert (bus.level in (2, b"\2"), bus.message, bus.hardware_id) == (
            True,
            "é" * count,
            "virtual",
        )
        assert [(each.key, each.value) for each in bus.values] == [
            ("k" * count, "0.25"),
            ("n", "3"),
        ]


def test_an_event_is_read_as_written_but_for_bytes_that_are_no_text(count):
    event = Event("k" * count, "bag \udcff", Level.WARNING, "é", {"total": count})
    for message in both_read(messages.encode_event(event, 7, TIME_NS, "run", "node"), msg.Event):
        assert messages.event_from_message(message) == replace(event, text="bag ?")
        assert (message.tick, message.run_id, message.node) == (7, "run", "node")


def test_a_segment_is_read_as_written(count):
    run, goals = run_of(count), np.random.default_rng(count).random((count, 3)).T
    overrides = tuple((name, "torque_limit", 300) for name in run.names[1:])
    segment = Segment(5, "l" * count, goals, False, overrides, 2.5)
    for message in both_read(messages.encode_segment(segment, 9, run, TIME_NS), msg.SweepSegment):
        np.testing.assert_equal(asdict(messages.segment_from_message(message)), asdict(segment))
        assert (message.total_ticks, tuple(message.name)) == (9, run.names)
