"""`ros2 lifecycle set` gives up after 0.5 s, and by default it only listens for our nodes."""

import socket
import statistics
import sys
import time

import numpy as np
from graph_runs import need_ros

need_ros()

NODE = """import time
from rclpy.node import Node
from so_bench.ros.runtime.node import start_ros
start_ros()
node = Node("alone")
time.sleep(120)
"""
_OPENING_ANNOUNCEMENTS = 8  # Fast DDS starts with a burst


def test_a_running_node_announces_itself_sooner_than_ros2_gives_up(bench):
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        # RTPS's discovery port of the domain's tenth participant.
        listener.bind(("127.0.0.1", 7400 + 250 * bench.domain + 10 + 2 * 9))
        listener.settimeout(60)
        bench.start("-P", "-c", NODE, command=[sys.executable])
        heard_s = []
        for _ in range(_OPENING_ANNOUNCEMENTS + 4):
            assert listener.recv(2**16).startswith(b"RTPS")
            heard_s.append(time.monotonic())
    assert statistics.median(np.diff(heard_s[_OPENING_ANNOUNCEMENTS:])) < 0.5
