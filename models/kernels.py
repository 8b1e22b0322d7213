"""How kernels are compiled, and the array types that they pass around."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Ints = NDArray[np.int32]
Keys = NDArray[np.uint64]
Flags = NDArray[np.bool_]
Points = NDArray[np.uint32]
Arrays = dict[str, NDArray[Any]]

_F = TypeVar("_F", bound=Callable[..., Any])
_OPTIONS: dict[str, Any] = {"fastmath": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: _F) -> _F:
    """Compiled on first use and kept on disk. Runs without the GIL."""
    return cast(_F, numba.njit(cache=True, nogil=True, **_OPTIONS)(function))


def inlined(function: _F) -> _F:
    """A small piece of a kernel, compiled into its callers. Python must not call it.

    It cannot allocate, and so counts no references to its arrays, which would cost atomic
    operations on every token.
    """
    return cast(_F, numba.njit(forceinline=True, no_cpython_wrapper=True, _nrt=False, **_OPTIONS)(function))


@kernel
def aligned(size: int) -> Floats:
    """An empty array that starts on a cache line, so that no vector load spans two."""
    buffer = np.empty(size + 16, np.float32)
    skip = -np.int64(buffer.ctypes.data) % 64 // 4
    return buffer[skip : skip + size]
