from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_up import resting_state

from so_bench.bus.registers import Status
from so_bench.control.stops import Monitor, Reaction
from so_bench.recording.case import CaseMaker
from so_bench.recording.inputs import find_inputs
from so_bench.rig.load import load_rig
from so_bench.state import Settings

pytestmark = pytest.mark.guard

ARM, PENDULUM = load_rig("so101"), load_rig("pendulum")


def trips(changes, seconds=3.0, *, rig=ARM, joint=2, supply_v=12.0, p=16, when=lambda tick: True):
    """The first stops, and their time in s, if one joint's fields are changed as given."""
    monitor, healthy = Monitor(rig, supply_v), resting_state(rig, supply_v)
    healthy.settings = Settings.assumed(len(rig.joints), (p, 0, 32))
    sick = replace(healthy, **{name: getattr(healthy, name).copy() for name in changes})
    for name, value in changes.items():
        getattr(sick, name)[joint] = value
    for tick in range(round(100 * seconds)):
        if stops := monitor.check(replace(sick if when(tick) else healthy, time_ns=tick * 10**7)):
            return stops, tick / 100
    return None


@pytest.mark.parametrize(
    ("field", "fine", "too_much", "kind", "after_s", "reaction"),
    [
        ("valid", True, False, "silence", 0.5, Reaction.HOLD),
        ("goal", np.radians(10.7), np.radians(10.9), "stall", 1.75, Reaction.HOLD),
        ("current", 2.0, 2.01, "over_current", 1.9, Reaction.HOLD),
        ("status", 0, Status.ENCODER, "encoder_error", 0.3, Reaction.HOLD),
        ("temperature", 64, 65, "over_temperature", 0.5, Reaction.PARK),
        ("voltage", 9.7, 9.5, "under_voltage", 0.5, Reaction.PARK),
        ("voltage", 14.3, 14.5, "over_voltage", 0.3, Reaction.PARK),
        ("status", 0, Status.OVERLOAD, "overload", 0.3, Reaction.PARK),
        ("status", 0, Status.VOLTAGE, "servo_error", 0.3, Reaction.PARK),
    ],
)
def test_each_stop_trips_at_its_boundary(field, fine, too_much, kind, after_s, reaction):
    assert trips({field: fine}) is None
    (stop,), time_s = trips({field: too_much})
    assert (stop.kind, stop.reaction, stop.joints) == (kind, reaction, ("elbow_flex",))
    assert time_s == pytest.approx(after_s)


@pytest.mark.parametrize(
    ("supply_v", "p", "healthy_deg", "stalled_deg"),
    [(12, 16, 6, 12), (5, 16, 12, 17), (5, 8, 24, 34), (12, 32, 3, 6)],
)
def test_the_stall_limit_scales_with_gain_and_supply(supply_v, p, healthy_deg, stalled_deg):
    assert trips({"goal": np.radians(healthy_deg)}, supply_v=supply_v, p=p) is None
    assert trips({"goal": np.radians(stalled_deg)}, supply_v=supply_v, p=p)[0][0].kind == "stall"


def test_voltage_limits_follow_the_idle_voltage():
    assert trips({"voltage": 4.2}, supply_v=5) is None
    assert trips({"voltage": 3.9}, supply_v=5)[0][0].kind == "under_voltage"


@pytest.mark.parametrize("excuse", [{"velocity": 0.16}, {"torque_enabled": False}])
def test_a_joint_that_moves_or_is_limp_is_not_stalled(excuse):
    assert trips({"goal": 1.0, **excuse}) is None


def test_a_jaw_closed_on_an_object_is_no_fault_until_it_is_hot():
    grasp = {"goal": -1.0, "current": 2.5, "status": Status.OVERLOAD | Status.CURRENT}
    assert trips(grasp, joint=5) is None
    assert trips(grasp | {"temperature": 66}, joint=5)[0][0].kind == "over_temperature"


def test_a_stalled_pendulum_is_released():
    assert trips({"goal": 1.0}, rig=PENDULUM, joint=0)[0][0].reaction is Reaction.RELEASE


@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(st.sets(st.integers(0, 99)), st.floats(0, 25), st.integers(0, 255), st.integers(0, 255))
def test_glitches_that_never_come_twice_running_never_trip(ticks, volts, celsius, status):
    glitch = {"voltage": volts, "temperature": celsius, "status": status, "position": 3.0}
    assert trips(glitch, 2, when=lambda tick: tick % 2 and tick // 2 in ticks) is None


def test_glitches_do_not_hide_a_real_fault():
    assert trips({"temperature": 68}, when=lambda tick: tick % 5)[1] < 1


def test_one_sample_after_a_long_pause_does_not_trip():
    monitor, state = Monitor(ARM, 12), resting_state(ARM, 12)
    monitor.check(state)
    assert monitor.check(replace(state, time_ns=10**11, voltage=np.zeros(6))) == []


def test_reset_starts_every_timer_again():
    monitor, state = Monitor(ARM, 12), replace(resting_state(ARM, 12), voltage=np.zeros(6))
    stops = [monitor.check(replace(state, time_ns=tick * 10**8)) for tick in range(7)][-1]
    assert stops[0].text.startswith("each of shoulder_pan, shoulder_lift")
    monitor.reset()
    assert monitor.check(replace(state, time_ns=7 * 10**8)) == []


@pytest.mark.slow
def test_no_real_motion_trips_a_stop(data_dir):
    maker = CaseMaker("so101", supply_v=12)
    cases = [maker.make(r) for found in find_inputs([data_dir / "so101"]) for r in found.read()]
    assert len(cases) == 35
    for case in cases:
        monitor = Monitor(case.rig, 12)
        stops = [stop for state in case.recording.states() for stop in monitor.check(state)]
        assert stops[:1] == [], case.recording.name


def test_a_joint_stalls_as_the_firmware_would_have_it_after_one_peak_of_duty():
    def stops(later_duty, travel_rad):
        monitor, state = Monitor(ARM, 7.4), resting_state(ARM)
        for tick in range(190):
            state.time_ns = tick * 10**7
            state.load[1] = later_duty if tick else 0.81
            state.position[1] = state.goal[1] = travel_rad * (tick > 0)
            found = monitor.check(state)
        return [stop.kind for stop in found]

    assert stops(0.2, 0.076) == ["stall"]
    assert stops(0.19, 0.076) == stops(0.79, 0.077) == []


def test_a_servo_s_own_fault_is_named():
    assert "reports a voltage fault" in trips({"status": Status.VOLTAGE})[0][0].text


def test_a_timer_runs_until_its_condition_has_been_absent_for_as_long():
    from so_bench.control.stops import Timers

    timers, state = Timers(1, [0.2]), resting_state(PENDULUM)
    running = []
    for tick, holds in enumerate([True] * 4 + [False] * 2):
        timers.update(replace(state, time_ns=tick * 10**8), [[holds]])
        running.append(timers.is_running(0, 0))
    assert running == [False, True, True, True, True, False]
