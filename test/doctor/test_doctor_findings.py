"""Each trouble gets its own finding, from reads alone."""

import re
from pathlib import Path

import pytest
from doctor_bench import READS, Bench

from so_bench.bus import registers as reg
from so_bench.doctor import quality
from so_bench.doctor.examine import examine
from so_bench.inspection.findings import KINDS
from so_bench.rig.calibration import Calibration
from so_bench.rig.load import load_rig

ARM = [1, 2, 3, 4, 5, 6]
WHOLE = [None]


def found_in(examination):
    return sorted((each.kind, each.servo_id) for each in examination.findings)


@pytest.mark.parametrize(
    ("fault", "kind", "ids", "exit_code"),
    [
        ("no_power", "no_power", WHOLE, 1),
        ("baud,bps=500000", "other_baud", ARM, 1),
        ("baud,joint=elbow_flex,bps=76800", "other_baud", [3], 1),
        ("silent,joint=elbow_flex", "missing_servo", [3], 1),
        ("silent,joint=gripper", "missing_servo", [6], 1),
        ("chain,joint=wrist_flex", "broken_chain", [4], 1),
        ("chain,joint=shoulder_lift", "lone_arm_servo", [1], 0),
        ("overload", "faulted_servo", [6], 1),
        ("encoder", "faulted_servo", [3], 1),
        ("hot,joint=gripper,celsius=75", "too_hot", [6], 1),
        ("duplicate_id", "duplicate_id", [1], 1),
        ("duplicate_id,joint=all,id=1", "duplicate_id", [1], 1),
        ("duplicate_id,id=253", "unexpected_id", [253], 1),
        ("firmware", "mixed_firmware", WHOLE, 0),
        ("supply,volts=12,variant=7v4", "7v4_servo_on_12v", ARM, 1),
        ("supply,volts=3.5", "supply_out_of_range", ARM, 1),
        ("voltage_limit", "odd_voltage_limit", [3], 1),
        ("voltage_limit,volts=12", "odd_voltage_limit", [3], 0),
        ("multi_turn", "multi_turn", [5], 1),
        ("multi_turn,turns=0", "multi_turn", [5], 0),
        ("register,joint=gripper,name=mode,value=1", "wrong_mode", [6], 1),
        ("register,joint=gripper,name=model,value=1284", "wrong_model", [6], 1),
        ("register,joint=gripper,name=phase,value=0", "odd_phase", [6], 0),
        ("latency", "slow_latency_timer", WHOLE, 0),
        ("latency,ms=100", "slow_latency_timer", WHOLE, 1),
        ("echo", "echoing_adapter", WHOLE, 0),
        ("corrupt,joint=gripper,rate=0.3", "lossy_bus", [6], 1),
        ("uncalibrated", "uncalibrated", WHOLE, 1),
        ("uncalibrated,joint=elbow_flex", "uncalibrated", [3], 1),
        ("seam", "wrapped_calibration", [1], 1),
        ("outside_limits,deg=4", "outside_limits", [2], 0),
        ("outside_limits,joint=gripper,deg=15", "outside_limits", [6], 1),
        ("torque_on", "torque_on", ARM, 0),
        ("disputed,lock=0", "eeprom_unlocked", ARM, 0),
    ],
)
def test_a_fault_gets_its_finding_and_no_other(fault, kind, ids, exit_code):
    bench = Bench("so101", fault)
    found = bench.examine()
    assert found_in(found) == [(kind, each) for each in ids]
    assert found.exit_code == exit_code
    assert bench.instructions <= READS


@pytest.mark.parametrize(
    ("rig", "faults"),
    [("so101", []), ("so101", ["supply,volts=12", "glitch,rate=0.05"]), ("pendulum", [])],
)
def test_a_healthy_rig_is_recognised_without_a_scan(rig, faults):
    bench = Bench(rig, *faults)
    found = bench.examine()
    assert (found.findings, found.rig.kind, found.is_rig_inferred) == ([], rig, True)
    assert {request.servo_id for request in bench.requests} <= {*ARM, 254}
    assert found.quality.loss_rate == 0


def test_the_rate_it_states_is_one_the_bus_just_holds():
    bench = Bench("so101", "latency,ms=8")
    rate_hz = bench.examine().quality.max_rate_hz
    start_ns = bench.port.now_ns()
    for _ in range(20):
        bench.simulated.bus.sync_write(reg.TORQUE_LIMIT, dict.fromkeys(ARM, 1000))
        bench.simulated.bus.read_telemetry(ARM)
    assert rate_hz == pytest.approx(20e9 / (bench.port.now_ns() - start_ns), rel=0.05)


def test_an_echo_is_not_taken_for_a_servo_and_the_scan_reports_progress():
    shares = []
    port = Bench("pendulum", "echo", "no_power").port
    found = examine(port, "simulated", progress=lambda _, share: shares.append(share))
    assert found_in(found) == [("no_power", None)]
    assert shares == sorted(shares)
    assert shares[-1] > 0.9


def test_a_stated_rig_shows_a_chain_broken_behind_its_first_servo():
    bench = Bench("so101", "chain,joint=shoulder_lift")
    assert found_in(bench.examine(bench.rig)) == [("broken_chain", 2)]


def test_a_pendulum_with_leftover_limits_fails():
    bench = Bench("pendulum", "outside_limits")
    found = bench.examine(bench.rig)
    assert (found_in(found), found.exit_code) == ([("outside_limits", 1)], 1)


def test_a_file_that_disagrees_names_the_joint_and_both_values():
    bench = Bench("so101")
    offsets, lowest, highest = map(
        bench.servos.register, (reg.HOMING_OFFSET, reg.MIN_POSITION, reg.MAX_POSITION)
    )

    def examined_with_file():
        file = Calibration.from_servos(bench.rig, offsets, lowest, highest)
        return bench.examine(load_rig("so101").model_copy(update={"calibration": file}))

    assert examined_with_file().findings == []
    offsets[2] += 40
    (finding,) = examined_with_file().findings
    assert (finding.kind, finding.joint) == ("calibration_mismatch", "elbow_flex")
    assert f"homing_offset {offsets[2] - 40} (the file has {offsets[2]})" in finding.text
    assert "lerobot-calibrate --robot.type=so101_follower" in finding.remedy


def test_the_latency_timer_is_read_from_sysfs(tmp_path, monkeypatch):
    (tmp_path / "simulated").mkdir()
    (tmp_path / "simulated" / "latency_timer").write_text("16\n")
    monkeypatch.setattr(quality, "SYSFS_USB_SERIAL", tmp_path)
    (finding,) = Bench("pendulum").examine().findings
    assert finding.kind == "slow_latency_timer"
    assert "timer is 16 ms" in finding.text


def test_the_manual_lists_every_kind():
    manual = (Path(__file__).parents[2] / "docs/reference/commands.md").read_text(encoding="utf-8")
    assert KINDS.keys() <= set(re.findall(r"`(\w+)`", manual))
