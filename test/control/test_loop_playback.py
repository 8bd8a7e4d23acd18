"""A sweep's rows and settings on their way to the servos."""

from dataclasses import replace

import numpy as np
import pytest
from simulated_run import WIGGLE, CoarseRun

from so_bench.bus import registers as reg
from so_bench.control.guard import RefusedError
from so_bench.control.playback import UNDERRUN_LIMIT_S
from so_bench.control.segments import Segment

pytestmark = pytest.mark.guard


def test_an_underrun_holds_is_an_event_and_loses_no_row():
    run = CoarseRun("pendulum", WIGGLE, send=False)
    early, *rest = run.segments[0].pieces(5)
    run.send([early])
    run.start().wait(1)
    assert run.kinds().count("underrun") == 1
    assert np.ptp(run.column("goal")[-13:]) == 0
    assert run.torque == [1]
    run.send(rest)
    ticks = run.to_end().column("sweep_tick")
    assert ticks[ticks >= 0].tolist() == list(range(20))


def test_a_sweep_that_stops_coming_parks():
    run = CoarseRun("pendulum", WIGGLE, send=False)
    run.send(list(run.segments[0].pieces(5))[:1])
    run.start().to_end(UNDERRUN_LIMIT_S + 5).assert_parked()
    assert run.machine.failure.kind == "underrun"


def play(run, *segments):
    for segment in segments:
        run.machine.add_segment(run.rig.joint_names, segment, segments[-1].end_tick)
    return run


def rows(first_tick, *degrees, label="0 steps", **keys):
    return Segment(first_tick, label, np.radians(degrees)[:, None], **keys)


def goals_played_deg(run):
    return np.degrees(run.column("goal")[run.column("sweep_tick") >= 0, 0])


@pytest.mark.parametrize(
    ("names", "segment", "reason"),
    [
        (["elbow"], rows(0, 1), "every joint, in the rig's order"),
        (["pendulum"], rows(0), "every joint, in the rig's order"),
        (["pendulum"], rows(0, np.nan), "finite"),
        (["pendulum"], rows(0, 1, overrides=[("elbow", "p", 8)]), "may not set 'p' of 'elbow'"),
        (["pendulum"], rows(0, 1, overrides=[("pendulum", "dead_band", 8)]), "may not set"),
    ],
)
def test_a_bad_segment_is_refused_and_not_kept(pendulum, names, segment, reason):
    run = pendulum(WIGGLE, send=False)
    with pytest.raises(RefusedError, match=reason):
        run.machine.add_segment(names, segment, 1)
    assert run.machine.playback.total_ticks is None


def test_a_run_that_follows_commands_takes_no_segment(pendulum):
    with pytest.raises(RefusedError, match="plays no sweep"):
        play(pendulum(), rows(0, 1))


def test_a_segment_that_comes_again_after_its_turn_is_not_played(pendulum):
    first, second = rows(0, 1, 2), rows(2, 3, 4)
    run = play(pendulum(WIGGLE, send=False), first, second).start()
    run.until(lambda state: state.sweep_tick == 2)
    play(run, rows(0, -1, -2), second).to_end()
    assert goals_played_deg(run) == pytest.approx([1, 2, 3, 4], abs=0.1)
    assert run.kinds().count("segment") == 1


def test_a_dropped_pendulum_gets_no_goal_and_is_caught_where_it_is(pendulum):
    lift, drop = rows(0, 5, 10, 15, 20, 20), rows(5, *[20] * 5, torque_enabled=False)
    run = play(pendulum(WIGGLE, send=False), lift, drop, rows(10, 0)).start().to_end()
    limp = [write for state in run.states if 5 <= state.sweep_tick < 10 for write in state.writes]
    assert [(write.address, write.values) for write in limp] == [(reg.TORQUE_ENABLE.address, (0,))]
    caught = next(state for state in run.states if state.phase == "catching")
    assert caught.goal == pytest.approx(caught.position, abs=0.05)
    assert run.machine.failure is None


def test_a_sweep_cannot_switch_an_arms_torque_off():
    run = CoarseRun("so101", WIGGLE, ["torque_on"], send=False)
    play(run, replace(run.segments[0], torque_enabled=False)).machine.activate()
    run.to_end()
    assert "may not switch an arm's torque off" in run.machine.failure.text
    assert run.written(reg.TORQUE_ENABLE) == [(1,) * 6]


def test_a_pause_to_cool_is_spent_limp_and_costs_no_row(pendulum):
    run = play(pendulum(WIGGLE, send=False), rows(0, 1, 2), rows(2, 3, cool_before_s=0.4))
    cooling = run.start().to_end().column("phase") == "cooling"
    assert cooling.sum() == 10
    assert not run.column("torque_enabled")[cooling].any()
    assert goals_played_deg(run) == pytest.approx([1, 2, 3], abs=0.1)


def test_a_sweep_that_cannot_let_go_to_cool_plays_no_further_row(pendulum):
    run = play(pendulum(WIGGLE, send=False), rows(0, 1, 2), rows(2, 3, cool_before_s=0.4))
    run.start().lose_writes(reg.TORQUE_ENABLE).to_end()
    assert "could not park to cool" in run.machine.failure.text
    assert goals_played_deg(run) == pytest.approx([1, 2], abs=0.1)


def test_a_sweep_is_not_played_at_the_wrong_gain(pendulum):
    run = pendulum(WIGGLE | {"settings": {"p": 24}}).lose_writes(reg.P_GAIN)
    run.start("parking").to_end().assert_parked()
    assert run.machine.failure.kind == "settings"
    assert not goals_played_deg(run).size


def test_a_read_only_acceleration_cap_is_tried_for_one_segment_and_the_sweep_goes_on(pendulum):
    cap = {"overrides": [("pendulum", "max_acceleration", 100)]}
    run = pendulum(WIGGLE, ["disputed,factory_writes=ignored"], send=False)
    play(run, rows(0, 1, **cap), rows(1, 2, **cap)).start().to_end()
    assert run.written(reg.MAX_ACCELERATION) == [(100,)] * 3  # one write, and its two retries
    assert run.machine.failure is None


TOUCH = {"label": "0 touch pendulum", "overrides": [("pendulum", "torque_limit", 100)]}


def test_a_touchs_goal_stays_just_ahead_of_what_it_touches(pendulum):
    run = pendulum(WIGGLE, ["blocked,deg=3"], send=False)
    play(run, rows(0, *range(20), **TOUCH)).start("touching").to_end()
    lead_deg = np.degrees(1.25 * 0.1 / (reg.DUTY_PER_RAD * run.states[0].settings.p[0]))
    assert goals_played_deg(run).max() == pytest.approx(3 + lead_deg, abs=0.3)


@pytest.mark.parametrize(("readings", "failure"), [(1, None), (2, "touch")])
def test_a_touch_ends_when_its_joint_gives_way_and_not_for_a_glitch(pendulum, readings, failure):
    run = play(pendulum(WIGGLE, send=False), rows(0, *[0] * 6, **TOUCH)).start("touching")
    slips = iter([-60] * readings)
    run.falsify(1, lambda reply: reply._replace(position=reply.position + next(slips, 0)))
    run.to_end().assert_parked()
    assert (run.machine.failure and run.machine.failure.kind) == failure
    assert len(goals_played_deg(run)) == (3 if failure else 6)
