"""Real-time priority and pinning, each tried in a process of its own."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from so_bench.control.priority import cpus_for, priority_for
from so_bench.errors import BenchError
from so_bench.run_config import Options, configure

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux offers them")

SCRIPT = """
import json, os, resource, sys, threading
from so_bench.control import priority

is_over = threading.Event()
other = threading.Thread(target=is_over.wait, daemon=True)
other.start()
levels = lambda: [os.sched_getparam(each).sched_priority for each in (0, other.native_id)]
if sys.argv[1] == "forbidden":
    resource.setrlimit(resource.RLIMIT_RTPRIO, (0, 0))
    if os.geteuid() == 0:
        os.setuid(65534)
seen = {"is_permitted": priority.is_permitted(20), "before": levels()}
seen |= {"refusal": priority.set_scheduling(20, [int(sys.argv[2])]), "hurried": levels()}
priority.reset_scheduling()
priority.set_scheduling(0, [], others=20)
seen["only_others"] = levels()
priority.reset_scheduling()
print(json.dumps(seen | {"after": levels(), "cpus": list(os.sched_getaffinity(other.native_id))}))
"""


def attempt(permission):
    cpu = max(os.sched_getaffinity(0))
    command = [sys.executable, "-P", "-c", SCRIPT, permission, str(cpu)]
    seen = json.loads(subprocess.check_output(command))
    assert (seen["cpus"], seen["before"], seen["after"]) == ([cpu], [0, 0], [0, 0])
    assert seen["is_permitted"] == (seen["refusal"] is None)
    return seen


def test_the_calling_thread_comes_first_and_the_others_next():
    seen = attempt("as it is")
    if seen["refusal"]:
        pytest.skip(seen["refusal"])
    assert seen["hurried"] == [20, 19]
    assert seen["only_others"] == [0, 20]


def test_without_permission_it_says_how_to_get_it_and_goes_on():
    seen = attempt("forbidden")
    assert ("rtprio" in seen["refusal"], seen["hurried"]) == (True, [0, 0])


AWAKE = """
import sys
from pathlib import Path
from so_bench.control import priority

priority._GROUPS = folder = Path(sys.argv[1])
priority._CPU_INFO, priority._OWN_GROUPS = folder / "info", folder / "own"
priority.keep_cpus_awake()
print(flush=True)
sys.stdin.read()
"""


def eventually(is_true):
    deadline_s = time.monotonic() + 60
    while not is_true():
        assert time.monotonic() < deadline_s
        time.sleep(0.02)


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except OSError:
        return True


@pytest.mark.parametrize(
    ("flags", "quota", "spins"),
    [
        ("fpu hypervisor", "max 100000", True),
        ("fpu", "max 100000", False),
        ("fpu hypervisor", "200000 100000", False),
    ],
)
def test_a_virtual_machine_is_kept_awake_at_idle_priority_until_the_run_dies(
    tmp_path, flags, quota, spins
):
    (tmp_path / "info").write_text(f"flags : {flags}\n")
    (tmp_path / "own").write_text("0::/runner.slice/job.service\n")
    (tmp_path / "runner.slice").mkdir()
    (tmp_path / "runner.slice/cpu.max").write_text(quota)
    command = [sys.executable, "-P", "-c", AWAKE, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        children = Path(f"/proc/{run.pid}/task/{run.pid}/children").read_text().split()
        assert len(children) == spins
        for child in children:
            tasks, cpus = Path(f"/proc/{child}/task"), os.sched_getaffinity(0)
            eventually(lambda tasks=tasks, cpus=cpus: len([*tasks.iterdir()]) == len(cpus) + 1)
            assert {os.sched_getscheduler(int(t.name)) for t in tasks.iterdir()} == {os.SCHED_IDLE}
        run.kill()
    eventually(lambda: all(map(is_gone, children)))


def test_the_driver_gets_the_pinned_cpu_and_the_others_keep_off_it(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 2, 5})
    assert (priority_for("driver", False), cpus_for("driver", -1)) == (0, [])
    names = ("virtual", "driver", "shadow", "recorder", "sweep")
    assert {name: (priority_for(name, True), cpus_for(name, 2)) for name in names} == {
        "virtual": (37, [0, 5]),
        "driver": (35, [2]),
        "shadow": (33, [0, 5]),
        "recorder": (31, [0, 5]),
        "sweep": (0, [0, 5]),
    }


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"pin": 100_000}, "cannot pin to CPU 100000; choose from"),
        ({"adapter_latency": -1}, "must be 0 to 20 ms"),
        ({"adapter_latency": float("nan")}, "must be 0 to 20 ms"),
        ({"adapter_latency": 0, "port": "port"}, "the run's own virtual rig"),
    ],
)
def test_what_cannot_be_had_is_refused_before_anything_starts(given, message):
    with pytest.raises(BenchError, match=message):
        configure(Options("run", rig="pendulum", **given))
