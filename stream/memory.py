"""Has glibc keep a batch's memory, but not that of past models. Elsewhere this does nothing."""

import ctypes

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_libc = ctypes.CDLL(None)


def share_one_heap() -> None:
    """Call it before any thread starts. Each would get a heap that is never wholly given back."""
    if hasattr(_libc, "malloc_trim"):
        _libc.mallopt(_M_ARENA_MAX, 1)


def reuse_buffers() -> None:
    """Each batch takes megabytes and frees them. Fresh pages cost more than filling them does."""
    if hasattr(_libc, "malloc_trim"):
        _libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        _libc.mallopt(_M_TRIM_THRESHOLD, 128 << 20)


def give_back() -> None:
    """Returns the heap's free pages to the system."""
    if hasattr(_libc, "malloc_trim"):
        _libc.malloc_trim(0)
