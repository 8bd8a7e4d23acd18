"""Builds `so_bench.msg` with CMakeLists.txt and lays it out inside the Python package.

so_bench/msg/*.py                 the message classes
so_bench/so_bench_s__*.so         their extension modules, where rosidl looks for them
so_bench/msg/prefix/              an ament prefix: the type support and the definitions
so_bench/messages_not_built.txt   instead of all that, the reason
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from build_support.ros import PYTHON, ROOT, Ros, sourced_prefixes, wheels_prefix

_NOTE = "messages_not_built.txt"


def install(ros: Ros, package: Path) -> None:
    """Put the messages, or the reason there are none, into the folder `package`."""
    if ros.lack:
        _remove(package)
        (package / _NOTE).write_text(ros.lack)
        return
    with tempfile.TemporaryDirectory() as scratch:
        staged = _compile(ros, Path(scratch))
        _remove(package)
        generated = staged / "python" / "so_bench"
        for module in generated.glob("so_bench_s__*"):
            shutil.copy(module, package)
        by_products = shutil.ignore_patterns("*.c", "__pycache__", "cmake")
        shutil.copytree(generated / "msg", package / "msg", ignore=by_products)
        for folder in ("lib", "share/so_bench/msg", "share/ament_index/resource_index"):
            ignore = shutil.ignore_patterns("parent_prefix_path")  # Paths of the build machine.
            shutil.copytree(staged / folder, package / "msg" / "prefix" / folder, ignore=ignore)
    with (package / "msg" / "__init__.py").open("a") as init:
        init.write((ROOT / "cmake" / "preload.py.in").read_text())


def _remove(package: Path) -> None:
    # Unlinked, not overwritten: a running process may have the libraries mapped.
    shutil.rmtree(package / "msg", ignore_errors=True)
    for path in (package / _NOTE, *package.glob("so_bench_s__*")):
        path.unlink(missing_ok=True)


def _compile(ros: Ros, scratch: Path) -> Path:
    build, staged = scratch / "build", scratch / "install"
    options = {
        "SO_BENCH_MESSAGES_ONLY": "ON",
        "BUILD_TESTING": "OFF",
        "CMAKE_BUILD_TYPE": os.environ.get("CMAKE_BUILD_TYPE") or "MinSizeRel",
        "CMAKE_INSTALL_PREFIX": staged,
        "CMAKE_INSTALL_RPATH": "$ORIGIN;$ORIGIN/msg/prefix/lib",
        "PYTHON_INSTALL_DIR": "python",
        "Python3_EXECUTABLE": sys.executable,
    }
    configure = ["-S", str(ROOT), "-B", str(build), "-Wno-dev", "-Wno-deprecated"]
    configure += ["-G", "Ninja" if shutil.which("ninja") else "Unix Makefiles"]
    configure += [f"-D{name}={value}" for name, value in options.items()]
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(os.cpu_count() or 1)
    environment = _environment(ros)
    for arguments in (
        configure,
        ["--build", str(build), "--parallel", jobs],
        ["--install", str(build), "--strip"],
    ):
        if subprocess.run(["cmake", *arguments], env=environment, check=False).returncode:
            raise SystemExit(
                "so_bench: building the ROS messages failed; CMake's output is above. "
                "To install without them, set SO_BENCH_NO_ROS=1."
            )
    return staged


def _environment(ros: Ros) -> dict[str, str]:
    environment = dict(os.environ)

    def append(name: str, paths: list[Path]) -> None:
        entries = [environment.get(name, ""), *map(str, paths)]
        environment[name] = os.pathsep.join(filter(None, entries))

    wheels = wheels_prefix() if ros.wheels else None
    prefixes = [wheels] if wheels else sourced_prefixes()
    append("AMENT_PREFIX_PATH", prefixes)
    append("CMAKE_PREFIX_PATH", prefixes)
    append("PATH", [Path(sys.executable).parent])  # PyPI's cmake, in a venv that is not active.
    if ros.sourced:
        # pip's build isolation replaces PYTHONPATH, which is how ROS finds its generators.
        append(
            "PYTHONPATH", [path for p in prefixes for path in p.glob(f"lib/{PYTHON}/*-packages")]
        )
    return environment
