"""Rig and sweep files as people type them give the clean result, or a message."""

import pytest

from so_bench.errors import FileError
from so_bench.rig.load import load_rig
from so_bench.sweep.plan import load_sweep

HOLD = "segments: [{kind: hold, duration_s: 1}]"


@pytest.fixture
def write(tmp_path):
    def write(text):
        (tmp_path / "file.yaml").write_text(text)
        return str(tmp_path / "file.yaml")

    return write


@pytest.mark.parametrize("name", ["2026-03-04", "2026-13-45", "007", "1.10", "no", "1e3"])
def test_a_name_is_the_text_that_was_typed(write, name):
    rig = load_rig(write(f"kind: so101\nname: {name}"))
    assert rig.name == load_sweep(write(f"Name: {name}\n{HOLD}"), rig).name == name


def test_one_value_needs_no_brackets(write):
    rig, text = load_rig("so101"), "segments:\n- kind: steps\n  dwell_s: 1\n"
    values = {"joints": "elbow_flex", "levels_deg": 5, "gains": "{p: 8}", "measure": "Step"}
    bare = load_sweep(write(text + "".join(f"  {k}: {v}\n" for k, v in values.items())), rig)
    listed = load_sweep(write(text + "".join(f"  {k}: [{v}]\n" for k, v in values.items())), rig)
    assert bare == listed
    assert bare.motions[0].joints == ("elbow_flex",)


@pytest.mark.parametrize("value", ["levels_deg: [yes]", "levels_deg: 5, pose_deg: {gripper: on}"])
def test_a_yes_is_not_one_degree(write, value):
    with pytest.raises(FileError, match="expected a number"):
        load_sweep(write(f"segments: [{{kind: steps, dwell_s: 1, {value}}}]"), load_rig("so101"))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("rate: 50", "unknown key 'rate'"),
        ("payload_kg: 2026-03-04", "payload_kg: input should be a valid number"),
        ("baud: !!bool x", "not valid YAML"),
        ("baud: !!int []", "not valid YAML"),
    ],
)
def test_a_wrong_key_or_type_gets_a_message(cli, write, line, words):
    path = write(f"kind: so101\n{line}")
    code, out, err = cli("check", path)
    assert (code > 0, words in out + err) == (True, True)
    code, _, err = cli("sweep", "--rig", path, "--dry-run")
    assert (code, words in err) == (2, True)
