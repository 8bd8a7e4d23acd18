"""Two hosts: network namespaces joined by a cable, which share neither memory nor a clock."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
import uuid
from pathlib import Path

import numpy as np
import pytest
from graph_runs import SO_BENCH, UNHURRIED, need_ros, read_bag, wait_for
from mcap.reader import make_reader

from so_bench.bus import registers as reg
from so_bench.bus.bus import Bus

need_ros()
pytestmark = pytest.mark.xdist_group("hosts")

OTHER_NODE = [sys.executable, "-P", str(Path(__file__).with_name("other_node.py"))]
FAKETIME = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
HOUR_BEHIND = (f"LD_PRELOAD={FAKETIME}", "FAKETIME=-3600", "DONT_FAKE_MONOTONIC=1") * bool(FAKETIME)


def ip(*words):
    subprocess.run(["ip", *words], check=True, capture_output=True)


class Host:
    def __init__(self, address):
        self.name, self.address = f"so_bench_{uuid.uuid4().hex[:8]}", address

    def command(self, *environment, program=SO_BENCH):
        own_memory = ["sh", "-c", 'mount -t tmpfs none /dev/shm && exec env "$@"', "sh"]
        return ["ip", "netns", "exec", self.name, *own_memory, *environment, *program]

    def plug_in(self):
        ip("-n", self.name, "address", "replace", f"{self.address}/24", "dev", "cable")
        for device in ("lo", "cable"):
            ip("-n", self.name, "link", "set", device, "up")
        ip("-n", self.name, "route", "replace", "224.0.0.0/4", "dev", "cable")


@pytest.fixture
def hosts():
    if os.geteuid() != 0 or not shutil.which("ip"):
        pytest.skip("network namespaces need root and iproute2's `ip`")
    rig, desk = Host("10.77.0.1"), Host("10.77.0.2")
    try:
        try:
            ip("netns", "add", rig.name)
            ip("netns", "add", desk.name)
            peer = ("peer", "name", "cable", "netns", desk.name)
            ip("-n", rig.name, "link", "add", "name", "cable", "type", "veth", *peer)
        except subprocess.CalledProcessError as error:
            pytest.skip(f"cannot make network namespaces here: {error.stderr.decode().strip()}")
        rig.plug_in()
        desk.plug_in()
        yield rig, desk
    finally:
        for host in (rig, desk):
            subprocess.run(["ip", "netns", "delete", host.name], check=False, capture_output=True)


def start_other_node(bench, host, seconds, *environment):
    command = host.command("ROS_AUTOMATIC_DISCOVERY_RANGE=SUBNET", *environment, program=OTHER_NODE)
    return bench.start("/bench", seconds, 0.4, command=command)


def seen_by(bench, process):
    return json.loads(bench.finish(process)[1].splitlines()[-1])


def split(bench, hosts, *arguments):
    rig, desk = hosts
    options = ("--rig", "zeroed.yaml", "--network", "--remote", "--json", UNHURRIED)
    return (
        bench.start(*arguments, *options, command=rig.command()),
        bench.start(
            "follow",
            "--network",
            "--out",
            bench.bag,
            "--json",
            command=desk.command(*HOUR_BEHIND),
        ),
    )


@pytest.mark.slow
def test_a_run_over_two_hosts_diverges_exactly_as_its_bag_replays(bench, hosts, cli):
    driving, following = split(bench, hosts, "run")
    bench.wait_for_phase("following")
    assert seen_by(bench, start_other_node(bench, hosts[1], 60))["obeyed"]
    following.send_signal(signal.SIGINT)
    (code, here, err), (far_code, there, far_err) = map(bench.finish, (driving, following))
    assert (code, far_code) == (0, 0), err + far_err
    assert (here["bag"], here["mae_deg"], there["gaps"]) == (None, there["mae_deg"], 0)

    topics = read_bag(bench.bag)
    assert [message.tick for message in topics["divergence"]] == list(range(here["ticks"]))
    assert not topics["state"][-1].torque_enabled.any()
    code, out, _ = cli("replay", bench.bag, "--json", "--csv", bench.folder / "tables")
    assert json.loads(out)["mae_deg"] == pytest.approx(there["mae_deg"], abs=1e-9)
    replayed_rad = np.loadtxt(bench.folder / "tables" / "bag.csv", delimiter=",", skiprows=1)[:, 3]
    live_rad = [message.shadow_position[0] for message in topics["divergence"]]
    assert live_rad == pytest.approx(replayed_rad, abs=1e-6)

    # The whole bag is on the rig's clock.
    times_s = [event.header.stamp.sec for event in topics["events"]]
    with next(bench.bag.glob("*.mcap")).open("rb") as file:
        times_s.append(make_reader(file).get_summary().statistics.message_start_time / 1e9)
    assert times_s == pytest.approx([topics["state"][0].header.stamp.sec] * len(times_s), abs=600)


@pytest.mark.slow
def test_by_default_another_host_can_neither_see_nor_command_the_rig(bench, hosts):
    rig, desk = hosts
    inviting = ("ROS_AUTOMATIC_DISCOVERY_RANGE=SUBNET", f"ROS_STATIC_PEERS={desk.address}")
    run = bench.start(
        "run", "--rig", "zeroed.yaml", "--out", "bag", UNHURRIED, command=rig.command(*inviting)
    )
    bench.wait_for_phase("following")
    far = start_other_node(bench, desk, 7, f"ROS_STATIC_PEERS={rig.address}")
    assert seen_by(bench, far) == {"nodes": ["other"], "states": 0, "obeyed": False}
    assert abs(bench.latest_state().goal[0]) < 0.1
    assert seen_by(bench, start_other_node(bench, rig, 60))["obeyed"]
    run.send_signal(signal.SIGINT)
    assert bench.finish(run)[0] == 0


@pytest.mark.slow
@pytest.mark.parametrize("lost", ["link", "shadow", "recorder"])
def test_the_rig_parks_when_it_loses_the_other_host(bench, hosts, cli, lost):
    link = bench.serve("pendulum")
    driving, following = split(bench, hosts, "sweep", "--sweep", "long.yaml", "--port", link)
    bench.wait_for_phase("sweeping")
    if lost == "link":
        ip("-n", hosts[1].name, "link", "set", "cable", "down")
    else:
        os.kill(bench.pid(lost), signal.SIGKILL)
    (code, here, _), (far_code, there, _) = map(bench.finish, (driving, following))
    assert (code, far_code, here["holding"]) == (2, 2, False)
    with Bus(link) as bus:
        assert bus.read_register([1], reg.TORQUE_ENABLE) == {1: 0}
    if lost == "link":
        assert "heard nothing from the remote" in here["error"]
        assert "heard nothing from the driver" in there["error"]
        assert (bench.bag / "metadata.yaml").exists()
    assert cli("replay", bench.bag)[0] == 0


@pytest.mark.slow
@pytest.mark.parametrize("stalled", ["driver", "recorder"])
def test_a_node_that_stalls_at_start_up_only_delays_the_run(bench, hosts, stalled):
    bench.bag = bench.folder / "joined" / "bag"  # the recorder makes the parent once it has joined
    driving, following = split(bench, hosts, "sweep", "--sweep", "long.yaml")
    wait_for(bench.bag.parent.exists, "the recorder to join", pause_s=0.005)
    os.kill(bench.pid("sweep"), signal.SIGSTOP)  # still rehearsing, so the run cannot start
    time.sleep(1)
    os.kill(bench.pid(stalled), signal.SIGSTOP)
    time.sleep(7)
    assert not bench.bag.exists()
    for name in (stalled, "sweep"):
        os.kill(bench.pid(name), signal.SIGCONT)
    bench.wait_for_phase("sweeping")
    driving.send_signal(signal.SIGINT)
    assert bench.finish(following)[1]["gaps"] == 0


@pytest.mark.slow
def test_a_second_follower_is_refused_and_a_watcher_is_not(bench, hosts):
    driving, following = split(bench, hosts, "run")
    bench.wait_for_phase("following")
    code, result, _ = bench.run("follow", "--network", "--json", command=hosts[1].command())
    assert (code, "has its shadow and recorder already" in result["error"]) == (2, True)
    watch = bench.start("watch", "--network", command=hosts[1].command())
    wait_for(lambda: "following, tick" in watch.stdout.readline(), "the table", pause_s=0)
    assert bench.latest_state().phase == "following"
    driving.send_signal(signal.SIGINT)
    assert [bench.finish(each)[0] for each in (driving, following)] == [0, 0]


@pytest.mark.slow
def test_a_dds_that_ignores_the_loopback_profile_is_refused(bench, hosts):
    script = (
        "import os, rclpy; from so_bench.ros.runtime import dds;"
        "dds.set_reach(False, 'rmw_fastrtps_cpp');"
        "del os.environ['FASTRTPS_DEFAULT_PROFILES_FILE'];"
        "rclpy.init(); node = rclpy.create_node('open'); dds.check_reach()"
    )
    process = bench.start(command=hosts[0].command(program=[sys.executable, "-c", script]))
    assert "not on loopback alone" in process.communicate()[1]


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [(["--remote"], "needs --network"), (["--remote", "--network", "--out", "b"], "follow")],
)
def test_options_that_do_not_fit_remote_are_refused(cli, arguments, advice):
    code, _, err = cli("run", "--rig", "pendulum", *arguments)
    assert (code, advice in err) == (2, True)


@pytest.mark.slow
def test_no_tick_is_lost_when_the_link_drops_briefly(bench, hosts):
    driving, following = split(bench, hosts, "run")
    bench.wait_for_phase("following")
    ip("-n", hosts[1].name, "link", "set", "cable", "down")
    time.sleep(1)
    hosts[1].plug_in()
    tick = bench.latest_state().tick
    wait_for(lambda: bench.latest_state().tick > tick + 700, "the run to go on", pause_s=1)
    driving.send_signal(signal.SIGINT)
    (code, here, err), (far_code, there, far_err) = map(bench.finish, (driving, following))
    assert (code, far_code, there["gaps"]) == (0, 0, 0), err + far_err
    assert len(read_bag(bench.bag)["divergence"]) == here["ticks"]
