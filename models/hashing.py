"""64-bit keys for strings of code points, and a table from keys to their positions in a list.

Bundles store weights by these keys, so a change here is a change of the bundle format.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from moodwire.models.kernels import Keys, Points, inlined, kernel, prefetch

SEED = np.uint64(0x243F6A8885A308D3)
_SPREAD = np.uint64(0x9E3779B97F4A7C15)
# A slot holds a key's high 44 bits and, below them, its position plus one.
_POSITION = np.uint64((1 << 20) - 1)


def code_points(text: str) -> Points:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


@inlined
def extend(key: np.uint64, value: np.unsignedinteger | int) -> np.uint64:
    mixed = (key ^ np.uint64(value)) * _SPREAD
    return mixed ^ (mixed >> np.uint64(32))


@inlined
def key_of(chars: Points, start: int, end: int) -> np.uint64:
    key = SEED
    for at in range(start, end):
        key = extend(key, chars[at])
    return key


@inlined
def find(table: Keys, key: np.uint64) -> int:
    """The position of a key in the list that the table was made from, or -1."""
    mask = np.uint64(len(table) - 1)
    slot = key & mask
    while table[slot]:
        if (table[slot] ^ key) <= _POSITION:
            return int(np.int64(table[slot] & _POSITION)) - 1
        slot = (slot + np.uint64(1)) & mask
    return -1


@inlined
def expect(table: Keys, key: np.uint64) -> None:
    """Start loading the slot that `find` will look at."""
    prefetch(table, key & np.uint64(len(table) - 1))


def positions(known: Keys, keys: Keys) -> NDArray[np.intp]:
    """Where each key stands among the sorted `known`, or -1."""
    found = np.searchsorted(known, keys)
    return np.where(np.append(known, SEED)[found] == keys, found, -1)


def table_of(strings: Sequence[str]) -> Keys:
    return table_of_lines("".join(f"{string}\n" for string in strings))


def table_of_lines(lines: str) -> Keys:
    """The table for strings that each end in a line feed."""
    table = np.zeros(2 << lines.count("\n").bit_length(), np.uint64)
    _fill(table, code_points(lines))
    return table


@kernel
def _fill(table: Keys, chars: Points) -> None:
    mask = np.uint64(len(table) - 1)
    start = count = 0
    for at in range(len(chars)):
        if chars[at] == ord("\n"):
            key = key_of(chars, start, at)
            slot = key & mask
            while table[slot]:
                slot = (slot + np.uint64(1)) & mask
            count += 1
            table[slot] = (key & ~_POSITION) | np.uint64(count)
            start = at + 1
