"""Take a virtual pendulum's baseline, and catch a rise in its friction. Needs no hardware.

python examples/catch_a_fault.py
"""

import tempfile
from pathlib import Path

from so_bench import api

with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    for seed in range(3):
        api.gate(rig="pendulum", virtual=True, seed=seed, out=folder / f"good_{seed}")
    baseline = api.baseline(sorted(folder.glob("good_*/bag")), folder / "baseline.yaml")

    for label, faults in (("healthy", []), ("worn", ["friction,scale=2"])):
        result = api.gate(
            rig="pendulum",
            virtual=True,
            seed=3,
            fault=faults,
            baseline=baseline.out,
            out=folder / label,
        )
        print(f"{label}: {result.headline}")
