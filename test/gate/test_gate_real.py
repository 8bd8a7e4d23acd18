"""The gate on a real arm's repeated cycles: one motion of those in benchmarks/gate_real.py."""

import runpy
from types import SimpleNamespace

import pytest


@pytest.mark.slow
def test_real_repeats_pass_and_an_offset_or_a_lag_on_any_joint_fails(request, data_dir):
    script = request.config.rootpath / "benchmarks" / "gate_real.py"
    if not script.exists():
        pytest.skip("the benchmarks are not installed")
    real = SimpleNamespace(**runpy.run_path(str(script)))
    (motion,) = real.motions(data_dir / "so101" / "train" / "coupled_joints")
    runs = real.cycles(motion)
    faulty = [
        (run, fault)
        for run, fault in real.faults_of_repeats(runs[3:])
        if (fault.kind, abs(fault.size)) in (("offset", 1), ("lag", 40))
    ]
    outcomes = real.judge(runs[:3], runs[3::3], faulty)
    assert (len(runs), len(faulty)) == (30, 18)
    assert [each for each in outcomes if each.is_flagged == (each.group == real.HEALTHY)] == []
