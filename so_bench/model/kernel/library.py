"""Finds the library that was compiled from exactly these sources, or has it compiled.

Its name is a checksum of the sources, so a stale one is never loaded.
"""

import atexit
import contextlib
import ctypes
import fcntl
import functools
import hashlib
import os
import platform
import shutil
import stat
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from so_bench.errors import BenchError

_HERE = Path(__file__).parent
INSTALLED = _HERE / "built"
LINKED, UNLINKED = ".so", ".o"  # the second where there is no linker
NO_CLOCK = "so_bench_no_clock"  # a C function that returns 0.0

# As numba calls: where to put the result and any exception, both unused, and then the argument.
_SIGNATURE = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_char_p, ctypes.c_char_p)
_UNUSED = ctypes.create_string_buffer(64)


def _name() -> str:
    sources = [_HERE.parent / "servo.py", *sorted(_HERE.glob("*.py"))]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    return f"kernel-{sys.platform}-{platform.machine()}-{digest[:16]}"


NAME = _name()  # at import, so that it stands for the code that lays out the arguments


def built_in(folder: Path) -> Path | None:
    paths = (folder / (NAME + suffix) for suffix in (LINKED, UNLINKED))
    return next((path for path in paths if os.access(path, os.R_OK)), None)


@functools.cache
def function(symbol: str) -> Callable[[bytes], None]:
    """A call releases the GIL."""
    return functools.partial(_SIGNATURE(address(symbol)), _UNUSED, _UNUSED)


def address(symbol: str) -> Any:
    return _addresses()(symbol)


@functools.cache
def _addresses() -> Callable[[str], Any]:
    path = built_in(INSTALLED) or _cached()
    try:
        return load(path)
    except (OSError, RuntimeError) as error:
        raise BenchError(f"the compiled model does not load; delete {path}: {error}") from None


def load(path: Path) -> Callable[[str], Any]:
    """Returns what gives the address of a symbol."""
    if path.suffix == LINKED:
        linked = ctypes.CDLL(str(path))
        return lambda symbol: ctypes.cast(linked[symbol], ctypes.c_void_p).value
    from llvmlite import binding as llvm  # type: ignore[import-untyped]

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(jit=True)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(str(path))
    engine.finalize_object()
    return engine.get_function_address  # type: ignore[no-any-return]


def _cached() -> Path:
    folder = _cache_folder()
    if found := built_in(folder):
        return found
    lock = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)  # the nodes start together, and one compiles for all
        return built_in(folder) or _compile(folder)
    finally:
        os.close(lock)


def _cache_folder() -> Path:
    with contextlib.suppress(OSError, RuntimeError):
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "so_bench")
        folder.mkdir(mode=0o755, parents=True, exist_ok=True)
        found = built_in(folder)
        is_trusted = all(map(_is_ours, filter(None, (folder, found))))
        if is_trusted and (found or os.access(folder, os.W_OK)):
            return folder
    folder = Path(tempfile.mkdtemp(prefix="so_bench_"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def _is_ours(path: Path) -> bool:
    """Code that another user could have put there is not loaded."""
    status = path.stat()
    return status.st_uid in (0, os.geteuid()) and not status.st_mode & stat.S_IWOTH


def _compile(folder: Path) -> Path:
    """In a process of its own, which takes the compiler's memory with it when it ends."""
    print(f"so_bench: compiling the model into {folder}; this happens once", file=sys.stderr)
    paths = os.pathsep.join([str(_HERE.parents[2]), *filter(None, sys.path)])
    done = subprocess.run(
        [sys.executable, "-P", "-m", f"{__package__}.build", str(folder)],
        env=os.environ | {"PYTHONPATH": paths},
        capture_output=True,
        text=True,
        check=False,
    )
    if found := built_in(folder):
        return found
    reason = done.stderr.strip() or "the sources changed meanwhile; run the command again"
    raise BenchError(f"the model did not compile: {reason.splitlines()[-1]}")
