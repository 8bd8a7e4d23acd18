"""The tests' `simulate_sweep`: a whole sweep on the virtual rig, faster than real time."""

import runpy
from pathlib import Path

_HARNESS = Path(__file__).resolve().parents[1] / "test" / "simulated_run.py"
simulate_sweep = runpy.run_path(str(_HARNESS))["simulate_sweep"]
