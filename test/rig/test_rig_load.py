import json
import math
import subprocess
import sys

import pytest

from so_bench.errors import BenchError, FileError
from so_bench.files import parse, read_yaml
from so_bench.paths import DATA_DIR
from so_bench.rig.description import Description
from so_bench.rig.load import load_rig
from so_bench.rig.rig import Rig


def load(folder, text):
    (folder / "mine.yaml").write_text(text)
    return load_rig(str(folder / "mine.yaml"))


@pytest.mark.parametrize("kind", ["pendulum", "so101", "so100"])
def test_shipped_rig_survives_json(kind):
    rig = load_rig(kind)
    assert (rig.name, rig.kind, rig.is_arm) == (kind, kind, kind != "pendulum")
    assert Rig.model_validate(json.loads(json.dumps(rig.model_dump(mode="json")))) == rig


def test_loading_a_rig_needs_no_mujoco():
    code = (
        "import sys, so_bench.rig.joint_map, so_bench.rig.urdf, so_bench.rig.load as load;"
        "load.load_rig('so101'); sys.exit('mujoco' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=DATA_DIR, check=False).returncode == 0


def test_file_overrides_only_what_it_names(tmp_path):
    text = (
        "format: 1\nkind: SO-101\npayload_kg: 1e-1\njoints: {Elbow_Flex: {sign: -1, trim_deg: 2}}"
    )
    rig, shipped = load(tmp_path, text), load_rig("so101")
    assert (rig.name, rig.payload_kg, rig.table_height_m) == ("mine", 0.1, 0)
    changes = {"sign": -1, "trim_rad": math.radians(2)}
    assert rig.joints[2] == shipped.joints[2].model_copy(update=changes)
    assert rig.joints[3:] == shipped.joints[3:]
    assert load(tmp_path, "kind: so101\ntable_height_m: none").table_height_m is None


def test_pendulum_follows_its_figures(tmp_path):
    rig = load(tmp_path, "kind: pendulum\npendulum: {length_m: 0.15, zero_count: 1000}")
    assert rig.description.tool.position_m == (0, 0, -0.15)
    heavier = rig.with_pendulum(1.0, 0.2, 0.05)
    assert heavier.description.links[1].mass_kg == 1.05
    assert (heavier.pendulum.zero_count, heavier.joints) == (1000, rig.joints)
    with pytest.raises(BenchError, match="length_m"):
        rig.with_pendulum(1.0, 0.0, 0.05)
    with pytest.raises(BenchError, match="is not a pendulum"):
        load_rig("so101").with_pendulum(1.0, 0.2, 0.05)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "found nothing"),
        ("format: 1", "kind: missing"),
        ("format: 2\nkind: so101\nnew: 1", "upgrade so_bench"),
        ("kind: so102", "unknown kind 'so102'"),
        ("kind: so101\nbaudrate: 1", "unknown key 'baudrate'"),
        ("kind: so101\nbaud: 9600", "unknown baud rate '9600'"),
        ("kind: so101\npayload_g: 200", "'payload_g'; give payload_kg, in kilograms"),
        ("kind: so101\npayload_kg: .nan", "payload_kg"),
        ("kind: so101\ntable_height_m:", "table_height_m is empty"),
        ("kind: pendulum\npendulum: {mass_kg: }", "mass_kg is empty"),
        ("kind: so101\npendulum: {mass_kg: 1}", "not for kind so101"),
        ("kind: so101\nmjcf_tool_site: tip", "needs mjcf"),
        ("kind: so101\njoints: {elbow: {}}", "did you mean 'elbow_flex'"),
        ("kind: so101\njoints: {gripper: {}, Gripper: {}}", "appears twice"),
        ("kind: so101\njoints: {gripper: {servo_id: 1}}", "shoulder_pan and gripper both"),
        ("kind: so101\njoints: {gripper: {sign: 0}}", "expected 1 or -1, got 0"),
        ("kind: so101\njoints: {gripper: {trim_rad: 0.1}}", "give trim_deg, in degrees"),
        ("kind: so101\njoints: {gripper: {trim_deg: 1,5}}", "decimal comma"),
        ("kind: so101\njoints: {gripper: {max_speed_rad_s: 180}}", "looks like degrees.*3.14"),
        ("kind: so101\njoints: {gripper: {ready_deg: 150}}", "ready_deg 150 is outside"),
        ("kind: so101\njoints: {gripper: {mjcf_joint: Jaw}}", "need mjcf"),
        ("kind: pendulum\njoints: {pendulum: {range_deg: [-1.57, 1.57]}}", "looks like radians"),
        ("kind: pendulum\njoints: {pendulum: {range_deg: [90, -90]}}", r"\[low, high\]"),
        ("kind: pendulum\npendulum: {length_m: 150}", "length_m.*got 150"),
        ("kind: pendulum\npendulum: {mass_kg: 0, arm_mass_kg: 0}", "both zero"),
    ],
)
def test_bad_file_names_what_is_wrong(tmp_path, text, message):
    with pytest.raises(FileError, match=rf"mine\.yaml: .*{message}"):
        load(tmp_path, text)


@pytest.mark.parametrize("name", ["so10", "missing.yaml", "x" * 5000, "~nobody-here/rig.yaml"])
def test_unknown_rig_lists_the_known_ones(name):
    with pytest.raises(FileError, match="choose from pendulum, so101, so100"):
        load_rig(name)


@pytest.mark.parametrize("kind", ["so101", "so100"])
def test_a_shipped_description_reads_the_same_by_the_fast_reader(kind):
    path = DATA_DIR / "resource" / f"{kind}.yaml"
    assert load_rig(kind).description == parse(Description, read_yaml(path), path)
