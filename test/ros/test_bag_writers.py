"""One contract for both writers."""

import importlib.util
import shutil
import subprocess

import numpy as np
import pytest
import yaml
from graph_runs import need_ros
from made_up import swinging_states

need_ros()

from so_bench.errors import FileError
from so_bench.recording.bag import messages
from so_bench.recording.bag import reader as bag_reader
from so_bench.recording.bag.writer import Topic
from so_bench.rig.load import load_rig
from so_bench.ros.runtime.bag_writers import WRITERS

ARM = load_rig("so101")
STATES = swinging_states(ARM, 300)

needs_rosbag2 = pytest.mark.skipif(
    not importlib.util.find_spec("rosbag2_py"), reason="rosbag2_py comes with a ROS install only"
)


@pytest.fixture(params=["mcap", pytest.param("rosbag2", marks=needs_rosbag2)])
def make_writer(request):
    return WRITERS[request.param]


def fill(writer):
    writer.add_topic(Topic("/bench/state", "so_bench/msg/BenchState"))
    writer.add_topic(Topic("/bench/events", "so_bench/msg/Event", latched=True))
    for state in STATES:
        message = messages.encode_state(state, messages.Run("run", "virtual", ARM.joint_names))
        writer.write("/bench/state", message, state.time_ns)
    return writer


@pytest.fixture
def bag(make_writer, tmp_path):
    fill(make_writer(tmp_path / "my_bag", {"so_bench_format": "1"})).close()
    return tmp_path / "my_bag"


def test_what_is_written_reads_back_exactly(bag):
    (recording,) = bag_reader.read(bag)
    assert (recording.name, recording.source, recording.notes) == ("my_bag", "virtual", [])
    for written, read in zip(STATES, recording.states(), strict=True):
        assert (read.tick, read.time_ns, read.writes) == (
            written.tick,
            written.time_ns,
            written.writes,
        )
        assert read.settings == written.settings
        assert np.array_equal(read.position, written.position)


def test_the_metadata_is_laid_out_like_that_of_ros2_bag_record(bag, data_dir):
    ours, theirs = information(bag), information(data_dir / "jazzy_bag")
    assert (ours.keys(), ours["version"]) == (theirs.keys(), theirs["version"])
    assert (ours["message_count"], ours["relative_file_paths"]) == (300, ["my_bag_0.mcap"])
    assert int(ours["custom_data"]["so_bench_format"]) == 1
    topic, sample = (
        each["topics_with_message_count"][0]["topic_metadata"] for each in (ours, theirs)
    )
    assert topic.keys() == sample.keys()
    assert topic["offered_qos_profiles"][0].keys() == sample["offered_qos_profiles"][0].keys()


def test_a_long_bag_is_split_into_files_and_reads_as_one(make_writer, tmp_path, monkeypatch):
    from rosbags.highlevel import AnyReader

    for module in ("so_bench.recording.bag.writer", "so_bench.ros.runtime.bag_writers"):
        monkeypatch.setattr(f"{module}.FILE_BYTES", 100_000)
    fill(make_writer(tmp_path / "long", {})).close()
    assert len(list((tmp_path / "long").glob("*.mcap"))) >= 3
    (recording,) = bag_reader.read(tmp_path / "long")
    assert (recording.tick.tolist(), recording.notes) == (list(range(300)), [])
    with AnyReader([tmp_path / "long"]) as reader:
        assert len(list(reader.messages())) == reader.message_count == 300


def test_an_existing_bag_is_never_overwritten(bag, make_writer):
    before = {file: file.read_bytes() for file in bag.iterdir()}
    with pytest.raises(FileError, match="never overwritten"):
        make_writer(bag, {})
    assert {file: file.read_bytes() for file in bag.iterdir()} == before


def test_a_writer_that_is_never_closed_loses_under_half_a_second(make_writer, tmp_path):
    writer = fill(make_writer(tmp_path / "open", {}))
    shutil.copytree(tmp_path / "open", tmp_path / "killed")
    writer.close()
    (recording,) = bag_reader.read(tmp_path / "killed")
    assert len(recording) > 250
    assert "cut off" in recording.notes[0]


@pytest.mark.parametrize("kept", [0.5, 0.731])
def test_a_file_torn_anywhere_opens_up_to_the_tear(bag, kept):
    (file,) = bag.glob("*.mcap")
    file.write_bytes(file.read_bytes()[: int(kept * file.stat().st_size)])
    (recording,) = bag_reader.read(bag)
    assert 50 < len(recording) < 300
    assert recording.tick.tolist() == list(range(len(recording)))


def information(bag):
    return yaml.safe_load((bag / "metadata.yaml").read_text())["rosbag2_bagfile_information"]


def type_hashes(bag):
    topics = (each["topic_metadata"] for each in information(bag)["topics_with_message_count"])
    return {topic["type"]: topic["type_description_hash"] for topic in topics}


def test_a_type_has_the_hash_that_ros2_bag_record_gives_it(make_writer, tmp_path, data_dir):
    writer = make_writer(tmp_path / "bag", {})
    writer.add_topic(Topic("/joint_states", messages.JOINT_STATE))
    writer.close()
    expected = type_hashes(data_dir / "jazzy_bag")[messages.JOINT_STATE]
    assert type_hashes(tmp_path / "bag") == {messages.JOINT_STATE: expected}


@needs_rosbag2
def test_a_killed_bag_keeps_its_custom_data_through_reindex(make_writer, tmp_path):
    custom = {"so_bench_source": "virtual", "so_bench_run_id": "0123456789ab"}
    writer = fill(make_writer(tmp_path / "open", custom))
    killed = shutil.copytree(tmp_path / "open", tmp_path / "killed")
    writer.close()
    subprocess.run(["ros2", "bag", "reindex", killed], check=True)
    assert information(killed)["custom_data"] == custom
    assert information(killed)["message_count"] > 250
    assert type_hashes(killed)[messages.STATE].startswith("RIHS01_")


@needs_rosbag2
def test_ros2_bag_info_reads_it(bag):
    info = subprocess.run(["ros2", "bag", "info", bag], capture_output=True, text=True, check=True)
    assert "Topic: /bench/state | Type: so_bench/msg/BenchState | Count: 300" in info.stdout
