"""The gate on a real arm's repeated cycles: one motion of those in benchmarks/gate_real.py."""

import runpy
from types import SimpleNamespace

import pytest


@pytest.mark.slow
def test_real_repeats_that_stick_raise_no_alarm_and_a_degree_is_caught(request, data_dir):
    script = request.config.rootpath / "benchmarks" / "gate_real.py"
    if not script.exists():
        pytest.skip("the benchmarks are not installed")
    real = SimpleNamespace(**runpy.run_path(str(script)))
    (motion,) = real.motions(data_dir / "so101" / "train" / "repetitive_motion")
    runs = real.cycles(motion)
    faulty = [
        (run, fault)
        for run, fault in real.faults_of_repeats(runs[3:])
        if fault.kind == "offset" and abs(fault.size) == 1 and run.moves(fault.joint)
    ]
    outcomes = real.judge(runs[:3], runs[3:], faulty)
    assert (len(runs), len(faulty)) == (19, 8)
    wrong = [each for each in outcomes if each.is_flagged == (each.group == real.HEALTHY)]
    assert wrong == []
