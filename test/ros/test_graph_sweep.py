"""`so-bench sweep` and `replay --live`, end to end."""

import csv
import json
import math
import sys

import numpy as np
import pytest
import yaml
from graph_runs import Bench, need_ros, read_bag

need_ros()
pytestmark = pytest.mark.xdist_group("sweep")  # the tests share their runs


@pytest.fixture(scope="module", params=["so101", "pendulum"])
def swept(request, tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp(request.param))
    sweep = "short.yaml" if request.param == "so101" else "quick"
    # A name that YAML, a shell or rich's markup would each make something of.
    bench.bag = bench.folder / "a: [bold] 'b' \"c\" $d é"
    bench.code, bench.result, bench.err = bench.run(
        "sweep", "--rig", request.param, "--sweep", sweep, "--out", bench.bag, "--json"
    )
    assert bench.code == 0, bench.err
    bench.topics = read_bag(bench.bag)
    yield bench
    bench.close()


def column(messages, field):
    return np.array([getattr(message, field) for message in messages])


def test_the_bag_holds_every_tick_once_on_every_ticking_topic(swept):
    ticks = list(range(swept.result["ticks"]))
    assert column(swept.topics["state"], "tick").tolist() == ticks
    assert column(swept.topics["divergence"], "tick").tolist() == ticks
    for topic in ("joint_states", "shadow/joint_states", "divergence/joint_states"):
        assert len(swept.topics[topic]) == len(ticks)
    assert swept.processes() == {}


def test_all_five_signals_are_there_and_alive(swept):
    states = swept.topics["state"]
    valid = column(states, "valid")
    assert (~valid).sum() == swept.result["invalid_samples"]
    assert column(states, "late").sum() == swept.result["late_ticks"]
    for signal, lowest, highest in [
        ("position", -2, 2),
        ("load", -1, 1),
        ("current", 0, 3),
        ("voltage", 6.5, 7.6),
        ("temperature", 25, 40),
    ]:
        values = column(states, signal)[valid]
        assert lowest <= values.min() <= values.max() <= highest, signal
        assert np.ptp(values) > 0 or signal == "temperature"


def test_everything_says_virtual(swept):
    metadata = yaml.safe_load((swept.bag / "metadata.yaml").read_text())
    custom = metadata["rosbag2_bagfile_information"]["custom_data"]
    assert swept.result["source"] == custom["so_bench_source"] == "virtual"
    assert set(column(swept.topics["state"], "source")) == {"virtual"}
    assert "VIRTUAL" in swept.err
    assert f"bag: {swept.bag}" in swept.err


def test_the_bag_explains_itself(swept):
    message = swept.topics["run_info"][-1]
    info = json.loads(message.json)
    assert message.format == info["format"] == 1
    default = {"so101": "arm-sts3215-7v4", "pendulum": "sts3215-7v4"}[info["rig"]["kind"]]
    assert info["model"]["name"] == default
    assert info["calibration"]["names"] == [joint["name"] for joint in info["rig"]["joints"]]
    assert {"so_bench", "mujoco"} <= set(info["versions"])
    assert {"segment", "reseed", "finished", "summary"} <= set(
        column(swept.topics["events"], "kind")
    )
    parts = {s.name.split("/")[2] for m in swept.topics["/diagnostics"] for s in m.status}
    assert parts == {"servo", "bus", "loop", "guard", "shadow", "recorder"}


def test_the_virtual_unit_differs_from_the_shadow_a_little(swept):
    divergence = swept.topics["divergence"]
    scored = column(divergence, "scored")
    assert 0.05 < swept.result["mae_deg"] < 3
    for field in ("error", "short_horizon_error", "load_error"):
        assert np.abs(column(divergence, field)[scored]).max() > 0
    assert np.nanmax(column(divergence, "tool_tip_error")) > 0


def test_replaying_the_bag_gives_the_live_divergence(swept, cli, tmp_path):
    code, out, _ = cli("replay", swept.bag, "--csv", tmp_path, "--json")
    result = json.loads(out)
    assert (code, result["source"]) == (0, "virtual")
    assert result["mae_deg"] == pytest.approx(swept.result["mae_deg"], abs=1e-9)
    rows = list(csv.DictReader((tmp_path / f"{swept.bag.name}.csv").open()))
    replayed = [
        [float(row[f"{name}.position"]) - float(row[f"{name}.shadow"]) for name in result["joints"]]
        for row in rows
    ]
    live = column(swept.topics["divergence"], "error")
    np.testing.assert_allclose(replayed, live, rtol=0, atol=1e-9)


def test_the_rosbags_library_reads_every_message(swept):
    from rosbags.highlevel import AnyReader

    with AnyReader([swept.bag]) as reader:
        decoded = [reader.deserialize(raw, c.msgtype) for c, _, raw in reader.messages()]
    assert len(decoded) == sum(map(len, swept.topics.values()))


@pytest.mark.slow
def test_a_recording_plays_through_the_live_graph(bench, cli):
    entries = [
        {
            "timestamp": k / 100,
            "goal_position": math.sin(k / 30),
            "position": math.sin((k - 8) / 30),
        }
        for k in range(150)
    ]
    log = {"motor": "sts3215", "mass": 0.3, "length": 0.1, "kp": 16, "vin": 12, "entries": entries}
    (bench.folder / "log.json").write_text(json.dumps(log))
    arguments = ("replay", bench.folder / "log.json", "--rig", "pendulum", "--json")
    code, live, err = bench.run(*arguments, "--live", "--out", bench.bag)
    assert code == 0, err
    assert live["mae_deg"] == pytest.approx(json.loads(cli(*arguments)[1])["mae_deg"], abs=1e-9)
    topics = read_bag(bench.bag)
    assert column(topics["divergence"], "tick").tolist() == list(range(150))
    assert live["source"] == topics["state"][0].source == "recording"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--fault", "uncalibrated"], "lerobot-calibrate"),
        (["--sweep", "low.yaml"], "within 20 mm of the table"),
    ],
)
@pytest.mark.slow
def test_a_run_that_cannot_start_says_why_once_and_leaves_nothing(bench, arguments, message):
    (bench.folder / "low.yaml").write_text(
        "segments: [{kind: hold, duration_s: 1, pose_deg: {shoulder_lift: 45, elbow_flex: 20}}]"
    )
    code, result, err = bench.run("sweep", "--rig", "so101", "--out", "bag", "--json", *arguments)
    assert code == 2
    assert message in result["error"]
    assert len(err.splitlines()) == 1
    assert not bench.bag.exists()
    assert bench.processes() == {}


@pytest.mark.slow
def test_a_supervisor_that_hears_no_event_takes_the_result_from_the_bag(bench):
    deaf = (
        "from so_bench.ros.runtime import typesupport; typesupport.load()\n"
        "from so_bench.ros.runtime import supervisor\n"
        "supervisor.subscribe = lambda *_, **__: None\n"
        "from so_bench.cli.main import main; main()"
    )
    arguments = ("sweep", "--rig", "zeroed.yaml", "--sweep", "short.yaml", "--out", "bag", "--json")
    code, result, err = bench.run(*arguments, command=[sys.executable, "-P", "-c", deaf])
    assert code == 0, err
    assert result["ticks"] == len(read_bag(bench.bag)["state"])
    assert result["mae_deg"] > 0
