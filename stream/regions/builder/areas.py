"""Natural Earth's provinces, as regions: their codes, their grid of borders and their outlines."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapefile
import shapely
from numpy.typing import NDArray

from moodwire.stream.regions.gazetteer import CELLS_PER_DEGREE, COLUMNS

WITH_STATES = ("AU", "BR", "CA", "DE", "GB", "IN", "JP", "MX", "US")

# Where Natural Earth's code is missing, out of date, or not the one that ISO 3166 gives.
_BY_CODE = {
    "IN-UT": "IN-UK", "IN-OR": "IN-OD", "IN-CT": "IN-CG", "IN-TG": "IN-TS", "MX-DIF": "MX-CMX",
    "FR-GF": "GF", "FR-GP": "GP", "FR-MQ": "MQ", "FR-RE": "RE", "FR-YT": "YT", "NO-21": "SJ",
    "NL-BQ1": "BQ", "NL-BQ2": "BQ", "NL-BQ3": "BQ", "UA-43": "UA", "UA-40": "UA",
}  # fmt: skip
_BY_NAME = {
    "Somaliland": "SO", "Northern Cyprus": "CY", "Dhekelia": "CY", "Akrotiri": "CY",
    "Guantanamo Bay USNB": "CU", "Baykonur lease in Qyzylorda": "KZ", "Christmas Island": "CX",
    "Cocos (Keeling) Islands": "CC",
}  # fmt: skip
NATIONS = {
    "England": "GB-ENG", "Scotland": "GB-SCT", "Wales": "GB-WLS", "Northern Ireland": "GB-NIR",
}  # fmt: skip


@dataclass(frozen=True)
class Province:
    region: str
    fields: dict[str, Any]
    shape: shapely.Geometry


def read_layer(folder: Path, layer: str) -> list[tuple[dict[str, Any], shapely.Geometry]]:
    with shapefile.Reader(folder / f"ne_10m_{layer}") as reader:
        return [
            (row["properties"], shapely.geometry.shape(row["geometry"]))
            for row in reader.__geo_interface__["features"]
        ]


def read_provinces(folder: Path) -> list[Province]:
    rows = read_layer(folder, "admin_1_states_provinces_lakes")
    return [Province(code, fields, shape) for fields, shape in rows if (code := _region(fields))]


def _region(fields: dict[str, Any]) -> str | None:
    country, state = fields["iso_a2"], fields["iso_3166_2"]
    if state in _BY_CODE:
        return _BY_CODE[state]
    if country == "GB":
        return NATIONS[fields["geonunit"]]
    if country == "-1":
        return _BY_NAME.get(fields["name"])
    return str(state if country in WITH_STATES and "~" not in state else country)


def rasterize(
    provinces: list[Province], numbers: dict[str, int]
) -> tuple[NDArray[np.uint32], NDArray[np.uint16]]:
    """Where each run of like cells starts, and its region."""
    spans = [_spans(province.shape) for province in provinces]
    regions = np.repeat([numbers[p.region] for p in provinces], [len(s) for s in spans])
    start, end = np.concatenate(spans).T
    order = np.argsort(start, kind="stable")
    start, end, regions = start[order], end[order], regions[order]
    # After each span comes the sea, unless the next span starts there.
    end = np.minimum(end, np.append(start[1:], end[-1]))
    starts = np.append(0, np.column_stack([start, end]))
    values = np.append(0, np.column_stack([regions, np.zeros_like(regions)]))
    filled = np.append(starts[1:] > starts[:-1], True)
    starts, values = starts[filled], values[filled]
    changed = np.append(True, values[1:] != values[:-1])
    return starts[changed].astype(np.uint32), values[changed].astype(np.uint16)


def _spans(shape: shapely.Geometry) -> NDArray[np.int64]:
    """The stretches of cells whose centres lie inside, by the even-odd rule."""
    crossings = []
    for ring in shapely.get_rings(shapely.get_parts(shape)):
        x, y = ((shapely.get_coordinates(ring) + np.array([180, 90])) * CELLS_PER_DEGREE - 0.5).T
        low = np.ceil(np.minimum(y[:-1], y[1:])).astype(np.int64)
        count = np.ceil(np.maximum(y[:-1], y[1:])).astype(np.int64) - low
        edge = np.repeat(np.arange(len(low)), count)
        row = low[edge] + np.arange(len(edge)) - (count.cumsum() - count)[edge]
        column = x[edge] + (row - y[edge]) * np.diff(x)[edge] / np.diff(y)[edge]
        crossings.append(row * COLUMNS + np.ceil(column).astype(np.int64).clip(0, COLUMNS - 1))
    spans = np.sort(np.concatenate(crossings)).reshape(-1, 2)
    return spans[spans[:, 0] < spans[:, 1]]


def outlines(provinces: list[Province]) -> dict[str, list[list[int]]]:
    """Each region's simplified rings, as flat longitudes and latitudes in 1/100 degree."""
    parts = defaultdict(list)
    for province in provinces:
        for code in {province.region, province.region[:2]} - {"AQ"}:
            parts[code].append(shapely.make_valid(province.shape))
    found = {}
    for code, shapes in sorted(parts.items()):
        pieces = shapely.get_parts(shapely.union_all(shapes))
        area = shapely.area(pieces)
        detail = 0.25 if len(code) == 2 else 0.02 if code[:2] in ("DE", "GB", "JP") else 0.08
        kept = pieces[area >= min(area.max(), 4 * detail**2)]
        rings = shapely.get_rings(shapely.simplify(kept, detail))
        found[code] = [
            np.rint(shapely.get_coordinates(ring)[:-1] * 100).astype(int).ravel().tolist()
            for ring in rings
        ]
    return found
