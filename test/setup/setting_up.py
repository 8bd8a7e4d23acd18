"""Setups that take seconds, and stored rigs that take none."""

import shutil

import numpy as np

from so_bench.control.survey import calibration_in, read_tables
from so_bench.notes import no_progress
from so_bench.rig.calibration import Calibration
from so_bench.rig.load import load_rig
from so_bench.rig.stored import BASELINE_FILE, MODEL_FILE
from so_bench.rig.unit import Unit, marks_in
from so_bench.run_config import Options
from so_bench.setup.draft import Draft
from so_bench.setup.job import set_up
from so_bench.virtual.simulated import simulated_bus

WORN = "friction,scale=1.4"
PENDULUM = {"kind": "pendulum", "pendulum": {"zero_count": 2048}}
SHORT_SWEEP = {
    "settings": {"p": 16, "i": 0, "d": 32},
    "segments": [
        {
            "kind": "multisine",
            "together": True,
            "amplitude_deg": 20,
            "frequencies_hz": [0.4, 1.1],
            "duration_s": 3,
        }
    ],
}


def set_up_quickly(name, files, progress=no_progress, restart=False, **options):
    """Of the pendulum in the folder `files`."""
    rig, sweep = str(files / "rig.yaml"), str(files / "sweep.yaml")
    options = Options("sweep", rig=rig, sweep=sweep, rate=50, **options)
    return set_up(name, options, sweep, restart=restart, confirm=None, progress=progress)


def store_arm(name, like, *, is_virtual=False, offset_by=0, limits_by=0):
    """The virtual arm, with its elbow's calibration moved. Its other files are those in `like`."""
    rig = load_rig("so101")
    offsets, *limits = columns = np.array(calibration_in(read_tables(simulated_bus(rig).bus, rig)))
    offsets[2] += offset_by
    for each in limits:
        each[2] += limits_by
    calibration = Calibration.from_servos(rig, *columns)
    unit = Unit(is_virtual=is_virtual, marks=marks_in(calibration), faults=(WORN,) * is_virtual)
    rig = rig.model_copy(update={"name": name, "calibration": calibration, "unit": unit})
    folder, _ = Draft(rig, ()).store()
    for file in (MODEL_FILE, BASELINE_FILE):
        shutil.copy(like / file, folder)
