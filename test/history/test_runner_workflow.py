"""The step of the runner's workflow that keeps the history, run by bash as a runner does."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from stored_gates import store, worn

WORKFLOW = Path(__file__).parents[2] / ".github/workflows/rig.yml"


@pytest.mark.slow
def test_the_history_outlasts_the_workspace_and_keeps_no_bag(tmp_path):
    steps = yaml.safe_load(WORKFLOW.read_text())["jobs"]["gate"]["steps"]
    (script,) = (step["run"] for step in steps if "so-bench history" in step.get("run", ""))
    workspace, state, summary = (tmp_path / name for name in ("work", "state", "summary.md"))
    variables = {
        "RIG": "../a b/$(touch x)'\"*",
        "XDG_STATE_HOME": str(state),
        "GITHUB_REPOSITORY": "owner/name",
        "GITHUB_STEP_SUMMARY": str(summary),
    }
    for night in range(7):  # in night 0, the install fails and no gate runs
        shutil.rmtree(workspace, ignore_errors=True)
        (program := workspace / ".venv/bin/so-bench").parent.mkdir(parents=True)
        if night:
            store(workspace, [worn(night)], "results/{}-1/gate.json", night)
            (workspace / f"results/{night}-1/bag").mkdir()
            command = f'"{sys.executable}" -P -m so_bench.cli.main "$@"'
            program.write_text(f"#!/bin/sh\n{command if night == 6 else ''}\n")  # it takes seconds
            program.chmod(0o755)
        own = os.environ | variables | {"RESULTS": f"results/{night}-1"}
        subprocess.run(["bash", "-e", "-c", script], cwd=workspace, env=own, check=True)
    assert "6 runs: 6 passed" in summary.read_text()
    assert "| friction, against the baseline | knee |" in summary.read_text()
    assert (workspace / "results/6-1/history.html").exists()
    (kept,) = (state / "so_bench/history/owner/name").iterdir()
    assert [path.name for path in kept.glob("*/*")] == ["gate.json"] * 6
