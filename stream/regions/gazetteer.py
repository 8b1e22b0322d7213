"""The shipped table of place names and borders, which `regions.builder` writes."""

from bisect import bisect_right
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from moodwire.models.errors import MoodwireError

PATH = Path(__file__).with_name("gazetteer.npz")
VERSION = 1

CELLS_PER_DEGREE = 100
COLUMNS = 360 * CELLS_PER_DEGREE

# How far a name can be believed: only beside another that agrees, also when the text holds
# nothing but places, or also among other words.
BACKED, ALONE, ANYWHERE = range(3)

Point = tuple[float, float]

# Drawn coasts are coarse, so a point in the water takes the nearest shore within about 25 km.
_AROUND = [0] + [
    reach * (north * COLUMNS + east)
    for reach in (1, 2, 4, 8, 14, 22)
    for north, east in ((0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (1, -1), (-1, 1), (-1, -1))
]


class Borders:
    """A grid over the globe, row by row, kept as runs of cells. Region 0 is the sea."""

    def __init__(self, starts: memoryview, regions: memoryview) -> None:
        self._starts, self._regions = starts, regions

    def region_at(self, lon: float, lat: float) -> int:
        cell = int((lat + 90) * CELLS_PER_DEGREE) * COLUMNS + int((lon + 180) * CELLS_PER_DEGREE)
        for step in _AROUND:
            if region := self._regions[bisect_right(self._starts, cell + step) - 1]:
                return region
        return 0


class Gazetteer:
    """Regions and names are numbers here. Region 0 is nowhere, and name 0 is empty."""

    def __init__(self) -> None:
        with np.load(PATH) as stored:
            if stored["version"] != VERSION:
                raise MoodwireError(f"{PATH} is of another version: install Moodwire again.")

            def lines(name: str) -> list[str]:
                return str(stored[name].tobytes().decode()).split("\n")

            self.codes = lines("codes")
            """Each region's ISO code."""
            self.titles = dict(zip(self.codes[1:], lines("titles")[1:], strict=True))
            self.numbers = {code: number for number, code in enumerate(self.codes)}
            self.country = [self.numbers[code[:2]] for code in self.codes]
            names = lines("names")
            self.names = _table(names, range(len(names)))
            self.longest = _table(lines("heads"), stored["longest"].tolist())
            """How many words the longest name has that starts with a given word."""
            self.likely = memoryview(stored["likely"])
            """The region that a name most likely means, or 0 where it is ambiguous."""
            self.trust = memoryview(stored["trust"])
            self._first = memoryview(stored["counts"].cumsum(dtype=np.uint32))
            self._readings = memoryview(stored["readings"])
            self._first_area = memoryview(stored["area_counts"].cumsum(dtype=np.uint32))
            self._areas = memoryview(stored["areas"])
            self._lons = memoryview(stored["lons"])
            self._lats = memoryview(stored["lats"])
            starts = memoryview(stored["run_lengths"].cumsum(dtype=np.uint32))
            self.borders = Borders(starts, memoryview(stored["run_regions"]))

    def readings(self, name: int) -> memoryview:
        """Every region with a town or an area of this name, likeliest first."""
        return self._readings[self._first[name] : self._first[name + 1]]

    def areas(self, name: int) -> memoryview:
        """The readings that can vouch for another name. A lesser town cannot."""
        return self._areas[self._first_area[name] : self._first_area[name + 1]]

    def point(self, name: int, region: int) -> Point | None:
        """Where the town of this name lies, unless the name rather means a wider area."""
        for row in range(self._first[name], self._first[name + 1]):
            lon, lat = self._lons[row], self._lats[row]
            if self._readings[row] == region and (lon or lat):
                return lon / CELLS_PER_DEGREE, lat / CELLS_PER_DEGREE
        return None


def _table(keys: list[str], values: Iterable[int]) -> dict[str, int]:
    """A dict that has only ever held strings keeps no hashes, and so visits each key that
    collides. In a table too large for the processor's cache, that slows every search."""
    table: dict[Any, int] = {None: 0}
    del table[None]
    table.update(zip(keys, values, strict=True))
    return table


@cache
def gazetteer() -> Gazetteer:
    return Gazetteer()
