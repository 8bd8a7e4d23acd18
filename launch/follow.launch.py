"""Shadows and records a run that another host started with remote:=true."""

from launch import LaunchDescription

from so_bench.ros.runtime.launch_graph import describe


def generate_launch_description() -> LaunchDescription:
    return describe("follow")
