"""How far DDS reaches. Anyone who reaches the graph can move the arm. Imports no ROS.

ROS's own LOCALHOST range only keeps a node from calling out: it still listens on every interface,
and answers a host that names it as a static peer. So we bind Fast DDS to loopback ourselves.
"""

import atexit
import contextlib
import functools
import os
import socket
import tempfile
from pathlib import Path
from typing import IO

from so_bench.errors import BenchError

# Tells each process of a graph whether the run was given the network option.
NETWORK_VARIABLE = "SO_BENCH_NETWORK"

_PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
_PEER_VARIABLES = ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", "FASTDDS_ENVIRONMENT_FILE")

# UDP alone, and never blocking: shared memory has locks that a stopped subscriber can be holding.
# A lost last message is sent again only after a heartbeat, which by default takes 3 s.
# With no time of NACK suppression, every message would wake a timer thread.
_PROFILE = """<?xml version="1.0" encoding="UTF-8"?>
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>so_bench_udp</transport_id>
      <type>UDPv4</type>
      <non_blocking_send>true</non_blocking_send>
      <maxInitialPeersRange>64</maxInitialPeersRange>
      {interfaces}
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="so_bench" is_default_profile="true">
    <rtps>
      <useBuiltinTransports>false</useBuiltinTransports>
      <userTransports><transport_id>so_bench_udp</transport_id></userTransports>
      {discovery}
    </rtps>
  </participant>
  <data_writer profile_name="so_bench_writer" is_default_profile="true">
    <times>
      <heartbeatPeriod><sec>0</sec><nanosec>200000000</nanosec></heartbeatPeriod>
      <nackSupressionDuration><sec>0</sec><nanosec>50000000</nanosec></nackSupressionDuration>
    </times>
  </data_writer>
</profiles>
"""
_LOOPBACK = {
    "interfaces": "<interfaceWhiteList><address>127.0.0.1</address></interfaceWhiteList>",
    # Naming a unicast locator is what turns multicast off. A program that looks for nodes by
    # multicast then finds ours only at their next announcement, and `ros2` looks for just 0.5 s.
    "discovery": """<builtin>
        <discovery_config>
          <leaseAnnouncement><sec>0</sec><nanosec>200000000</nanosec></leaseAnnouncement>
        </discovery_config>
        <metatrafficUnicastLocatorList><locator><udpv4/></locator></metatrafficUnicastLocatorList>
        <initialPeersList>
          <locator><udpv4><address>127.0.0.1</address></udpv4></locator>
        </initialPeersList>
      </builtin>""",
}

# `ros2 launch` can pass the sockets of a node of its own on to us. DDS never reads those here.
_inherited: set[tuple[str, int]] = set()


def is_network_run() -> bool:
    return os.environ.get(NETWORK_VARIABLE) == "1"


def discovery_range(network: bool) -> dict[str, str]:
    """The environment in which an ordinary ROS program finds our nodes."""
    return {"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET" if network else "LOCALHOST"}


def set_reach(network: bool, middleware: str) -> None:
    """Set this process's environment. Call it before the first node is made."""
    _inherited.update(_udp_sockets())
    os.environ.pop("ROS_LOCALHOST_ONLY", None)
    os.environ.update(discovery_range(network))
    if not network:
        for name in (*_PEER_VARIABLES, *_PROFILE_VARIABLES):
            os.environ.pop(name, None)
    has_own_profile = any(os.environ.get(name) for name in _PROFILE_VARIABLES)
    if "fastrtps" not in middleware or has_own_profile:
        return
    os.environ[_PROFILE_VARIABLES[0]] = _profile_file(network).name
    os.environ["SKIP_DEFAULT_XML_FILE"] = "1"  # one that happens to lie in the working folder
    if not network:  # LOCALHOST would add a transport on every interface
        os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "SYSTEM_DEFAULT"


def check_reach() -> None:
    """Once there is a node: a Fast DDS that cannot read our profile opens every interface."""
    if os.environ.get("ROS_AUTOMATIC_DISCOVERY_RANGE") != "SYSTEM_DEFAULT":
        return
    if addresses := {address for address, _ in _udp_sockets() - _inherited} - {"127.0.0.1"}:
        raise BenchError(
            f"DDS is listening on {', '.join(sorted(addresses))} and not on loopback alone, so "
            "other machines could move the rig; use ROS 2 Jazzy's Fast DDS, or pass --network"
        )


def _udp_sockets() -> set[tuple[str, int]]:
    """The address and port of each that this process has bound."""
    addresses = set()
    for entry in filter(Path.is_socket, Path("/dev/fd").iterdir()):
        with (
            contextlib.suppress(OSError),  # closed meanwhile
            socket.fromfd(int(entry.name), socket.AF_INET, socket.SOCK_DGRAM) as copy,
        ):
            address = copy.getsockname()
            is_udp = copy.getsockopt(socket.SOL_SOCKET, socket.SO_TYPE) == socket.SOCK_DGRAM
            if is_udp and isinstance(address, tuple) and isinstance(address[0], str) and address[1]:
                addresses.add(address[:2])
    return addresses


@functools.cache
def _profile_file(network: bool) -> IO[str]:
    """Kept for the life of the process. Fast DDS takes a profile only from a named file."""
    file = tempfile.NamedTemporaryFile("w", prefix="so_bench_dds_", suffix=".xml")  # noqa: SIM115
    file.write(_PROFILE.format_map(dict.fromkeys(_LOOPBACK, "") if network else _LOOPBACK))
    file.flush()
    atexit.register(file.close)  # which deletes it; the collector may never get to it
    return file
