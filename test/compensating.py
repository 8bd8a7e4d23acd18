"""Plays goals through the guard on the virtual SO-101, and measures how it followed a path."""

import numpy as np

from so_bench.interrupts import counted_interrupts
from so_bench.local_run import LocalRun
from so_bench.model.parameters import load_model
from so_bench.model.plant import Plant
from so_bench.reading import RigOptions, read_cases
from so_bench.rig.load import load_rig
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


def played_rad(bag, prediction):
    """The recorded positions at the prediction's times."""
    (case,) = read_cases(bag, None, RigOptions())
    recording, info = case.recording, case.recording.info
    zero = zero_tick(parse_sweep(info.sweep, bag), case.rig, info.rate_hz)
    first = np.flatnonzero(recording.sweep_tick == zero + 1)[0] - 1
    return recording.position[first : first + len(prediction.goal)]


def tip_errors_mm(position_rad, wanted):
    """At each tick, from the tool tip to where the prediction's goals put it."""
    tip = Plant(load_rig("so101"), load_model("stock")).tool_position  # with nothing fitted
    pairs = zip(position_rad, wanted.goal, strict=True)
    return np.array([1000 * np.linalg.norm(tip(real) - tip(goal)) for real, goal in pairs])
