"""Compiles the kernel: `python -m so_bench.model.kernel.build [FOLDER]`, by default in place."""

import inspect
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from so_bench.model import servo
from so_bench.model.kernel import alone, ensemble, library, loads, lockstep, physics
from so_bench.model.kernel.calling import Entry, kinds_in
from so_bench.model.kernel.layout import Array, Function, Pointer

_MODULES = (servo, alone, ensemble, loads, lockstep, physics)
_OPTIONS = {"error_model": "numpy", "_nrt": False}  # no exceptions and no allocation


def build(folder: Path) -> Path:
    """Returns the library, or without a linker the object file, which llvmlite can load."""
    folder.mkdir(parents=True, exist_ok=True)
    module = _optimised()
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        unlinked = Path(scratch, library.NAME + library.UNLINKED)
        unlinked.write_bytes(
            _machine(module, reloc="pic", codemodel="default").emit_object(module.clone())
        )
        result = _linked(unlinked)
        if result is None:
            unlinked.write_bytes(_machine(module, jit=True).emit_object(module))
            result = unlinked
        result.chmod(0o755)
        with result.open("rb") as file:  # half a library, after a power cut, crashes its loader
            os.fsync(file.fileno())
        return result.replace(folder / result.name)


def _machine(module: Any, **options: Any) -> Any:
    """Any processor of this kind, so that a wheel runs, and rounds, the same on all of them."""
    from llvmlite import binding as llvm  # type: ignore[import-untyped]

    return llvm.Target.from_triple(module.triple).create_target_machine(opt=3, **options)


def _optimised() -> Any:
    """One LLVM module with every entry in it."""
    # Numba would optimise each function again with every caller. Once, at the end, is quicker.
    for name in [name for name in os.environ if name.startswith("NUMBA_")]:
        del os.environ[name]
    os.environ |= {"NUMBA_OPT": "0", "NUMBA_LOOP_VECTORIZE": "0"}
    from llvmlite import binding as llvm
    from numba.extending import register_jitable

    members = [each for module in _MODULES for each in vars(module).values()]
    entries = [each for each in members if isinstance(each, Entry)]
    plain = {each for each in members if inspect.isfunction(each)}
    for function in (*plain, *(entry.function for entry in entries)):
        options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, **_OPTIONS}
        register_jitable(forceinline=function.__module__ == servo.__name__, **options)(function)
    whole, *others = map(_module_of, entries)
    for module in others:
        whole.link_in(module)
    whole.link_in(llvm.parse_assembly(f"define double @{library.NO_CLOCK}() {{ ret double 0.0 }}"))
    exported = {library.NO_CLOCK, *(entry.symbol for entry in entries)}
    for value in (*whole.functions, *whole.global_variables):
        if not value.is_declaration and value.name not in exported:
            value.linkage = "internal"
    tuning = llvm.create_pipeline_tuning_options(speed_level=3)
    passes = llvm.create_pass_builder(_machine(whole), tuning)
    passes.getModulePassManager().run(whole, passes)
    return whole


def _module_of(entry: Entry) -> Any:
    import numba
    from llvmlite import binding as llvm

    function = entry.function
    arguments = numba.types.Tuple([_numba_type(kind) for kind in kinds_in(function)])

    @numba.cfunc(numba.void(numba.types.CPointer(arguments)), **_OPTIONS)
    def unpacking(words: Any) -> None:
        function(*words[0])

    module = llvm.parse_assembly(unpacking.inspect_llvm())
    # The function itself, without the wrapper around it, which would need Python and numba.
    module.get_function(unpacking.native_name.removeprefix("cfunc.")).name = entry.symbol
    return module


def _numba_type(kind: Any) -> Any:
    import numba
    import numpy as np
    from numba import types

    if isinstance(kind, Array):
        return types.Array(_numba_type(kind.dtype), kind.ndim, "C")
    if isinstance(kind, Pointer):
        return types.CPointer(_numba_type(kind.target))
    if isinstance(kind, Function):
        return types.ExternalFunctionPointer(types.void(*map(_numba_type, kind.parameters)), int)
    if hasattr(kind, "_fields"):
        return types.BaseTuple.from_types([_numba_type(each) for each in kinds_in(kind)], kind)
    return numba.from_dtype(np.dtype(kind))


def _linked(unlinked: Path) -> Path | None:
    linked = unlinked.with_suffix(library.LINKED)
    command = [*shlex.split(os.environ.get("CC") or "cc"), "-shared"]
    try:
        subprocess.run([*command, "-o", linked, unlinked, "-lm"], capture_output=True, check=True)
        library.load(linked)
    except (OSError, subprocess.CalledProcessError):
        return None
    return linked


def main() -> None:
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else library.INSTALLED
    if library.built_in(folder):
        return
    if folder == library.INSTALLED:  # other folders may serve other installs too
        for stale in folder.glob("kernel-*"):
            stale.unlink()
    build(folder)


if __name__ == "__main__":
    main()
