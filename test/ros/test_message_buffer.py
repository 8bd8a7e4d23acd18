"""The recorder's message buffer, with real publishers in a process of its own."""

import json
import sys

from graph_runs import need_ros

need_ros()

SCRIPT = """
import json, sys, time
from so_bench.ros.runtime import typesupport; typesupport.load()
import rclpy
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.serialization import deserialize_message
from so_bench.msg import Event
from so_bench.ros.runtime.endpoints import advertise
from so_bench.ros.runtime.message_buffer import MessageBuffer
from so_bench.ros.runtime.node import start_ros

start_ros()
node, executor = Node("buffer"), rclpy.get_global_executor()
executor.add_node(node)
buffer, publishers = MessageBuffer(node, time.monotonic_ns), {}
for key, topic in (("a", "events"), ("b", "heartbeat/rig")):
    buffer.subscribe(topic)
    publishers[key] = advertise(node, topic)
    while not publishers[key].get_subscription_count():
        time.sleep(0.01)

def send(*texts):
    spans = []
    for text in texts:
        before_ns = time.monotonic_ns()
        publishers[text[0]].publish(Event(text=text))
        assert publishers[text[0]].wait_for_all_acked(Duration(seconds=60))
        time.sleep(0.02)
        spans.append((before_ns, time.monotonic_ns()))
    return spans

def take():
    return [(t, deserialize_message(m, Event).text, ns) for t, m, ns in buffer.take(executor)]

seen = {"spans": send("b1", "a2", "b3")}
executor.spin_once(timeout_sec=0.1)
seen |= {"first": take(), "again": take()}
wall_ns = time.time_ns
for name, step_s in (("ahead", 3600), ("back", -3600)):
    send("a")
    time.time_ns = lambda: wall_ns() + step_s * 10**9
    seen[name] = take()[0][2]
print(json.dumps(seen | {"end": time.monotonic_ns()}))
"""


def test_messages_come_once_in_order_and_timed_by_their_arrival_whatever_the_wall_clock(bench):
    code, out, err = bench.run(command=[sys.executable, "-P", "-c", SCRIPT])
    assert code == 0, err
    seen = json.loads(out)
    assert [each[1] for each in seen["first"]] == ["b1", "a2", "b3"]
    assert [each[0] for each in seen["first"]] == ["heartbeat/rig", "events", "heartbeat/rig"]
    for (_, _, time_ns), (before_ns, after_ns) in zip(seen["first"], seen["spans"], strict=True):
        assert before_ns <= time_ns <= after_ns
    assert seen["again"] == []
    assert seen["first"][1][2] <= seen["ahead"] <= seen["back"] <= seen["end"]
