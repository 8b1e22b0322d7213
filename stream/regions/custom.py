"""A user's own regions, from a GeoJSON file."""

import threading
from pathlib import Path
from typing import Any

import msgspec
import shapely
from shapely.errors import ShapelyError

from moodwire.models.errors import MoodwireError
from moodwire.stream.regions.gazetteer import Point

# Each region is a metric label.
MAX_REGIONS = 500
MAX_NAME = 80
MAX_BYTES = 100_000_000


class _Feature(msgspec.Struct):
    geometry: msgspec.Raw
    properties: dict[str, Any] | None = None


class _Collection(msgspec.Struct):
    features: list[_Feature]


class CustomRegions:
    """Features that share a name are one region. Where they overlap, the first in the file wins."""

    def __init__(self, path: Path) -> None:
        try:
            if path.stat().st_size > MAX_BYTES:
                raise ValueError(f"it is over {MAX_BYTES // 10**6} MB; simplify its shapes")
            text = path.read_text(encoding="utf-8-sig")
            features = msgspec.json.decode(text, type=_Collection).features
            if not features:
                raise ValueError("it has no features")
            self._names = [_name(feature, n) for n, feature in enumerate(features, 1)]
            if len(set(self._names)) > MAX_REGIONS:
                raise ValueError(f"it names over {MAX_REGIONS} regions")
            self._shapes = [_shape(feature, n) for n, feature in enumerate(features, 1)]
        except (OSError, ValueError, msgspec.DecodeError) as error:
            raise MoodwireError(
                f"Cannot read regions from {path}: {error}. "
                "It must be a GeoJSON FeatureCollection of named polygons, in UTF-8."
            ) from error
        shapely.prepare(self._shapes)
        self._tree = shapely.STRtree(self._shapes)
        # A prepared shape is not safe to share between threads.
        self._lock = threading.Lock()

    def name_at(self, point: Point) -> str | None:
        with self._lock:
            for index in sorted(self._tree.query(shapely.points(point))):
                if shapely.intersects_xy(self._shapes[index], *point):
                    return self._names[int(index)]
        return None


def _name(feature: _Feature, number: int) -> str:
    name = {key.lower(): value for key, value in (feature.properties or {}).items()}.get("name")
    name = str(name).strip() if isinstance(name, str | int) else ""
    if not 0 < len(name) <= MAX_NAME or min(name) < " ":
        raise ValueError(
            f'feature {number} needs a "name" of one line, up to {MAX_NAME} characters'
        )
    return name


def _shape(feature: _Feature, number: int) -> shapely.Geometry:
    try:
        shape = shapely.from_geojson(bytes(feature.geometry))
    except ShapelyError as error:
        raise ValueError(f"feature {number} has no valid geometry ({error})") from error
    if shape.geom_type not in ("Polygon", "MultiPolygon") or shape.is_empty:
        raise ValueError(f"feature {number} is a {shape.geom_type} that covers no area")
    west, south, east, north = shape.bounds
    if max(-west, east) > 180.01 or max(-south, north) > 90.01:
        raise ValueError(f"feature {number} is not in degrees of longitude, then latitude")
    return shapely.make_valid(shape)
