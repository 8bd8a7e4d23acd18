import json

import numpy as np
import pytest
from importing import notes_of, read_one

from so_bench.errors import FileError
from so_bench.recording.case import CaseMaker

ENTRIES = [
    {"timestamp": k / 100, "position": k / 50, "goal_position": 0.5, "torque_enable": k < 2}
    for k in range(4)
]
LOG = {"mass": 0.3, "length": 0.15, "arm_mass": 0.02, "kp": 8, "vin": 7.4, "motor": "sts3215"}


@pytest.fixture
def write(tmp_path):
    def write(**changes):
        log = LOG | {"entries": ENTRIES} | changes
        path = tmp_path / "lift.json"
        path.write_text(json.dumps({key: item for key, item in log.items() if item is not None}))
        return path

    return write


def test_a_log_brings_its_load_gain_and_supply(write):
    case = CaseMaker("pendulum", supply_v=12, gains=(32, 0, 0)).make(read_one(write()))
    recording, pendulum = case.recording, case.rig.pendulum
    assert (pendulum.mass_kg, pendulum.length_m, pendulum.arm_mass_kg) == (0.3, 0.15, 0.02)
    assert (recording.settings[0].p, recording.settings[0].d) == ((8,), (0,))
    assert (recording.supply_v[0], case.model.name) == (7.4, "sts3215-7v4")
    assert recording.torque_enabled[:, 0].tolist() == [True, True, False, False]
    assert "ignored --supply" in notes_of(recording)


def test_letter_case_and_encoding_change_nothing(write):
    path = write()
    text = path.read_text().upper().replace("TRUE", "true").replace("FALSE", '"False"')
    path.write_bytes(text.encode("utf-16"))
    recording = read_one(path)
    assert recording.position[:, 0].tolist() == [0, 0.02, 0.04, 0.06]
    assert recording.torque_enabled[:, 0].tolist() == [True, True, False, False]


def test_a_log_that_names_no_motor_says_what_was_assumed(write):
    assert "assumed an STS3215" in notes_of(read_one(write(motor=None)))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"motor": "mx64"}, "log of the servo 'mx64'"),
        ({"mass": 300}, "'mass' between 0 and 10, found 300"),
        ({"length": 0}, "'length' must be above 0"),
        ({"entries": None}, "'entries' must be a list"),
        ({"entries": [{"timestamp": 0}]}, "no 'goal_position'"),
        ({"entries": [*ENTRIES, {"position": "up"}]}, "'position' must be a number"),
    ],
)
def test_a_bad_log_is_refused(write, changes, message):
    with pytest.raises(FileError, match=message):
        read_one(write(**changes))


def test_a_k_scale_log_brings_its_duty_arm_and_measured_supply(write):
    entries = [
        entry | {"torque": torque, "input_volts": 12.1}
        for entry, torque in zip(ENTRIES, (0.5, 10.74, 0, 30), strict=True)
    ]
    recording = read_one(write(actuator_id=1, arm_mass=None, vin=15, entries=entries))
    assert recording.load[:, 0] == pytest.approx([-0.05, 0.05, 0, np.nan], nan_ok=True)
    assert (recording.pendulum, recording.supply_v[0]) == ((0.3, 0.15, 0.05), 12.1)
    assert "ignored the header's vin of 15 V" in notes_of(recording)


def test_a_real_logs_header_is_corrected(data_dir):
    recording = read_one(data_dir / "pendulum/validate/brutal_2025-03-17_165053.json.gz")
    assert recording.name == "brutal_2025-03-17_165053"
    assert recording.supply_v[0] == pytest.approx(12, abs=0.3)
    assert recording.pendulum == (1.1682, 0.1, 0.036)
    assert "ignored the header's vin of 15 V" in notes_of(recording)
    assert np.nanmean(recording.load * (recording.goal - recording.position)) > 0


@pytest.mark.parametrize("form", ["raw", "processed"])
def test_a_real_dynamixel_log_is_refused(data_dir, form):
    with pytest.raises(FileError, match="'xl330', not of a Feetech STS servo"):
        read_one(data_dir / "other_servos/xl330" / form)
