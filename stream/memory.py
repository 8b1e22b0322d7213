"""Keeps glibc from holding on to the memory of past models. Elsewhere this does nothing."""

import ctypes

_M_ARENA_MAX = -8
_libc = ctypes.CDLL(None)


def share_one_heap() -> None:
    """Call it before any thread starts. Each would get a heap that is never wholly given back."""
    if hasattr(_libc, "malloc_trim"):
        _libc.mallopt(_M_ARENA_MAX, 1)


def give_back() -> None:
    """Returns the heap's free pages to the system."""
    if hasattr(_libc, "malloc_trim"):
        _libc.malloc_trim(0)
