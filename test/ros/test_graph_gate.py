"""The gate on a live graph."""

import json

import pytest
from graph_runs import need_ros

need_ros()
pytestmark = pytest.mark.xdist_group("graph")

SWING = (
    "segments: [{kind: ripple, amplitude_deg: 40, ripple_deg: 3, ripple_hz: 1.5, duration_s: 3}]"
)
BUSY_MACHINE = "rig: {late_percent: 100, late_peak_ms: 5000}\nall_joints: {lost_percent: 50}"


@pytest.mark.slow
def test_a_live_gate_sets_the_gain_names_the_fault_and_judges_the_same_again(bench, cli):
    baseline, limits = bench.folder / "baseline.yaml", bench.folder / "limits.yaml"
    (bench.folder / "swing.yaml").write_text(SWING)
    limits.write_text(BUSY_MACHINE)
    rig = ("--rig", "zeroed.yaml")
    assert bench.run("sweep", *rig, "--sweep", "swing.yaml", "--rate", 25, "--out", "good")[0] == 0
    assert cli("baseline", bench.folder / "good", "--out", baseline)[0] == 0

    port = bench.serve("zeroed.yaml", "gain,p=8", "payload,kg=0.15")
    rules = ("--baseline", baseline, "--limits", limits, "--json")
    code, live, err = bench.run("gate", *rig, "--port", port, "--virtual", "--out", "out", *rules)
    assert (code, live["source"], live["causes"][0]["kind"]) == (1, "virtual", "payload"), err
    assert "setting" not in {check["name"] for check in live["checks"]}
    left = {path.name for path in (bench.folder / "out").iterdir()}
    assert left == {"bag", "gate.json", "junit.xml", "summary.md", "report.html"}

    code, out, _ = cli("gate", "--bag", bench.folder / "out" / "bag", *rules)
    again = json.loads(out)
    assert (code, again["checks"], again["causes"]) == (1, live["checks"], live["causes"])


def test_a_hot_rig_is_not_moved(bench):
    arguments = ("--rig", "so101", "--virtual", "--fault", "hot,celsius=60", "--out", "out")
    code, result, _ = bench.run("gate", *arguments, "--json")
    assert (code, "temperature at the start" in result["error"]) == (2, True)
    assert not (bench.folder / "out" / "bag").exists()
    assert (bench.folder / "out" / "report.html").exists()
