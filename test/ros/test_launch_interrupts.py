import itertools
import signal

import pytest

from so_bench.ros.runtime.launch_interrupts import FORWARDED_VARIABLE, LaunchInterrupts


@pytest.mark.parametrize(("is_forwarded", "expected"), [("1", [1, 1, 2]), ("0", [1, 2, 3])])
def test_only_a_sigint_that_launch_adds_is_not_counted(monkeypatch, is_forwarded, expected):
    monkeypatch.setenv(FORWARDED_VARIABLE, is_forwarded)
    with monkeypatch.context() as patch:
        patch.setattr("signal.signal", lambda *_: None)
        patch.setattr("time.monotonic", itertools.count(10).__next__)
        interrupts = LaunchInterrupts()
        counts = [interrupts.handle(signal.SIGINT, None) or interrupts.count for _ in expected]
    assert counts == expected
