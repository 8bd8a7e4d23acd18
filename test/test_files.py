import codecs
import gzip
import os
import tracemalloc
from typing import Literal

import pytest
import yaml

from so_bench import files
from so_bench.errors import FileError
from so_bench.files import Schema, check_format, parse, read_bytes, read_json, read_text, read_yaml

TEXT = "name: 5° off\nmass_kg: 0.5\n"
SAVED = {
    "plain": TEXT.encode(),
    "bom": codecs.BOM_UTF8 + TEXT.encode(),
    "crlf": TEXT.replace("\n", "\r\n").encode(),
    "cr": TEXT.replace("\n", "\r").encode(),
    "utf-16": TEXT.encode("utf-16"),
    "utf-16 big-endian": codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be"),
    "utf-32": TEXT.encode("utf-32"),
    "windows-1252": TEXT.encode("cp1252"),
    "no-break spaces": TEXT.replace(" ", "\N{NO-BREAK SPACE}").encode(),
    "gzipped": gzip.compress(TEXT.encode("utf-16")),
}


class Load(Schema):
    mass_kg: float
    count: int | None = None
    shape: Literal["disc", "ball"] = "ball"


@pytest.fixture
def write(tmp_path):
    def write(content):
        path = tmp_path / "file"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.mark.parametrize("saved", SAVED)
def test_text_is_the_same_however_it_was_saved(write, saved):
    assert read_text(write(SAVED[saved])) == TEXT
    assert read_text(write(SAVED[saved]), 2**10, head=True) == TEXT
    assert read_yaml(write(SAVED[saved])) == {"name": "5° off", "mass_kg": 0.5}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_the_start_of_a_file_reads_the_same_wherever_it_is_cut(write, encoding):
    text = "time, goal (°), note\n" + "0, 1, € or \N{ROBOT FACE} at 5°\n" * 9
    path = write(text.encode(encoding))
    for size in range(100, 180):
        head = read_text(path, size, head=True)
        assert text.startswith(head)
        assert "goal (°)" in head


def test_bytes_that_windows_1252_lacks_do_not_change_the_rest(write):
    assert read_text(write(b"5\xb0 \x81")) == "5° \x81"


@pytest.mark.parametrize("content", [b"", codecs.BOM_UTF8])
def test_an_empty_file_is_read_quietly(write, caplog, content):
    assert read_text(write(content)) == ""
    assert not caplog.records


@pytest.mark.parametrize("reader", [read_json, read_yaml])
@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_without_a_mark_is_named(write, reader, encoding):
    with pytest.raises(FileError, match="UTF-16 without a byte order mark: save it as UTF-8"):
        reader(write('{"a": 1}'.encode(encoding)))


@pytest.mark.parametrize(
    ("text", "value"),
    [("1e-3", 0.001), ("-2E2", -200), ("010", 10), ("0x10", 16), ("1:30", "1:30"), ("−4", -4)],
)
def test_yaml_numbers_mean_what_they_look_like(write, text, value):
    assert read_yaml(write(f"a: {text}")) == {"a": value}


@pytest.mark.parametrize("digest", ["1234567e89012345", "12345678901234e5", "0123456789012389"])
def test_a_digest_that_looks_like_a_number_reads_back_as_it_was_stored(write, digest):
    assert read_yaml(write(yaml.safe_dump({"rig_digests": [digest]}))) == {"rig_digests": [digest]}


@pytest.mark.parametrize(
    ("reader", "text", "message"),
    [
        (read_yaml, "a: 1\na: 2", "line 2.*'a' appears twice"),
        (read_yaml, "a:\n\tb: 1", "line 2.*spaces, not tabs"),
        (read_yaml, "[" * 33 + "]" * 33, "more than 32 levels"),
        (read_yaml, "a: &a [*a]", "more than 20000 values"),
        (read_json, '{"a": 1, "a": 2}', "'a' appears twice"),
        (read_json, '{"a": 1,\n}', "remove the comma"),
        (read_json, '{"a": 1,5}', "decimal comma"),
        (read_json, '{\n// mass\n"a": 1}', "line 2.*remove the comment"),
        (read_json, '{"a": [1', "cut off"),
        (read_json, "[" * 33 + "]" * 33, "more than 32 levels"),
        (read_json, "[" * 100_000, "more than 32 levels"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else None,
)
def test_bad_syntax_is_named(write, reader, text, message):
    with pytest.raises(FileError, match=f"file: .*{message}"):
        reader(write(text))


@pytest.mark.parametrize("reader", [read_json, read_yaml])
def test_nesting_up_to_the_limit_is_read(write, reader):
    text = "[" * files.MAX_NESTING + "]" * files.MAX_NESTING
    assert str(reader(write(text))) == text


def test_yaml_aliases_count_as_all_they_stand_for(write):
    lines = ["a0: &a0 [1, 1]"] + [f"a{k}: &a{k} [*a{k - 1}, *a{k - 1}]" for k in range(1, 25)]
    with pytest.raises(FileError, match="more than 20000 values"):
        read_yaml(write("\n".join(lines)))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_the_size_limit_is_exact(write, pack):
    path = write(pack(b"x" * 100))
    assert read_bytes(path, 100) == b"x" * 100
    assert read_bytes(path, 10, head=True) == b"x" * 10
    with pytest.raises(FileError, match="larger than the limit"):
        read_bytes(path, 99)


@pytest.mark.parametrize("is_gzipped", [False, True])
def test_a_huge_file_is_refused_without_being_held_in_memory(write, is_gzipped):
    path = write(gzip.compress(bytes(2**20)) * 40 if is_gzipped else b"")
    if not is_gzipped:
        os.truncate(path, 40 * 2**20)
    tracemalloc.start()
    try:
        with pytest.raises(FileError, match="limit of 32 MiB"):
            read_bytes(path, 32 * 2**20)
        assert tracemalloc.get_traced_memory()[1] < 8 * 2**20
    finally:
        tracemalloc.stop()


def test_what_is_no_whole_file_is_refused(tmp_path, write):
    os.mkfifo(tmp_path / "pipe")
    for path, message in (
        (tmp_path, "found a folder"),
        (tmp_path / "pipe", "a pipe"),
        (tmp_path / "absent", "No such file"),
        (tmp_path / ("x" * 300), "too long|No such file"),
        (write(gzip.compress(TEXT.encode())[:-9]), "cut-off gzip"),
    ):
        with pytest.raises(FileError, match=message):
            read_text(path)


def test_keys_and_choices_match_in_any_letter_case():
    assert parse(Load, {" Mass_KG": 1, "shape": "Disc "}, "here") == Load(mass_kg=1, shape="disc")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"mas_kg": 1}, "unknown key 'mas_kg' .did you mean 'mass_kg'"),
        ({"mass_kg": 1, "MASS_KG": 2}, "appears twice"),
        ({"mass_kg": 1, "count": True}, "count: expected a number"),
        ({"mass_kg": float("nan")}, "mass_kg: .*finite"),
        ({"mass_kg": "0,5"}, "mass_kg: .*decimal comma"),
        ({"mass_kg": 0, 5: None}, "stray '5'.*decimal comma"),
        ({}, "mass_kg: missing"),
        ([1], "found a list"),
        (None, "found nothing"),
    ],
)
def test_a_bad_field_is_named(content, message):
    with pytest.raises(FileError, match=f"here: .*{message}"):
        parse(Load, content, "here")


def test_a_later_format_asks_for_an_upgrade():
    check_format({"format": 1}, 1, "here")
    with pytest.raises(FileError, match=r"format 2 is newer.*upgrade"):
        check_format({"Format": 2}, 1, "here")
