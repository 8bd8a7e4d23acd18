"""How the virtual unit is found, and how it moves."""

import math

import numpy as np
import pytest
from virtual_bench import ELBOW, JAW, LIFT, PAN, Bench, packet, shipped_rig

from so_bench.bus import registers as reg
from so_bench.errors import BenchError
from so_bench.rig.load import load_rig


@pytest.fixture
def one():
    """A servo with next to no load."""
    return Bench(shipped_rig("pendulum").with_pendulum(0.01, 0.05, 0.01))


@pytest.mark.parametrize("kind", ["so101", "so100"])
def test_the_arm_rests_folded_and_calibrated_as_lerobot_left_it(kind):
    arm = Bench(kind)
    get, joint_map = arm.servos.register, arm.joint_map()
    start_rad = arm.servos.position_rad
    arm.sleep(2)
    assert arm.servos.position_rad == pytest.approx(start_rad, abs=1e-3)
    assert start_rad == pytest.approx([joint.folded_rad for joint in arm.rig.joints], abs=0.03)
    assert np.all((joint_map.lower_rad < start_rad) & (start_rad < joint_map.upper_rad))
    assert joint_map.to_radians(get(reg.PRESENT_POSITION)) == pytest.approx(start_rad, abs=0.003)
    expected = {reg.P_GAIN: 16, reg.I_GAIN: 0, reg.D_GAIN: 32, reg.MAX_ACCELERATION: 254}
    expected |= {reg.ACCELERATION: 0, reg.LOCK: 1, reg.TORQUE_ENABLE: 0, reg.MAX_VOLTAGE: 80}
    assert {r: set(get(r)) for r in expected} == {r: {v} for r, v in expected.items()}
    assert get(reg.TORQUE_LIMIT) == [1000] * 5 + [500]
    assert (get(reg.PROTECTION_CURRENT)[5], get(reg.OVERLOAD_THRESHOLD)[5]) == (250, 25)


@pytest.mark.parametrize("volts", [5, 7.4, 12])
def test_the_arm_unfolds_and_holds_itself_stretched_out(volts):
    arm = Bench("so101", f"supply,volts={volts}")
    arm.go_to([joint.ready_rad for joint in arm.rig.joints])
    arm.go_to(np.radians([0, 85, -85, 0, 0, 0]))
    arm.go_to(np.radians([0, 60, -85, 0, 0, 0]))
    assert 60 < arm.degrees(LIFT) < 75
    assert not any(arm.servos.register(reg.STATUS))


def test_sign_and_trim_are_built_into_the_unit():
    rig = shipped_rig("so101")
    joints = [joint.model_copy(update={"sign": -1, "trim_rad": 0.02}) for joint in rig.joints]
    arm = Bench(rig.model_copy(update={"joints": tuple(joints)}))
    ready_rad = [joint.ready_rad for joint in joints]
    arm.go_to(ready_rad)
    assert arm.servos.position_rad == pytest.approx(ready_rad, abs=0.12)
    counts = arm.servos.register(reg.PRESENT_POSITION)
    assert arm.joint_map().to_radians(counts) == pytest.approx(arm.servos.position_rad, abs=0.003)
    assert arm.telemetry(ELBOW).duty > 0  # holding the forearm up, towards lower angles


def test_every_usable_real_calibration_gives_an_arm_that_agrees_with_it(data_dir):
    checked = 0
    for path in sorted((data_dir / "calibration").rglob("*.json")):
        try:
            rig = load_rig("so101", str(path))
        except BenchError:
            continue
        arm = Bench(rig)
        angles_rad = arm.joint_map().to_radians(arm.servos.register(reg.PRESENT_POSITION))
        assert angles_rad == pytest.approx(arm.servos.position_rad, abs=0.003), path
        checked += 1
    assert checked >= 15


def test_the_pendulum_hangs_with_factory_settings_clear_of_the_seam():
    pendulum = Bench("pendulum")
    assert (pendulum.get(reg.P_GAIN), pendulum.get(reg.MAX_ACCELERATION)) == (32, 50)
    assert pendulum.degrees() == pytest.approx(0, abs=0.01)
    assert 1400 < pendulum.get(reg.PRESENT_POSITION) < 4095 - 1400


def test_a_pendulum_s_stored_zero_is_where_it_hangs():
    rig = shipped_rig("pendulum")
    zeroed = rig.pendulum.model_copy(update={"zero_count": 1800})
    bench = Bench(rig.model_copy(update={"pendulum": zeroed}))
    assert bench.get(reg.PRESENT_POSITION) == pytest.approx(1800, abs=1)


def test_the_seed_picks_the_noise_and_not_the_unit():
    def run(seed):
        bench = Bench("pendulum", seed=seed)
        bench.set(reg.GOAL_POSITION, 2500)
        bench.sleep(1.5)
        return [bench.telemetry() for _ in range(200)], bench.degrees()

    (first, angle), (again, _), (other, other_angle) = run(1), run(1), run(2)
    assert first == again != other
    assert angle == other_angle
    positions = [reading.position for reading in first]
    assert max(map(positions.count, set(positions))) > 170


def test_a_goal_write_undoes_torque_off(one):
    one.move_by(0)
    assert one.get(reg.TORQUE_ENABLE) == 1
    one.set(reg.TORQUE_ENABLE, 0)
    assert one.get(reg.TORQUE_ENABLE) == 0
    one.bus.sync_write(reg.GOAL_POSITION, {1: 2000})
    assert one.get(reg.TORQUE_ENABLE) == 1


def test_a_servo_holds_when_the_host_goes_quiet_and_falls_with_torque_off():
    pendulum = Bench("pendulum")
    pendulum.move_by(1024, wait_s=5)
    assert pendulum.degrees() == pytest.approx(87, abs=3)
    pendulum.set(reg.TORQUE_ENABLE, 0)
    pendulum.sleep(3)
    assert abs(pendulum.degrees()) < 20


def test_load_and_velocity_carry_their_signs_as_real_servos_do(one):
    one.set(reg.GOAL_VELOCITY, 50)
    for counts, load_bit, velocity_bytes in ((500, 0x400, b"\x32\x00"), (-500, 0, b"\x32\x80")):
        one.move_by(counts, wait_s=1)
        raw = [(one.sleep(0.02), one.bus.read(1, 58, 4).data)[1] for _ in range(20)]
        assert velocity_bytes in {data[:2] for data in raw}
        assert {int.from_bytes(data[2:], "little") & 0x400 for data in raw} == {load_bit}


def test_a_goal_is_clamped_to_the_limits_while_the_register_keeps_it(one):
    one.set(reg.MAX_POSITION, 2200)
    one.set(reg.GOAL_POSITION, 3000)
    one.sleep(1)
    assert (one.get(reg.GOAL_POSITION), one.get(reg.SETPOINT)) == (3000, 2200)
    assert one.get(reg.PRESENT_POSITION) == pytest.approx(2200, abs=5)


def test_the_homing_offset_is_taken_off_the_encoder(one):
    encoder = one.get(reg.PRESENT_POSITION) + one.get(reg.HOMING_OFFSET)
    one.set(reg.HOMING_OFFSET, -2040)
    assert one.get(reg.PRESENT_POSITION) == pytest.approx((encoder + 2040) % 4096, abs=1)
    one.move_by(200, wait_s=1)
    assert one.degrees() == pytest.approx(200 * 360 / 4096, abs=0.5)


@pytest.mark.parametrize(
    ("settings", "counts_per_s2"),
    [
        ({}, 5000),
        ({reg.ACCELERATION: 10}, 1000),
        ({reg.ACCELERATION: 254}, 5000),
        ({reg.ACCELERATION_MULTIPLIER: 2, reg.ACCELERATION: 0}, 10000),
        ({reg.MAX_ACCELERATION: 100}, 5000),  # it takes a write to address 41
        ({reg.ACCELERATION: 100, reg.MAX_ACCELERATION: 100}, 5000),
        ({reg.MAX_ACCELERATION: 100, reg.ACCELERATION: 254}, 10000),
        ({reg.MAX_ACCELERATION: 0, reg.ACCELERATION: 100}, 10000),
    ],
)
def test_the_setpoint_ramps_as_addresses_41_85_and_86_say(one, settings, counts_per_s2):
    for register, value in settings.items():
        one.set(register, value)
    start = one.move_by(1800, wait_s=0.3) - 1800
    reading = one.telemetry()
    assert reading.setpoint - start == pytest.approx(counts_per_s2 * 0.3**2 / 2, rel=0.08)
    assert reading.moving
    one.sleep(3)
    assert not one.telemetry().moving


def test_phase_bits_change_the_speed_s_unit_and_the_meaning_of_zero(one):
    one.set(reg.PHASE, 0)
    one.move_by(1500, wait_s=0.3)
    assert one.degrees() == pytest.approx(0, abs=0.2)
    one.set(reg.GOAL_VELOCITY, 10)
    one.sleep(1)
    assert one.get(reg.PRESENT_VELOCITY) == pytest.approx(10, abs=1)


def test_speed_pwm_and_step_modes(one):
    one.move_by(0)
    one.set(reg.ACCELERATION, 30)
    one.set(reg.MODE, 1)
    assert (one.get(reg.TORQUE_ENABLE), one.get(reg.ACCELERATION)) == (0, 0)
    one.set(reg.GOAL_VELOCITY, -1000)
    one.set(reg.TORQUE_ENABLE, 1)
    one.sleep(3)
    assert one.get(reg.PRESENT_VELOCITY) == pytest.approx(-1000, abs=50)
    assert 0 <= one.get(reg.PRESENT_POSITION) < 4096

    one.set(reg.MODE, 2)
    one.set(reg.GOAL_TIME, -300)
    one.set(reg.TORQUE_ENABLE, 1)
    one.sleep(0.5)
    assert one.telemetry().duty == 0.3
    assert one.telemetry().velocity > 0

    one.set(reg.MODE, 3)
    one.sleep(1)
    before_deg = one.degrees()
    for _ in range(2):
        one.set(reg.GOAL_POSITION, 256)
    one.sleep(1)
    assert one.degrees() - before_deg == pytest.approx(45, abs=0.6)


def test_resetting_the_turn_count(one):
    one.set(reg.PHASE, 28)
    one.set(reg.MAX_POSITION, 0)
    one.set(reg.GOAL_POSITION, 4161)
    one.sleep(2)
    assert one.get(reg.PRESENT_POSITION) == pytest.approx(4161, abs=5)
    one.set(reg.TORQUE_ENABLE, 0)
    one.raw(packet(1, 0x0A))
    assert one.get(reg.PRESENT_POSITION) == pytest.approx(65, abs=5)


@pytest.mark.parametrize(("volts", "stall_nm"), [(5, 1.29), (7.4, 1.91), (12, 2.94)])
def test_the_stall_torque_is_the_data_sheet_s(volts, stall_nm):
    rig = shipped_rig("pendulum").with_pendulum(1.25 * stall_nm / (9.81 * 0.05), 0.05, 0)
    pendulum = Bench(rig, f"supply,volts={volts},ohms=0", "register,name=unload_mask,value=0")
    pendulum.set(reg.GOAL_VELOCITY, 300)
    pendulum.move_by(1500, wait_s=4)
    lifted_nm = 1.25 * stall_nm * math.sin(math.radians(pendulum.degrees()))
    assert lifted_nm == pytest.approx(stall_nm, rel=0.17)


def test_a_12_v_servo_sags_about_as_measured_on_a_real_one():
    """TheRobotStudio/SO-ARM100 issue 134: 20-30 counts with 1.5 kg at 10 cm."""
    pendulum = Bench(shipped_rig("pendulum").with_pendulum(1.5, 0.1, 0.02), "supply,volts=12")
    errors = []
    for goal in (2017 + 1024, 2017 + 1200, 2017 + 1024):
        pendulum.set(reg.GOAL_POSITION, goal)
        pendulum.sleep(1.5)
        errors.append(goal - pendulum.get(reg.PRESENT_POSITION))
    assert 10 < errors[2] <= 30 <= errors[0] < 50  # from above, and from below


def test_hard_stops_end_the_travel():
    arm = Bench("so101")
    for servo_id in (PAN, JAW):
        limit = arm.get(reg.MAX_POSITION, servo_id)
        arm.set(reg.MAX_POSITION, 4095, servo_id)
        arm.set(reg.GOAL_POSITION, limit + 100, servo_id)
        arm.sleep(1.8)
        assert arm.get(reg.PRESENT_POSITION, servo_id) == pytest.approx(limit, abs=10)
