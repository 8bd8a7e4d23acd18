"""Take a virtual pendulum's baseline, and catch a rise in its friction. Needs no hardware.

python examples/catch_a_fault.py
"""

import tempfile
from pathlib import Path

from so_bench import api

SWEEP = """
segments:
  - {kind: ripple, amplitude_deg: 45, ripple_deg: 3, ripple_hz: 1.5, duration_s: 4}
"""

with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    sweep = folder / "short.yaml"  # to keep the example quick; by default a gate runs its own
    sweep.write_text(SWEEP)
    for seed in (1, 2, 3):
        out = folder / f"good_{seed}"
        api.gate(rig="pendulum", virtual=True, sweep=sweep, rate=50, seed=seed, out=out)
    baseline = api.baseline(sorted(folder.glob("good_*/bag")), folder / "baseline.yaml").out

    # A gate repeats its baseline's sweep, at the same rate.
    for label, faults in (("healthy", []), ("worn", ["friction,scale=2"])):
        out = folder / label
        result = api.gate(rig="pendulum", virtual=True, baseline=baseline, fault=faults, out=out)
        print(f"{label}: {result.headline}")
