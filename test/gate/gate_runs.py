"""Short virtual runs, and baselines made from them."""

from dataclasses import replace
from functools import cache

from simulated_run import simulate_sweep

from so_bench.files import parse
from so_bench.gate.derive import derive_baseline
from so_bench.gate.judge import judge_trial
from so_bench.gate.limits import Limits
from so_bench.gate.rules import Rules
from so_bench.gate.trial import Trial
from so_bench.rig.load import load_rig
from so_bench.sweep.plan import parse_sweep

ARM = load_rig("so101")
_HANGING = load_rig("pendulum")
PENDULUM = _HANGING.model_copy(
    update={"pendulum": _HANGING.pendulum.model_copy(update={"zero_count": 2017})}
)
RIPPLE = {"kind": "ripple", "together": True, "ripple_deg": 3, "ripple_hz": 1.5, "duration_s": 4}
SWEEPS = {
    "so101": {"name": "short", "segments": [RIPPLE | {"amplitude_deg": 18}]},
    "pendulum": {
        "name": "short",
        "segments": [RIPPLE | {"amplitude_deg": 45}, {"kind": "hold", "duration_s": 0.5}],
    },
}


@cache
def run(kind, *faults, seed=0):
    rig = ARM if kind == "so101" else PENDULUM
    sweep = parse_sweep(SWEEPS[kind], "test")
    return simulate_sweep(rig, sweep, faults, seed=seed, rate_hz=50, jitter_s=0.001)


@cache
def baseline(kind):
    noise = ("friction,scale=0.95", "friction,scale=1.05")
    trials = [Trial(run(kind, each, seed=seed)) for seed, each in enumerate(noise, 1)]
    return derive_baseline(trials, lambda _: None)


def judge(case, limits=None, *, against=None):
    rules = Rules(limits and parse(Limits, limits, "limits"), against)
    return judge_trial(Trial(case), rules)


def altered(case, **columns):
    return replace(case, recording=replace(case.recording, **columns))


def named(findings, status):
    return {(check.name, check.joint) for check in findings.with_status(status)}
