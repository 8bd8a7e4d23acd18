"""Ties a child process's life to ours. Imports no ROS."""

import ctypes
import functools
import signal
import sys
from collections.abc import Callable

_PR_SET_PDEATHSIG = 1


def end_with_parent(number: signal.Signals) -> Callable[[], object] | None:
    """A `preexec_fn` with which Linux sends the child `number` once we are gone."""
    if sys.platform != "linux":
        return None
    return functools.partial(ctypes.CDLL(None).prctl, _PR_SET_PDEATHSIG, number)
