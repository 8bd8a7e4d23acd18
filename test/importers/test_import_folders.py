import gzip
import os

import pytest
from importing import notes_of, read_all, read_one

from so_bench import api
from so_bench.errors import FileError
from so_bench.recording.inputs import MAX_FOLDER_DEPTH, find_inputs

TABLE = "time,goal,position\n0,0,0\n0.1,0,0\n"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "good.csv").write_text(TABLE)
    return tmp_path


def test_each_recording_is_found_once(folder):
    (folder / "day2").mkdir()
    (folder / "day2/control.csv").write_text(TABLE)
    (folder / "day2/loop").symlink_to(folder)
    found = find_inputs([folder, folder / "good.csv"])
    assert [each.path.name for each in found] == ["control.csv", "good.csv"]


def test_other_files_are_passed_over_and_data_files_among_them_named(folder):
    (folder / "README.md").write_text("We log time, goal, position\nat 50 Hz, on 2 arms.\n")
    (folder / "photo.png").write_bytes(bytes(range(256)))
    (folder / "parts.csv").write_text("part,price\nservo,15\n")
    (folder / "fit.json").write_text('{"command_delay": 0.1, "q_offset": 0}')
    os.mkfifo(folder / "pipe")
    assert "found no recording in fit.json, parts.csv" in notes_of(read_one(folder))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("run.csv", b"", "is empty"),
        ("run.json", bytes(64), "is empty"),
        ("run.csv", b"0,0,0\n0.1,0,0\n", "no heading row"),
        ("run.json", b'{"mass": 0.5, "len', "not valid JSON"),
        ("run.json", b'{"entries": [{"timestamp": 0', "cut off"),
        ("run.csv.gz", gzip.compress(TABLE.encode())[:-12], "cut-off gzip"),
        ("run.json", b'// mine\n{"goal": 0, "position": 0, "t": 0}', "remove the comment"),
        ("run.mcap", b"\x89MC", "MCAP"),
        ("run.json.gz", b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
    ],
    ids=range(9),
)
def test_a_damaged_recording_in_a_folder_is_never_skipped(folder, name, content, message):
    (folder / name).write_bytes(content)
    with pytest.raises(FileError, match=f"{name}: .*{message}"):
        read_all(folder)


def test_a_path_without_recordings_is_an_error(tmp_path):
    with pytest.raises(FileError, match=r"found no recording; give .* a so_bench bag"):
        find_inputs([tmp_path])
    with pytest.raises(FileError, match="no such file"):
        find_inputs([tmp_path / "absent"])


def test_a_tree_too_deep_to_search_is_refused(folder):
    folder.joinpath(*["deep"] * (MAX_FOLDER_DEPTH + 1)).mkdir(parents=True)
    with pytest.raises(FileError, match="levels of folders"):
        find_inputs([folder])


def test_a_real_bag_of_other_topics_is_refused(data_dir):
    with pytest.raises(FileError, match="not a so_bench bag"):
        api.read(data_dir / "jazzy_bag", rig="so101")


def test_the_real_data_folder_yields_its_recordings_and_nothing_else(data_dir):
    tops = [each.path.relative_to(data_dir).parts[0] for each in find_inputs([data_dir])]
    assert {top: tops.count(top) for top in tops} == {
        "jazzy_bag": 1,
        "lerobot": 5,
        "other_servos": 36,
        "pendulum": 200,
        "raw_registers": 5,
        "so101": 35,
    }
