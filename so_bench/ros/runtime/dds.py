"""How far DDS reaches. Anyone who reaches the graph can move the arm. Imports no ROS.

ROS's own LOCALHOST range only keeps a node from calling out: it still listens on every interface,
and answers a host that names it as a static peer. So we bind Fast DDS to loopback ourselves.
"""

import contextlib
import importlib.metadata
import os
import socket
from pathlib import Path

from so_bench.errors import BenchError
from so_bench.paths import DATA_DIR

# Tells each process of a graph whether the run was given the network option.
NETWORK_VARIABLE = "SO_BENCH_NETWORK"

_PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
_FIRST_RCLPY_ON_FAST_DDS_3 = 9  # Kilted's
_PEER_VARIABLES = ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", "FASTDDS_ENVIRONMENT_FILE")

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
    variable, profile = _profile(network)
    os.environ[variable] = str(profile)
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
            "other machines could move the rig. Fast DDS did not apply the profile "
            f"{_profile(network=False)[1]}; use the Fast DDS of ROS 2 Jazzy or Kilted"
        )


def _profile(network: bool) -> tuple[str, Path]:
    """Our profile for this ROS's Fast DDS, and the variable that names it."""
    stem = DATA_DIR / "resource" / "dds" / ("network" if network else "loopback")
    # Not by ROS_DISTRO, which the community wheels leave unset.
    if int(importlib.metadata.version("rclpy").partition(".")[0]) < _FIRST_RCLPY_ON_FAST_DDS_3:
        return _PROFILE_VARIABLES[0], Path(f"{stem}.xml")
    return _PROFILE_VARIABLES[1], Path(f"{stem}_v3.xml")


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
