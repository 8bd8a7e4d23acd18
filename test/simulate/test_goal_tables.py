"""Tables of goals, as people type and save them, and as a sweep plays them."""

import json
import math

import numpy as np
import pytest
import yaml

from so_bench.errors import FileError
from so_bench.rig.load import load_rig
from so_bench.sweep.plan import compile_plays, compile_sweep, load_sweep, parse_sweep, zero_tick

ARM = load_rig("so101")
CLEAN = "time_s,shoulder_pan.goal_deg,elbow_flex.goal_deg\n0,0,10.5\n0.5,20,10.5\n1,20,10.5\n"


@pytest.fixture
def load(tmp_path):
    def run(text, rig=ARM, name="goals.csv"):
        (tmp_path / name).write_text(text)
        return load_sweep(str(tmp_path / name), rig)

    return run


def played_deg(sweep, rig=ARM):
    return np.degrees(compile_plays(sweep, rig, 10)[0].segment.goals)


def test_each_row_holds_from_its_time_and_other_joints_keep_the_ready_pose(load):
    sweep = load(CLEAN)
    expected = [[pan, -45, 10.5, 45, 0, 30] for pan in [0] * 5 + [20] * 6]
    assert played_deg(sweep) == pytest.approx(np.array(expected))
    assert "kept shoulder_lift, wrist_flex, wrist_roll, gripper at the ready" in sweep.notes[0]


@pytest.mark.parametrize(
    "text",
    [
        "Time (ms);Elbow Flex (°);Shoulder Pan (°)\n0;10,5;0\n500;10,5;20\n1000;10,5;20\n",
        "My reach\n\nt,shoulder_pan,elbow_flex\ns,deg,deg\n0,0,10.5\n0.5,20,10.5\n1,20,10.5\n",
        "t,shoulder_pan_deg,elbow_flex_deg,why\n0,0,10.5,start\n0.5,20,,turn\n1,,,\n",
        "t shoulder_pan_deg elbow_flex_deg\n7 0 10.5\n7.5 20 10.5\n8 20 10.5\n",
        "t,shoulder_pan.pos_deg,elbow_flex.pos_deg\n0,0,10.5\n0.5,20,10.5\n1,20,10.5\n",
        "t,elbow_flex_deg,shoulder_pan_deg\n0,10.5,0.00\n0.5,10.5,20.00\n1,10.5,20",  # not cut
        f"time,shoulder_pan,elbow_flex\n0,0,{math.radians(10.5)}\n0.5,{math.radians(20)},\n1,,\n",
    ],
)
def test_a_table_as_it_is_typed_or_saved_gives_the_clean_ones_goals(load, text):
    assert played_deg(load(text, name="goals.txt")) == pytest.approx(played_deg(load(CLEAN)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t,elbow_flex\n0,0\n1,30\n", "looks like degrees"),
        ("t,elbow_flex\n0,0\n1,5\n", "286° in row 2"),
        ("t,elbow_flex_deg,wrist_flex\n0,0,0\n1,5,1\n", "names no unit"),
        ("t,elbow_flx_deg,wrist_flex_deg\n0,0,0\n1,5,1\n", "did you mean 'elbow_flex'"),
        ("t,goal_deg\n0,0\n1,5\n", "names no joint"),
        ("t,x,y\n0,0,0\n1,5,5\n", "no column of goals"),
        ("t,elbow_flex_deg\n0,0\n2,5\n1,0\n", "backwards at row 3"),
        ("t,elbow_flex_deg\n0,0\n1,inf\n", "elbow_flex"),
        ("t,elbow_flex_deg\n0,0\n1,up\n", "line 3"),
        ("t,elbow_flex_deg\n", "no row below"),
        ("0,0\n1,5\n", "no heading row"),
        ("t,elbow_flex_deg,p\n0,0,16\n1,0,32\n", "one whole number"),
        ("t,elbow_flex_deg,p\n0,0,300\n1,0,300\n", "less than or equal to 254"),
        ("t,elbow_flex_deg,torque_enable\n0,0,1\n1,0,0\n", "cannot switch torque off"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_cause(load, text, message):
    with pytest.raises(FileError, match=message):
        load(text)


def test_a_jump_in_the_last_row_gets_time_to_be_made(load):
    pendulum = load_rig("pendulum")
    goals = played_deg(load("t,goal_deg\n0,0\n1,30\n", pendulum), pendulum)
    assert goals[:, 0] == pytest.approx([0] * 10 + [30] * 11)


def test_the_rig_glides_to_the_first_row_and_back_from_the_last(load):
    sweep = load(CLEAN)
    move, table, back = compile_sweep(sweep, ARM, 100)
    assert zero_tick(sweep, ARM, 100) == table.first_tick == len(move.goals)
    assert move.goals[-1] == pytest.approx(table.goals[0])
    assert back.goals[0] == pytest.approx(table.goals[-1], abs=1e-3)


def test_settings_come_from_columns(load):
    sweep = load("t,elbow_flex_deg,P,gripper.torque_limit\n0,0,24,400\n1,0,,\n")
    overrides = compile_sweep(sweep, ARM, 10)[0].overrides
    assert set(overrides) == {(name, "p", 24) for name in ARM.joint_names} | {
        ("gripper", "torque_limit", 400)
    }


def test_a_long_table_survives_in_a_bag_and_in_a_baseline(load, tmp_path):
    rows = "".join(f"{k / 100},{k / 1000}\n" for k in range(3001))  # more values than YAML may hold
    sweep = load(f"t,elbow_flex_deg\n{rows}")
    assert parse_sweep(json.loads(json.dumps(sweep.as_json())), "bag").motions == sweep.motions
    assert load(yaml.safe_dump(sweep.as_json()), name="sweep.yaml").motions == sweep.motions


def test_a_sweep_file_that_looks_like_a_table_stays_a_sweep(load):
    text = "# time, and levels\nsegments: [{kind: steps, levels_deg: [1, 2, 3], dwell_s: 1}]\n"
    assert load(text, name="sweep.txt").motions[0].kind == "steps"


@pytest.mark.parametrize("rows", ["0 1\n1 2 3", "1 0\n2 0", "0 0\n1 nan", "0 0\n1 x", ""])
def test_damaged_rows_in_a_sweep_file_are_refused(rows):
    with pytest.raises(FileError, match=r"segments\[0\]"):
        parse_sweep({"segments": [{"kind": "table", "joints": "gripper", "rows": rows}]}, "file")
