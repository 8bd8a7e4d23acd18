"""`so-bench env`."""

import shlex

from so_bench.ros.runtime.typesupport import search_paths


def env() -> None:
    """Print shell commands that let ROS tools find so_bench's messages.

    After a pip install, `ros2 topic echo` and `ros2 bag play` need these environment variables.
    Source ROS first.

    \b
    Example:
      eval "$(so-bench env)"
    """
    for name, folder in search_paths().items():
        print(f'export {name}={shlex.quote(str(folder))}"${{{name}:+:${name}}}"')
