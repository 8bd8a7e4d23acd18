"""Shadows and records an arm that another ROS driver runs."""

from launch import LaunchDescription

from so_bench.ros.runtime.launch_graph import describe


def generate_launch_description() -> LaunchDescription:
    return describe("shadow")
