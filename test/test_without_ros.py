"""`sweep` and `gate` where ROS cannot be imported, as on a Mac."""

import json
import signal
import sys

import pytest

from so_bench.interrupts import ENDING_SIGNALS
from so_bench.local_run import LocalRun
from so_bench.recording.bag.reader import BagReader
from so_bench.recording.bag.topics import TOPIC_TYPES

RUN = ("--rig=rig.yaml", "--sweep=short.yaml", "--rate=25", "--json")


@pytest.fixture(autouse=True)
def _no_ros(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "rclpy", None)
    (tmp_path / "rig.yaml").write_text("kind: pendulum\npendulum: {zero_count: 2017}\n")
    (tmp_path / "short.yaml").write_text("segments: [{kind: steps, levels_deg: [30], dwell_s: 2}]")
    handlers = {number: signal.getsignal(number) for number in ENDING_SIGNALS}
    yield
    for number, handler in handlers.items():
        signal.signal(number, handler)


def test_a_sweep_writes_a_bag_that_replays_to_its_figures(cli, tmp_path):
    code, out, err = cli("sweep", *RUN, "--out=bag")
    result = json.loads(out)
    assert (code, result["source"], "VIRTUAL" in err) == (0, "virtual", True), err
    assert {"ticks", "late_ticks", "invalid_samples", "joints", "model", "bag"} <= result.keys()
    topics = {name.removeprefix("/bench/") for name, _, _ in BagReader(tmp_path / "bag").messages()}
    assert topics == TOPIC_TYPES.keys() - {"command", "joint_trajectory"}
    assert json.loads(cli("replay", "bag", "--json")[1])["mae_deg"] == pytest.approx(
        result["mae_deg"], rel=1e-9
    )


def test_a_stalled_sweep_exits_1(cli):
    code, out, _ = cli("sweep", *RUN, "--fault=blocked")
    assert (code, "not moving" in json.loads(out)["error"]) == (1, True)


@pytest.mark.parametrize(("faults", "expected"), [((), 0), (("--fault=blocked",), 1)])
def test_a_gate_judges_its_own_sweep(cli, tmp_path, faults, expected):
    code, _, err = cli("gate", *RUN, "--virtual", "--out=out", *faults)
    assert code == expected, err
    assert json.loads((tmp_path / "out" / "gate.json").read_text())["exit_code"] == expected


def test_ctrl_c_parks(cli, monkeypatch):
    usual = LocalRun.tick

    def tick(run):
        usual(run)
        if run.state.sweep_tick == 10:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(LocalRun, "tick", tick)
    code, out, _ = cli("sweep", *RUN)
    result = json.loads(out)
    assert (code, result["holding"], result["error"]) == (2, False, "the sweep was cut short")


def test_what_only_nodes_can_do_says_what_is_missing(cli):
    for arguments in (("run", "--rig=rig.yaml"), ("sweep", *RUN, "--network")):
        code, _, err = cli(*arguments)
        assert (code, "needs" in err, "ROS" in err) == (2, True, True)
