"""Every branch of the code that decides which servo a probe moves, and what it writes to it."""

import dataclasses
import inspect

import pytest
from doctor_bench import Bench

from so_bench.bus import registers as reg
from so_bench.bus.servo_side.request_parser import Instruction
from so_bench.control.guard import RefusedError
from so_bench.doctor.probe import motion, protections, protocol
from so_bench.doctor.probe.choice import choose_servo
from so_bench.doctor.probe.run import run_probe
from so_bench.doctor.probe.shaft import STEP_COUNTS, Shaft
from so_bench.errors import BenchError
from so_bench.inspection.found_servo import read_servo


def shaft_on(bench):
    return Shaft(bench.port, read_servo(bench.simulated.bus, 1, None), lambda: False)


def lose_writes(bench, register):
    """From now on, no write to that register reaches the servo."""
    write = bench.port.write
    lost = bytes((Instruction.SYNC_WRITE, register.address))
    bench.port.write = lambda data: None if data[4:6] == lost else write(data)


@pytest.fixture
def bench():
    return Bench("pendulum")


@pytest.fixture
def shaft(bench):
    return shaft_on(bench)


@pytest.mark.parametrize(
    ("register", "value"),
    [
        (reg.ID, 1),
        (reg.HOMING_OFFSET, 0),
        (reg.TORQUE_ENABLE, 128),
        (reg.GOAL_POSITION, 2048),
        (reg.LOCK, 0),
        (reg.TORQUE_LIMIT, 401),
        (reg.P_GAIN, 0),
        (reg.P_GAIN, 17),
        (reg.MAX_VOLTAGE, 81),
    ],
)
def test_whatever_is_not_listed_is_denied(bench, shaft, register, value):
    with pytest.raises(RefusedError, match="may not set"):
        shaft.guard.set(register, value)
    assert bench.writes == []


def test_a_setting_is_written_behind_the_lock_and_may_go_back_to_what_it_was(bench, shaft):
    for value in (400, 1000):
        shaft.guard.set(reg.TORQUE_LIMIT, value)
        assert bench.writes[-2:] == [(1, reg.LOCK.address, 1), (1, reg.TORQUE_LIMIT.address, value)]


def test_torque_is_not_taken_with_a_far_goal_left_in_the_servo(bench, shaft):
    with pytest.raises(RefusedError, match="stale goal"):
        shaft.guard.torque_on_without_goal()
    assert bench.writes == []


@pytest.mark.parametrize(
    ("lost", "action", "complaint"),
    [
        (reg.P_GAIN, lambda shaft: shaft.guard.set(reg.P_GAIN, 8), "did not take p_gain"),
        (reg.GOAL_POSITION, lambda shaft: shaft.guard.aim(shaft.away), "did not take its goal"),
        (reg.TORQUE_ENABLE, lambda shaft: shaft.guard.release(), "torque is off"),
    ],
)
def test_a_write_that_does_not_arrive_ends_the_probe(bench, shaft, lost, action, complaint):
    shaft.engage()
    lose_writes(bench, lost)
    with pytest.raises(RefusedError, match=complaint):
        action(shaft)


def test_torque_without_a_goal_is_read_back(bench, shaft):
    shaft.engage()
    shaft.guard.release()
    shaft.guard.torque_on_without_goal()
    assert bench.servos[0][reg.TORQUE_ENABLE] == 1
    shaft.guard.release()
    lose_writes(bench, reg.TORQUE_ENABLE)
    with pytest.raises(RefusedError, match="did not take torque"):
        shaft.guard.torque_on_without_goal()


def test_silence_is_told_from_an_ignored_write(bench, shaft):
    def fall_silent(request):
        if request.parameters[:1] == bytes([reg.P_GAIN.address]):
            bench.simulated.inject("silent")

    bench.on_request = fall_silent
    with pytest.raises(RefusedError, match="stopped answering"):
        shaft.guard.try_setting(reg.P_GAIN, 8)


@pytest.mark.parametrize(
    ("lost", "left"),
    [
        (reg.TORQUE_ENABLE, ["torque_enable", "torque_limit"]),
        (reg.LOCK, ["lock", "torque_limit"]),
        (reg.TORQUE_LIMIT, ["torque_limit"]),
    ],
)
def test_the_low_duty_limit_stays_unless_the_servo_is_limp_and_locked(bench, shaft, lost, left):
    shaft.step_to(shaft.home)
    bench.servos[0].table[reg.LOCK.address] = 0  # as after a brown-out
    lose_writes(bench, lost)
    assert shaft.guard.put_back() == left
    assert bench.servos[0][reg.TORQUE_LIMIT] == 300


def test_everything_is_put_back_after_a_step_with_other_settings(bench, shaft):
    memory = bench.memory()
    shaft.prepare()
    with shaft.settings({reg.P_GAIN: 8, reg.MAX_ACCELERATION: 20}):
        shaft.aim_without_duty(shaft.away, wait_s=0)
        assert bench.servos[0][reg.TORQUE_LIMIT] == 0
        shaft.allow_duty(200, 0.01)
        assert bench.servos[0][reg.GOAL_POSITION] == shaft.away
    assert (bench.servos[0][reg.P_GAIN], bench.servos[0][reg.TORQUE_ENABLE]) == (16, 0)
    assert shaft.guard.put_back() == []
    assert bench.memory() == memory


@pytest.mark.parametrize(("below", "above", "step"), [(0, 120, 120), (120, 0, -120), (119, 119, 0)])
def test_the_step_goes_where_the_servos_limits_leave_room(bench, below, above, step):
    home = read_servo(bench.simulated.bus, 1, None).reading.position
    servo = bench.servos[0]
    servo.store({reg.MIN_POSITION: home - below, reg.MAX_POSITION: home + above})
    if step:
        assert shaft_on(bench).away == home + step
    else:
        with pytest.raises(BenchError, match=f"no room for a step of {STEP_COUNTS}"):
            shaft_on(bench)
    assert bench.writes == []


def test_a_servo_that_fell_silent_before_the_start_is_not_moved(bench):
    servo = read_servo(bench.simulated.bus, 1, None)
    bench.simulated.inject("silent")
    with pytest.raises(BenchError, match="nothing was moved"):
        Shaft(bench.port, servo, lambda: False)


def test_sampling_ends_the_probe_at_a_signal_or_at_silence(bench, shaft):
    with pytest.raises(BenchError, match="interrupted"):
        Shaft(bench.port, shaft.servo, lambda: True).sample()
    bench.simulated.inject("silent")
    with pytest.raises(BenchError, match="stopped answering"):
        shaft.sample()


@pytest.mark.parametrize(
    ("change", "complaint"), [({"position": 0}, "moved further"), ({"temperature": 99}, "99 °C")]
)
def test_three_alarming_samples_in_a_row_end_the_probe(shaft, change, complaint, monkeypatch):
    alarming = shaft.sample()._replace(**change)
    monkeypatch.setattr("so_bench.doctor.probe.shaft.Sample", lambda *_: alarming)
    shaft.sample(), shaft.sample()
    with pytest.raises(BenchError, match=complaint):
        shaft.sample()


@pytest.mark.parametrize("fault", [None, "unplug"])
def test_a_probe_puts_its_settings_back_or_says_that_it_could_not(bench, fault, monkeypatch):
    def experiment(*_):
        if fault:
            bench.simulated.inject(fault)
            bench.simulated.sleep(0.01)
            bench.simulated.bus.ping(1)
        return ()

    for module in (motion, protections, protocol):
        for name, value in vars(module).items():
            if inspect.isgeneratorfunction(value):
                monkeypatch.setattr(module, name, experiment)
    memory, found = bench.memory(), bench.examine()
    probe = run_probe(bench.port, found, choose_servo(found))
    assert (1, reg.TORQUE_LIMIT.address, 300) in bench.writes
    assert (bench.memory() == memory) == (probe.not_restored == []) == (fault is None)
    assert (probe.stopped_by is None) == (fault is None)


@pytest.fixture(scope="module")
def arm():
    return Bench("so101").examine()


def test_only_an_unloaded_joint_of_an_arm_is_chosen(arm):
    assert choose_servo(arm, "gripper").servo_id == 6
    for joint, reason in [("", "assembled"), ("elbow_flex", "assembled"), ("griper", "gripper")]:
        with pytest.raises(BenchError, match=reason):
            choose_servo(arm, joint)
    for change, reason in [
        ({"servos": []}, "are fixed"),
        ({"servos": arm.servos[:5]}, "does not answer"),
        ({"rig": None}, "several servos"),
    ]:
        with pytest.raises(BenchError, match=reason):
            choose_servo(dataclasses.replace(arm, **change), "gripper")


@pytest.mark.parametrize(
    ("fault", "reason"), [("torque_on", "torque on"), ("overload", "overload")]
)
def test_a_lone_servo_that_holds_or_has_a_fault_is_not_chosen(fault, reason):
    with pytest.raises(BenchError, match=reason):
        choose_servo(Bench("pendulum", fault).examine())
