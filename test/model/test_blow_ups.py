"""A simulation that gives no number is never scored as a good one."""

import numpy as np
import pytest
from made_up import swinging_states

from so_bench.errors import BenchError
from so_bench.fit.solver import Problem
from so_bench.fit.tracks import make_tracks
from so_bench.model.parameters import load_model
from so_bench.model.score import Score, combine
from so_bench.model.shadow import Shadow
from so_bench.recording.case import Case
from so_bench.recording.recording import Recording
from so_bench.replay import replay_case
from so_bench.rig.load import load_rig

RIG, STOCK = load_rig("pendulum"), load_model("stock")
WILD = STOCK.model_copy(
    update={"servo": STOCK.servo.model_copy(update={"kv": 1e9, "max_torque": 1e30})}
)


@pytest.fixture(autouse=True)
def _keep_mujoco_s_log_out_of_the_tree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def case_of(model):
    return Case(
        Recording.from_states(swinging_states(RIG), RIG.joint_names, "swing", "swing"), RIG, model
    )


def solved(offset_rad):
    """`offset_rad` gives the simulation's error from the one unknown, which starts at 0.1."""
    case = case_of(STOCK)
    tracks = make_tracks(case, "bam", np.ones(len(case.recording), dtype=bool))

    def simulate(track, candidates):
        exact = np.column_stack([track.position, track.duty, track.current])
        return np.array([exact + offset_rad(values["friction_base"]) for values in candidates])

    start = {"friction_base": 0.1}
    return Problem(tracks, simulate, start, start, lambda _: None).solve(20, intervals=True)


@pytest.mark.parametrize("edge", [0.105, 0.2])
def test_the_solver_stops_short_of_values_that_give_nan(edge):
    solution = solved(lambda value: 0.3 - value if value < edge else np.nan)
    assert 0.1 < solution.values["friction_base"] < edge
    assert solution.error_rad == pytest.approx(0.3 - solution.values["friction_base"])


def test_a_fit_that_only_finds_nan_fails():
    with pytest.raises(BenchError, match="blew up"):
        solved(lambda _: np.nan)


def test_a_replay_that_blows_up_says_so():
    with pytest.raises(BenchError, match="swing with the model stock blew up"):
        replay_case(case_of(WILD))


def test_a_live_shadow_that_blows_up_says_so_once_and_gives_no_figure():
    shadow, score = Shadow(RIG, WILD), Score(RIG)
    results = [shadow.step(state) for state in swinging_states(RIG)]
    for result in results:
        score.add(result)
    assert [event.kind for each in results for event in each.events].count("unstable") == 1
    assert score.figures()["mae_deg"] is None


def test_one_nan_among_the_scored_samples_leaves_no_mean():
    def figures(*errors_rad):
        score, error = Score(RIG), np.array(errors_rad)[:, None]
        score.add_many(np.ones(error.shape, bool), error, error, error, error, np.zeros((2, 3)))
        return score.figures()

    healthy, broken = figures(0.01, 0.01), figures(0.01, np.nan)
    assert healthy["mae_deg"] == pytest.approx(0.573, abs=1e-3)
    assert broken["mae_deg"] is combine([healthy, broken])["mae_deg"] is None
