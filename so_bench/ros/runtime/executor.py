"""The driver's executor."""

import contextlib
import traceback
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from rclpy.executors import Executor, ExternalShutdownException, ShutdownException, TimeoutException
from rclpy.service import Service

_MOST_GOALS = 64  # running goals share no joint, so there are fewer


class ServingExecutor(Executor):
    """Serves each request on a thread of its own, since one may wait for the rig to park.

    Messages are handled on the spot. Handing those to a thread too, as `MultiThreadedExecutor`
    does, keeps the interpreter from the tick loop for milliseconds each.
    """

    def __init__(self) -> None:
        super().__init__()
        self._servers = ThreadPoolExecutor(max_workers=3)
        # An action's goal has a thread for as long as it runs, and `stop` must not wait for one.
        self._followers = ThreadPoolExecutor(max_workers=_MOST_GOALS)

    def spin_once(self, timeout_sec: float | None = None) -> None:
        with contextlib.suppress(ExternalShutdownException, ShutdownException, TimeoutException):
            task, entity, _ = self.wait_for_ready_callbacks(timeout_sec=timeout_sec)
            if entity is None:
                self._followers.submit(_serve, task)
            elif isinstance(entity, Service):
                self._servers.submit(_serve, task)
            else:
                task()
                task.result()  # raises what the callback raised


def _serve(task: Any) -> None:
    task()
    if error := task.exception():  # a thread pool would keep it to itself
        traceback.print_exception(error)
