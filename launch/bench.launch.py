"""The daemon: the rig follows `command` and `joint_trajectory` until it is stopped."""

from launch import LaunchDescription

from so_bench.ros.runtime.launch_graph import describe


def generate_launch_description() -> LaunchDescription:
    return describe("run")
