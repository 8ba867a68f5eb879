"""The few inner loops that numba compiles.

They use no fast-math, so each operation rounds as IEEE 754 says whatever the array's shape. They check no
bounds either: the plain function beside each one is what makes the shapes agree.
"""

import functools
from collections.abc import Callable
from typing import Annotated, Any, TypeVar, cast

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

from netemu.core.arrays import Array
from netemu.core.kernel_cache import KernelCache

U = np.uint64  # An unsigned index spares numba the test for a negative one.
Function = TypeVar("Function", bound=Callable[..., Any])
_compilers: list[Callable[[], Any]] = []


def _reads(kind: Any, axes: int) -> Any:
    return types.Array(kind, axes, "C", readonly=True)


In1 = Annotated[Array, _reads(types.float64, 1)]
In2 = Annotated[Array, _reads(types.float64, 2)]
In3 = Annotated[Array, _reads(types.float64, 3)]
In4 = Annotated[Array, _reads(types.float64, 4)]
Out2 = Annotated[Array, types.float64[:, ::1]]
Out3 = Annotated[Array, types.float64[:, :, ::1]]
Out4 = Annotated[Array, types.float64[:, :, :, ::1]]
Ints1 = Annotated[Array, _reads(types.int64, 1)]
Ints2 = Annotated[Array, _reads(types.int64, 2)]
Ints3 = Annotated[Array, _reads(types.int64, 3)]
OutInts1 = Annotated[Array, types.int64[::1]]
OutInts2 = Annotated[Array, types.int64[:, ::1]]
OutInts3 = Annotated[Array, types.int64[:, :, ::1]]
OutInts4 = Annotated[Array, types.int64[:, :, :, ::1]]
OutBytes3 = Annotated[Array, types.uint8[:, :, ::1]]
Hashes2 = Annotated[Array, _reads(types.uint64, 2)]
Flags2 = Annotated[Array, _reads(types.boolean, 2)]
Flags3 = Annotated[Array, _reads(types.boolean, 3)]
OutFlags2 = Annotated[Array, types.boolean[:, ::1]]
OutFlags3 = Annotated[Array, types.boolean[:, :, ::1]]
_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}


def kernel(function: Function) -> Function:
    """Compiles for the annotated types at first use, and keeps the machine code on disk."""
    hints = [hint for name, hint in function.__annotations__.items() if name != "return"]
    signature = tuple(_SCALARS.get(hint) or hint.__metadata__[0] for hint in hints)

    @functools.cache
    def compiled() -> Any:
        dispatcher = njit(nogil=True, error_model="numpy")(function)
        if dispatcher is not function:  # NUMBA_DISABLE_JIT leaves it as it is
            dispatcher._cache = KernelCache(dispatcher)
            dispatcher.compile(signature)
            dispatcher.disable_compile()
        return dispatcher

    _compilers.append(compiled)
    return cast(Function, lambda *arguments: compiled()(*arguments))


def inline(function: Function) -> Function:
    """Marks a piece of a kernel. It only borrows its arrays, so it can neither make one nor return one.

    Without `_nrt=False`, numba would count references to each array at each call, which costs more than a short loop.
    """
    return cast(Function, njit(forceinline=True, error_model="numpy", _nrt=False)(function))


@intrinsic
def prefetch(typing: Any, address: Any) -> Any:
    """Starts to load an address into the cache, from within a kernel."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        builder.call(hint, [builder.inttoptr(arguments[0], pointer), number(0), number(3), number(1)])

    return types.void(address), generate


@intrinsic
def floats_at(typing: Any, address: Any) -> Any:
    """Turns an address into a pointer for `numba.carray`, from within a kernel."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))

    return types.CPointer(types.float64)(address), generate


@intrinsic
def call_at(typing: Any, address: Any, first: Any, second: Any, third: Any) -> Any:
    """Calls the machine code at an address with three integers, from within a kernel."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [ir.IntType(64)] * 3)
        builder.call(builder.inttoptr(arguments[0], kind.as_pointer()), arguments[1:])

    return types.void(*[types.int64] * 4), generate


def compile_all() -> None:
    """Compiles or loads every kernel now, so that many actors do not each do so at its first use."""
    for compiler in _compilers:
        compiler()
