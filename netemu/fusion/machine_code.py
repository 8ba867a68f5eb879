"""Compiles LLVM's assembly for this processor, and keeps the result on disk beside the kernels."""

import ctypes
import fcntl
import functools
import pickle
from collections.abc import Callable
from contextlib import suppress

import llvmlite
from llvmlite import binding as llvm
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from netemu.core.kernel_cache import digest, keep, kept

# Each function takes the table, the number of sensors, and a row of the batch or its length.
SIGNATURE = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)


class MachineCode:
    """Its functions last as long as it does."""

    def __init__(self, assembly: str) -> None:
        with global_compiler_lock:  # LLVM is not safe for threads
            triple, processor, features = target = cpu_target.target_context.codegen().magic_tuple()
            machine = llvm.Target.from_triple(triple).create_target_machine(processor, features, jit=True)
            name = f"{digest([llvmlite.__version__, target, assembly])}.fused"
            code = kept(name) or _compile(assembly, machine, name)
            self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
            self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
            self._engine.finalize_object()

    def function(self, name: str) -> Callable[[int, int, int], None]:
        return SIGNATURE(self._engine.get_function_address(name))


def _compile(assembly: str, machine: llvm.TargetMachine, name: str) -> bytes:
    """A host's actors take turns, by a lock on this very file, so that the others find what the first has kept."""
    with open(__file__) as turn:
        with suppress(OSError):
            fcntl.flock(turn, fcntl.LOCK_EX)
        if code := kept(name):
            return code
        module = llvm.parse_assembly(assembly)
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        module.verify()
        passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=1))
        passes.getModulePassManager().run(module, passes)
        keep(name, pickle.dumps(code := machine.emit_object(module)))
        return code


compiled = functools.lru_cache(maxsize=64)(MachineCode)
