"""Many series' totals as one array, since a window may hold tens of thousands."""

from collections import OrderedDict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np
from numpy.typing import NDArray

from moodwire.stream.totals.layout import COLUMNS
from moodwire.stream.totals.numbering import numbered

# About 45 MB. The gauges need half of it when 100 watches are heard in every country every minute.
REMEMBERED_ROWS = 300_000
_WINDOW_ROWS = 10
_WIDTH = 2 * COLUMNS + 1


@dataclass(frozen=True, eq=False)
class Sums:
    """A row for each series: `Counts` of the originals, `Counts` of the reposts, the revision."""

    series: list[bytes]
    rows: NDArray[np.int64]

    @classmethod
    def of(cls, window: dict[bytes, bytes]) -> Self:
        numbers = b",".join(window.values()).translate(None, b"[]")
        return cls(list(window), np.fromstring(numbers, np.int64, sep=",").reshape(-1, _WIDTH))

    @classmethod
    def add(cls, parts: Sequence[Self]) -> Self:
        """Each series with its highest revision."""
        series, numbers = numbered(chain.from_iterable(part.series for part in parts))
        rows = np.zeros((len(series), _WIDTH), np.int64)
        for part in parts:
            at, numbers = np.split(numbers, [len(part.series)])
            revisions = np.maximum(rows[at, -1], part.rows[:, -1])
            rows[at] += part.rows
            rows[at, -1] = revisions
        return cls(series, rows)


class Remembered:
    """The sums that were used last, up to a number of rows."""

    def __init__(self) -> None:
        self._kept: OrderedDict[Hashable, tuple[bytes, Sums]] = OrderedDict()
        self._rows = 0

    def get(self, name: Hashable, stamp: bytes) -> Sums | None:
        if (kept := self._kept.get(name)) and kept[0] == stamp:
            self._kept.move_to_end(name)
            return kept[1]
        return None

    def put(self, name: Hashable, stamp: bytes, sums: Sums) -> None:
        self._forget(name)
        self._kept[name] = stamp, sums
        self._rows += len(sums.series) + _WINDOW_ROWS
        while self._rows > REMEMBERED_ROWS:
            self._forget(next(iter(self._kept)))

    def _forget(self, name: Hashable) -> None:
        if kept := self._kept.pop(name, None):
            self._rows -= len(kept[1].series) + _WINDOW_ROWS
