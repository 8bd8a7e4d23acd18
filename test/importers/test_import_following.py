"""Joints that stop at a limit, sag, grasp or are stuck."""

import re

import numpy as np
import pytest
from data_sets import NAMES, RAD_PER_COUNT, TRAVEL, write_calibration, write_data_set
from importing import notes_of

from so_bench import api
from so_bench.fit.tracks import make_tracks
from so_bench.model.parameters import load_model
from so_bench.reading import RigOptions, read_cases

LIFT, ELBOW, WRIST, ROLL, JAW = 1, 2, 3, 4, 5


def commands(fps=30):
    """40 s of moves to and fro, each with a rest at its end, in degrees."""
    stops = np.repeat([0, 30, -20, 60, 10, 75, -40, 68, 20, -10], 2)
    path = np.interp(np.arange(40 * fps) / fps, np.arange(20) * 2, stops)
    return np.column_stack([path] * 5 + [np.abs(path) / 2])


def followed(action, upper_deg=np.inf):
    """A frame late, and half a degree short."""
    state = np.minimum(action, upper_deg)
    for k in range(len(state) - 1, 0, -1):
        state[k] = state[k - 1] - 0.5 * np.sign(state[k - 1])
    return np.round(state * 4095 / 360) * 360 / 4095


def highest_goals_deg(recordings):
    return np.degrees(np.concatenate([each.goal for each in recordings]).max(axis=0))


@pytest.mark.parametrize("fps", [10, 30, 60])
def test_a_plateau_is_taken_for_a_limit_and_said_to_be_estimated(tmp_path, fps):
    action = commands(fps)
    state = followed(action, np.where(np.arange(6) == WRIST, 55, np.inf))
    found = api.read(write_data_set(tmp_path, state, action, fps=fps))
    assert highest_goals_deg(found)[:5] == pytest.approx([75, 75, 75, 55, 75], abs=0.15)
    assert re.search(
        r"stop in this data set: wrist_flex up to (54\.9|55\.0)° \(", notes_of(found[0])
    )


def test_a_plateau_counts_from_the_old_zero_too(tmp_path):
    action = commands()
    state = followed(action, np.where(np.arange(6) == LIFT, 55, np.inf))
    old = [each * [1, -1, 1, 1, 1, 1] + [0, 90.01, 90, 0, 0, 0] for each in (state, action)]
    names = [f"main_{name.removesuffix('.pos')}" for name in NAMES]
    found = api.read(write_data_set(tmp_path, *old, names=names, version="v2.0"))
    assert highest_goals_deg(found)[LIFT : ELBOW + 1] == pytest.approx([55, 75], abs=0.15)


def test_neither_sag_nor_a_grasp_is_taken_for_a_limit(tmp_path):
    action = commands()
    state = followed(action)
    state[:, ELBOW] -= 8 * np.sin(np.radians(action[:, ELBOW]))  # on 5 V, stretching out
    state[:, JAW] = np.clip(state[:, JAW], 12, 25)
    found = api.read(write_data_set(tmp_path, state, action, use_degrees=True))
    assert "clamped" not in notes_of(found[0])
    assert "does not follow" not in notes_of(found[0]) + notes_of(found[1])


def test_a_calibration_gives_the_limits_and_nothing_is_estimated(tmp_path):
    action = commands() * [1, 1, 1, 2, 1, 1]
    limit_deg = np.degrees(TRAVEL[WRIST] / 2 * RAD_PER_COUNT)
    state = followed(action, [90, 55, 90, limit_deg, 90, 90])
    calibration = write_calibration(tmp_path / "arm.json")
    found = api.read(write_data_set(tmp_path / "set", state, action), calibration=calibration)
    assert highest_goals_deg(found)[LIFT:ROLL] == pytest.approx([75, 75, limit_deg], abs=0.1)
    assert "estimated" not in notes_of(found[0])


def test_a_tables_commands_are_clamped_by_a_calibration_too(tmp_path):
    headings = [f"{name[:-4]}.{column}_deg" for name in NAMES for column in ("goal", "position")]
    rows = [f"{k / 30},{','.join(['115,95'] * 6)}" for k in range(5)]
    (tmp_path / "log.csv").write_text("\n".join([f"time,{','.join(headings)}", *rows, ""]))
    calibration = write_calibration(tmp_path / "arm.json")
    (case,) = read_cases(tmp_path / "log.csv", None, RigOptions("so101", calibration))
    limits_rad = TRAVEL[:ROLL] / 2 * RAD_PER_COUNT
    assert case.recording.commands.goal[:, :ROLL] == pytest.approx(np.tile(limits_rad, (5, 1)))
    assert "ignored --calibration" not in notes_of(case.recording)


def test_a_stuck_joint_is_named_and_shown_but_has_no_weight_in_a_fit(tmp_path):
    action = commands(10)
    state = followed(action)
    state[:, ROLL] = 0
    write_data_set(tmp_path, state, action, fps=10)
    case = next(read_cases(tmp_path, None, RigOptions()))
    assert "wrist_roll does not follow its commands at all" in notes_of(case.recording)
    assert "clamped" not in notes_of(case.recording)
    tracks = make_tracks(case, "firmware", np.ones(len(case.recording), dtype=bool))
    assert [track.weight.any() for track in tracks] == [k != ROLL for k in range(6)]
    result = api.replay(tmp_path)
    errors_deg, figures = result.joint_mae_deg, result.as_json()
    assert errors_deg[ROLL] == pytest.approx(np.abs(action[:, ROLL]).mean(), rel=0.05)
    assert result.mae_deg == pytest.approx(errors_deg[:JAW].mean())
    assert figures["stuck"] == ["wrist_roll"]
    assert figures["following_mae_deg"] == pytest.approx(errors_deg[:ROLL].mean())


@pytest.mark.parametrize("is_cut", [False, True])
def test_old_lerobots_whole_degree_commands_are_found_from_the_motion(tmp_path, is_cut):
    action = 60 + 40 * np.sin(np.arange(1200)[:, None] / 50 + np.arange(6))
    sent, state = np.trunc(action) if is_cut else action, action.copy()
    for k in range(1, len(state)):
        state[k] = state[k - 1] + 0.4 * (sent[k - 1] - state[k - 1])
    names = [f"main_{name.removesuffix('.pos')}" for name in NAMES]
    write_data_set(tmp_path, np.round(state * 4096 / 360) * 360 / 4096, action, names=names)
    first, _ = api.read(tmp_path)
    assert np.degrees(first.goal[:, 0]) == pytest.approx(sent[:600, 0], abs=1e-3)
    assert ("cut commands to whole degrees" in notes_of(first)) == is_cut


@pytest.mark.parametrize(
    ("name", "arm", "limits", "stuck"),
    [
        ("v3_so101", None, "elbow_flex up to 96.5°", False),
        (
            "v3_degrees_past_limits",
            None,
            "shoulder_lift from -96.2°, wrist_flex up to 92.7°, wrist_roll from -71.9°",
            False,
        ),
        ("v3_stuck_wrist_roll", None, "shoulder_lift from -110.8°, elbow_flex up to 96.2°", True),
        ("v3_two_arms", "left", "shoulder_lift from -103.9°, elbow_flex up to 97.2°", False),
        ("v3_two_arms", "right", "shoulder_lift from -104.4°, elbow_flex up to 96.2°", False),
    ],
)
def test_the_real_arms(data_dir, name, arm, limits, stuck):
    for case in read_cases(
        data_dir / "lerobot" / name, load_model("stock"), RigOptions.of(arm=arm)
    ):
        recording = case.recording
        assert (
            notes_of(recording).partition("stop in this data set: ")[2].partition(" (")[0] == limits
        )
        assert ("wrist_roll does not follow" in notes_of(recording)) == stuck
        assert notes_of(recording).count("does not follow") == stuck


def test_a_gate_blames_the_stuck_joint(tmp_path):
    action = commands(10)[:160]
    state = followed(action)
    state[:, ROLL] = 0
    verdict = api.gate(write_data_set(tmp_path, state, action, fps=10))
    assert not verdict
    assert ("blocked", "wrist_roll") in [(each.kind, each.joint) for each in verdict.causes]


@pytest.mark.parametrize(("stop_deg", "highest_deg"), [(96, 96), (80, 80.8)])
def test_a_command_just_beyond_a_folded_elbows_stop_is_clamped(tmp_path, stop_deg, highest_deg):
    """Away from the fold, friction could explain the same shortfall."""
    action = commands()
    action[:, ELBOW] += stop_deg + 0.8 - 75
    state = followed(action, np.where(np.arange(6) == ELBOW, stop_deg + 0.5, np.inf))
    found = api.read(write_data_set(tmp_path, state, action, use_degrees=True))
    assert highest_goals_deg(found)[ELBOW] == pytest.approx(highest_deg, abs=0.15)
