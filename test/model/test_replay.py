"""A replay of a recording must find what a live shadow found."""

import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from made_up import swinging_states

from so_bench.fit.tracks import make_tracks
from so_bench.model.parameters import load_model
from so_bench.model.score import Score
from so_bench.model.shadow import Shadow
from so_bench.recording.case import Case
from so_bench.recording.recording import Recording
from so_bench.replay import divergences, replay_case
from so_bench.rig.load import load_rig
from so_bench.state import Settings

ARM, PENDULUM = load_rig("so101"), load_rig("pendulum")
MODEL = load_model("sts3215-7v4").model_copy(update={"law": "firmware"})


def case_of(rig, states):
    return Case(
        Recording.from_states(states, rig.joint_names, "made up", Path("made up")), rig, MODEL
    )


@pytest.fixture(scope="module")
def eventful():
    """States with all that can happen to a run, the case of them, and a live shadow's results."""
    states = swinging_states(ARM, 300)
    for state in states[50:60]:
        state.contact[1] = True
    for state in states[58:64]:
        state.valid[2], state.position[2] = False, np.nan
    for state in states[90:95]:
        state.torque_enabled[5], state.writes = False, ()
    for state in states[100:110]:  # a write for each joint, out of their order
        (write,) = state.writes
        goals = zip(write.names, write.values, strict=True)
        state.writes = tuple(write._replace(names=(n,), values=(v,)) for n, v in goals)[::-1]
    for state in states[120:]:
        state.settings, state.supply_v = Settings.assumed(6, (8, 1, 32)), 6.5
    del states[200:207]
    shadow = Shadow(ARM, MODEL)
    return case_of(ARM, states), [shadow.step(state) for state in states]


def test_a_replay_equals_the_live_shadow(eventful):
    case, results = eventful
    replayed = list(divergences(case, Shadow(ARM, MODEL)))
    for name in ("shadow_position", "shadow_current", "scored", "band_rad", "short_horizon_error"):
        ours, live = ([getattr(each, name) for each in run] for run in (replayed, results))
        assert np.array_equal(ours, live, equal_nan=True)


def test_a_replay_scores_as_the_live_shadow_does(eventful):
    case, results = eventful
    score = Score(ARM)
    for result in results:
        score.add(result)
    live, replayed = score.figures(), replay_case(case, band=True).figures
    assert replayed["tool_tip_mae_mm"] == pytest.approx(live["tool_tip_mae_mm"], rel=1e-12)
    for name, figures in live["joints"].items():
        assert replayed["joints"][name] == pytest.approx(figures, rel=1e-12)


def test_the_fitter_counts_the_samples_that_the_shadow_scores(eventful):
    case, results = eventful
    tracks = make_tracks(case, "firmware", np.ones(len(results), dtype=bool))
    counted = np.column_stack([track.weight > 0 for track in tracks])
    assert np.array_equal(counted, [result.scored for result in results])


def test_writes_one_by_one_act_as_one_write_to_all(eventful):
    case, results = eventful
    whole = swinging_states(ARM, 110)[100:]
    states = list(case.recording.states())[:110]
    states[100:] = [replace(a, writes=b.writes) for a, b in zip(states[100:], whole, strict=True)]
    shadow = Shadow(ARM, MODEL)
    last = [shadow.step(state) for state in states][-1]
    assert np.array_equal(last.shadow_position, results[109].shadow_position)


def test_a_replays_memory_grows_more_slowly_than_its_recording():
    peaks, sizes = [], []
    for samples in (1100, 4400):
        case = case_of(PENDULUM, swinging_states(PENDULUM, samples))
        columns = (*vars(case.recording).values(), *case.recording.commands)
        sizes.append(sum(each.nbytes for each in columns if isinstance(each, np.ndarray)))
        tracemalloc.start()
        replay_case(case, band=True)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert 0 < peaks[1] - peaks[0] < (sizes[1] - sizes[0]) / 2
