import gzip

import numpy as np
import pytest
from importing import notes_of, read_all, read_one

from so_bench.errors import BenchError, FileError
from so_bench.recording.case import CaseMaker
from so_bench.recording.importers.samples import ARM_JOINTS
from so_bench.replay import replay_case, write_csv

ROWS = "0.00,0.1,0.05\n0.02,0.2,0.15\n0.04,-0.3,-0.001\n"
CLEAN = f"time,goal,position\n{ROWS}"
SEMICOLONS = CLEAN.replace(",", ";")
SPELLINGS = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "utf-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "gzipped": gzip.compress(CLEAN.encode()),
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "quoted decimal commas": "".join(
        '"' + line.replace(";", '","').replace(".", ",") + '"\n' for line in SEMICOLONS.split()
    ),
    "excel's separator line": f"sep=;\n{SEMICOLONS}",
    "titles": f"Goal and position over time\nTime, position\n,,\n\n{CLEAN}",
    "empty rows": CLEAN.replace("\n", "\n\n,,\n"),
    "comments": CLEAN + "# the end\n",
    "capitals": CLEAN.upper(),
    "padded": CLEAN.replace(",", " , "),
    "numpy's savetxt": "# " + CLEAN.replace(",", " "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "exponents": CLEAN.replace("-0.001", "-1E-3"),
    "units in a row": f"t_s,target,angle\n[s],rad,rad\n{ROWS}",
    "other columns": "n,position,goal_velocity,position error,goal,time\n"
    "a,0.05,1,1,0.1,0\nb,0.15,1,1,0.2,0.02\nc,-0.001,1,1,-0.3,0.04",
    "dates": CLEAN.replace("\n0.0", "\n2025-01-31T12:00:00.0"),
}


@pytest.fixture
def write(tmp_path):
    def write(content, name="run.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_clean_table(write, spelling):
    recording = read_one(write(SPELLINGS[spelling], "run.dat"))
    assert (recording.name, recording.joint_names) == ("run", ("pendulum",))
    assert recording.time_s == pytest.approx([0, 0.02, 0.04], abs=1e-6)
    assert recording.goal[:, 0].tolist() == [0.1, 0.2, -0.3]
    assert recording.position[:, 0].tolist() == [0.05, 0.15, -0.001]


@pytest.mark.parametrize(
    ("headings", "per_s", "per_rad"),
    [
        ("t,command,position", 1, 1),
        ("timestamp,Goal_Position,Present_Position", 1, 1),
        ("time_ms,goal_deg,position (deg)", 1e3, 180 / np.pi),
        ("Time [µs],Target angle [°],Current angle [°]", 1e6, 180 / np.pi),
        ("timeNs,cmdRad,measuredRad", 1e9, 1),
        ("millis,servo setpoint in degrees,servo feedback in degrees", 1e3, 180 / np.pi),
    ],
)
def test_units_come_from_the_headings(write, headings, per_s, per_rad):
    rows = f"0,0,0\n{0.01 * per_s},{0.5 * per_rad},{0.25 * per_rad}\n"
    recording = read_one(write(f"{headings}\n{rows}"))
    found = recording.time_s[1], recording.goal[1, 0], recording.position[1, 0]
    assert found == pytest.approx((0.01, 0.5, 0.25))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t,goal,position\n0,30,29\n0.1,40,39", "'goal' looks like degrees.*heading means radians"),
        ("t,goal_rad,pos_rad\n0,30,29\n0.1,40,39", "'goal_rad' looks like degrees"),
        (
            "t,goal,pos\n" + "".join(f"{k / 10},2,{k * 360 / 4096:.3f}\n" for k in range(20)),
            "'pos' looks like degrees",
        ),
        (f"t,goal_deg,position\n{ROWS}", "'position' names no unit"),
        ("t,goal,position\n0,2048,2040\n0.1,2100,2090", "encoder counts"),
        (f"t,goal_deg,pos\ns,rad,rad\n{ROWS}", "'rad' does not suit the column 'goal_deg'"),
        (f"t,command,target\n{ROWS}", "both 'command' and 'target'"),
        (f"t,speed,position\n{ROWS}", "no column of command"),
        (f"n,goal,position\n{ROWS}", "no column of time"),
        ("t,goal,position\n0,0,0\n1,0,0\n2,0,0", "check the unit of its times"),
        (CLEAN.replace("0.15", "high"), "line 3: position is 'high', not a number"),
        (CLEAN.replace(".", ","), "line 2: 6 cells under 3 headings"),
        (CLEAN + "0.06,0.1\n0.08,0,0\n", "line 5: ends before the column 'position'"),
        (CLEAN + ",0.1,0.1\n", "line 5: has no time"),
        (CLEAN + "1," * 40_000, "line 5: longer than the limit"),
        ("time_ms;goal;pos\n980;0,1;0,1\n1.000;0,1;0,1", "line 3: .*mix commas and points"),
        (f"Dynamixel XL330\n{CLEAN}", "log of the servo 'Dynamixel'"),
        ("t,goal,pos,type\n0,0,0,SCS0009\n0.1,0,0,SCS0009", "log of the servo 'SCS0009'"),
        ("time,goal,position\n", "holds 0 samples"),
    ],
    ids=lambda text: text[-24:],
)
def test_what_is_wrong_or_ambiguous_is_refused(write, text, message):
    with pytest.raises(FileError, match=f"run.csv: .*{message}"):
        read_one(write(text))


def test_too_many_lines_are_refused_before_any_is_parsed(write):
    with pytest.raises(FileError, match="limit of 5,000,000 lines"):
        read_one(write(CLEAN + "damaged" + "\n" * 5_000_000))


def test_a_missing_reading_is_invalid_and_torque_can_be_off(write):
    recording = read_one(write("t,goal,pos,torque_enable\n0,0,0,true\n0.1,0,,1\n0.2,0,0,FALSE"))
    assert recording.valid[:, 0].tolist() == [True, False, True]
    assert recording.torque_enabled[:, 0].tolist() == [True, True, False]


def test_assumptions_and_unused_columns_are_named(write):
    notes = notes_of(
        CaseMaker("pendulum").make(read_one(write(SPELLINGS["other columns"]))).recording
    )
    for words in ("STS3215", "assumed radians", "columns n, goal_velocity", "load of 0.5 kg"):
        assert words in notes


def arm_table(joints):
    headings = "".join(f",{name} goal (deg),{name} position (deg)" for name in joints)
    values = "".join(f",{10 * k + 2},{10 * k}" for k in range(len(joints)))
    return f"time{headings}\n" + "".join(f"{k / 50}{values}\n" for k in range(10))


def test_an_arms_columns_may_come_in_any_order(write):
    recording = read_one(write(arm_table(["Jaw", *ARM_JOINTS[4::-1]])))
    assert recording.joint_names == ARM_JOINTS
    assert np.degrees(recording.position[0]) == pytest.approx([50, 40, 30, 20, 10, 0])


@pytest.mark.parametrize("absent", ["gripper", "wrist_roll"])
def test_a_table_of_five_joints_replays_like_one_whose_sixth_stays_at_zero(write, absent):
    five = [name for name in ARM_JOINTS if name != absent]
    heading, *rows = arm_table(five[::-1]).splitlines()
    lines = [f"{heading},{absent}.goal_deg,{absent}.position_deg", *(f"{row},0,0" for row in rows)]
    whole = replay_case(CaseMaker("so101").make(read_one(write("\n".join(lines) + "\n"))))
    case = CaseMaker("so101").make(read_one(write(arm_table(five[::-1]))))
    assert f"assumed that {absent} stayed at 0°" in notes_of(case.recording)
    result = replay_case(case)
    assert list(result.figures["joints"]) == five
    others = np.delete(whole.shadow_rad, ARM_JOINTS.index(absent), axis=1)
    assert np.degrees(result.shadow_rad) == pytest.approx(np.degrees(others), abs=0.05)


@pytest.mark.parametrize("joints", [ARM_JOINTS[:2] + ARM_JOINTS[3:], ("j1", "j2"), ("",)])
def test_joints_that_do_not_match_the_rig_are_listed(write, joints):
    with pytest.raises(BenchError, match=f"holds the joints {joints[0]}.*so101 has shoulder_pan"):
        CaseMaker("so101").make(read_one(write(arm_table(joints))))


def test_the_table_that_replay_writes_replays_to_the_same_shadow(write, tmp_path):
    maker = CaseMaker("so101")
    case = maker.make(read_one(write(arm_table(ARM_JOINTS))))
    first = replay_case(case)
    write_csv(tmp_path / "again.csv", case.recording, first.shadow_rad)
    again = read_one(tmp_path / "again.csv")
    assert "ignored" not in notes_of(again)
    assert np.array_equal(replay_case(maker.make(again)).shadow_rad, first.shadow_rad)


def test_real_register_dumps_are_refused(data_dir):
    dumps = sorted((data_dir / "raw_registers").glob("*.csv"))
    assert len(dumps) == 5
    for dump in dumps:
        with pytest.raises(FileError, match="encoder counts"):
            read_all(dump)
