"""Faults of the mechanism, the supply and the servos, and the firmware's protections."""

import numpy as np
import pytest
from virtual_bench import ELBOW, IDS, JAW, LIFT, PAN, ROLL, Bench, packet

from so_bench.bus import registers as reg
from so_bench.bus.registers import Status
from so_bench.errors import BenchError


def raised_to(*faults):
    bench = Bench("pendulum", *faults)
    bench.set(reg.GOAL_POSITION, 2017 + 1024)
    bench.sleep(1.5)
    return bench.degrees()


def stalled(*faults, duration_s):
    bench = Bench("pendulum", "blocked", *faults)
    bench.move_by(600, wait_s=duration_s)
    return bench


@pytest.mark.parametrize(
    "fault", ["friction,scale=3", "payload,kg=0.4", "supply,volts=5", "gain,p=16"]
)
def test_more_load_or_less_drive_falls_further_short(fault):
    assert raised_to(fault) < raised_to() - 0.5


def test_a_fault_is_timed_from_the_first_request_and_leaves_no_trace():
    bench = Bench("pendulum", "gain,p=4,at=1,for=1", "supply,volts=6,at=1,for=1")
    bench.sleep(5)
    seen = []
    for _ in range(3):
        seen.append((bench.get(reg.P_GAIN), bench.telemetry().voltage_v))
        bench.sleep(1.1)
    assert np.array(seen) == pytest.approx(np.array([(32, 7.4), (4, 6), (32, 7.4)]), abs=0.15)


def test_backlash_lets_the_link_flop_while_friction_holds_the_gear():
    def flop_deg(*faults):
        bench = Bench("pendulum", "released,deg=5", *faults)
        return 5 - bench.degrees()

    assert flop_deg() == pytest.approx(0.25, abs=0.1)
    assert flop_deg("backlash,deg=4") == pytest.approx(2, abs=0.4)


def test_a_released_pendulum_stops_off_centre():
    assert Bench("pendulum", "released").degrees() == pytest.approx(8, abs=0.5)
    bench = Bench("pendulum")
    bench.inject("released,deg=-90")
    assert bench.degrees() == pytest.approx(-90)
    bench.sleep(3)
    assert 0.5 < abs(bench.degrees()) < 17


def test_overload_leaves_a_fifth_of_the_duty_and_torque_on():
    bench = stalled(duration_s=2.0)
    assert (bench.telemetry().duty, bench.bus.ping(1)) == (1.0, 0)
    bench.sleep(0.4)
    assert bench.bus.read(1, 60, 2) == (Status.OVERLOAD, (1224).to_bytes(2, "little"))
    assert bench.get(reg.TORQUE_ENABLE) == 1


def test_a_heavy_load_that_keeps_moving_is_no_overload():
    bench = Bench("pendulum", "register,name=overload_threshold,value=25")
    bench.set(reg.GOAL_VELOCITY, 1000)
    bench.set(reg.MAX_POSITION, 0)
    bench.move_by(4000, wait_s=3.5)
    assert bench.bus.ping(1) == 0


@pytest.mark.parametrize(
    ("reading", "cleared_by"),
    [
        ("demand", {"backing off", "torque off", "power"}),
        ("goal", {"same goal", "backing off", "power"}),
        ("power", {"power"}),
    ],
)
def test_each_reading_of_how_an_overload_clears(reading, cleared_by):
    remedies = {
        "same goal": lambda bench: bench.move_by(600, wait_s=0.1),
        "backing off": lambda bench: bench.move_by(0, wait_s=1),
        "torque off": lambda bench: bench.set(reg.TORQUE_ENABLE, 0),
        "power": lambda bench: bench.raw(packet(1, 0x08), 1),
    }
    for name, remedy in remedies.items():
        bench = stalled(f"disputed,overload_clears={reading}", duration_s=2.5)
        assert bench.bus.ping(1) == Status.OVERLOAD
        remedy(bench)
        assert (bench.bus.ping(1) == 0) == (name in cleared_by), name


def test_over_current_switches_torque_off_until_the_next_goal():
    bench = stalled("register,name=overload_threshold,value=101", duration_s=2.6)
    assert (bench.bus.ping(1), bench.get(reg.TORQUE_ENABLE)) == (Status.CURRENT, 0)
    bench.move_by(0)
    assert (bench.bus.ping(1), bench.get(reg.TORQUE_ENABLE)) == (0, 1)


def test_the_unload_mask_gates_the_effect_and_not_the_flag():
    bench = stalled("register,name=unload_mask,value=0", duration_s=2.6)
    assert bench.telemetry().status == Status.OVERLOAD | Status.CURRENT
    assert bench.telemetry().duty == 1


def test_a_stall_heats_the_servo_until_its_output_is_cut_and_it_recovers():
    bench = stalled("hot,celsius=67", "register,name=protection_time,value=254", duration_s=2.0)
    reading = bench.telemetry()
    assert (reading.status, reading.duty) == (Status.TEMPERATURE, 0)
    assert bench.get(reg.TORQUE_ENABLE) == 1
    for celsius, status in ((66, Status.TEMPERATURE), (64, 0)):
        bench.inject(f"hot,celsius={celsius}")
        bench.sleep(0.1)
        assert bench.telemetry().status == status
    assert bench.telemetry().duty == 1


def test_a_limp_servo_cools():
    bench = Bench("pendulum", "hot,celsius=65")
    bench.sleep(30)
    assert 60 < bench.telemetry().temperature_c < 64


def test_the_supply_sags_under_load_and_folds_back_at_its_limit():
    assert stalled(duration_s=1).telemetry().voltage_v == pytest.approx(7.1, abs=0.11)
    reading = stalled("supply,volts=5,amps=1.2", duration_s=1).telemetry()
    assert reading.current_a == pytest.approx(1.2, abs=0.05)
    assert reading.voltage_v < 4
    assert reading.status == Status.VOLTAGE


def test_a_supply_too_weak_for_a_stall_resets_the_servo():
    bench = stalled("supply,volts=5,amps=0.5", duration_s=2)
    assert (bench.get(reg.TORQUE_ENABLE), bench.get(reg.GOAL_POSITION)) == (0, 0)


@pytest.mark.parametrize(
    ("faults", "limit", "status"),
    [
        (["supply,volts=12"], 140, 0),
        (["supply,volts=12,variant=7v4"], 80, Status.VOLTAGE),
        (["voltage_limit,volts=6"], 60, Status.VOLTAGE),
    ],
)
def test_a_voltage_fault_is_only_a_flag(faults, limit, status):
    bench = Bench("pendulum", *faults)
    assert (bench.get(reg.MAX_VOLTAGE), bench.bus.ping(1)) == (limit, status)
    bench.move_by(512, wait_s=1)
    assert bench.degrees() > 40


def test_a_brownout_silences_the_servo_and_resets_its_ram():
    arm = Bench("so101", "brownout,joint=elbow_flex,at=0.1")
    for register, value in ((reg.P_GAIN, 40), (reg.TORQUE_ENABLE, 1)):
        arm.bus.sync_write(register, dict.fromkeys(IDS, value))
    arm.sleep(0.8)
    assert arm.answering() == set(IDS) - {ELBOW}
    arm.sleep(0.15)
    assert arm.answering() == set(IDS)
    assert arm.servos.register(reg.P_GAIN) == [40, 40, 16, 40, 40, 40]
    assert arm.servos.register(reg.TORQUE_ENABLE) == [1, 1, 0, 1, 1, 1]


def test_without_power_nothing_answers_and_nothing_holds():
    bench = Bench("pendulum")
    bench.move_by(1024, wait_s=1)
    bench.inject("no_power,for=2")
    bench.sleep(1.9)
    assert bench.answering() == set()
    assert abs(bench.degrees()) < 20
    bench.sleep(1)
    assert bench.get(reg.TORQUE_ENABLE) == 0


def test_an_overloaded_servo_still_obeys_and_keeps_its_flag_across_connections():
    arm = Bench("so101", "overload,joint=elbow_flex", "encoder,joint=gripper", "torque_on")
    arm.bus.reopen()
    errors = [arm.set(reg.TORQUE_ENABLE, 0, each) for each in IDS]
    assert errors == [0, 0, Status.OVERLOAD, 0, 0, Status.ENCODER]
    assert arm.servos.register(reg.TORQUE_ENABLE) == [0] * 6


def test_an_object_stops_the_jaw_once_it_has_opened_and_trips_the_overload():
    arm = Bench("so101", "object,deg=15", "torque_on,pose=rest")
    closed = arm.get(reg.PRESENT_POSITION, JAW)
    arm.move_by(700, JAW, wait_s=1)
    arm.set(reg.GOAL_POSITION, closed, JAW)
    arm.sleep(3)
    assert arm.degrees(JAW) == pytest.approx(15, abs=0.6)
    assert arm.telemetry(JAW).status == Status.OVERLOAD


def test_an_obstacle_stops_one_direction_until_it_is_taken_away():
    bench = Bench("pendulum", "blocked,deg=20,for=2.5")
    bench.move_by(-512, wait_s=1)
    assert bench.degrees() < -40
    bench.move_by(1024, wait_s=1.2)
    assert bench.degrees() == pytest.approx(20, abs=0.6)
    bench.sleep(1)
    assert bench.degrees() > 40


@pytest.mark.parametrize(
    ("signal", "field", "size"),
    [
        ("voltage", "voltage_v", 4),
        ("temperature", "temperature_c", 25),
        ("position", "position", 400),
    ],
)
def test_a_glitch_is_one_wild_reading_that_the_firmware_does_not_act_on(signal, field, size):
    bench = Bench("pendulum", f"glitch,signal={signal},rate=0.1")
    readings = [bench.telemetry() for _ in range(300)]
    values = np.array([getattr(reading, field) for reading in readings])
    assert 10 < np.sum(abs(values - np.median(values)) > size) < 50
    assert {reading.status for reading in readings} == {0}
    assert bench.bus.stats.corrupt == 0


def test_torque_left_on_holds_the_arm_in_the_air():
    arm = Bench("so101", "torque_on")
    assert arm.servos.register(reg.TORQUE_ENABLE) == [1] * 6
    assert arm.servos.position_rad == pytest.approx([j.ready_rad for j in arm.rig.joints], abs=0.1)


def test_one_servo_has_other_firmware():
    assert Bench("so101", "firmware").servos.register(reg.FIRMWARE_MINOR) == [10, 10, 9, 10, 10, 10]


def test_an_uncalibrated_arm_has_factory_settings():
    arm = Bench("so101", "uncalibrated")
    assert arm.servos.register(reg.P_GAIN) == [32] * 6
    with pytest.raises(BenchError, match="not calibrated"):
        arm.joint_map()


@pytest.mark.parametrize("turns", [1, -1])
def test_multi_turn_feedback_reads_outside_one_turn_until_its_bit_is_cleared(turns):
    arm = Bench("so101", f"multi_turn,turns={turns}")
    assert arm.get(reg.PHASE, ROLL) == 28
    assert arm.get(reg.PRESENT_POSITION, ROLL) == pytest.approx(2048 + turns * 4096, abs=5)
    arm.set(reg.PHASE, 12, ROLL)
    assert arm.get(reg.PRESENT_POSITION, ROLL) == pytest.approx(2048, abs=5)


def test_a_goal_across_the_seam_goes_the_long_way():
    bench = Bench("pendulum", "seam,deg=10")
    assert bench.get(reg.PRESENT_POSITION) == pytest.approx(4096 - 114, abs=1)
    bench.set(reg.GOAL_POSITION, 100)
    bench.sleep(3)
    assert bench.degrees() == pytest.approx(19 - 360, abs=3)


def test_an_arm_calibrated_across_the_seam_has_a_wrapped_range():
    arm = Bench("so101", "seam")
    assert arm.get(reg.PRESENT_POSITION, PAN) == pytest.approx(4096 - 512, abs=2)
    with pytest.raises(BenchError, match=r"shoulder_pan.*wrapped"):
        arm.joint_map()


def test_a_zero_offset_parts_the_reading_from_the_truth():
    arm = Bench("so101", "zero_offset,deg=10")
    read_rad = arm.joint_map().to_radians(arm.servos.register(reg.PRESENT_POSITION))
    assert np.degrees(read_rad - arm.servos.position_rad) == pytest.approx(
        [0, 0, 0, 0, 10, 0], abs=0.2
    )


@pytest.mark.parametrize(("rig", "servo_id"), [("so101", LIFT), ("so100", LIFT), ("pendulum", 1)])
def test_holding_a_joint_that_rests_outside_its_limits_moves_it(rig, servo_id):
    bench = Bench(rig, "outside_limits,deg=4")
    lowest = bench.get(reg.MIN_POSITION, servo_id)
    resting = bench.move_by(0, servo_id, wait_s=1)
    assert lowest - resting == pytest.approx(45, abs=12)
    assert bench.get(reg.PRESENT_POSITION, servo_id) > resting + 15
