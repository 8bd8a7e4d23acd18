"""The run configuration, which carries what the user confirmed to every process."""

import shutil
from pathlib import Path

import pytest

from so_bench.paths import DATA_DIR
from so_bench.run_config import Options, RunConfig, configure


@pytest.mark.parametrize(
    "options",
    [
        Options("sweep", rig="so101", model="stock", fault=("payload,kg=0.1",), out="1.0"),
        Options("sweep", rig="pendulum", sweep="identify", model="sts3215-12v"),
        Options("run", rig="so100", network=True, remote=True),
        Options("follow"),
    ],
)
def test_a_node_receives_exactly_what_was_configured(options):
    config = configure(options)
    assert RunConfig.from_json(config.to_json()) == config


def test_the_files_are_not_needed_once_the_run_is_configured(tmp_path):
    (folder := tmp_path / "files").mkdir()
    (folder / "rig.yaml").write_text("kind: pendulum\npendulum: {mass_kg: 0.123}\n")
    (folder / "sweep.yaml").write_text("segments: [{kind: steps, levels_deg: [8], dwell_s: 1}]")
    model = shutil.copy(next((DATA_DIR / "config/models").glob("sts3215-12v.*")), folder)
    options = Options(
        "sweep", rig=str(folder / "rig.yaml"), sweep=str(folder / "sweep.yaml"), model=model
    )
    config = configure(options)
    shutil.rmtree(folder)
    received = RunConfig.from_json(config.confirmed().to_json())
    assert (received.rig, received.model, received.sweep) == (
        config.rig,
        config.model,
        config.sweep,
    )
    assert (received.options.yes, config.options.yes) == (True, False)


def test_a_commands_parameters_become_options():
    given = {"out": Path("bag"), "pin": None, "fault": ["a"], "rate": 50, "as_json": True}
    assert Options.of("run", given) == Options("run", out="bag", fault=("a",), rate=50.0)
