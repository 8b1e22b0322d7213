"""Turns values into numbers, so that arrays can be summed by them."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import count
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")


def numbered(values: Iterable[T]) -> tuple[list[T], NDArray[np.int64]]:
    """The distinct values, and where each value stands among them."""
    numbers = defaultdict[T, int](count().__next__)
    found = np.fromiter(map(numbers.__getitem__, values), np.int64)
    return list(numbers), found
