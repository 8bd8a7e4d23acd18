"""Whole runs whose terminal or pipe goes away."""

import json
import os
import signal

import pytest
from graph_runs import UNHURRIED, need_ros, read_bag

need_ros()
pytestmark = pytest.mark.xdist_group("endings")

SLOW = "segments: [{kind: ripple, amplitude_deg: 9, ripple_deg: 2, ripple_hz: 1, duration_s: 50}]"


def is_parked(bench):
    last = read_bag(bench.bag)["state"][-1]
    return last.last and not last.torque_enabled.any()


@pytest.mark.slow
def test_ctrl_c_on_a_gate_piped_to_tee_parks_and_leaves_its_results(bench):
    (bench.folder / "slow.yaml").write_text(SLOW)
    bench.bag = bench.folder / "out" / "bag"
    reading, writing = os.pipe()
    options = ("--rig=zeroed.yaml", "--virtual", "--sweep=slow.yaml", "--out=out", UNHURRIED)
    process = bench.start("gate", *options, stdout=writing, stderr=writing)
    os.close(writing)
    bench.wait_for_phase("sweeping")
    os.close(reading)
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait(200) == 2
    assert "cut short" in json.loads((bench.folder / "out" / "gate.json").read_text())["error"]
    assert (bench.folder / "out" / "junit.xml").exists()
    assert is_parked(bench)


@pytest.mark.slow
def test_ctrl_backslash_parks_as_ctrl_c_does(bench):
    process = bench.start("sweep", "--rig=zeroed.yaml", "--sweep=long.yaml", "--out=bag", UNHURRIED)
    bench.wait_for_phase("sweeping")
    os.killpg(process.pid, signal.SIGQUIT)
    code, _, err = bench.finish(process)
    assert (code, "the sweep was cut short" in err) == (2, True)
    assert is_parked(bench)


@pytest.mark.slow
def test_a_watch_ends_when_its_reader_has_left(bench):
    process = bench.start("watch")
    process.stdout.close()
    assert process.wait(60) == 0
