"""`so-bench env`."""

import shlex

from so_bench.ros.runtime.typesupport import search_paths


def env() -> None:
    """Print the shell commands that let `ros2 bag play` and other ROS tools find our messages.

    After a pip install, source ROS and then run: eval "$(so-bench env)"
    """
    for name, folder in search_paths().items():
        print(f'export {name}={shlex.quote(str(folder))}"${{{name}:+:${name}}}"')
