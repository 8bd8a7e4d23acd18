"""Runs a rig through a sweep, shadows it and records a bag."""

from launch import LaunchDescription

from so_bench.ros.runtime.launch_graph import describe


def generate_launch_description() -> LaunchDescription:
    return describe("sweep")
