"""The tap on a firmware that refuses reads past address 70."""

import pytest
from tapped_bench import Tapped, teleoperate

from so_bench.bus import registers as reg


@pytest.mark.parametrize("keys", ["reply=none", "reply=short", "factory=refused"])
def test_the_tap_still_reads_telemetry_and_settings(keys):
    tapped = Tapped(f"strict_reads,{keys}")
    tapped.bench.inject("gain,joint=elbow_flex,p=20")  # not through the tap, so it must be read
    tapped.sleep(3)
    reads = teleoperate(tapped, 30)
    assert all(len(data) == 48 for data, _ in reads)
    assert tapped.states[-1].valid.all()
    assert list(tapped.states[-1].settings.p) == tapped.bench.servos.register(reg.P_GAIN)
    assert tapped.states[-1].settings.max_acceleration == (0 if "factory" in keys else 254,) * 6
