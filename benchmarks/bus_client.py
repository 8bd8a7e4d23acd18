"""One library, as fast as it goes: six goals out, then all five signals of six servos back.

Usage: bus_client.py LIBRARY PORT SECONDS. Prints one JSON object. The peers are run by their own
interpreter. Every library ends a cycle with the five signals as numbers, and retries nothing.
"""

import contextlib
import json
import statistics
import struct
import sys
import time
from collections.abc import Callable, Iterator
from importlib import metadata

IDS = [1, 2, 3, 4, 5, 6]
LEROBOT_SIGNALS = ("Position", "Load", "Current", "Voltage", "Temperature")
_WARM_UP_S = 0.2

# Takes a number of counts to add to each goal. Returns how many servos it has all signals of.
Cycle = Callable[[int], int]


@contextlib.contextmanager
def so_bench(port: str) -> Iterator[Cycle]:
    from so_bench.bus import registers
    from so_bench.bus.bus import Bus

    with Bus(port) as bus:
        start = bus.read_register(IDS, registers.PRESENT_POSITION)

        def cycle(offset: int) -> int:
            bus.sync_write(registers.GOAL_POSITION, {k: at + offset for k, at in start.items()})
            return len(bus.read_telemetry(IDS))

        yield cycle


@contextlib.contextmanager
def rustypot(port: str) -> Iterator[Cycle]:
    """At its best: one raw sync read of the whole block, which the caller decodes."""
    from rustypot import Sts3215PyController

    bus, layout = Sts3215PyController(port, 1_000_000, 0.1), struct.Struct("<HHHBB5xH")
    start = bus.sync_read_raw_present_position(IDS)

    def cycle(offset: int) -> int:
        bus.sync_write_raw_goal_position(IDS, [at + offset for at in start])
        return len([layout.unpack(bytes(data)) for data in bus.sync_read_raw_data(IDS, 56, 15)])

    with contextlib.closing(bus):
        yield cycle


@contextlib.contextmanager
def lerobot(port: str) -> Iterator[Cycle]:
    """`FeetechMotorsBus` reads one register a request. It is spared its normalising."""
    from lerobot.motors import Motor, MotorNormMode
    from lerobot.motors.feetech import FeetechMotorsBus

    bus = FeetechMotorsBus(port, {str(k): Motor(k, "sts3215", MotorNormMode.DEGREES) for k in IDS})
    bus.connect()
    start = bus.sync_read("Present_Position", normalize=False)
    names = [f"Present_{each}" for each in LEROBOT_SIGNALS]

    def cycle(offset: int) -> int:
        goals = {name: at + offset for name, at in start.items()}
        bus.sync_write("Goal_Position", goals, normalize=False)
        return min(len(bus.sync_read(name, normalize=False)) for name in names)

    try:
        yield cycle
    finally:
        bus.disconnect(disable_torque=False)


def run(cycle: Cycle, duration_s: float) -> dict[str, float]:
    times_s, failures = [time.perf_counter()], 0
    cpu_s = time.process_time()
    while times_s[-1] - times_s[0] < duration_s:
        try:
            failures += cycle(len(times_s) % 2) != len(IDS)
        except (OSError, RuntimeError):
            failures += 1
        times_s.append(time.perf_counter())
    cpu_s, cycles = time.process_time() - cpu_s, len(times_s) - 1
    return {
        "rate_hz": cycles / (times_s[-1] - times_s[0]),
        "median_ms": 1e3 * statistics.median(map(float.__sub__, times_s[1:], times_s)),
        "cpu_ms": 1e3 * cpu_s / cycles,
        "failures": failures,
    }


def main(library: str, port: str, duration_s: float) -> None:
    libraries = {each.__name__: each for each in (so_bench, rustypot, lerobot)}
    with libraries[library](port) as cycle:
        run(cycle, _WARM_UP_S)
        print(json.dumps(run(cycle, duration_s) | {"version": metadata.version(library)}))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], float(sys.argv[3]))
