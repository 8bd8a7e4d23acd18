"""The gate on a branched robot with no gripper, whose first joint is called `Hip`."""

import numpy as np
import pytest
from gate_runs import RIPPLE, altered, judge, named
from simulated_run import simulate_sweep
from small_robot import JOINTS, write_rig

from so_bench.gate.baseline import load_baseline
from so_bench.gate.derive import derive_baseline
from so_bench.gate.trial import Trial
from so_bench.rig.load import load_rig
from so_bench.sweep.plan import parse_sweep

pytestmark = pytest.mark.xdist_group("gate_custom")

SWEEP = parse_sweep({"name": "short", "segments": [RIPPLE | {"amplitude_deg": 12}]}, "test")
READY = JOINTS | {"knee": JOINTS["knee"] | {"ready_deg": 40}}


def run(folder, *faults, joints=READY, **changes):
    rig = load_rig(write_rig(folder, joints=joints, **changes))
    return simulate_sweep(rig, SWEEP, faults, rate_hz=50)


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    return run(tmp_path_factory.mktemp("rig"))


@pytest.fixture(scope="module")
def baseline(good, tmp_path_factory):
    path = tmp_path_factory.mktemp("gate") / "baseline.yaml"
    path.write_text(derive_baseline([Trial(good)], lambda _: None).as_text(as_json=False), "utf-8")
    return load_baseline(path)


def test_a_baseline_passes_its_rig_from_any_folder_and_names_a_fault(baseline, tmp_path):
    assert judge(run(tmp_path), against=baseline).word == "pass"
    findings = judge(run(tmp_path, "friction,joint=Hip,scale=2.5"), against=baseline)
    assert ("friction_ratio", "Hip") in named(findings, "fail")
    assert (findings.causes[0].kind, findings.causes[0].joint) == ("friction", "Hip")


@pytest.mark.parametrize("spelling", ["Hip", "hip"])
def test_a_limit_finds_its_joint_in_any_letter_case(good, spelling):
    findings = judge(good, {"joints": {spelling: {"error_mean_deg": 1e-6}}})
    assert (findings.word, named(findings, "fail")) == ("fail", {("error_mean_deg", "Hip")})


@pytest.mark.parametrize(
    "changes",
    [
        {"edit": ('"0.06"', '"0.09"')},
        {"joints": READY | {"Hip": READY["Hip"] | {"zero_count": 2000}}},
        {"joints": READY | {"Hip": READY["Hip"] | {"ready_deg": 10}}},
        {"joints": READY | {"Hip": READY["Hip"] | {"range_deg": [-40, 40]}}},
        {"servo": "sts3215-7v4"},
    ],
)
def test_a_baseline_of_another_custom_rig_could_not_test(baseline, tmp_path, changes):
    findings = judge(run(tmp_path, **changes), against=baseline)
    assert findings.word == "error"
    assert "the baseline is of another rig" in findings.problems[0]


def test_the_tool_tip_needs_only_the_joints_of_its_own_branch(good):
    valid, position = good.recording.valid.copy(), good.recording.position.copy()
    valid[:, 0], position[:, 0] = False, np.nan  # the tool is on the head, not on the leg
    findings = judge(altered(good, valid=valid, position=position))
    assert ("tool_tip_mean_mm", None) in named(findings, "pass")
