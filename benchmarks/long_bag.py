"""`replay` and `report` on a bag, and on one ten times as long. Exits 1 if either outgrows it.

Both bags repeat a short virtual sweep, with all of its topics.
"""

import argparse
import os
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from running import ENVIRONMENT, SO_BENCH

from so_bench.recording.bag import reader as bag_reader
from so_bench.recording.bag.messages import RUN_INFO, STRING, nanoseconds, typestore
from so_bench.recording.bag.writer import McapBagWriter, Topic
from so_bench.state import NS_PER_S

_TICK_OFFSET = 20  # in a message whose header has no frame
_LONGER = 10
_TINY_TICKS = 1500  # what a command costs on so few is its start-up
_NOISE = 1.5  # a shared machine's speed changes this much between two runs
# A small process in between, since a child's peak memory starts from its parent's.
_METER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


class Cost(NamedTuple):
    """Of a whole command."""

    cpu_s: float
    wall_s: float
    peak_mb: float


def stamp(time_ns: int) -> bytes:
    """As it stands in a serialised message."""
    return struct.pack("<iI", *divmod(time_ns, NS_PER_S))


def repeat(short: Path, long: Path, ticks: int) -> None:
    (recording,) = bag_reader.read(short)
    lap_ns = int(recording.time_ns[-1] - recording.time_ns[0]) + NS_PER_S // 100
    messages = [
        (topic, kind, message, bytes(typestore().serialize_cdr(message, kind)))
        for topic, kind, message in bag_reader.BagReader(short).messages()
    ]
    writer = McapBagWriter(long, {})
    for each in {Topic(topic, kind) for topic, kind, _, _ in messages}:
        writer.add_topic(each)
    time_ns = int(recording.time_ns[0])
    for lap in range(-(-ticks // len(recording))):
        for topic, kind, message, payload in messages:
            if lap and (kind in (RUN_INFO, STRING) or topic == "/tf_static"):
                continue
            data = bytearray(payload)
            headers = [
                part.header for part in getattr(message, "transforms", [message]) if kind != STRING
            ]
            for part in (*headers, *getattr(message, "writes", ())):
                stamp_ns = nanoseconds(part.stamp)
                data = data.replace(stamp(stamp_ns), stamp(stamp_ns + lap * lap_ns), 1)
            if hasattr(message, "tick"):
                if (tick := message.tick + lap * len(recording)) >= ticks:
                    break
                struct.pack_into("<Q", data, _TICK_OFFSET, tick)
            if headers:  # a description has none
                time_ns = nanoseconds(headers[0].stamp) + lap * lap_ns
            writer.write(topic, bytes(data), time_ns)
    writer.close()


def cost_of(*arguments: object) -> Cost:
    started_s, command = time.monotonic(), [*SO_BENCH, *map(str, arguments)]
    printed = subprocess.check_output([sys.executable, "-c", _METER, *command], env=ENVIRONMENT)
    cpu_s, peak_kib = map(float, printed.split())
    return Cost(cpu_s, time.monotonic() - started_s, peak_kib * 1024 / 1e6)


def measure(short: Path, ticks: int) -> dict[str, Cost]:
    bag, page = short.with_name(f"ticks_{ticks}"), short.with_name("page.html")
    repeat(short, bag, ticks)
    costs = {"replay": cost_of("replay", bag), "report": cost_of("report", bag, "--out", page)}
    bag_mb = sum(file.stat().st_size for file in bag.iterdir()) / 1e6
    for command, (cpu_s, wall_s, peak_mb) in costs.items():
        print(f"{command:8}{ticks:8}{bag_mb:8.0f}{cpu_s:7.1f}{wall_s:8.1f}{peak_mb:9.0f}")
    print(f"the page is {page.stat().st_size / 1e6:.1f} MB")
    return costs


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ticks", type=int, default=36_000, help="of the shorter bag")
    ticks = parser.parse_args(argv).ticks
    with tempfile.TemporaryDirectory() as folder:
        short = Path(folder, "short")
        cost_of("sweep", "--rig=so101", f"--out={short}", f"--namespace=benchmark_{os.getpid()}")
        print("so-bench   ticks  bag MB  CPU s  wall s  peak MB")
        sizes = (_TINY_TICKS, ticks, _LONGER * ticks)
        tiny, usual, long = (measure(short, each) for each in sizes)
    data = (sizes[2] - sizes[0]) / (sizes[1] - sizes[0])
    is_all_met = True
    for command in long:
        rows = zip(tiny[command], usual[command], long[command], strict=True)
        cpu, _, memory = ((most - least) / max(some - least, 1e-9) for least, some, most in rows)
        is_all_met &= (is_met := max(cpu, memory) <= _NOISE * data)
        print(
            f"{'met   ' if is_met else 'MISSED'} beyond its start-up, {command} of {data:.1f} "
            f"times the data takes {cpu:.1f} times the CPU and {memory:.1f} times the memory"
        )
    return int(not is_all_met)


if __name__ == "__main__":
    sys.exit(main())
