"""The real `ros2 launch`, with viewers and with the graph in two parts."""

import os
import signal

import pytest
from graph_runs import read_bag, wait_for
from rerun_files import data_url, saving
from test_graph_viewers import assert_layouts_are_published, read_until, viewers  # noqa: F401
from test_launch_files import assert_whole, launch
from test_two_hosts import hosts  # noqa: F401

from so_bench.view.viewer import is_listening

pytestmark = pytest.mark.slow


@pytest.mark.usefixtures("viewers")
def test_a_launch_outlives_its_viewers_and_its_view_node(bench):
    arguments = (
        "rig:=zeroed.yaml",
        "out:=bag",
        "namespace:=left",
        "rviz:=true",
        "plotjuggler:=true",
    )
    process = launch(bench, "bench", *arguments)
    assert_layouts_are_published(bench, joints=1)
    os.kill(bench.pid("view"), signal.SIGKILL)
    bench.wait_for_phase("following")
    os.killpg(process.pid, signal.SIGINT)
    code, out, _ = bench.finish(process)
    assert code == 0, out
    assert read_bag(bench.bag)["/left/state"][-1].last
    assert bench.processes() == {}


@pytest.mark.usefixtures("viewers")
def test_a_sweep_is_launched_on_one_host_and_followed_on_another(bench, hosts):  # noqa: F811
    rig, desk = (host.command(program=["ros2", "launch", "so_bench"]) for host in hosts)
    sweep = ("rig:=zeroed.yaml", "sweep:=short.yaml", "remote:=true")
    for process in (
        bench.start("sweep.launch.py", "network:=true", *sweep, command=rig),
        bench.start("follow.launch.py", "network:=true", "out:=bag", "rviz:=true", command=desk),
    ):
        code, out, _ = bench.finish(process)
        assert code == 0, out
    assert assert_whole(bench.bag)["state"][-1].source == "virtual"
    assert bench.processes() == {}


def test_a_launched_run_is_drawn_in_rerun(bench):
    pytest.importorskip("rerun", reason="needs the extra `view`")
    process = launch(bench, "bench", "rig:=zeroed.yaml", "out:=bag", "rerun:=true")
    url, file = data_url(read_until(process, "Open http")), bench.folder / "seen.rrd"
    wait_for(lambda: is_listening(url), "Rerun")
    with saving(url, file):
        wait_for(lambda: file.exists() and b"Scalars" in file.read_bytes(), "the first ticks")
    os.killpg(process.pid, signal.SIGINT)
    code, out, _ = bench.finish(process)
    assert (code, "ERROR" in out) == (0, False), out
    assert not is_listening(url)
