"""Addresses inside MuJoCo, by which compiled code steps it without going through Python."""

import ctypes
import functools
import importlib
import struct
from typing import Any

import mujoco

from so_bench.errors import BenchError
from so_bench.model.kernel import library
from so_bench.model.kernel.physics import Engine

# Without islands, or an island's own pointer would equal efc_force.
_PROBE = """<mujoco><option><flag island="disable"/></option><worldbody><body>
<joint frictionloss="1"/><geom size="1"/></body></worldbody></mujoco>"""
_MOST_POINTERS = 512  # of an mjData, ahead of efc_force


def engine_of(model: mujoco.MjModel, data: mujoco.MjData) -> Engine:
    """Valid for as long as the two are."""
    members = {name: data._address + offset for name, offset in _offsets().items()}
    members["timestep"] += model._address - data._address
    return Engine(model=model._address, data=data._address, **members, **_functions())


def stop_profiling() -> None:
    """MuJoCo's bindings have it time each stage of a step, which takes a quarter of the step."""
    if mujoco.get_mjcb_time() is None:
        ctypes.c_void_p.in_dll(_bindings(), "mjcb_time").value = library.address(library.NO_CLOCK)


@functools.cache
def _bindings() -> ctypes.CDLL:
    """A look-up in them goes on into the very libmujoco that they use."""
    return ctypes.CDLL(importlib.import_module("mujoco._functions").__file__)


@functools.cache
def _functions() -> dict[str, Any]:
    names = (name for name in Engine._fields if name.startswith("mj_"))
    return {name: ctypes.cast(_bindings()[name], ctypes.c_void_p).value for name in names}


@functools.cache
def _offsets() -> dict[str, int]:
    """In bytes. They change between MuJoCo's releases, so each is found by a telltale value."""
    model = mujoco.MjModel.from_xml_string(_PROBE)
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    pointers = data.energy.ctypes.data  # the scalars come before it, and the pointers after
    forces, words = data.efc_force.ctypes.data, range(pointers, pointers + 8 * _MOST_POINTERS, 8)
    found = next((at for at in words if ctypes.c_size_t.from_address(at).value == forces), 0)
    offsets = {"efc_force": found - data._address}
    model.opt.timestep = data.time = 0.1234567891
    data.ne, data.nf, data.nefc = 0x5EB0_0A11, 0x5EB0_0A22, 0x5EB0_0A33
    header = ctypes.string_at(data._address, pointers - data._address)
    for name, code in (("time", "d"), ("ne", "i"), ("nf", "i"), ("nefc", "i")):
        offsets[name] = header.rfind(struct.pack(code, getattr(data, name)))
    header = ctypes.string_at(model._address, model.opt.gravity.ctypes.data - model._address)
    offsets["timestep"] = header.rfind(struct.pack("d", model.opt.timestep))
    if min(offsets.values()) < 0 or data.qpos.itemsize != 8:
        raise BenchError(f"so_bench cannot step MuJoCo {mujoco.__version__}; install mujoco==4.2.0")
    return offsets
