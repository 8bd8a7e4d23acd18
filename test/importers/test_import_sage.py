import gzip
import math

import numpy as np
import pytest
from importing import notes_of, read_one

from so_bench.errors import FileError
from so_bench.recording.importers.samples import ARM_JOINTS

VECTOR = '"[0.1, 0.2, 0.3, 0.4, 0.5, 1.0]"'
CONTROL = "type,timestamp,positions\n" + "".join(f"C,{t},{VECTOR}\n" for t in (5.5, 20005.5))
STATE = "type,timestamp,positions,torques\n" + "".join(
    f'S,{t},{VECTOR},"[0.22814, 0, 0, 0, 0, 0]"\n' for t in (5.5, 20005.5)
)
JAW_OPEN_RAD = math.radians(-10) + 1523 * math.tau / 4096


@pytest.fixture
def motion(tmp_path):
    (tmp_path / "control.csv").write_text(CONTROL)
    (tmp_path / "state_motor.csv").write_text(STATE)
    return tmp_path


@pytest.mark.parametrize(
    "saved",
    [
        STATE.encode(),
        gzip.compress(STATE.encode()),
        STATE.upper().replace("\n", "\r\n\r\n").encode("utf-16"),
        ("Arm 2\n\n" + STATE.replace(", ", "@").replace(",", ";").replace("@", ", "))
        .replace("5.5", "5,5")
        .encode(),
    ],
    ids=["clean", "gzipped", "windows", "spreadsheet"],
)
def test_a_motion_is_read_in_si_units(motion, saved):
    (motion / "state_motor.csv").write_bytes(saved)
    recording = read_one(motion)
    assert recording.time_s.tolist() == [0, 0.02]
    for angles in (recording.goal, recording.position):
        assert angles[1] == pytest.approx([0.1, 0.2, 0.3, 0.4, 0.5, JAW_OPEN_RAD])
    assert recording.current[0, 0] == pytest.approx(0.065)
    assert "no joint_list.txt" in notes_of(recording)


def test_the_joint_list_gives_the_order(motion):
    (motion / "joint_list.txt").write_text("Pitch\nRotation\nElbow\nWrist_Pitch\nWrist_Roll\nJaw")
    assert read_one(motion).position[0, :2].tolist() == [0.2, 0.1]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("joint_list.txt", "left_hip", "not an SO-100 or SO-101.*'left_hip'"),
        ("joint_list.txt", "Jaw\nJaw", "each of the six joints once"),
        ("state_motor.csv", STATE.replace(", 0]", ""), "line 2: torques .*not a list of six"),
        ("state_motor.csv", STATE.replace("20005.5", ""), "line 3: has no timestamp"),
        ("state_motor.csv", "", "no heading row"),
        ("control.csv", CONTROL.replace("0.2", "20"), "shoulder_lift reaches 20.*degrees"),
        ("control.csv", CONTROL.replace("5.5,", "5.5e6,"), "do not overlap in time"),
        ("control.csv", None, "needs control.csv"),
        ("state_motor.csv", None, "needs state_motor.csv"),
    ],
    ids=range(9),
)
def test_a_damaged_motion_is_refused(motion, name, text, message):
    (motion / name).unlink(missing_ok=True)
    if text is not None:
        (motion / name).write_text(text)
    with pytest.raises(FileError, match=message):
        read_one(motion)


def test_a_real_motion_follows_its_goals_at_50_hz(data_dir):
    recording = read_one(data_dir / "so101/validate/center_workspace")
    assert (recording.joint_names, len(recording)) == (ARM_JOINTS, 8400)
    assert np.median(np.diff(recording.time_s)) == pytest.approx(0.02, rel=0.01)
    assert recording.valid.all()
    assert np.degrees(np.abs(recording.goal - recording.position)).mean() < 2
