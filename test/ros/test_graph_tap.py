"""LeRobot's own bus through `so-bench tap`, from an uncalibrated arm to a bag that replays."""

import json
import signal
import subprocess
from pathlib import Path

import pytest
from graph_runs import need_ros, read_bag, wait_for

need_ros()
pytestmark = pytest.mark.xdist_group("graph")

import numpy as np

from so_bench.bus import registers as reg
from so_bench.recording.bag import reader as bag_reader
from so_bench.recording.case import CaseMaker
from so_bench.replay import replay_case
from so_bench.rig.load import load_rig
from so_bench.virtual.simulated import simulated_bus

BENCHMARKS = Path(__file__).resolve().parents[2] / "benchmarks"
# What lerobot-calibrate does, with the ranges that moving each joint by hand would have given.
CALIBRATE_AND_TELEOPERATE = """
import json, sys
from lerobot.motors import MotorCalibration
sys.path.append(sys.argv[3])
import tap_client

port, stored = sys.argv[1], json.loads(sys.argv[2])
bus = tap_client.connect(port)
bus.disable_torque()
bus.set_half_turn_homings()
bus.write_calibration({
    name: MotorCalibration(motor.id, 0, *row)
    for (name, motor), row in zip(bus.motors.items(), stored)
})
bus.disconnect()
input()
tap_client.main(port, 2.5)
"""


def test_lerobot_calibrates_and_teleoperates_and_the_bag_replays(bench, peer_python):
    servos = simulated_bus(load_rig("so101")).servos
    columns = map(servos.register, (reg.HOMING_OFFSET, reg.MIN_POSITION, reg.MAX_POSITION))
    stored = json.dumps(list(zip(*columns, strict=True)))
    port, link = bench.serve("so101", "uncalibrated"), bench.folder / "tap"
    tap = bench.start(
        "tap", "--rig=so101", "--port", port, "--link", link, "--out", bench.bag, "--json"
    )
    wait_for(lambda: link.exists() or tap.poll() is not None, "the link")
    client = bench.start(
        link,
        stored,
        BENCHMARKS,
        command=[peer_python, "-B", "-c", CALIBRATE_AND_TELEOPERATE],
        stdin=subprocess.PIPE,
    )
    # On a busy machine the client leaves the tap no time to read the calibration back.
    bench.wait_for_phase("waiting")
    client_out, client_err = client.communicate("\n")
    tap.send_signal(signal.SIGINT)
    code, live, err = bench.finish(tap)

    assert client.returncode == 0, client_err + err
    assert json.loads(client_out)["failures"] == []
    assert (code, live["source"]) == (0, "virtual"), err
    assert "not calibrated" in err
    assert not link.is_symlink()
    assert list(bench.processes().values()) == ["main"]  # the virtual rig

    topics = read_bag(bench.bag)
    (recording,) = bag_reader.read(bench.bag)
    assert len(topics["run_info"]) >= 2
    assert recording.info.calibration.min_count[0] == servos.register(reg.MIN_POSITION)[0]
    assert len(recording.commands.time_ns) == 150
    replay = replay_case(CaseMaker().make(recording))
    assert np.array_equal(replay.shadow_rad, [m.shadow_position for m in topics["divergence"]])
    assert replay.figures["mae_deg"] == pytest.approx(live["mae_deg"], abs=1e-12)
    assert 0 < live["mae_deg"] < 5


@pytest.mark.slow
def test_what_is_in_doubt_reaches_the_terminal_and_the_report(bench, cli):
    faults = (
        "torque_on",
        "seam,joint=shoulder_pan,deg=-95",
        "register,joint=wrist_roll,name=model,value=1284",
        "register,joint=gripper,name=max_position,value=3900",
    )
    port, link = bench.serve("so101", *faults), bench.folder / "tap"
    tap = bench.start(
        "tap", "--rig=so101", "--port", port, "--link", link, "--out", bench.bag, "--json"
    )
    bench.wait_for_phase("waiting")
    tap.send_signal(signal.SIGINT)
    code, live, err = bench.finish(tap)

    scored = [name for name, row in live["joints"].items() if row["scored_samples"]]
    assert (code, scored) == (0, ["shoulder_lift", "elbow_flex", "wrist_flex", "gripper"]), err
    assert cli("report", bench.bag, "--out", bench.folder / "page.html")[0] == 0
    replayed = json.loads(cli("replay", bench.bag, "--json")[1])
    assert replayed["mae_deg"] == pytest.approx(live["mae_deg"], abs=1e-12)
    for text in (err, str(replayed["notes"]), (bench.folder / "page.html").read_text()):
        for words in ("is wrapped", "servo found: wrist_roll", "gripper: travels"):
            assert words in text
