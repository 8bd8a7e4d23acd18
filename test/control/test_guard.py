import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from so_bench.bus import registers as reg
from so_bench.control.guard import MAX_COMMAND_AGE_S, Guard, RefusedError
from so_bench.control.survey import take_survey
from so_bench.rig.joint_map import RAD_PER_COUNT
from so_bench.rig.load import load_rig
from so_bench.virtual.simulated import simulated_bus

pytestmark = pytest.mark.guard

ARM = load_rig("so101")
EVERY = np.ones(6, dtype=bool)
STEP_RAD = 3 * 0.01


def guarded(*faults, engage=True):
    bench = simulated_bus(ARM, faults)
    guard = Guard(bench.bus, ARM, take_survey(bench.bus, ARM), 0.01)
    if engage:
        guard.engage()
    return bench, guard


def on_the_wire(bench, guard):
    bench.sleep(0.002)
    return guard.joint_map.to_radians(bench.servos.register(reg.GOAL_POSITION))


@pytest.fixture(scope="module")
def shared():
    return guarded()


angles = st.lists(st.floats(-1e6, 1e6), min_size=6, max_size=6).map(np.array)
poses = st.lists(st.floats(-3, 3), min_size=6, max_size=6).map(np.array)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(st.tuples(angles, poses), min_size=1, max_size=8))
def test_whatever_is_asked_or_measured_the_wire_stays_in_limits_and_under_speed(shared, ticks):
    bench, guard = shared
    for goal, measured in ticks:
        before = on_the_wire(bench, guard)
        guard.observe(measured, EVERY, EVERY)
        guard.move(goal)
        after = on_the_wire(bench, guard)
        assert after == pytest.approx(guard.goal)
        assert (after >= guard.lower).all()
        assert (after <= guard.upper).all()
        assert (np.abs(after - before) <= STEP_RAD + RAD_PER_COUNT).all()


@settings(derandomize=True, max_examples=30, deadline=None, database=None)
@given(angles, st.integers(0, 5), st.sampled_from([math.nan, math.inf, -math.inf]))
def test_a_goal_that_is_not_finite_is_refused_whole(shared, goal, joint, poison):
    _, guard = shared
    guard.take_writes()
    goal[joint] = poison
    with pytest.raises(RefusedError, match="not finite"):
        guard.move(goal)
    assert guard.take_writes() == []


@pytest.mark.parametrize(("p", "lead_deg"), [(16, 38.8), (32, 28.0)])
def test_the_goal_never_runs_far_ahead_of_a_blocked_joint(p, lead_deg):
    bench, guard = guarded(f"gain,p={p}")
    for _ in range(100):
        guard.move(guard.measured + np.eye(6)[0])
    lead = on_the_wire(bench, guard) - guard.measured
    assert np.degrees(lead[0]) == pytest.approx(lead_deg, abs=0.1)


def test_a_goal_beyond_a_limit_is_flagged(shared):
    _, guard = shared
    guard.move(guard.upper + np.eye(6)[2] * 1e-6)
    assert guard.bounded.tolist() == [False, False, True, False, False, False]


@pytest.mark.parametrize(
    ("names", "values", "age_s", "message"),
    [
        (["elbow"], [0.1], 0, "unknown joint 'elbow'"),
        ([], [], 0, "no joint twice"),
        (["gripper", "gripper"], [0, 0], 0, "no joint twice"),
        (["gripper"], [0, 0], 0, "one position per name"),
        (["gripper"], [math.nan], 0, "finite"),
        (["gripper"], [45.0], 0, "radians, not degrees"),
        (["gripper"], [0.1], MAX_COMMAND_AGE_S + 1e-6, "old"),
    ],
)
def test_a_bad_command_is_refused(shared, names, values, age_s, message):
    with pytest.raises(RefusedError, match=message):
        shared[1].admit(names, np.array(values), age_s)


def test_a_command_at_the_limit_of_its_age_is_admitted(shared):
    joints = shared[1].admit(["gripper", "elbow_flex"], np.zeros(2), MAX_COMMAND_AGE_S)
    assert joints.tolist() == [5, 2]


def test_no_goal_is_written_before_torque_is_taken_or_after_it_is_given_up():
    bench, guard = guarded(engage=False)
    with pytest.raises(RefusedError, match="enable torque first"):
        guard.move(guard.goal)
    guard.engage()
    assert guard.torque_off() == []
    with pytest.raises(RefusedError, match="enable torque first"):
        guard.move(guard.goal)
    guard.relieve(EVERY)
    bench.sleep(0.01)
    assert not any(bench.servos.register(reg.TORQUE_ENABLE))


@pytest.mark.parametrize("reading", ["hold", "swing"])
def test_taking_torque_moves_nothing(reading):
    bench, guard = guarded(f"disputed,torque_on={reading}", engage=False)
    before = bench.servos.position_rad.copy()
    guard.engage()
    bench.sleep(0.5)
    assert all(bench.servos.register(reg.TORQUE_ENABLE))
    assert np.degrees(np.abs(bench.servos.position_rad - before)).max() < 0.7


def test_an_arm_found_holding_keeps_its_goals_and_does_not_sag_further():
    bench, guard = guarded("torque_on", engage=False)
    goals = bench.servos.register(reg.GOAL_POSITION)
    guard.engage()
    assert bench.servos.register(reg.GOAL_POSITION) == goals


def test_torque_off_reaches_the_servos_behind_a_faulted_and_a_silent_one():
    bench, guard = guarded()
    bench.inject("overload,joint=shoulder_lift")
    bench.inject("silent,joint=elbow_flex")
    assert guard.torque_off() == ["elbow_flex"]
    assert bench.servos.register(reg.TORQUE_ENABLE) == [0, 0, 1, 0, 0, 0]
    assert guard.torque_enabled.tolist() == [False, False, True, False, False, False]


def test_a_servo_that_will_not_lock_or_take_torque_is_named(monkeypatch):
    bench, guard = guarded(engage=False)
    write = bench.bus.sync_write

    for deaf_to, message in (
        (reg.GOAL_POSITION, "accept its first goal"),
        (reg.TORQUE_ENABLE, "switch its torque on"),
    ):

        def lossy(register, values, deaf_to=deaf_to):
            write(register, {k: v for k, v in values.items() if k != 4 or register is not deaf_to})
            if deaf_to is reg.TORQUE_ENABLE:
                write(deaf_to, {4: 0})

        monkeypatch.setattr(bench.bus, "sync_write", lossy)
        with pytest.raises(RefusedError, match=f"wrist_flex did not {message}"):
            guard.engage()
    bench.inject("silent,joint=gripper")
    with pytest.raises(RefusedError, match=r"gripper did not confirm .* locked"):
        guard.engage()


def test_settings_are_volatile_even_if_lerobot_left_the_eeprom_unlocked():
    bench, guard = guarded("register,name=lock,value=0", engage=False)
    assert guard.change_settings(guard.settings._replace(p=(8,) * 6)) == []
    assert bench.servos.register(reg.P_GAIN) == [8] * 6
    bench.inject("brownout")
    bench.sleep(1)
    assert bench.servos.register(reg.P_GAIN) == [16] * 6
    assert guard.audit() == list(ARM.joint_names)
    assert guard.settings.p == (16,) * 6
    assert guard.audit() == []


@pytest.mark.parametrize("change", [{"dead_band": 5}, {"p": 0}, {"p": 255}, {"torque_limit": 1001}])
def test_a_setting_that_is_not_listed_is_denied(shared, change):
    _, guard = shared
    guard.take_writes()
    with pytest.raises(RefusedError, match="may not be set"):
        guard.change_settings(guard.settings._replace(**{k: (v,) * 6 for k, v in change.items()}))
    assert guard.take_writes() == []


def test_a_setting_that_the_servo_ignores_is_reported_and_not_believed():
    _, guard = guarded("disputed,factory_writes=ignored")
    wanted = guard.settings._replace(max_acceleration=(100, *guard.settings.max_acceleration[1:]))
    assert guard.change_settings(wanted) == [
        "shoulder_pan did not accept the new value of max_acceleration"
    ]
    assert guard.settings.max_acceleration[0] == 254


@pytest.mark.parametrize(
    ("asked", "most", "held", "ramp"), [(254, 100, 100, 100), (0, 100, 0, 100), (80, 100, 80, 80)]
)
def test_acceleration_is_written_after_its_cap_and_never_above_it(asked, most, held, ramp):
    bench, guard = guarded("register,name=max_acceleration,value=50", engage=False)
    own = guard.settings
    wanted = own._replace(acceleration=(asked,) * 6, max_acceleration=(most,) * 6)
    assert guard.change_settings(wanted) == []
    assert [write.address for write in guard.take_writes()] == [55, 85, 41]
    assert (guard.settings.acceleration, guard.audit()) == ((held,) * 6, [])
    assert [servo.ramp for servo in bench.servos] == [ramp] * 6
    assert (guard.change_settings(wanted), guard.take_writes()) == ([], [])
    assert guard.change_settings(own) == []
    assert [servo.ramp for servo in bench.servos] == [50] * 6


@pytest.mark.parametrize("side", [1, -1])
def test_a_limp_joint_turned_across_the_seam_gets_no_torque(side):
    bench, guard = guarded(f"zero_offset,deg={40 * side}", engage=False)
    bench.servos.mechanics.plant.place(np.array([4]), np.radians([150.0 * side]))
    bench.sleep(0.1)
    with pytest.raises(RefusedError, match=r"^wrist_roll was turned across .* power-cycle"):
        guard.engage()
    assert not any(bench.servos.register(reg.TORQUE_ENABLE))
    assert bench.servos.register(reg.PHASE) == [12] * 6

    bench.inject("brownout")
    bench.sleep(1)
    guard.engage()
    bench.sleep(0.5)
    assert np.degrees(bench.servos.position_rad[4]) == pytest.approx(150 * side, abs=1)


def test_a_ram_setting_needs_no_lock_and_the_lock_can_be_put_back():
    bench, guard = guarded()
    guard.take_writes()
    guard.change_settings(guard.settings._replace(torque_limit=(300,) * 6))
    assert [write.address for write in guard.take_writes()] == [reg.TORQUE_LIMIT.address]
    guard.put_back_lock([0, 1, 0, 1, 0, 1])
    assert bench.servos.register(reg.LOCK) == [0, 1, 0, 1, 0, 1]


def test_a_joint_that_has_been_silent_gets_no_goal():
    _, guard = guarded()
    guard.observe(guard.measured, EVERY, np.arange(6) != 2)
    guard.move(guard.goal)
    assert "elbow_flex" not in guard.take_writes()[-1].names


def test_a_new_zero_changes_the_angles_and_not_the_counts():
    bench, guard = guarded()
    counts, angles_before = bench.servos.register(reg.GOAL_POSITION), guard.goal
    zeros = tuple(zero + 100 for zero in guard.joint_map.zero_count)
    guard.rezero(guard.joint_map.model_copy(update={"zero_count": zeros}))
    guard.move(guard.goal)
    bench.sleep(0.01)
    assert bench.servos.register(reg.GOAL_POSITION) == counts
    assert guard.goal == pytest.approx(angles_before - 100 * RAD_PER_COUNT)


def test_relief_sets_the_chosen_goals_where_the_joints_are():
    bench, guard = guarded("blocked,joint=all")
    start = guard.goal
    guard.move(start + STEP_RAD)
    guard.relieve(np.arange(6) == 0)
    assert on_the_wire(bench, guard)[[0, 4]] - start[[0, 4]] == pytest.approx(
        [0, STEP_RAD], abs=3 * RAD_PER_COUNT
    )


def test_with_no_joint_to_relieve_or_to_trust_the_wire_stays_quiet():
    bench, guard = guarded()
    before_ns = bench.bus.last_request_ns
    guard.relieve(~EVERY)
    guard.observe(guard.measured, EVERY, trusted=~EVERY)
    guard.move(guard.goal)
    assert bench.bus.last_request_ns == before_ns


def dropping_phase_writes(bench, value):
    write = bench.bus.sync_write
    bench.bus.sync_write = lambda register, values: (
        None if register is reg.PHASE and value in values.values() else write(register, values)
    )


def test_servos_that_do_not_show_their_turns_are_named_and_get_torque():
    bench, guard = guarded(engage=False)
    dropping_phase_writes(bench, 28)
    assert guard.engage() == list(ARM.joint_names)
    assert guard.is_engaged


def test_a_phase_that_is_not_put_back_keeps_the_torque_off():
    bench, guard = guarded(engage=False)
    dropping_phase_writes(bench, 12)
    with pytest.raises(RefusedError, match=r"did not accept its original Phase .*; power-cycle"):
        guard.engage()
    assert not any(bench.servos.register(reg.TORQUE_ENABLE))


def test_a_count_of_turns_that_cannot_be_read_keeps_the_torque_off():
    bench, guard = guarded(engage=False)
    read = bench.bus.read_register
    bench.bus.read_register = lambda ids, register: (
        {} if register is reg.PRESENT_POSITION else read(ids, register)
    )
    with pytest.raises(RefusedError, match="shoulder_pan gives no position"):
        guard.engage()
    assert not any(bench.servos.register(reg.TORQUE_ENABLE))
