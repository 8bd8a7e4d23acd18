"""What goes wrong on real benches, as faults of the virtual rig, and the right outcome of each."""

import numpy as np
import pytest
from simulated_run import WIGGLE, Run

from so_bench.bus import registers as reg
from so_bench.bus.registers import Status
from so_bench.control.guard import RefusedError
from so_bench.control.journal import state_dir
from so_bench.errors import BenchError
from so_bench.virtual.fault_kinds import KINDS


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("no_power", "no servo answers.*power supply"),
        ("baud", "no servo answers.*baud"),
        ("duplicate_id", "no answer from shoulder_pan.*duplicate IDs"),
        ("silent,joint=elbow_flex", r"no answer from elbow_flex \(servo 3\)\."),
        ("chain,joint=wrist_flex", "wrist_flex.*wrist_roll.*gripper.*cable into wrist_flex"),
        ("supply,volts=12,variant=7v4", "gets 1[12].* V but accepts 4 to 8 V"),
        ("voltage_limit,joint=wrist_flex", r"wrist_flex \(servo 4\) gets 7.* V but accepts"),
        ("multi_turn", "wrist_roll.*whole turns.*bit 4"),
        ("multi_turn,turns=-1", "wrist_roll.*whole turns.*bit 4"),
        ("seam", "shoulder_pan.*lerobot-calibrate"),
        ("uncalibrated", "not calibrated.*lerobot-calibrate --robot.type=so101_follower"),
        ("outside_limits,deg=15", "shoulder_lift rests 1[45].*outside its limits"),
        ("hot,joint=gripper,celsius=67", "gripper.*let it cool"),
        ("encoder", "elbow_flex.*encoder fault"),
        ("register,joint=gripper,name=mode,value=1", "gripper.*mode 1"),
        ("register,joint=gripper,name=model,value=1284", "gripper.*not an STS3215"),
    ],
)
def test_an_unfit_rig_is_refused_before_any_write(fault, message):
    with pytest.raises(BenchError, match=message):
        Run(faults=[fault])


def test_a_joint_resting_outside_its_limits_is_announced_and_still_parks():
    run = Run("so101", WIGGLE, ["outside_limits,deg=4"])
    assert "shoulder_lift rests" in run.survey.warnings[0]
    run.start().to_end().assert_parked()


def test_a_pendulum_at_the_seam_or_with_leftover_limits_is_not_swung():
    run = Run("pendulum", faults=["seam,deg=15"])
    run.machine.activate()
    run.wait(1.5)
    assert "seam" in run.said("stop")
    assert np.abs(run.servos.position_rad - run.rest_rad).max() < 0.02
    with pytest.raises(BenchError, match="registers 9 and 11"):
        Run("pendulum", faults=["outside_limits"])


@pytest.mark.parametrize(
    "faults",
    [
        ["corrupt,rate=0.02", "drop,rate=0.02"],
        ["corrupt,rate=0.005,per_amp=0.1"],
        ["lost", "noise"],
        ["late,rate=0.005"],
        ["late,rate=0.5,only=acks", "duplicate"],
        ["echo"],
        ["collision"],
        ["glitch,rate=0.03,signal=voltage", "glitch,rate=0.03,signal=temperature"],
        ["firmware", "disputed,mixed_firmware=garbles"],
        ["silent,joint=gripper,at=3,for=0.3"],
        ["latency,ms=4"],
    ],
    ids=" ".join,
)
def test_a_sweep_finishes_on_a_bad_wire_with_no_wrong_value_marked_valid(faults):
    run, truths = Run("so101", WIGGLE, faults), []
    read = run.bench.bus.read_telemetry

    def spy(ids):
        run.bench.sleep(0)
        truths.append(run.servos.position_rad.copy())
        return read(ids)

    run.bench.bus.read_telemetry = spy
    run.start().to_end().assert_parked()
    assert run.machine.failure is None
    valid, position = run.column("valid"), run.column("position")
    assert np.isnan(position[~valid]).all()
    assert valid.mean() > 0.8
    assert np.abs(position - truths)[valid].max() < 0.012  # noise, and one millisecond of motion
    assert run.loop.invalid_samples == (~valid).sum()


def test_an_impossible_jump_is_marked_invalid():
    run = Run("pendulum").start()
    run.inject("glitch,signal=position,rate=0.1")
    run.wait(5)
    recent = run.column("position")[-500:, 0]
    assert 25 < np.isnan(recent).sum() < 75
    assert np.nanmax(np.abs(recent)) < 0.4
    assert run.stops == []


@pytest.mark.parametrize("joint", ["shoulder_pan", "gripper"])
def test_a_silent_servo_holds_the_arm_and_costs_the_others_nothing(joint):
    run = Run().start()
    run.inject(f"silent,joint={joint}")
    run.wait(2)
    assert run.machine.stops["silence"].joints == (joint,)
    assert run.column("valid")[-190:].sum(axis=0).tolist() == [
        0 if name == joint else 190 for name in run.rig.joint_names
    ]
    assert not run.column("late")[-150:].any()
    assert all(run.torque)
    with pytest.raises(RefusedError, match=f"still no reading from {joint}"):
        run.machine.reset()


def test_a_cable_that_breaks_at_an_angle_ends_a_sweep_holding():
    run = Run("so101", "quick", ["chain,joint=wrist_roll,beyond_deg=8"]).start().to_end()
    assert run.machine.failure.joints == ("wrist_roll", "gripper")
    assert run.machine.failure.exit_code == 2
    assert "still holding" in run.said("holding")


@pytest.mark.parametrize("reading", ["lock=0", "torque_on=swing"])
def test_a_servo_that_browns_out_stays_limp_until_reset(reading):
    run = Run(faults=[f"disputed,{reading}"]).start()
    run.inject("brownout,joint=wrist_flex")
    run.wait(3)
    assert run.stops == ["silence", "servo_reset"]
    assert run.torque == run.states[-1].torque_enabled.tolist() == [1, 1, 1, 0, 1, 1]
    where = run.servos.position_rad.copy()
    run.machine.reset()
    run.wait(1)
    assert all(run.torque)
    assert np.degrees(np.abs(run.servos.position_rad - where)).max() < 1
    run.interrupt().assert_parked()


def test_after_the_adapter_returns_reading_resumes_and_motion_waits_for_reset():
    run = Run().start().command(shoulder_pan=80).wait(0.1)
    run.inject("unplug,for=1")
    run.wait(0.9)
    assert run.stops[0] == "port_lost"
    assert not run.states[-1].valid.any()
    run.wait(1)
    assert run.states[-1].valid.all()
    assert not any(state.writes for state in run.states[-150:])
    with pytest.raises(RefusedError, match="call reset"):
        run.command(shoulder_pan=0)
    held = run.states[-1].position[0]
    run.machine.reset()
    assert run.wait(0.5).states[-1].position[0] == pytest.approx(held, abs=0.01)
    run.command(shoulder_pan=-20).wait(1).interrupt().assert_parked()
    assert run.column("tick").tolist() == list(range(len(run.states)))


def test_a_sweep_whose_adapter_stays_away_ends_by_itself():
    run = Run("so101", WIGGLE | {"settings": {"p": 8}}).start()
    run.inject("unplug")
    run.to_end(10)
    assert run.machine.failure.kind == "port_lost"
    assert "not put back" in run.said("setting")


@pytest.mark.parametrize("volts", [5, 12])
def test_a_blocked_joint_stops_pushing_before_the_firmware_trips(volts):
    run = Run(faults=[f"supply,volts={volts}", "blocked,joint=shoulder_pan,deg=10"]).start()
    run.command(shoulder_pan=60).wait(4)
    assert run.machine.stops["stall"].joints == ("shoulder_pan",)
    assert not run.column("status").any()
    assert abs(run.states[-1].load[0]) < 0.1
    assert all(run.torque)


def test_a_blocked_pendulum_is_released():
    run = Run("pendulum").start()
    run.inject("blocked,deg=20")
    run.command(pendulum=80).wait(3)
    assert (run.stops, run.torque) == (["stall"], [0])


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        ("hot,joint=elbow_flex,celsius=67", "over_temperature"),
        ("supply,volts=5.5", "under_voltage"),
        ("supply,volts=9.3", "over_voltage"),
        ("overload,joint=wrist_flex", "overload"),
    ],
)
def test_heat_voltage_and_error_bits_park_and_release_every_servo(fault, kind):
    run = Run("so101", "quick").start()
    run.inject(fault)
    run.to_end().assert_parked()
    assert kind in run.stops
    assert run.machine.failure.exit_code == 1
    assert not run.machine.playback.is_complete


@pytest.mark.parametrize("clears", ["demand", "goal", "power"])
def test_a_grasp_is_contact_not_a_fault_and_its_overload_is_cleared_or_reported(clears):
    run = Run(faults=["object,deg=15", f"disputed,overload_clears={clears}"]).start()
    run.command(gripper=-8).wait(4)
    assert run.stops == []
    assert run.states[-1].contact.tolist() == [False] * 5 + [True]
    assert run.column("status")[:, 5].any() or clears == "goal"
    run.interrupt().assert_parked()
    is_left = bool(run.servos.register(reg.STATUS)[5] & Status.OVERLOAD)
    assert is_left == (clears == "power") == ("power-cycle" in run.said("servo_error"))


def test_a_jaw_that_heats_on_a_hard_stop_is_released_before_it_burns():
    faults = ["object,deg=15", "register,joint=gripper,name=overload_threshold,value=100"]
    run = Run(faults=[*faults, "hot,joint=gripper,celsius=62"], rate_hz=20).start()
    run.command(gripper=-10).until(lambda state: not state.torque_enabled.any(), 120)
    assert run.stops == ["over_temperature"]
    assert run.column("temperature")[:, 5].max() < 70


def test_stop_holds_and_latches_and_release_lets_go():
    run = Run().start().command(shoulder_pan=80).wait(0.1)
    run.machine.stop()
    run.wait(1)
    assert np.degrees(run.states[-1].position[0]) < 25
    assert run.states[-1].phase == "stopped"
    run.machine.release()
    run.wait(0.5)
    assert not any(run.torque)
    with pytest.raises(RefusedError, match="call reset"):
        run.machine.take_torque()
    run.machine.reset()
    assert not any(run.wait(2).torque)
    assert run.start().states[-1].torque_enabled.all()


def test_a_stopped_arm_does_not_move_on_an_interrupt_or_a_later_fault():
    run = Run().start()
    run.machine.stop()
    run.inject("hot,celsius=66")
    where = run.wait(1).servos.position_rad.copy()
    run.interrupt()
    assert run.stops == ["stop", "over_temperature"]
    assert "(over_temperature; hold)" in run.said("stop")
    assert np.abs(run.servos.position_rad - where).max() < 0.01
    assert all(run.torque)


def test_a_stopped_sweep_parks_after_reset_and_does_not_pass():
    run = Run("so101", "quick").start().wait(1)
    run.machine.stop()
    run.wait(5).machine.reset()
    run.to_end().assert_parked()
    assert run.machine.failure.kind == "stop"


def test_the_next_run_undoes_what_a_killed_one_left():
    sweep = WIGGLE | {"settings": {"p": 24, "acceleration": 50}}
    killed = Run("so101", sweep, ["register,name=lock,value=0"]).start().wait(0.1)
    assert killed.registers() != killed.found
    after = Run(bench=killed.bench)
    assert "did not end cleanly" in after.survey.warnings[0]
    after.start().interrupt()
    killed.assert_parked()
    assert list(state_dir().iterdir()) == []


def test_an_arm_left_holding_by_another_program_is_not_dropped():
    run = Run("so101", WIGGLE, ["torque_on"])
    assert "will be left holding" in run.survey.warnings[0]
    run.start().to_end()
    assert all(run.torque)
    assert "where it rests is unknown" in run.said("holding")
    assert "so-bench run" not in run.said("holding")


def test_a_wrong_wrist_zero_is_mended_by_a_trim(tmp_path):
    run = Run(faults=["zero_offset,deg=10"]).wait(0.05)
    assert np.degrees(run.states[-1].position - run.servos.position_rad)[4] == pytest.approx(
        10, abs=0.2
    )
    (tmp_path / "rig.yaml").write_text("kind: so101\njoints: {wrist_roll: {trim_deg: -10}}\n")
    trimmed = Run(str(tmp_path / "rig.yaml"), bench=run.bench).wait(0.05)
    assert trimmed.states[-1].position == pytest.approx(run.servos.position_rad, abs=0.004)


def test_factory_gains_with_backlash_run_and_are_recorded():
    run = Run("so101", WIGGLE, ["gain,p=32", "backlash,deg=1"]).start().to_end()
    run.assert_parked()
    assert run.states[0].settings.p == (32,) * 6


def test_load_and_velocity_are_signed_like_the_angle(tmp_path):
    (tmp_path / "rig.yaml").write_text("kind: so101\njoints: {wrist_roll: {sign: -1}}\n")
    run = Run(str(tmp_path / "rig.yaml")).start()
    for degrees in (40, -40):
        state = run.command(shoulder_pan=degrees, wrist_roll=degrees).wait(0.2).states[-1]
        assert (np.sign([state.load[[0, 4]], state.velocity[[0, 4]]]) == np.sign(degrees)).all()
        run.wait(0.5)


OTHER_READINGS = [
    f"{k}={o}" for k, rule in KINDS["disputed"].keys.items() for o in rule.options[1:2]
]


@pytest.mark.parametrize("readings", [OTHER_READINGS[0::2], OTHER_READINGS[1::2], OTHER_READINGS])
def test_a_sweep_is_safe_under_the_other_reading_of_every_disputed_point(readings):
    sweep = WIGGLE | {"settings": {"p": 24, "max_acceleration": 200}}
    run = Run("so101", sweep, [f"disputed,{','.join(readings)}"]).start("unfolding").to_end()
    run.assert_parked()
    if "eeprom_writes=torque_off" in readings:  # a sweep at the wrong gain must not pass
        assert "did not take the sweep's" in run.machine.failure.text
    else:
        assert run.machine.failure is None
    assert np.abs(run.column("position") - run.column("goal")).max() < np.radians(12)


def test_a_rate_that_the_adapter_cannot_hold_is_refused_with_one_that_it_can():
    with pytest.raises(BenchError, match=r"too long for 100 Hz. Use --rate 45"):
        Run(faults=["latency"])
    run = Run("so101", WIGGLE, ["latency"], rate_hz=45).start().to_end()
    assert run.column("late")[run.column("sweep_tick") > 0].sum() == 0


def test_a_stop_while_torque_fades_gives_the_torque_back():
    run = Run().start()
    run.machine.park()
    run.until(lambda state: state.settings.torque_limit[0] < 30).machine.stop()
    assert run.wait(0.1).registers() == run.found
    assert all(run.torque)


def test_every_joint_that_pushes_is_relieved_and_the_first_to_stall_is_named():
    run = Run(
        faults=["blocked,joint=shoulder_pan,deg=10", "blocked,joint=wrist_roll,deg=10"]
    ).start()
    run.command(shoulder_pan=60).wait(1).command(wrist_roll=60).wait(4)
    assert run.machine.stops["stall"].joints == ("shoulder_pan",)
    assert np.abs(run.states[-1].load[[0, 4]]).max() < 0.1


def test_reset_after_a_release_that_missed_a_servo_switches_nothing_on():
    run = Run().start()
    run.inject("silent,joint=gripper,for=0.3")
    run.wait(0.05).machine.release()
    assert run.torque == [0] * 5 + [1]
    run.wait(2).machine.reset()
    assert not any(run.wait(0.2).torque)


def test_a_start_up_that_was_stopped_is_finished_after_reset():
    run = Run("pendulum", faults=["released,deg=9"]).start("zeroing").wait(1)
    run.machine.stop()
    run.wait(0.1).machine.reset()
    run.until(lambda state: state.phase == "following")
    assert np.degrees(run.states[-1].position - run.servos.position_rad) == pytest.approx(0, abs=1)


def test_a_hot_arm_that_a_killed_run_left_holding_is_parked():
    killed = Run().start()
    killed.inject("hot,celsius=66")
    after = Run(bench=killed.bench)
    after.machine.activate()
    after.until(lambda state: not state.torque_enabled.any()).interrupt()
    killed.assert_parked()


def test_one_glitch_becomes_neither_the_first_goal_nor_the_rest_pose():
    run = Run()
    read = run.bench.bus.read_telemetry

    def glitching(ids):
        replies = read(ids)
        if len(run.states) % 10 == 9:
            replies[1] = replies[1]._replace(position=replies[1].position + 140)
        return replies

    run.bench.bus.read_telemetry = glitching
    run.start().interrupt().assert_parked()
    assert np.degrees(np.abs(run.column("goal")[:, 0] - run.rest_rad[0])).max() < 0.5


def test_a_slipped_horn_is_invisible_to_the_encoder():
    """So nothing here may claim to test for it."""
    sound, slipped = (
        Run(faults=each).start().wait(1) for each in ([], ["zero_offset,joint=shoulder_lift,deg=2"])
    )
    assert np.degrees(sound.servos.position_rad - slipped.servos.position_rad)[1] == pytest.approx(
        2, abs=0.3
    )
    assert np.degrees(sound.states[-1].position - slipped.states[-1].position) == pytest.approx(
        0, abs=0.3
    )
    assert slipped.stops == []


@pytest.mark.parametrize("name", ["homing_offset", "min_position", "max_position"])
@pytest.mark.parametrize("gap", ["unplug,for=1", "silent,joint=all,for=1"])
def test_another_arm_under_the_same_device_name_gets_no_write(name, gap):
    run = Run(rate_hz=50).start()
    own = run.servos.register(reg.REGISTERS[name])[2]
    run.inject(gap)
    run.wait(0.7).inject(f"register,joint=elbow_flex,name={name},value={own - 9},for=3")
    run.wait(1)
    for request in (run.machine.reset, run.machine.release):
        with pytest.raises(BenchError):
            request()
    assert f"elbow_flex has {name} {own - 9}" in run.machine.stops["other_rig"].text
    assert not any(state.writes for state in run.wait(1).states[-120:])
    assert all(run.torque)
    assert run.wait(4).states[-1].valid.all()  # the first arm is back


def test_reset_after_a_release_that_reached_no_servo_does_not_drop_the_arm():
    run = Run(rate_hz=50).start()
    run.inject("silent,joint=all,for=0.3")
    run.wait(0.05).machine.release()
    run.wait(1).machine.reset()
    assert all(run.wait(0.2).torque)
    assert "reached no servo" in run.said("holding")


def test_parking_that_was_stopped_goes_on_after_reset():
    run = Run(rate_hz=50).start()
    run.machine.park()
    run.wait(1.5).machine.stop()
    run.wait(0.2).machine.reset()
    run.until(lambda state: state.phase in ("resting", "following")).assert_parked()


def test_a_hot_arm_found_holding_is_parked_when_it_is_activated_by_hand():
    killed = Run(rate_hz=50).start()
    killed.inject("hot,celsius=67")
    after = Run(bench=killed.bench, rate_hz=50).wait(1)
    assert not any(state.writes for state in after.states)
    after.machine.activate()
    after.until(lambda state: not state.torque_enabled.any()).interrupt()
    killed.assert_parked()


def test_a_refused_reset_stays_latched_and_an_interrupt_then_moves_nothing():
    run = Run(faults=["zero_offset,joint=wrist_roll,deg=40"], rate_hz=25).start()
    run.inject("brownout,joint=wrist_roll")
    run.wait(1.5)
    for degrees in range(0, 151, 5):
        run.servos.mechanics.plant.place(np.array([4]), np.radians([degrees]))
        run.tick()
    with pytest.raises(RefusedError, match="turned across the encoder's seam"):
        run.wait(2).machine.reset()
    assert "servo_reset" in run.stops
    assert np.degrees(run.interrupt().servos.position_rad[4]) == pytest.approx(150, abs=1)
