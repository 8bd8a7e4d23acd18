"""Plays a recording through the shadow and the recorder, as a rig would."""

from launch import LaunchDescription

from so_bench.ros.runtime.launch_graph import describe


def generate_launch_description() -> LaunchDescription:
    return describe("replay")
