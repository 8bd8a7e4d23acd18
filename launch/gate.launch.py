"""Judges a rig. `ros2 launch` exits with the verdict: 0 pass, 1 fail, 2 could not test."""

from launch import LaunchDescription

from so_bench.ros.runtime.launch_gate import describe_gate


def generate_launch_description() -> LaunchDescription:
    return describe_gate()
