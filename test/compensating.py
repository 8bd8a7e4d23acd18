"""Plays goals through the guard on the virtual SO-101, and measures how it followed a path."""

import numpy as np

from so_bench.interrupts import counted_interrupts
from so_bench.local_run import LocalRun
from so_bench.model.parameters import load_model
from so_bench.model.plant import Plant
from so_bench.reading import RigOptions, read_cases
from so_bench.run_config import Options, configure
from so_bench.sweep.plan import parse_sweep, zero_tick


def record(sweep, bag, faults=(), seed=0):
    """What `so-bench sweep` does without ROS."""
    given = {"rig": "so101", "sweep": sweep, "out": bag, "fault": faults, "seed": seed}
    run = LocalRun(configure(Options.of("sweep", given)), lambda _event: None)
    with counted_interrupts() as interrupts:
        run.run_to_end(interrupts)
    assert run.loop.machine.failure is None
    return bag


def tip_errors_mm(bag, wanted):
    """At each tick, from the recorded tool tip to that of the prediction's goals."""
    (case,) = read_cases(bag, None, RigOptions())
    recording, info = case.recording, case.recording.info
    rows = recording.sweep_tick - zero_tick(parse_sweep(info.sweep, bag), case.rig, info.rate_hz)
    counts = (recording.sweep_tick >= 0) & (rows >= 0) & (rows < len(wanted.goal))
    assert counts.sum() >= len(wanted.goal) - 1
    tip = Plant(case.rig, load_model("stock")).tool_position  # the links alone, with nothing fitted
    pairs = zip(recording.position[counts], wanted.goal[rows[counts]], strict=True)
    return np.array([1000 * np.linalg.norm(tip(real) - tip(goal)) for real, goal in pairs])
