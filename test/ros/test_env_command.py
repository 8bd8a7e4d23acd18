"""`so-bench env`, judged by the steps that `ros2 bag play` takes to load a message type."""

import os
import subprocess
import sys

import pytest
from graph_runs import need_ros

need_ros()

# It finds the package in the ament index and opens one library, which opens the next by bare name.
LOAD = """
import ctypes
from ament_index_python import get_package_prefix

class Handle(ctypes.Structure):
    find = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p, ctypes.c_char_p)
    _fields_ = [("identifier", ctypes.c_char_p), ("data", ctypes.c_void_p), ("find", find)]

prefix = get_package_prefix("so_bench")
library = ctypes.CDLL(f"{prefix}/lib/libso_bench__rosidl_typesupport_cpp.so")
get = library.rosidl_typesupport_cpp__get_message_type_support_handle__so_bench__msg__BenchState
get.restype = ctypes.POINTER(Handle)
assert get().contents.find(get(), b"rosidl_typesupport_fastrtps_cpp")
"""


def test_another_program_loads_our_types_only_with_what_it_prints(cli):
    code, exports, _ = cli("env")
    assert code == 0
    if not exports:
        pytest.skip("colcon's setup files do this")
    ros = {"AMENT_PREFIX_PATH": sys.prefix, "LD_LIBRARY_PATH": os.environ["LD_LIBRARY_PATH"]}

    def load(setup):
        command = ["sh", "-c", f'{setup}"$0" -P -c "$1"', sys.executable, LOAD]
        return subprocess.run(command, env=os.environ | ros, capture_output=True, check=False)

    assert b"package 'so_bench' not found" in load("").stderr
    loaded = load(exports)
    assert loaded.returncode == 0, loaded.stderr
