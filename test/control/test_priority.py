"""Real-time priority and pinning, each tried in a process of its own."""

import json
import os
import subprocess
import sys

import pytest

from so_bench.errors import BenchError
from so_bench.ros.graph import Options, build_graph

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
seen = {"refusal": priority.hurry(20, [int(sys.argv[2])]), "hurried": levels()}
priority.stop_hurrying()
print(json.dumps(seen | {"after": levels(), "cpus": list(os.sched_getaffinity(other.native_id))}))
"""


def attempt(permission):
    cpu = max(os.sched_getaffinity(0))
    command = [sys.executable, "-P", "-c", SCRIPT, permission, str(cpu)]
    seen = json.loads(subprocess.check_output(command))
    assert (seen["cpus"], seen["after"]) == ([cpu], [0, 0])
    return seen


def test_the_calling_thread_comes_first_and_the_others_next():
    seen = attempt("as it is")
    if seen["refusal"]:
        pytest.skip(seen["refusal"])
    assert seen["hurried"] == [20, 19]


def test_without_permission_it_says_how_to_get_it_and_goes_on():
    seen = attempt("forbidden")
    assert ("rtprio" in seen["refusal"], seen["hurried"]) == (True, [0, 0])


def test_the_driver_gets_the_pinned_cpu_and_the_others_keep_off_it(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 2, 5})
    graph = build_graph(Options("sweep", rig="pendulum", realtime=True, pin=2))
    virtual, *nodes = graph.processes
    assert {"--priority=37", "--cpus=0 5"} <= set(virtual.arguments)
    assert {
        each.name: (each.parameters["priority"], each.parameters["cpus"]) for each in nodes
    } == {
        "driver": (35, "2"),
        "shadow": (33, "0 5"),
        "recorder": (31, "0 5"),
        "sweep": (0, "0 5"),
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
        build_graph(Options("run", rig="pendulum", **given))
