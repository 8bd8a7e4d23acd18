"""Each estimator on a signal whose answer is known in closed form."""

import math

import numpy as np
import pytest
from made_traces import MOTOR, commanded, duty_for, trace

from so_bench.measure.backlash import BACKLASH, DEAD_BAND
from so_bench.measure.frequency import FREQUENCY
from so_bench.measure.heating import HEATING
from so_bench.measure.step import STEP
from so_bench.measure.torque import FRICTION, INERTIA, STIFFNESS


def read(method, made):
    return {q.name: q for q in method.apply({"joint": [made]}).quantities}


def stepped(response, rate_hz=100):
    """One step of 10° at 1 s, and back at 2 s."""
    motion, time_s, goal = commanded(rate_hz, kind="steps", levels_deg=[0, 10], dwell_s=1)
    up, down = (response((time_s - at_s - 1 / rate_hz).clip(0)) for at_s in (1, 2))
    return trace(motion, time_s, goal, math.radians(10) * (up - down))


def test_a_delayed_first_order_step():
    found = read(STEP, stepped(lambda t: 0.95 * -np.expm1(-(t - 0.03).clip(0) / 0.06)))
    assert found["step_delay_ms"].value == pytest.approx(30 + 60 * math.log(10 / 9), abs=1)
    assert found["step_rise_ms"].value == pytest.approx(60 * math.log(9), abs=1)
    assert found["step_overshoot_pct"].value == pytest.approx(0, abs=0.1)
    assert found["step_final_error_deg"].value == pytest.approx((0.5 + 0) / 2, abs=0.01)


def test_a_second_order_step_overshoots_by_its_damping():
    decay, ringing = 10.0, 20.0

    def response(t):
        return 1 - np.exp(-decay * t) * (np.cos(ringing * t) + np.sin(ringing * t) / 2)

    overshoot = read(STEP, stepped(response))["step_overshoot_pct"].value
    assert overshoot == pytest.approx(100 * math.exp(-math.pi * decay / ringing), abs=0.3)


@pytest.mark.parametrize(
    ("response", "rate_hz", "reason"),
    [
        (lambda t: 0 * t, 100, "less than half"),
        (lambda t: np.sign(t) - 0.3 * np.sin(30 * t), 100, "not settled"),
        (lambda t: -np.expm1(-t / 0.05), 10, "raise --rate"),
    ],
)
def test_a_step_that_shows_nothing_has_no_figures(response, rate_hz, reason):
    for each in read(STEP, stepped(response, rate_hz)).values():
        assert each.value is None
        assert reason in each.note


def lagging(corner_hz, **chirp):
    motion, time_s, goal = commanded(1000, kind="chirp", amplitude_deg=4, duration_s=60, **chirp)
    position, share = [0.0], 1 - math.exp(-math.tau * corner_hz / 1000)
    for mean_goal in (goal[1:] + goal[:-1]) / 2:
        position.append(position[-1] + share * (mean_goal - position[-1]))
    return trace(motion, time_s[::10], goal[::10], np.array(position[::10]))


def test_a_first_order_lag_has_its_corner_as_bandwidth():
    found = read(FREQUENCY, lagging(2, start_hz=0.1, end_hz=8))
    assert found["bandwidth_hz"].value == pytest.approx(2, rel=0.02)
    assert found["phase_lag_1hz_deg"].value == pytest.approx(math.degrees(math.atan(0.5)), abs=1)


def test_a_bandwidth_beyond_the_chirp_is_not_guessed():
    found = read(FREQUENCY, lagging(20, start_hz=2, end_hz=5))
    assert found["bandwidth_hz"].value is found["phase_lag_1hz_deg"].value is None
    assert "less than 3 dB up to 4." in found["bandwidth_hz"].note


def test_friction_is_told_from_gravity_and_back_emf_each_way():
    motion, time_s, goal = commanded(kind="passes", speeds_rad_s=[0.1, 2], amplitude_deg=40)
    speed, gravity_nm = np.gradient(goal, time_s), -0.2 - 0.3 * np.sin(goal)
    friction_nm = np.where(speed > 0, 0.08, -0.06) + 0.03 * speed
    duty = duty_for(friction_nm - gravity_nm, speed)
    found = read(FRICTION, trace(motion, time_s, goal, goal, duty=duty, gravity_nm=gravity_nm))
    assert found["friction_0p1_up_nm"].value == pytest.approx(0.083, abs=0.001)
    assert found["friction_2_down_nm"].value == pytest.approx(0.12, abs=0.002)
    assert found["friction_2_nm"].value == pytest.approx(0.13, abs=0.002)
    assert found["friction_1_nm"].value is None
    assert "not among the sweep's speeds" in found["friction_1_nm"].note


@pytest.mark.parametrize(
    "keys",
    [
        {"kind": "passes", "speeds_rad_s": [0.3], "amplitude_deg": 60, "pass_s": 10},
        {"kind": "raise_lower", "speed_deg_s": 20, "amplitude_deg": 80},
    ],
)
def test_stiffness_is_free_of_friction_that_grows_with_load(keys):
    motion, time_s, position = commanded(**keys)
    gravity_nm = -0.5 * np.sin(position)
    motor_nm = np.sign(np.gradient(position)) * (0.06 + 0.25 * np.abs(gravity_nm)) - gravity_nm
    signals = {"duty": motor_nm / 3, "gravity_nm": gravity_nm}
    made = trace(motion, time_s, position + motor_nm / 9, position, **signals)
    assert read(STIFFNESS, made)["stiffness_nm_rad"].value == pytest.approx(9, rel=0.005)


def test_inertia_is_the_rotors_without_the_links():
    motion, time_s, goal = commanded(
        kind="chirp", amplitude_deg=12, start_hz=1, end_hz=2, duration_s=6
    )
    speed = np.gradient(goal, time_s)
    torque_nm = (0.03 + 0.005) * np.gradient(speed, time_s) + 0.06 * np.sign(speed) + 0.03 * speed
    made = trace(motion, time_s, goal, goal, duty=duty_for(torque_nm, speed))
    assert MOTOR.armature != pytest.approx(0.03, rel=0.2)
    assert read(INERTIA, made)["reflected_inertia_kg_m2"].value == pytest.approx(0.03, rel=0.02)


def test_a_dead_band_is_told_from_lag_and_sag():
    motion, time_s, goal = commanded(kind="passes", speeds_rad_s=[0.1, 0.3], amplitude_deg=8)
    speed = np.gradient(goal, time_s)
    position = 0.9 * (goal - math.radians(0.4) * np.sign(speed) - 0.06 * speed)
    found = read(DEAD_BAND, trace(motion, time_s, goal, position))
    assert found["dead_band_deg"].value == pytest.approx(0.8, abs=0.01)


@pytest.mark.parametrize(
    ("method", "reason"),
    [(BACKLASH, "balance point"), (STIFFNESS, "load changes by only"), (INERTIA, "accelerated")],
)
def test_a_joint_that_is_not_stirred_enough_has_no_figure(method, reason):
    motion, time_s, goal = commanded(kind="passes", speeds_rad_s=[0.1, 0.3], amplitude_deg=8)
    (found,) = read(method, trace(motion, time_s, goal, goal)).values()
    assert found.value is None
    assert reason in found.note


def test_a_link_that_rattles_has_no_backlash_figure():
    motion, time_s, goal = commanded(kind="passes", speeds_rad_s=[0.1, 0.2], amplitude_deg=8)
    gravity_nm = -0.5 * np.sin(goal)
    duty = duty_for(-gravity_nm, np.gradient(goal, time_s))
    position = goal + math.radians(1) * np.sin(15 * time_s)
    made = trace(motion, time_s, goal, position, duty=duty, gravity_nm=gravity_nm)
    found = read(BACKLASH, made)["backlash_deg"]
    assert found.value is None
    assert "rattles" in found.note


@pytest.mark.parametrize("rate_c_min", [0.3, 1.1, 2.7, 8])
@pytest.mark.parametrize("start_c", [30.0, 30.3, 30.6])
def test_heating_is_within_what_it_says_of_whole_degrees(rate_c_min, start_c):
    motion, time_s, goal = commanded(20, kind="hold", duration_s=60)
    register = np.round(start_c + rate_c_min * time_s / 60)
    register[[3, 700, -2]] = 150  # as real servos glitch
    found = read(HEATING, trace(motion, time_s, goal, goal, temperature=register))
    assert found["heating_rise_c"].value == pytest.approx(rate_c_min, abs=1)
    assert found["heating_rate_c_min"].value == pytest.approx(rate_c_min, abs=1.5)
    assert "±1.5 °C/min" in found["heating_rate_c_min"].note
