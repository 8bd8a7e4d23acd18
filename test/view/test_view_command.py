"""`so-bench view --out`, read back with Rerun's reader."""

import csv
import json
import sys

import numpy as np
import pytest
from rerun_files import curves, read_rrd, texts
from small_robot import JOINTS, write_rig

from so_bench import api
from so_bench.rig.description import Mesh, Visual
from so_bench.rig.load import load_rig

drawing = pytest.importorskip("so_bench.view.drawing", reason="needs the extra `view`")

HOSTILE = "a/** $origin\\ <b>&é"
TETRAHEDRON = "v 0 0 0\nv .02 0 0\nv 0 .02 0\nv 0 0 .02\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RERUN_STRICT", "1")  # or it only warns of data that it cannot take
    (tmp_path / "pendulum.yaml").write_text("kind: pendulum\npendulum: {zero_count: 2017}\n")


def view(cli, *arguments):
    code, out, err = cli("view", *arguments, "--out=seen.rrd", "--json")
    assert (code, json.loads(out)) == (0, {"out": "seen.rrd", "address": None}), err
    return read_rrd("seen.rrd")


def write_table(path, joints, goal_rad=0.3, samples=40):
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["time", *(f"{j}.{each}" for j in joints for each in ("goal", "position"))])
        for k in range(samples):
            writer.writerow([k / 50, *[goal_rad * (k > 2), goal_rad * k / samples] * len(joints)])
    return path


def test_a_bag_is_drawn_as_it_replays_and_a_lost_reading_is_a_gap(cli):
    with api.connect("pendulum.yaml", out="bag", fault="drop,rate=0.1") as bench:
        bench.command({"pendulum": 0.5})
        bench.wait(0.5)
    (recording,), replay = api.read("bag"), api.replay("bag", band=True)
    drawn = view(cli, "bag")

    time_s, angles_deg = curves(drawn, "/rig_1/joints/1_pendulum/angle")
    (shadow,), (band,) = replay.shadow_rad, replay.band_rad
    expected = np.hstack([shadow - band, shadow + band, recording.goal, shadow, recording.position])
    assert time_s == pytest.approx(recording.time_s, abs=1e-8)
    assert angles_deg == pytest.approx(np.degrees(expected), nan_ok=True)
    is_lost = ~recording.valid[:, 0]
    assert 0 < is_lost.sum() < len(is_lost) / 2
    for entity in ("joints/1_pendulum/angle", "load", "current", "voltage", "temperature"):
        assert np.array_equal(np.isnan(curves(drawn, f"/rig_1/{entity}")[1][:, -1]), is_lost)
    assert np.isnan(curves(drawn, "/rig_1/joints/1_pendulum/error")[1][is_lost, -1]).all()
    assert [each == "no reading" for each in texts(drawn, "Points3D:labels")] == is_lost.tolist()

    tips_m = np.array([row[0] for _, row in drawn["/rig_1/scene/tool_tip"]["Points3D:positions"]])
    tips_rad = np.arctan2(-tips_m[:, 0], -tips_m[:, 2])
    assert tips_rad[~is_lost] == pytest.approx(recording.position[~is_lost, 0], abs=1e-6)
    assert np.array_equal(tips_m[1:][is_lost[1:]], tips_m[:-1][is_lost[1:]])  # where last seen
    assert {"recording bag", "torque is on"} <= set(texts(drawn, "TextLog:text"))
    titles = texts(read_rrd("seen.rrd", blueprint=True), "ViewBlueprint:display_name")
    assert sum(title.startswith("VIRTUAL pendulum") for title in titles) == 1


def test_recordings_follow_each_other_with_no_line_between_them(cli, tmp_path):
    (tmp_path / "logs").mkdir()
    for name, goal_rad in (("a", 0.3), ("b", -0.3)):
        write_table(tmp_path / "logs" / f"{name}.csv", ["pendulum"], goal_rad)
    drawn = view(cli, "logs", "--rig=pendulum")
    time_s, angles_deg = curves(drawn, "/rig_1/joints/1_pendulum/angle")
    assert np.flatnonzero(np.isnan(angles_deg).all(axis=1)).tolist() == [40]
    assert angles_deg[[39, -1], 2] == pytest.approx(np.degrees([0.3, -0.3]))
    assert drawn["/rig_1/parts"]["StateChange:state"] == [(0, ["a"]), (time_s[41], ["b"])]
    assert np.isnan(curves(drawn, "/rig_1/voltage")[1]).all()
    titles = texts(read_rrd("seen.rrd", blueprint=True), "ViewBlueprint:display_name")
    assert "voltage, V (not recorded)" in titles


def test_a_users_names_stay_text_and_their_meshes_are_drawn(cli, tmp_path):
    (tmp_path / "part.obj").write_text(TETRAHEDRON)
    joints = {HOSTILE: JOINTS["Hip"], "knee": JOINTS["knee"]}
    quoted = HOSTILE.replace("&", "&amp;").replace("<", "&lt;")
    rig = write_rig(tmp_path, "mjcf", "part.obj", joints, ("Hip", quoted), name="[x](y) **z**")
    drawn = view(cli, write_table(tmp_path / "$origin *.csv", joints), "--rig", rig)
    layout = read_rrd("seen.rrd", blueprint=True)
    titles = texts(layout, "ViewBlueprint:display_name")
    assert f"{HOSTILE}, °" in titles
    assert any("[x](y) **z**" in title for title in titles)
    assert HOSTILE in texts(drawn, "SeriesLines:names")
    assert "recording $origin *" in texts(drawn, "TextLog:text")
    origins = texts(layout, "ViewBlueprint:space_origin")
    assert "/rig_1/joints/1_a_origin_b_/angle" in origins
    assert set(origins) - {"/rig_1"} <= drawn.keys()
    meshes = [bytes(each).decode() for each in texts(drawn, "Asset3D:blob")]
    assert meshes == [TETRAHEDRON] * (5 + 2)  # the shadow has only the links that move


def test_only_mesh_files_are_copied_from_the_paths_that_a_bag_names(tmp_path):
    (tmp_path / "notes.txt").write_text("private")
    stream = drawing.new_stream()
    stream.save("seen.rrd")
    drawing.Drawing(stream, load_rig("pendulum"), "/rig").draw_links(
        Visual(link=link, parts=(Mesh(file=str(tmp_path / name)),))
        for link, name in (("arm", "notes.txt"), ("base", "gone.stl"))
    )
    stream.disconnect()
    drawn = read_rrd("seen.rrd")
    assert (texts(drawn, "Asset3D:blob"), bool(texts(drawn, "Boxes3D:half_sizes"))) == ([], True)


def test_a_robot_without_shapes_is_drawn_as_lines(cli, tmp_path):
    rig = write_rig(tmp_path, shapes=False)
    drawn = view(cli, write_table(tmp_path / "a.csv", JOINTS), "--rig", rig)
    ((_, lines_m),) = drawn["/rig_1/scene/rig/2_thigh/bones"]["LineStrips3D:strips"]
    assert np.array(lines_m) == pytest.approx(np.array([[[0, 0, 0], [0, 0, -0.08]]]))


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (("a.csv", "--out=a.csv"), "ends in .rrd"),
        (("a.csv", "--out=a.csv/seen.rrd"), "cannot write"),
        (("a.csv", "missing.csv", "--out=old.rrd"), "missing.csv"),
    ],
)
def test_bad_input_is_named_and_nothing_is_lost(cli, tmp_path, arguments, complaint):
    table = write_table(tmp_path / "a.csv", ["pendulum"]).read_text()
    (tmp_path / "old.rrd").write_text("old")
    code, _, err = cli("view", *arguments, "--rig=pendulum")
    assert (code, complaint in err) == (2, True), err
    assert [(tmp_path / name).read_text() for name in ("a.csv", "old.rrd")] == [table, "old"]


@pytest.mark.parametrize(
    ("arguments", "has_ros"),
    [
        (("view", "bag"), False),
        (("run", "--rerun"), True),
        (("sweep", "--rerun"), False),
        (("gate", "--virtual", "--rerun", "--sweep=short.yaml", "--rate=25"), False),
    ],
)
def test_without_rerun_the_extra_is_named_before_anything_starts(
    cli, tmp_path, monkeypatch, arguments, has_ros
):
    for name in ("rerun",) if has_ros else ("rerun", "rclpy"):
        monkeypatch.setitem(sys.modules, name, None)
    (tmp_path / "short.yaml").write_text("segments: [{kind: steps, levels_deg: [9], dwell_s: 1}]")
    code, _, err = cli(*arguments, "--rig=pendulum.yaml")
    assert (code, "EXTRAS=view" in err) == (2, True), err
    assert not list(tmp_path.rglob("*.mcap"))


def test_each_pendulum_load_has_a_tab(cli, data_dir):
    logs = sorted((data_dir / "pendulum" / "validate").iterdir())
    drawn = view(cli, logs[0], logs[-1], "--rig=pendulum")
    tabs = texts(read_rrd("seen.rrd", blueprint=True), "ContainerBlueprint:display_name")
    assert len({name for name in tabs if name.startswith("Recorded pendulum")}) == 2
    assert all(curves(drawn, f"/rig_{k}/joints/1_pendulum/angle")[0][0] == 0 for k in (1, 2))
