"""How kernels are compiled, and the array types that they pass around."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic
from numpy.typing import NDArray

from moodwire.models.kernel_cache import our_folders

Floats = NDArray[np.float32]
Ints = NDArray[np.int32]
Keys = NDArray[np.uint64]
Flags = NDArray[np.bool_]
Points = NDArray[np.uint32]
Arrays = dict[str, NDArray[Any]]

_F = TypeVar("_F", bound=Callable[..., Any])
_OPTIONS: dict[str, Any] = {"fastmath": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_INLINED: dict[str, Any] = dict(_OPTIONS, forceinline=True, no_cpython_wrapper=True, _nrt=False)


def kernel(function: _F) -> _F:
    """Compiled on first use and kept on disk. Runs without the GIL."""
    try:
        with our_folders():
            return cast(_F, numba.njit(cache=True, nogil=True, **_OPTIONS)(function))
    except RuntimeError:  # Numba has nowhere to write, so every start compiles anew.
        return cast(_F, numba.njit(nogil=True, **_OPTIONS)(function))


def inlined(function: _F) -> _F:
    """A small piece of a kernel, compiled into its callers. Python must not call it.

    It cannot allocate, and so counts no references to its arrays, which would cost atomic
    operations on every token.
    """
    return cast(_F, numba.njit(**_INLINED)(function))


def inlined_exactly(function: _F) -> _F:
    """Its sums keep their order, so that they round alike wherever it is used."""
    options: dict[str, Any] = _INLINED | {"fastmath": {"contract"}}
    return cast(_F, numba.njit(**options)(function))


@kernel
def aligned(size: int) -> Floats:
    """An array of zeros that starts on a cache line, so that no vector load spans two."""
    buffer = np.zeros(size + 16, np.float32)
    skip = -np.int64(buffer.ctypes.data) % 64 // 4
    return buffer[skip : skip + size]


def _prefetch_instruction(context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        call = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
        # For reading, to be kept close, as data.
        builder.call(call, [builder.inttoptr(arguments[0], pointer), word(0), word(3), word(1)])

    return numba.void(address), generate


_prefetch: Any = intrinsic(_prefetch_instruction)


@inlined
def prefetch(array: NDArray[Any], item: int | np.integer) -> None:
    """Start loading an item, counted through the flattened array. It cannot fault.

    The tables are far larger than the processor's cache, and loads asked for early overlap.
    """
    _prefetch(np.int64(array.ctypes.data) + array.itemsize * np.int64(item))
