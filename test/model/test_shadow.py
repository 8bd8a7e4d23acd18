from dataclasses import replace

import numpy as np
import pytest
from made_up import swinging_states

from so_bench.model.parameters import load_model
from so_bench.model.score import Score, combine
from so_bench.model.shadow import Shadow
from so_bench.rig.load import load_rig
from so_bench.state import Settings

ARM, PENDULUM = load_rig("so101"), load_rig("pendulum")
MODEL = load_model("sts3215-7v4")


def shadowed(states, field="shadow_position", rig=ARM):
    shadow = Shadow(rig, MODEL)
    results = [shadow.step(state) for state in states]
    return np.array([getattr(result, field) for result in results]) if field else results


def test_scrambled_positions_between_reseeds_leave_the_free_running_shadow_unchanged():
    states = swinging_states(ARM)
    for state in states[80:90]:
        state.contact[1] = True
    random = np.random.default_rng(0)
    scrambled = [
        state
        if reseeded.any()
        else replace(state, position=random.normal(size=6), velocity=random.normal(size=6))
        for state, reseeded in zip(states, shadowed(states, "reseeded"), strict=True)
    ]
    assert sum(a is not b for a, b in zip(states, scrambled, strict=True)) == 188
    assert np.array_equal(shadowed(states), shadowed(scrambled))
    assert np.ptp(shadowed(states), axis=0).min() > 0.4


def test_the_error_is_real_minus_shadow():
    states = swinging_states(ARM, 20)
    for state, result in zip(states, shadowed(states, None), strict=True):
        assert np.array_equal(result.error, state.position - result.shadow_position)
        assert np.array_equal(result.load_error, state.load - result.shadow_load)


def test_the_tool_tip_error_is_the_chord_of_a_pendulums_error():
    results = shadowed(swinging_states(PENDULUM), None, PENDULUM)
    chords_m = [2 * 0.1 * abs(np.sin(result.error[0] / 2)) for result in results]
    assert [np.linalg.norm(result.tool_tip_offset) for result in results] == pytest.approx(chords_m)
    assert max(chords_m) > 0.001


def test_the_short_horizon_forgets_an_old_offset_that_the_free_run_keeps():
    states = swinging_states(PENDULUM)
    for state in states:
        state.torque_enabled[:], state.writes = False, ()
        state.position[:] = 0.05 if state.tick > 50 else 0.0  # friction holds it at either
    results = shadowed(states, None, PENDULUM)
    assert results[51].short_horizon_error == pytest.approx(0.05, abs=1e-4)
    assert results[-1].short_horizon_error == pytest.approx(0, abs=1e-4)
    assert results[-1].error == pytest.approx(0.05, abs=1e-4)
    assert max(result.horizon_s for result in results) == pytest.approx(0.1)
    assert all(result.scored[0] for result in results[1:])


def test_a_goal_acts_from_its_own_time_and_not_the_ticks():
    early, late = swinging_states(ARM), swinging_states(ARM)
    for state in early:
        state.writes = tuple(w._replace(time_ns=w.time_ns - 5_000_000) for w in state.writes)
    pan_early, pan_late = shadowed(early)[:, 0], shadowed(late)[:, 0]
    lead_s = (pan_early - pan_late)[70:90] / np.gradient(pan_late, 0.01)[70:90]
    assert lead_s == pytest.approx(0.005, rel=0.1)


def test_a_gap_is_flagged_and_reseeds():
    states = swinging_states(ARM, 40)
    results = shadowed(states[:20] + states[25:], None)
    assert [result.tick for result in results if result.gap] == [25]
    assert [event.kind for event in results[20].events] == ["gap", "reseed"]
    assert not results[20].scored.any()
    assert results[21].scored.all()


def test_a_lost_reading_is_nan_and_unscored_and_the_shadow_goes_on():
    whole, states = swinging_states(ARM, 40), swinging_states(ARM, 40)
    states[20].valid[2], states[20].position[2] = False, np.nan
    result = shadowed(states, None)[20]
    assert np.isnan(result.error).tolist() == (~result.scored).tolist() == [0, 0, 1, 0, 0, 0]
    assert np.isnan(result.tool_tip_offset).all()
    assert np.array_equal(shadowed(states), shadowed(whole))


@pytest.mark.parametrize(
    ("field", "value", "joint", "unscored"),
    [("contact", True, 2, 6), ("torque_enabled", False, 1, 6), ("contact", True, 5, 1)],
)
def test_an_arm_that_leans_or_is_limp_is_unscored_then_reseeded(field, value, joint, unscored):
    states = swinging_states(ARM, 40)
    for state in states[10:20]:
        getattr(state, field)[joint] = value
    results = shadowed(states, None)
    assert [(~result.scored).sum() for result in results[9:22]] == [0] + [unscored] * 11 + [0]
    assert [result.tick for result in results if result.events] == [0, 20]


@pytest.mark.parametrize(
    "change", [{"settings": Settings.assumed(6, (8, 0, 32))}, {"supply_v": 4.0}]
)
def test_the_shadow_follows_gain_and_supply(change):
    states = swinging_states(ARM)
    weaker = states[:100] + [replace(state, **change) for state in states[100:]]
    goals = np.array([state.goal for state in states])
    usual, changed = (np.abs(shadowed(each) - goals) for each in (states, weaker))
    assert np.array_equal(usual[:100], changed[:100])
    assert changed[120:].mean() > 1.3 * usual[120:].mean()


def test_mae_is_the_mean_over_joints_without_the_gripper_then_over_recordings():
    figures = []
    for error_deg, samples in ((1, 10), (3, 1000)):
        score = Score(ARM)
        result = shadowed(swinging_states(ARM, 2), None)[1]
        for _ in range(samples):
            score.add(replace(result, error=np.radians([-error_deg] * 5 + [50])))
        score.add(replace(result, error=np.ones(6), scored=np.zeros(6, dtype=bool)))
        figures.append(score.figures())
    assert combine(figures)["mae_deg"] == pytest.approx(2)
    assert combine(figures)["joints"]["gripper"]["mae_deg"] == pytest.approx(50)
    assert Score(ARM).figures()["mae_deg"] is None
