"""The profiles that keep Fast DDS on loopback, or open it to the network."""

import os
from pathlib import Path
from xml.etree import ElementTree

import pytest

from so_bench.errors import BenchError
from so_bench.ros.runtime import dds


def profile_for(monkeypatch, rclpy_version, network):
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr("importlib.metadata.version", lambda _: rclpy_version)
    dds.set_reach(network, "rmw_fastrtps_cpp")
    (variable,) = (name for name in os.environ if name.endswith("_PROFILES_FILE"))
    elements = ElementTree.parse(Path(os.environ[variable])).iter()
    return variable, [(e.tag.partition("}")[2], e.attrib, (e.text or "").strip()) for e in elements]


@pytest.mark.parametrize("network", [False, True])
def test_kilted_gets_jazzys_profile_in_the_names_of_fast_dds_3(monkeypatch, network):
    renamed = {
        "heartbeatPeriod": "heartbeat_period",
        "nackSupressionDuration": "nack_supression_duration",
    }
    variable, jazzy = profile_for(monkeypatch, "7.1.6", network)
    assert variable == "FASTRTPS_DEFAULT_PROFILES_FILE"
    expected = [(renamed.get(tag, tag), *rest) for tag, *rest in jazzy]
    assert profile_for(monkeypatch, "9.1.2", network) == ("FASTDDS_DEFAULT_PROFILES_FILE", expected)


def test_an_unread_profile_is_named_and_opening_the_network_is_not_advised(monkeypatch):
    profile_for(monkeypatch, "9.1.2", network=False)
    monkeypatch.setattr(dds, "_udp_sockets", lambda: {("0.0.0.0", 7411)})
    with pytest.raises(BenchError, match=r"loopback_v3\.xml") as refusal:
        dds.check_reach()
    assert "--network" not in str(refusal.value)
