"""Whole sweeps: the shipped ones, on a bad wire, and on servos that differ from ours."""

import itertools

import numpy as np
import pytest
from simulated_run import WIGGLE, CoarseRun, Run

from so_bench.rig.clearance import ClearanceChecker
from so_bench.virtual.fault_kinds import KINDS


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


def test_factory_gains_with_backlash_run_and_are_recorded():
    run = CoarseRun("so101", WIGGLE, ["gain,p=32", "backlash,deg=1"]).start().to_end()
    run.assert_parked()
    assert run.states[0].settings.p == (32,) * 6


OTHER_READINGS = [
    f"{k}={o}" for k, rule in KINDS["disputed"].keys.items() for o in rule.options[1:2]
]


@pytest.mark.parametrize("readings", [OTHER_READINGS[0::2], OTHER_READINGS[1::2], OTHER_READINGS])
def test_a_sweep_is_safe_under_the_other_reading_of_every_disputed_point(readings):
    sweep = WIGGLE | {"settings": {"p": 24, "max_acceleration": 200}}
    run = Run("so101", sweep, [f"disputed,{','.join(readings)}"]).start("unfolding").to_end()
    run.assert_parked()
    if "eeprom_writes=torque_off" in readings:  # a sweep at the wrong gain must not pass
        assert "did not accept the sweep's" in run.machine.failure.text
    else:
        assert run.machine.failure is None
    assert np.abs(run.column("position") - run.column("goal")).max() < np.radians(12)


@pytest.mark.parametrize("rig", ["so101", "pendulum"])
def test_the_same_sweep_gives_the_same_goals_tick_for_tick(rig):
    first, second = (Run(rig, "quick", seed=seed, rate_hz=50).start().to_end() for seed in (1, 2))
    played = [run.column("goal")[run.column("sweep_tick") >= 0] for run in (first, second)]
    assert len(played[0]) == first.segments[-1].end_tick
    assert np.array_equal(*played)
    assert not np.array_equal(first.column("voltage")[:500], second.column("voltage")[:500])


# The weakest supply for the arm's hardest sweep, and each other supply once.
EVERYDAY = {
    ("so101", "gate", 5),
    ("so101", "quick", 7.4),
    ("so100", "quick", 12),
    ("pendulum", "gate", 5),
    ("pendulum", "gate", 12),
}


@pytest.mark.parametrize(
    ("rig", "sweep", "volts"),
    [
        pytest.param(*each, marks=() if each in EVERYDAY else pytest.mark.slow)
        for each in itertools.product(
            ("so101", "so100", "pendulum"), ("quick", "gate", "identify"), (5, 7.4, 12)
        )
    ],
)
def test_shipped_sweeps_run_from_rest_on_every_supply(rig, sweep, volts):
    run = Run(rig, sweep, [f"supply,volts={volts}"], rate_hz=50).start().to_end(300)
    assert (run.machine.failure, run.said("clamped"), run.said("setting")) == (None, "", "")
    run.assert_parked()
    checker = ClearanceChecker(run.rig)
    poses = run.column("position")[run.column("phase") == "sweeping"][::5]
    assert min(checker.check(pose).table_m for pose in poses) > 0.05
