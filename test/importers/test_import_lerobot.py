import gzip
import hashlib
import math
import subprocess
import sys

import numpy as np
import pytest
from data_sets import (
    ANGLES,
    COUNTS,
    LOW,
    NAMES,
    RAD_PER_COUNT,
    TRAVEL,
    episodes,
    positions,
    values,
    write_calibration,
    write_data_set,
)
from importing import notes_of, read_all

from so_bench import api
from so_bench.errors import FileError
from so_bench.model.parameters import Provenance, load_model
from so_bench.recording.importers.lerobot_units import TYPICAL_TRAVEL_COUNTS
from so_bench.recording.importers.samples import ARM_JOINTS


@pytest.mark.parametrize("version", ["v2.1", "v3.0"])
@pytest.mark.parametrize("unit", ["percent", "degrees", "old"])
def test_each_unit_gives_the_true_angles_without_a_calibration(tmp_path, unit, version):
    found = episodes(write_data_set(tmp_path / "pick", values(unit), version=version))
    assert [each.name for each in found] == ["pick_episode_000000", "pick_episode_000001"]
    assert positions(found) == pytest.approx(ANGLES, abs=1e-5)
    assert ("old zero" in notes_of(found[0])) == (unit == "old")


def test_an_action_is_sent_no_earlier_than_its_frames_reading(tmp_path):
    first, _ = episodes(write_data_set(tmp_path, values("degrees")))
    assert np.array_equal(first.commands.time_ns, first.time_ns)
    lead_deg = np.degrees(first.commands.goal - first.position)[:, :5]
    assert lead_deg == pytest.approx(11 * 360 / 4096, abs=1e-3)  # LeRobot cuts 1° to 11 counts


def test_rounded_values_get_typical_travels_and_say_so(tmp_path):
    found = episodes(write_data_set(tmp_path, values("percent").round(1) + 0.013))
    scale = np.array(TYPICAL_TRAVEL_COUNTS) / TRAVEL
    assert positions(found)[:, :5] == pytest.approx((ANGLES * scale)[:, :5], abs=3e-3)
    assert "typical arm's travel: shoulder_pan 240°" in notes_of(found[0])
    assert "assumed that LeRobot's values are -100..100" in notes_of(found[0])


def test_a_declared_unit_settles_the_doubt(tmp_path):
    state = values("percent").round(1) + 0.013
    found = episodes(write_data_set(tmp_path, state, use_degrees=True))
    assert np.degrees(positions(found))[:, :5] == pytest.approx(state[:, :5], abs=0.03)


@pytest.mark.parametrize("drive_mode", [0, 1])
def test_a_calibration_outranks_the_typical_travels(tmp_path, drive_mode):
    state = values("percent").round(1) + 0.013
    state[:, :5] *= 1 - 2 * drive_mode
    calibration = write_calibration(tmp_path / "arm.json", drive_mode=drive_mode)
    found = episodes(write_data_set(tmp_path / "set", state), calibration=calibration)
    assert positions(found) == pytest.approx(ANGLES, abs=3e-3)
    assert "typical" not in notes_of(found[0])


def test_another_arms_calibration_is_doubted(tmp_path):
    calibration = write_calibration(tmp_path / "arm.json", TRAVEL + np.eye(6, dtype=int)[2] * 9)
    found = episodes(write_data_set(tmp_path / "set", values("percent")), calibration=calibration)
    assert "readings of elbow_flex do not fit" in notes_of(found[0])


def test_the_rigs_sign_and_trim_apply(tmp_path):
    (tmp_path / "rig.yaml").write_text("kind: so101\njoints: {wrist_roll: {sign: -1, trim_deg: 4}}")
    found = episodes(
        write_data_set(tmp_path / "set", values("degrees")), str(tmp_path / "rig.yaml")
    )
    assert positions(found)[:, 4] == pytest.approx(math.radians(4) - ANGLES[:, 4], abs=1e-5)


def test_actions_are_clamped_as_lerobot_clamps_them(tmp_path):
    first, _ = episodes(write_data_set(tmp_path, values("percent"), np.full((40, 6), 140.0)))
    assert first.goal[0, :5] == pytest.approx(TRAVEL[:5] / 2 * RAD_PER_COUNT)


def test_gzipped_files_and_another_joint_order_change_nothing(tmp_path):
    write_data_set(tmp_path, values("percent")[:, ::-1], names=NAMES[::-1])
    for file in list(tmp_path.rglob("*.*")):
        file.with_name(f"{file.name}.gz").write_bytes(gzip.compress(file.read_bytes()))
        file.unlink()
    assert positions(episodes(tmp_path)) == pytest.approx(ANGLES, abs=1e-5)


def test_a_lekiwis_arm_is_read_and_its_base_left_out(tmp_path):
    names = [*(f"arm_{name}" for name in NAMES), "x.vel", "y.vel", "theta.vel"]
    state = np.column_stack([values("percent"), np.full((40, 3), 450.0)])
    write_data_set(tmp_path, state, names=names, robot_type="lekiwi_client")
    assert positions(episodes(tmp_path)) == pytest.approx(ANGLES, abs=1e-5)


def test_missing_episodes_are_counted(tmp_path):
    found = read_all(write_data_set(tmp_path, values("degrees"), total_episodes=5))
    assert "3 of 5 episodes are missing" in notes_of(found[0])


@pytest.mark.parametrize(
    ("state", "details", "message"),
    [
        (COUNTS, {"action": np.roll(COUNTS, -1, 0), "robot_type": "x"}, "no real commands.*next"),
        (values("degrees"), {"action": values("degrees")}, "no real commands.*same"),
        (COUNTS, {}, "encoder counts"),
        (ANGLES, {}, "may be radians"),
        (values("degrees"), {"robot_type": "koch_follower"}, "'koch_follower', not an SO-100"),
        (values("degrees"), {"names": list("abcdef")}, "holds a, b, c"),
        (values("degrees"), {"names": None}, "must list the 6 names"),
        (values("degrees"), {"version": "v1.6"}, "codebase_version is v1.6"),
        ((COUNTS - LOW) // 3 * 360 / 4096, {}, "may count from LeRobot's old zero"),
        (np.degrees(ANGLES), {"names": [f"main_{name}" for name in ARM_JOINTS]}, "fits neither"),
    ],
)
def test_what_cannot_be_replayed_is_refused_with_its_reason(tmp_path, state, details, message):
    with pytest.raises(FileError, match=message):
        read_all(write_data_set(tmp_path, state, **details))


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("data/chunk-000/file-000.parquet", b"PAR1 and no more", "damaged Parquet"),
        ("data/chunk-000/file-000.parquet", b"version https://git-lfs", "git lfs pull"),
        ("data/chunk-000/file-000.parquet", None, "holds no frames"),
        ("meta/info.json", None, "needs meta/info.json"),
    ],
)
def test_a_damaged_data_set_in_a_folder_is_reported(tmp_path, file, content, message):
    path = write_data_set(tmp_path / "set", values("degrees")) / file
    path.unlink()
    if content:
        path.write_bytes(content)
    with pytest.raises(FileError, match=message):
        read_all(tmp_path)


def test_pyarrow_is_not_loaded_until_a_data_set_is_read():
    code = "import sys, so_bench.recording.inputs; sys.exit('pyarrow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_real_data_set_lies_on_whole_counts(data_dir):
    found = episodes(data_dir / "lerobot/v3_so101")
    assert (len(found), len(positions(found))) == (4, 1492)
    steps = np.diff(positions(found), axis=0) / RAD_PER_COUNT
    assert steps == pytest.approx(steps.round(), abs=0.01)
    assert "typical" not in notes_of(found[0])


def test_real_actions_copied_from_the_next_state_are_refused_for_that(data_dir):
    with pytest.raises(FileError, match=r"holds no real commands.*next frame's state"):
        read_all(data_dir / "lerobot/v21_action_is_next_state")


def test_a_bare_parquet_file_is_told_what_it_lacks(tmp_path):
    file = write_data_set(tmp_path / "set", values("degrees")) / "data/chunk-000/file-000.parquet"
    for given in (file, file.parent):
        with pytest.raises(FileError, match=f"meta/info.json.*give the folder {tmp_path}/set$"):
            read_all(given)
    with pytest.raises(FileError, match=r"meta/info\.json.*the folder that holds both"):
        read_all(file.rename(tmp_path / "episode.parquet"))


def test_a_replay_gives_the_share_scored_and_what_it_estimated(tmp_path):
    state = values("percent")
    state[5:9, 1] = state[5:15, 5] = np.nan
    write_data_set(tmp_path / "set", state, values("percent") + 1)
    result = api.replay(tmp_path / "set")
    figures = result.as_json()  # Each episode's first sample is the shadow's start.
    assert result.scored_share == figures["scored_share"] == pytest.approx((5 * 38 - 4) / 200)
    assert figures["joints"]["gripper"]["scored_share"] == pytest.approx(28 / 40)
    assert figures["recordings"]["set_episode_000001"]["scored_share"] == pytest.approx(19 / 20)
    assert figures["estimated"] == ["unit", "travel"]
    calibrated = api.replay(tmp_path / "set", calibration=write_calibration(tmp_path / "arm.json"))
    assert calibrated.as_json()["estimated"] == ["unit"]


@pytest.mark.parametrize("unit", ["percent", "degrees", "old"])
def test_an_arm_without_a_gripper_gives_the_true_angles(tmp_path, unit):
    folder = write_data_set(tmp_path / "set", values(unit)[:, :5], names=NAMES[:5])
    for calibration in (None, write_calibration(tmp_path / "arm.json"))[: 1 + (unit != "old")]:
        found = episodes(folder, calibration=calibration)
        assert positions(found) == pytest.approx(ANGLES[:, :5], abs=1e-5)
        assert "assumed that gripper stayed at 0°" in notes_of(found[0])
    assert api.replay(folder).joint_names == ARM_JOINTS[:5]


def test_an_arm_without_another_joint_is_refused(tmp_path):
    with pytest.raises(FileError, match="so_bench reads arms with the joints shoulder_pan"):
        read_all(write_data_set(tmp_path, values("degrees")[:, 1:], names=NAMES[1:]))


def test_a_model_knows_its_recordings_with_or_without_a_calibration(tmp_path):
    folder = write_data_set(tmp_path / "set", values("percent"))
    calibration = write_calibration(tmp_path / "arm.json", travel=TRAVEL + 50)
    plain, calibrated = (episodes(folder, calibration=each)[0] for each in (None, calibration))
    assert not np.array_equal(plain.position, calibrated.position)
    assert plain.digest == calibrated.digest

    about = {"rig": "so101", "rung": "full", "seed": 0, "source": "recording", "settings": {}}
    as_released = hashlib.sha256(calibrated.goal.tobytes() + calibrated.position.tobytes())
    for update in (
        {"seen": (plain.digest[:10],)},
        {"fitted": Provenance(**about, recordings={"1": as_released.hexdigest()})},
    ):
        model = load_model("sts3215-12v").model_copy(update=update)
        (file := tmp_path / "model.json").write_text(model.model_dump_json())
        rows = api.replay(folder, model=file, calibration=calibration).as_json()["recordings"]
        assert ["model" in row["estimated"] for row in rows.values()] == [True, False]


def test_a_model_fitted_on_the_recording_counts_as_estimated(tmp_path):
    first, _ = episodes(write_data_set(tmp_path / "set", values("degrees"), use_degrees=True))
    about = {"rig": "so101", "rung": "full", "seed": 0, "source": "recording", "settings": {}}
    fitted = Provenance(**about, recordings={"1": first.digest})
    model = load_model("sts3215-12v").model_copy(update={"fitted": fitted})
    (tmp_path / "model.json").write_text(model.model_dump_json())
    rows = api.replay(tmp_path / "set", model=tmp_path / "model.json").as_json()["recordings"]
    assert [row["estimated"] for row in rows.values()] == [["travel", "model"], ["travel"]]
