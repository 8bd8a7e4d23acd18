"""Signals, dead nodes and full disks."""

import json
import os
import resource
import signal
import sys
import time

import pytest
from graph_runs import UNHURRIED, need_ros, read_bag, wait_for

from so_bench.bus import registers as reg
from so_bench.bus.bus import Bus

need_ros()
pytestmark = pytest.mark.xdist_group("endings")  # they mostly wait, so they run beside the others


def sweeping(bench, *arguments, rig="zeroed.yaml"):
    options = ("--sweep", "long.yaml", "--out", "bag", "--json", UNHURRIED)
    process = bench.start("sweep", "--rig", rig, *options, *arguments)
    bench.wait_for_phase("sweeping")
    return process


def torque(link, ids=(1,)):
    with Bus(link) as bus:
        return list(bus.read_register(ids, reg.TORQUE_ENABLE).values())


def assert_ended_parked(bench):
    topics = read_bag(bench.bag)
    assert topics["state"][-1].last
    assert not topics["state"][-1].torque_enabled.any()
    assert len(topics["divergence"]) == len(topics["state"])


def end_by_signal(bench, process, number):
    os.killpg(process.pid, number)
    code, result, _ = bench.finish(process)
    assert (code, result["error"]) == (2, "the sweep was cut short")
    assert_ended_parked(bench)
    assert (bench.bag / "metadata.yaml").exists()
    return result


@pytest.mark.slow
def test_a_pinned_real_time_run_ends_as_any_other(bench):
    cpu = max(os.sched_getaffinity(0))
    process = sweeping(bench, "--rate=100", "--realtime", "--pin", cpu, "--adapter-latency", 0)
    driver = bench.pid("driver")
    assert os.sched_getaffinity(driver) == {cpu}
    is_real_time = os.sched_getscheduler(driver) == os.SCHED_RR
    assert (os.sched_getscheduler(bench.pid("virtual")) == os.SCHED_RR) == is_real_time
    assert end_by_signal(bench, process, signal.SIGINT)["gaps"] == 0
    warnings = [event.text for event in read_bag(bench.bag)["events"] if event.kind == "warning"]
    assert any("rtprio" in text for text in warnings) != is_real_time


@pytest.mark.slow
def test_nodes_need_no_standard_output_and_leave_no_file(bench):
    scratch = bench.folder / "scratch"
    scratch.mkdir()
    bench.environment |= {"TMPDIR": str(scratch), "OPENBLAS_NUM_THREADS": "1"}
    options = ("--rig=zeroed.yaml", "--out=bag", UNHURRIED)
    process = bench.start("run", *options, preexec_fn=lambda: os.close(1))
    bench.wait_for_phase("following")
    process.send_signal(signal.SIGINT)
    assert bench.finish(process)[0] == 0
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize("module", ["cli/output.py", "run_config.py"])
def test_ctrl_c_during_the_imports_starts_nothing(bench, module):
    script = f"""
import signal, sys
def hook(event, arguments):
    if event == "exec" and arguments[0].co_filename.endswith("{module}"):
        signal.raise_signal(signal.SIGINT)
sys.addaudithook(hook)
from so_bench.cli.main import main; main()
"""
    arguments = ("run", "--rig=pendulum", "--out=bag")
    code, _, err = bench.run(*arguments, command=[sys.executable, "-P", "-c", script])
    assert (code, err) == (2, "error: interrupted before the run started; nothing was moved\n")


@pytest.mark.slow
def test_a_recorder_that_was_stalled_keeps_the_zero_that_was_found_meanwhile(bench):
    options = ("--rig=pendulum", "--sweep=short.yaml", "--out=bag", "--json", UNHURRIED)
    process = bench.start("sweep", *options)
    wait_for(bench.latest_state, "the first tick")
    recorder = bench.pid("recorder")
    os.kill(recorder, signal.SIGSTOP)
    wait_for(lambda: "sweep" not in bench.processes().values(), "the sweep's end", pause_s=0.1)
    os.kill(recorder, signal.SIGCONT)
    assert bench.finish(process)[0] == 0
    assert len(read_bag(bench.bag)["run_info"]) == 2


@pytest.mark.slow
def test_a_second_ctrl_c_leaves_the_arm_holding_and_the_next_run_parks_it(bench):
    link = bench.serve("so101")
    process = sweeping(bench, "--port", link, rig="so101")
    process.send_signal(signal.SIGINT)
    time.sleep(0.6)
    process.send_signal(signal.SIGINT)
    code, result, err = bench.finish(process)
    assert (code, result["holding"]) == (2, True)
    assert "still holding" in err
    assert torque(link, range(1, 7)) == [1] * 6

    bench.bag = bench.folder / "second"
    process = bench.start("run", "--rig", "so101", "--port", link, "--out", bench.bag, UNHURRIED)
    bench.wait_for_phase("following")
    process.send_signal(signal.SIGINT)
    assert bench.finish(process)[0] == 0
    assert torque(link, range(1, 7)) == [0] * 6


@pytest.mark.parametrize(
    "name",
    [
        "driver",
        *(
            pytest.param(each, marks=pytest.mark.slow)
            for each in ("shadow", "recorder", "sweep", "virtual")
        ),
    ],
)
def test_a_node_that_dies_ends_the_run_and_leaves_no_process(bench, name):
    link = None if name == "virtual" else bench.serve("pendulum")
    process = sweeping(bench, *(["--port", link] if link else []))
    os.kill(bench.pid(name), signal.SIGKILL)
    code, _, err = bench.finish(process)
    assert code == 2
    assert f"the {name} process was killed by SIGKILL" in err
    assert list(bench.processes().values()) == (["main"] if link else [])
    if link:
        assert torque(link) == [name == "driver"]
        assert ("keep holding" in err) == (name == "driver")


@pytest.mark.slow
def test_the_nodes_park_and_leave_when_their_supervisor_is_killed(bench):
    sweeping(bench).kill()
    wait_for(lambda: not bench.processes(), "the nodes to leave")
    assert_ended_parked(bench)


@pytest.mark.slow
def test_after_sigkill_of_everything_replay_opens_the_bag_as_it_is(bench, cli):
    sweeping(bench, "--rate=100")
    time.sleep(1)
    # Whatever the recorder was given must be on disk, however slow the machine is today.
    os.kill(bench.pid("driver"), signal.SIGSTOP)
    stopped_s = time.time()
    time.sleep(1)
    for pid in bench.processes():
        os.kill(pid, signal.SIGKILL)
    assert stopped_s - bench.latest_state().time_ns / 1e9 < 0.5
    code, out, err = cli("replay", bench.bag, "--json")
    assert code == 0
    assert json.loads(out)["joints"]["pendulum"]["scored_samples"] > 50
    assert "cut off" in err


@pytest.mark.slow
def test_a_disk_that_takes_no_more_parks_the_rig_and_keeps_what_was_written(bench, cli):
    bench.environment["SO_BENCH_WRITER"] = "mcap"
    link = bench.serve("pendulum")
    process = sweeping(bench, "--port", link)
    (file,) = bench.bag.glob("*.mcap")
    room = file.stat().st_size + 5000
    resource.prlimit(bench.pid("recorder"), resource.RLIMIT_FSIZE, (room, room))
    code, result, _ = bench.finish(process)
    assert code == 2
    assert "cannot write the bag" in result["error"]
    assert torque(link) == [0]
    assert cli("replay", bench.bag)[0] == 0


@pytest.mark.slow
def test_a_slow_shadow_is_late_but_never_wrong_and_sigterm_parks(bench, cli):
    process = sweeping(bench, "--rate=100")
    os.kill(bench.pid("shadow"), signal.SIGSTOP)
    time.sleep(3)
    os.kill(bench.pid("shadow"), signal.SIGCONT)
    result = end_by_signal(bench, process, signal.SIGTERM)
    assert (result["gaps"], bench.processes()) == (0, {})
    assert json.loads(cli("replay", bench.bag, "--json")[1])["mae_deg"] == pytest.approx(
        result["mae_deg"], abs=1e-9
    )


@pytest.mark.slow
def test_a_second_run_in_the_same_namespace_or_on_the_same_port_is_refused_and_ctrl_c_parks(bench):
    link = bench.serve("pendulum")
    first = sweeping(bench, "--port", link)
    for arguments, message in (
        ([], "--namespace"),
        (["--port", link, "--namespace", "b"], "in use"),
    ):
        code, result, _ = bench.run(
            "sweep", "--rig", "zeroed.yaml", "--out", "other", "--json", *arguments
        )
        assert code == 2
        assert message in result["error"]
    end_by_signal(bench, first, signal.SIGINT)
    assert list(bench.processes().values()) == ["main"]  # the virtual rig
    assert len({event.run_id for event in read_bag(bench.bag)["events"]}) == 1
