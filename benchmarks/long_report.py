"""Times `so-bench report` on a long bag, made by repeating a short one with all of its topics.

    so-bench sweep --rig so101 --sweep quick --out short
    python benchmarks/long_report.py short long --ticks 360000

`long` is kept, and used again if it exists.
"""

import argparse
import os
import struct
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from so_bench.recording import bag_reader
from so_bench.recording.bag_writer import McapBagWriter, Topic
from so_bench.recording.mcap_file import Channel, McapFile
from so_bench.recording.messages import nanoseconds
from so_bench.state import NS_PER_S

_TICK_OFFSET = 20  # in a message whose header has no frame


def repeat(short: Path, long: Path, ticks: int) -> None:
    (recording,) = bag_reader.read(short)
    lap_ns = int(recording.time_ns[-1] - recording.time_ns[0]) + NS_PER_S // 100
    messages: list[tuple[Channel, bytes, Any]] = []
    for path in sorted(short.glob("*.mcap")):
        file = McapFile(path, None)
        for channel, payload in file.messages():
            message: Any = file.store.deserialize_cdr(payload, channel.type)
            messages.append((channel, payload, message))
    writer = McapBagWriter(long, {})
    for channel in {each for each, _, _ in messages}:
        writer.add_topic(Topic(*channel))
    for lap in range(-(-ticks // len(recording))):
        for channel, payload, message in messages:
            if lap and channel.type == bag_reader.RUN_INFO_TYPE:
                continue
            data = bytearray(payload)
            for part in (message.header, *getattr(message, "writes", ())):
                stamp_ns = nanoseconds(part.stamp)
                data = data.replace(_stamp(stamp_ns), _stamp(stamp_ns + lap * lap_ns), 1)
            if hasattr(message, "tick"):
                if (tick := message.tick + lap * len(recording)) >= ticks:
                    break
                struct.pack_into("<Q", data, _TICK_OFFSET, tick)
            time_ns = nanoseconds(message.header.stamp) + lap * lap_ns
            writer.write(channel.topic, bytes(data), time_ns)
    writer.close()


def _stamp(time_ns: int) -> bytes:
    return struct.pack("<iI", *divmod(time_ns, NS_PER_S))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("short", type=Path)
    parser.add_argument("long", type=Path)
    parser.add_argument("--ticks", type=int, default=360_000)
    options = parser.parse_args()
    if not options.long.exists():
        repeat(options.short, options.long, options.ticks)
    page = options.long.with_suffix(".html")
    started_s = time.monotonic()
    command = [sys.executable, "-m", "so_bench.cli.main", "report", options.long, "--out", page]
    _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
    if status:
        sys.exit("the report failed")
    bag_mb = sum(file.stat().st_size for file in options.long.iterdir()) / 1e6
    print(
        f"bag {bag_mb:.0f} MB, page {page.stat().st_size / 1e6:.1f} MB, "
        f"{usage.ru_utime + usage.ru_stime:.1f} CPU s, {time.monotonic() - started_s:.1f} s, "
        f"peak memory {usage.ru_maxrss / 1e3:.0f} MB"
    )


if __name__ == "__main__":
    main()
