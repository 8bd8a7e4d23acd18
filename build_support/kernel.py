"""Compiles the model's kernel into the package, so that no first run has to."""

import contextlib
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def compiling(package: Path) -> Iterator[None]:
    """Works beside the `with` block. If it fails, the kernel is compiled at first use instead."""
    command = [sys.executable, "-B", "-m", "so_bench.model.kernel.build"]
    with subprocess.Popen(command, cwd=package.parent):
        yield
