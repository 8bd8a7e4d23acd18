import numpy as np
import pytest
from data_sets import ANGLES, NAMES, TRAVEL, positions, values, write_calibration, write_data_set
from importing import notes_of

from so_bench import api

BOTH = [f"{arm}_{name}" for arm in ("left", "right") for name in NAMES]
ROUNDED = values("percent").round(1) + 0.013  # so that only a calibration gives the travel
TRAVELS = {"left": TRAVEL, "right": TRAVEL - 200}


@pytest.fixture
def two_arms(tmp_path):
    state = np.hstack([ROUNDED, ROUNDED[::-1]])
    return write_data_set(tmp_path / "fold", state, names=BOTH, robot_type="bi_so_follower")


@pytest.fixture
def calibrations(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_LEROBOT_CALIBRATION", str(tmp_path))
    (folder := tmp_path / "robots/so_follower").mkdir(parents=True)
    for arm, travel in TRAVELS.items():
        write_calibration(folder / f"duo_{arm}.json", travel)
        write_calibration(folder / f"leader_{arm}.json", travel - 50)
    return folder


def true_angles(arm):
    return (ANGLES * TRAVELS[arm] / TRAVEL)[:: 1 if arm == "left" else -1, :5]


@pytest.mark.parametrize("by_id", [False, True])
def test_each_arm_gets_its_own_calibration(two_arms, calibrations, by_id):
    found = api.read(two_arms, calibration="duo" if by_id else calibrations)
    assert [each.arm for each in found] == ["left", "left", "right", "right"]
    assert found[3].name == "fold_right_episode_000001"
    assert positions(found[:2])[:, :5] == pytest.approx(true_angles("left"), abs=3e-3)
    assert positions(found[2:])[:, :5] == pytest.approx(true_angles("right"), abs=3e-3)


def test_one_calibration_file_is_for_the_chosen_arm_only(two_arms, calibrations):
    file = calibrations / "duo_right.json"
    found = api.read(two_arms, calibration=file, arm=" Right")
    assert positions(found)[:, :5] == pytest.approx(true_angles("right"), abs=3e-3)
    with pytest.raises(api.BenchError, match=r"duo_right.json calibrates only one; give --arm"):
        api.read(two_arms, calibration=file)


def test_a_folder_without_an_arms_calibration_is_refused(two_arms, calibrations):
    (calibrations / "duo_right.json").rename(calibrations / "bright.json")
    with pytest.raises(api.FileError, match=r"named like robot_right.json, and has none"):
        api.read(two_arms, calibration=calibrations)


def test_an_unknown_arm_is_refused_with_those_there_are(two_arms):
    for given in (two_arms, api.read(two_arms)):
        with pytest.raises(api.BenchError, match="no arm 'top'; give --arm left or --arm right"):
            api.read(given, arm="top")


def test_two_arms_share_no_fit_baseline_or_gate(two_arms, tmp_path):
    for job in (api.fit, api.gate, lambda given: api.baseline(given, tmp_path / "b.yaml")):
        for given in (two_arms, api.read(two_arms)):
            with pytest.raises(api.BenchError, match="give --arm left or --arm right"):
                job(given)


def test_a_replay_takes_both_arms_or_the_chosen_one(two_arms):
    both = api.replay(two_arms).as_json()
    assert len(both["recordings"]) == 4
    assert both["arms"]["left"]["mae_deg"] == api.replay(two_arms, arm="left").mae_deg
    names = api.replay(api.read(two_arms), arm="right").as_json()["recordings"]
    assert list(names) == ["fold_right_episode_000000", "fold_right_episode_000001"]


def test_arm_is_ignored_for_a_single_arm_with_a_note(tmp_path):
    first, _ = api.read(write_data_set(tmp_path, values("degrees")), arm="left")
    assert "ignored --arm" in notes_of(first)


def test_two_arms_of_old_lerobot_count_from_its_old_zero(tmp_path):
    names = [name.removesuffix(".pos") for name in BOTH]
    write_data_set(tmp_path, np.tile(values("old"), 2), names=names, robot_type="so100")
    found = positions(api.read(tmp_path, arm="right"))
    assert found[:, :5] == pytest.approx(ANGLES[:, :5], abs=1e-5)


@pytest.mark.parametrize(
    ("robot_type", "rig"),
    [
        *((name, "so100") for name in ("so100", "so100_follower", "bi_so100_follower")),
        *((name, "so101") for name in ("so101", "SO101_follower", "so_follower", "lekiwi")),
    ],
)
def test_the_rig_comes_from_the_robot_type(tmp_path, robot_type, rig):
    write_data_set(tmp_path, values("degrees"), robot_type=robot_type)
    assert f"assumed the rig {rig}, from the data set's robot_type" in notes_of(
        api.read(tmp_path)[0]
    )
    assert "assumed the rig" not in notes_of(api.read(tmp_path, rig="so100")[0])
