"""The quick bag reader, against the libraries' own decoding of one message at a time."""

from pathlib import Path

import numpy as np
import pytest
from made_up import swinging_states
from made_up_bags import run_messages, serialized, state_message, write_bag
from mcap.stream_reader import StreamReader
from mcap.writer import CompressionType, Writer
from page_parts import lose

from so_bench.errors import FileError
from so_bench.recording.bag import reader as bag_reader
from so_bench.recording.bag.mcap_file import McapFile
from so_bench.recording.bag.messages import state_from_message
from so_bench.recording.recording import PER_JOINT, RecordingBuilder
from so_bench.rig.load import load_rig
from so_bench.state import GOAL_ADDRESS, Event, Settings, Write

ARM = load_rig("so101")
RELEASED = Path(__file__).parents[1] / "released/1/bag"


def varied_states(count=60):
    """Several layouts, two of them of one length, in no order."""
    states = swinging_states(ARM, count)
    for k, state in enumerate(states):
        state.phase = ("resting", "parking", "", "unfolding")[k % 4]
        state.settings = Settings.assumed(6, (16 + k // 7 % 2, 0, 32))
        state.sweep_tick, state.lateness_s, state.late = k - 3, k / 1e4, k % 5 == 0
        extra = [Write(state.time_ns - 9, to, ("gripper",), (k,)) for to in (21, GOAL_ADDRESS)]
        state.writes = ((), state.writes, (*state.writes, extra[k % 2]))[k % 3]
    lose(states[9], 2)
    return states


def assert_read_as_one_by_one(bag):
    (quick,) = bag_reader.read(bag)
    builder = RecordingBuilder(quick.joint_names)
    for _, _, message in bag_reader.BagReader(bag).messages([bag_reader.STATE_TYPE]):
        builder.add(state_from_message(message))
    slow = builder.build("", bag)
    for name in (*PER_JOINT, "tick", "time_ns", "supply_v", "sweep_tick", "lateness_s", "late"):
        np.testing.assert_array_equal(getattr(quick, name), getattr(slow, name), strict=True)
    for ours, theirs in zip(quick.commands, slow.commands, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)
    assert quick.settings == slow.settings


@pytest.mark.parametrize("little_endian", [True, False])
def test_messages_of_mixed_layouts_read_in_order(tmp_path, monkeypatch, little_endian):
    monkeypatch.setattr(bag_reader, "_BATCH_MESSAGES", 25)
    messages = (state_message(state, ARM.joint_names) for state in varied_states())
    payloads = (("BenchState", serialized(each, little_endian)) for each in messages)
    assert_read_as_one_by_one(write_bag(tmp_path / "bag", payloads))


def test_a_bag_that_ros_serialised_reads_the_same():
    assert_read_as_one_by_one(RELEASED)


@pytest.mark.parametrize(
    "options",
    [{"use_chunking": False, "enable_data_crcs": True}, {"compression": CompressionType.LZ4}],
)
def test_other_ways_of_writing_mcap_read_too(tmp_path, options):
    with (tmp_path / "a.mcap").open("wb") as stream:
        writer = Writer(stream, **options)
        writer.start()
        schema = writer.register_schema("a/msg/B", "ros2msg", b"uint8 c")
        channel = writer.register_channel("/t", "cdr", schema)
        for k in range(3):
            writer.add_message(channel, k, bytes([k] * k), k)
        writer.finish()
    found = list(McapFile(tmp_path / "a.mcap", None).messages())
    assert found == [(("/t", "a/msg/B"), bytes([k] * k)) for k in range(3)]


def test_a_flipped_bit_is_noticed_and_what_came_before_is_kept(tmp_path):
    bag = write_bag(tmp_path / "bag", run_messages(ARM, swinging_states(ARM, 150), shadowed=0))
    (file,) = bag.glob("*.mcap")
    with file.open("rb") as stream:
        *_, last = (
            r
            for r in StreamReader(stream, emit_chunks=True).records
            if hasattr(r, "uncompressed_crc")
        )
    content = bytearray(file.read_bytes())
    content[content.index(last.data) + len(last.data) // 2] ^= 1
    file.write_bytes(content)
    (recording,) = bag_reader.read(bag)
    assert 100 < len(recording) < 150
    assert "damaged" in recording.notes[0]


def test_reading_stops_at_a_message_that_is_too_short(tmp_path):
    messages = list(run_messages(ARM, varied_states(), shadowed=0))
    messages[38] = ("BenchState", messages[38][1][:200])
    (recording,) = bag_reader.read(write_bag(tmp_path / "bag", messages))
    assert recording.tick.tolist() == list(range(37))
    assert "damaged" in recording.notes[0]


def test_two_runs_in_one_bag_are_refused(tmp_path):
    runs = zip(swinging_states(ARM, 2), ("one", "two"), strict=True)
    messages = [("BenchState", serialized(state_message(s, ARM.joint_names, r))) for s, r in runs]
    with pytest.raises(FileError, match="more than one run"):
        list(bag_reader.read(write_bag(tmp_path / "bag", messages)))


def test_ticks_without_a_divergence_are_unknown_and_unscored(tmp_path):
    rig = load_rig("pendulum")
    bag = write_bag(tmp_path / "bag", run_messages(rig, swinging_states(rig, 20), shadowed=15))
    shadow = next(bag_reader.read(bag)).shadow
    assert shadow.is_known.tolist() == [True] * 15 + [False] * 5
    assert shadow.scored[:, 0].tolist() == [False] + [True] * 14 + [False] * 5
    assert np.isnan(shadow.position_rad[:, 0]).tolist() == [False] * 15 + [True] * 5


def test_damage_outside_the_states_costs_none_of_them(tmp_path):
    events = [(0, Event("segment", "0 hold", data={"sweep_tick": 0}))]
    messages = list(run_messages(ARM, swinging_states(ARM, 20), events))
    messages[1] = ("Event", messages[1][1].replace(b'{"', b"{#"))
    messages[7] = (messages[7][0], messages[7][1][:40])
    assert messages[7][0] == "Divergence"
    (recording,) = bag_reader.read(write_bag(tmp_path / "bag", messages))
    assert len(recording) == 20
    assert "skipped 2 damaged" in recording.notes[0]
