"""The probe reads every disputed behaviour rightly, and leaves the servo as it found it."""

import signal

import numpy as np
import pytest
from doctor_bench import READS, Bench

from so_bench.bus import registers as reg
from so_bench.doctor.probe import motion
from so_bench.doctor.probe.choice import choose_servo
from so_bench.doctor.probe.run import run_probe
from so_bench.errors import BenchError
from so_bench.rig.load import load_rig
from so_bench.virtual.fault_kinds import KINDS

DISPUTED = {point: choice.options for point, choice in KINDS["disputed"].keys.items()}
UNDISPUTED = {"address_67": "ramped_setpoint", "load_sign": "bit_10_up", "sync_read_gap": "skipped"}


def probed(bench, joint=""):
    found = bench.examine()
    return run_probe(bench.port, found, choose_servo(found, joint))


def variant(number):
    """Variants 0-2 hold every reading between them. The next mixes them otherwise."""
    return {
        point: options[(number + (place if number > 2 else 0)) % len(options)]
        for place, (point, options) in enumerate(DISPUTED.items())
    }


@pytest.mark.parametrize(("number", "volts"), [(0, 7.4), (1, 12), (2, 5), (3, 12)])
def test_it_reports_the_reading_in_force_and_changes_nothing(number, volts):
    truth = variant(number)
    disputed = ",".join(["disputed", *(f"{point}={value}" for point, value in truth.items())])
    bench = Bench("so101", disputed, "firmware", f"supply,volts={volts}")
    memory, start_rad, travel_rad = bench.memory(), bench.servos.position_rad.copy(), []
    bench.on_request = lambda _: travel_rad.append(bench.servos.position_rad - start_rad)
    probe = probed(bench, "wrist_roll")

    readings = {each.point: each.value for each in probe.readings}
    assert float(readings.pop("current_scale").removesuffix(" mA")) == pytest.approx(6.5, rel=0.25)
    assert readings == truth | UNDISPUTED
    assert (probe.stopped_by, probe.not_restored) == (None, [])
    assert probe.faults_left == ["overload"] * (truth["overload_clears"] == "power")
    assert bench.memory() == memory
    assert bench.writes[0] == (5, reg.LOCK.address, 1)
    assert {servo_id for servo_id, _, _ in bench.writes} == {5}
    assert np.degrees(np.abs(travel_rad).max()) < 13


@pytest.mark.parametrize(
    ("rig", "joint", "faults"),
    [("so101", "gripper", ["echo"]), ("pendulum", "", ["corrupt", "collision", "glitch"])],
)
def test_it_copes_with_a_closed_jaw_and_a_bad_wire(rig, joint, faults):
    bench = Bench(rig, *faults)
    memory = bench.memory()
    probe = probed(bench, joint)
    decided = {each.point: each.value for each in probe.readings if each.value}
    del decided["current_scale"]
    assert decided.items() <= (variant(0) | UNDISPUTED).items()
    assert len(decided) >= 16
    assert bench.memory() == memory


@pytest.mark.parametrize(
    ("register", "number"),
    [
        (reg.P_GAIN, signal.SIGINT),
        (reg.GOAL_POSITION, signal.SIGTERM),
        (reg.OVERLOAD_THRESHOLD, signal.SIGINT),
    ],
)
def test_a_signal_repeated_at_every_request_still_leaves_it_as_found(register, number):
    bench = Bench("pendulum", "disputed,lock=0")
    memory, signals = bench.memory(), []

    def interrupt(request):
        is_write = request.instruction not in READS
        if signals or (is_write and request.parameters[:1] == bytes([register.address])):
            signals.append(signal.raise_signal(number))

    bench.on_request = interrupt
    assert probed(bench).stopped_by == "interrupted"
    assert bench.memory() == memory


def test_a_bug_in_an_experiment_still_leaves_it_as_found(monkeypatch):
    def broken(shaft):
        shaft.step_to(shaft.away)
        raise ZeroDivisionError

    monkeypatch.setattr(motion, "step", broken)
    bench = Bench("pendulum")
    memory = bench.memory()
    with pytest.raises(ZeroDivisionError):
        probed(bench)
    assert bench.memory() == memory


def test_a_blocked_servo_ends_the_probe():
    bench = Bench("pendulum", "blocked")
    memory = bench.memory()
    assert "loaded or blocked" in probed(bench).stopped_by
    assert bench.memory() == memory


@pytest.mark.parametrize("fault", ["silent,at=2", "unplug,at=2"])
def test_it_admits_what_it_could_not_put_back(fault):
    probe = probed(Bench("pendulum", fault))
    assert probe.stopped_by
    assert "torque_enable" in probe.not_restored


@pytest.mark.parametrize(
    ("faults", "rig", "joint", "reason"),
    [
        ([], "pendulum", "", "several servos"),
        (["chain,joint=shoulder_lift"], None, "", "like a joint of an arm"),
        (["torque_on"], None, "gripper", "torque on"),
        (["overload"], None, "gripper", "overload"),
        (["multi_turn"], None, "wrist_roll", "whole turns"),
        (["duplicate_id"], None, "gripper", "are fixed"),
        (["supply,volts=12,variant=7v4"], None, "gripper", "7.4 V servo"),
    ],
)
def test_it_refuses_a_servo_that_is_not_safe_to_move(faults, rig, joint, reason):
    found = Bench("so101", *faults).examine(rig and load_rig(rig))
    with pytest.raises(BenchError, match=reason):
        choose_servo(found, joint)
