from pathlib import Path

import numpy as np
import pytest

from so_bench.errors import FileError
from so_bench.recording.importers.samples import from_samples, name_of

TIME_S = np.arange(20) / 100
STILL = np.zeros((20, 1))


def build(time_s=TIME_S, goal=STILL, position=STILL, **more):
    return from_samples("run", Path("run"), ("pendulum",), time_s, goal, position, **more)


def test_names_lose_their_endings():
    assert [name_of(Path(name)) for name in ("a.b.json.gz", "a.CSV.GZ", "a")] == ["a.b", "a", "a"]


def test_spikes_are_invalid_not_replaced():
    position = STILL.copy()
    position[8:11] = 4.0
    recording = build(position=position)
    assert np.flatnonzero(~recording.valid).tolist() == [8, 9, 10]
    assert np.isnan(recording.position[8:11]).all()
    assert "dropped" in recording.notes[0]


def test_the_fastest_real_motion_is_kept():
    assert build(position=6 * TIME_S[:, None]).valid.all()


def test_a_goal_holds_from_the_time_it_was_sent():
    recording = build(goal=np.array([[0.1], [0.2]]), goal_time_s=np.array([0.005, 0.025]))
    np.testing.assert_array_equal(recording.goal[:5, 0], [np.nan, 0.1, 0.1, 0.2, 0.2])
    assert recording.commands.sample.tolist() == [1, 3]
    assert recording.torque_enabled[:2, 0].tolist() == [False, True]


def test_a_missing_goal_leaves_the_last_in_force():
    goal = np.full((20, 1), np.nan)
    goal[0] = 0.3
    assert (build(goal=goal).goal == 0.3).all()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"time_s": TIME_S[::-1]}, "backwards at sample 2"),
        ({"time_s": TIME_S * 100}, "1 s apart.*unit"),
        ({"time_s": TIME_S / 1000}, "1e-05 s apart"),
        ({"time_s": np.append(TIME_S[:-1], 100)}, "jumps by 99.82 s at sample 20"),
        ({"time_s": np.append(TIME_S[:-1], np.nan)}, "sample 20 has no time"),
        ({"time_s": np.arange(180_000) / 2}, "limit of 24 h"),
        ({"goal": STILL + 45}, "reaches 45.*degrees"),
        ({"goal": STILL + np.inf}, "reaches inf"),
        ({"position": STILL * np.nan}, "has no positions"),
    ],
)
def test_impossible_samples_are_refused(changes, message):
    with pytest.raises(FileError, match=message):
        build(**changes)
