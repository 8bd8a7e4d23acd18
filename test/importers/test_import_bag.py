"""Reading our own bags, whole and damaged."""

import tracemalloc

import numpy as np
import pytest
from made_up import swinging_states
from made_up_bags import run_messages, write_bag
from mcap.reader import make_reader
from mcap.stream_reader import StreamReader
from mcap.writer import CompressionType, Writer

from so_bench.errors import FileError
from so_bench.recording.bag import reader as bag_reader
from so_bench.recording.bag.messages import STATE, Run, decode, encode_state, typestore
from so_bench.recording.bag.recorded_shadow import read_shadow
from so_bench.recording.recording import PER_JOINT
from so_bench.rig.load import load_rig
from so_bench.state import GOAL_ADDRESS, Event, Settings, Write

ARM = load_rig("so101")


def varied_states(count=60):
    """With changing settings, a lost reading, and none to two writes a tick."""
    states = swinging_states(ARM, count)
    for k, state in enumerate(states):
        state.phase = ("resting", "parking", "", "unfolding")[k % 4]
        state.settings = Settings.assumed(6, (16 + k // 7 % 2, 0, 32))
        state.sweep_tick, state.lateness_s, state.late = k - 3, k / 1e4, k % 5 == 0
        extra = [Write(state.time_ns - 9, to, ("gripper",), (k,)) for to in (21, GOAL_ADDRESS)]
        state.writes = ((), state.writes, (*state.writes, extra[k % 2]))[k % 3]
    states[9].position[2], states[9].valid[2] = np.nan, False
    return states


def assert_holds(recording, states):
    assert len(recording) == len(states)
    for name in (*PER_JOINT, "tick", "time_ns", "supply_v", "sweep_tick", "lateness_s", "late"):
        written = [getattr(state, name) for state in states]
        np.testing.assert_array_equal(getattr(recording, name), written)
    for read, state in zip(recording.states(), states, strict=True):
        assert read.settings == state.settings
        assert read.writes == tuple(each for each in state.writes if each.address == GOAL_ADDRESS)


def rewritten(bag, **options):
    """The same messages, as another MCAP writer might store them."""
    file = bag.with_name("other.mcap")
    with next(bag.glob("*.mcap")).open("rb") as source, file.open("wb") as stream:
        writer, channels = Writer(stream, **options), {}
        writer.start()
        for schema, channel, message in make_reader(source).iter_messages():
            if channel.topic not in channels:
                schema_id = writer.register_schema(schema.name, schema.encoding, schema.data)
                channels[channel.topic] = writer.register_channel(channel.topic, "cdr", schema_id)
            writer.add_message(channels[channel.topic], message.log_time, message.data, 0)
        writer.finish()
    return file


@pytest.mark.parametrize("little_endian", [True, False])
def test_a_bag_gives_back_the_ticks_that_were_written(tmp_path, little_endian):
    states, run = varied_states(), Run("run", "virtual", ARM.joint_names)
    messages = (decode(encode_state(state, run), STATE) for state in states)
    payloads = (
        ("BenchState", bytes(typestore().serialize_cdr(each, STATE, little_endian=little_endian)))
        for each in messages
    )
    (recording,) = bag_reader.read(write_bag(tmp_path / "bag", payloads))
    assert_holds(recording, states)
    assert (recording.source, recording.notes) == ("virtual", [])


@pytest.mark.parametrize(
    "options",
    [
        {"use_chunking": False, "enable_data_crcs": True},
        {"compression": CompressionType.NONE, "enable_crcs": False, "chunk_size": 4096},
        {"compression": CompressionType.LZ4, "chunk_size": 4096},
        {"compression": CompressionType.ZSTD, "chunk_size": 4096},
    ],
    ids=["no chunks", "no checksums", "lz4", "zstd"],
)
def test_any_kind_of_mcap_file_opens_wherever_it_is_cut(tmp_path, options):
    states = varied_states(20)
    bag = write_bag(tmp_path / "bag", run_messages(ARM, states, shadowed=0))
    file = rewritten(bag, **options)
    assert_holds(next(bag_reader.read(file)), states)
    content, kept = file.read_bytes(), []
    for end in np.linspace(0.7 * len(content), len(content) - 1, 25, dtype=int):
        file.write_bytes(content[:end])
        (recording,) = bag_reader.read(file)
        assert_holds(recording, states[: len(recording)])
        assert "cut off" in recording.notes[0]
        kept.append(len(recording))
    assert kept == sorted(kept)
    assert kept[0] < kept[-1] == 20


def test_reading_keeps_numbers_and_no_objects_for_each_tick(tmp_path):
    bag = write_bag(tmp_path / "bag", run_messages(ARM, swinging_states(ARM, 1000), shadowed=0))
    next(bag_reader.read(bag))  # The first reading also builds the decoders.
    tracemalloc.start()
    try:
        next(bag_reader.read(bag))
        assert tracemalloc.get_traced_memory()[1] < 1000 * 1200  # bytes; 430 MB for an hour
    finally:
        tracemalloc.stop()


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


def test_reading_stops_at_a_tick_that_lacks_a_joint(tmp_path):
    states = varied_states(10)
    states[7].load = states[7].load[:5]
    (recording,) = bag_reader.read(
        write_bag(tmp_path / "bag", run_messages(ARM, states, shadowed=0))
    )
    assert_holds(recording, states[:7])
    assert "tick 7 is damaged" in recording.notes[0]


def test_a_bag_without_states_is_refused(tmp_path):
    with pytest.raises(FileError, match="not a so_bench bag, or the run never started"):
        list(bag_reader.read(write_bag(tmp_path / "bag", run_messages(ARM, [], shadowed=0))))


def test_two_runs_in_one_bag_are_refused(tmp_path):
    runs = zip(swinging_states(ARM, 2), ("one", "two"), strict=True)
    messages = [
        ("BenchState", encode_state(s, Run(r, "virtual", ARM.joint_names))) for s, r in runs
    ]
    with pytest.raises(FileError, match="more than one run"):
        list(bag_reader.read(write_bag(tmp_path / "bag", messages)))


def test_ticks_without_a_divergence_are_unknown_and_unscored(tmp_path):
    rig = load_rig("pendulum")
    bag = write_bag(tmp_path / "bag", run_messages(rig, swinging_states(rig, 20), shadowed=15))
    shadow = read_shadow(next(bag_reader.read(bag)))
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
    assert recording.notes == ["skipped 1 damaged events"]
    assert read_shadow(recording).is_known.sum() == 19
