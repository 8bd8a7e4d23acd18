"""Hands work from ROS's threads to the one thread that owns the bus."""

import queue
from collections.abc import Callable
from concurrent.futures import Future

from so_bench.bus.port import PortLostError
from so_bench.errors import BenchError


class JobQueue:
    """Jobs run in the order posted. A job's `BenchError` goes back to whoever posted it."""

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[tuple[Callable[[], object], Future[object]]] = (
            queue.SimpleQueue()
        )
        self.is_closed = False

    def post(self, job: Callable[[], object]) -> Future[object]:
        future: Future[object] = Future()
        self._jobs.put((job, future))
        return future

    def call(self, job: Callable[[], object]) -> object:
        """Post `job` and wait for its result."""
        future = self.post(job)
        while not self.is_closed or future.done():
            try:
                return future.result(timeout=0.1)
            except TimeoutError:
                continue
        raise BenchError("the run has ended")

    def run_pending(self) -> None:
        """Only the jobs that are there now, so that a flood of them cannot hold up the tick."""
        for _ in range(self._jobs.qsize()):
            job, future = self._jobs.get()
            try:
                future.set_result(job())
            except BenchError as error:
                future.set_exception(error)
                if isinstance(error, PortLostError):  # the loop must know too
                    raise

    def close(self) -> None:
        self.is_closed = True
