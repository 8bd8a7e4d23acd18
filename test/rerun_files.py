"""Reads back what was drawn, with Rerun's own reader and its own client."""

import contextlib
import os
import re
import sys
from collections import defaultdict
from urllib.parse import unquote

import numpy as np
import pytest

from so_bench.view.program import Program


def read_rrd(path, *, blueprint=False):
    """By entity and component, such as "Scalars:scalars": each row's time in s and its values."""
    reader = pytest.importorskip("rerun.chunk").RrdReader(path)
    found = defaultdict(lambda: defaultdict(list))
    for chunk in reader.stream(store=reader.blueprints()[0] if blueprint else None):
        batch = chunk.to_record_batch()
        names = batch.schema.names
        times_ns = batch["time"].cast("int64").to_numpy() if "time" in names else 0
        times_s = np.broadcast_to(times_ns / 1e9, len(batch))
        for name in (name for name in names if ":" in name):
            rows = found[chunk.entity_path][name]
            rows += zip(times_s, batch[name].to_pylist(), strict=True)
            rows.sort(key=lambda row: row[0])
    return found


def curves(drawn, entity):
    """The times, and a column for each curve."""
    times_s, values = zip(*drawn[entity]["Scalars:scalars"], strict=True)
    return np.array(times_s), np.array(values)


def texts(drawn, component):
    return [text for each in drawn.values() for _, row in each[component] for text in row or ()]


def data_url(line):
    """From the address that a command prints."""
    return unquote(re.search(r"http://127\.0\.0\.1:\d+/\?url=(\S+)", line)[1])


@contextlib.contextmanager
def saving(url, file):
    """A client of the server, like a browser, which writes all that it receives into `file`."""
    command = [sys.executable, "-m", "rerun_cli", url, "--bind=127.0.0.1", f"--save={file}"]
    with contextlib.closing(Program("client", command, file.parent, os.environ)) as client:
        yield client
