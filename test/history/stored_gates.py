"""Made-up gate.json files, with a baseline's limits and a little noise."""

import json
import random

from so_bench.gate.checks import compare
from so_bench.gate.limits import Bound
from so_bench.gate.signals import SIGNALS, Key, Reading
from so_bench.gate.stamp import utc_text
from so_bench.gate.verdict import Verdict

FIRST_NIGHT_S = 1_772_000_000
# Each signal's usual value, and its limits.
USUAL = {
    "friction_ratio": (1.0, 0.78, 1.22),
    "backlash_change_deg": (0.0, -0.9, 0.9),
    "gain_ratio": (1.0, 0.88, 1.12),
    "error_mean_deg": (0.2, None, 0.4),
    "temperature_rise_c": (1.0, None, 4.0),
}


def verdict(night, joints=("hip", "knee"), values=None, *, is_old=False, shift=0.0, **facts):
    """`values` are the last joint's. An old one is as cd66351 wrote it. `shift` moves limits."""
    noise, checks = random.Random(night), []
    for joint in joints:
        for name, (usual, low, high) in USUAL.items():
            value = usual + noise.gauss(0, 0.004) * (name != "temperature_rise_c")
            if joint == joints[-1] and name in (values or {}):
                value = None if values[name] is None else value - usual + values[name]
            bound = Bound(min=low, max=high + shift)
            checks.append(compare(Key(name, joint), SIGNALS[name], Reading(value), bound, "bag"))
    usual = {"rig": "leg", "model": "sts3215-7v4", "sweep": "gate", "baseline": "baseline.yaml"}
    stamp = {"time": utc_text(FIRST_NIGHT_S + 86400 * night), "rig_id": "a1", "baseline_id": "b1"}
    return Verdict(checks, **usual | ({} if is_old else stamp) | facts)


def worn(night, **options):
    """The last joint's friction grows by 2 % a night, and fails in night 12."""
    return verdict(night, values={"friction_ratio": 1.02 ** (night - 1) - 0.01}, **options)


def store(folder, verdicts, name="night{}/gate.json", first=1):
    for night, each in enumerate(verdicts, first):
        path = folder / name.format(night)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(each.as_json()))
    return folder
