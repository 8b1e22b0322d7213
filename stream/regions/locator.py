"""A post's region: from its coordinates, then its place, then its author's profile."""

import re
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from moodwire.stream.posts import Place, Post
from moodwire.stream.records import Region
from moodwire.stream.regions.gazetteer import Point, gazetteer
from moodwire.stream.regions.profiles import Profiles

CACHED_PROFILES = 50_000
# Platforms allow no longer location, so the rest is not one.
MAX_CHARS = 160
# The centre of a box that is wider than this many degrees says little about where a post was.
WIDEST_BOX = 3.0

# Some apps write latitude and longitude into the profile: "ÜT: 51.5089,-0.1251".
_LAT_LON = re.compile(r"(?<![\d.])(-?\d{1,2}\.\d{3,})[,\s]+(-?\d{1,3}\.\d{3,})")
_UNSEEN = Region("", None, "profile")


class Locator:
    def __init__(self, geojson: Path | None = None) -> None:
        self._places = gazetteer()
        self._profiles = Profiles(self._places)
        self._by_point = self._regions("coordinates")
        self._by_place = self._regions("place")
        self._by_profile = self._regions("profile")
        self._cache: dict[str, Region | None] = {}
        self._custom = None
        if geojson is not None:
            # Imported here, since Shapely costs time and memory that most workers can save.
            from moodwire.stream.regions.custom import CustomRegions

            self._custom = CustomRegions(geojson)

    def locate(self, post: Post) -> Region | None:
        if post.point and (region := self._by_point[self._region_at(post.point)]):
            return self._with_custom(region, post.point)
        if post.place and (region := self._from_place(post.place)):
            return region
        if not (profile := post.profile):
            return None
        known = self._cache.get(profile, _UNSEEN)
        return self._from_profile(profile[:MAX_CHARS]) if known is _UNSEEN else known

    def _regions(self, source: Literal["coordinates", "place", "profile"]) -> list[Region | None]:
        return [
            Region(code[:2], code if "-" in code else None, source) if code else None
            for code in self._places.codes
        ]

    def _region_at(self, point: Point) -> int:
        lon, lat = point
        return self._places.borders.region_at(lon, lat) if abs(lon) <= 180 and abs(lat) < 90 else 0

    def _from_place(self, place: Place) -> Region | None:
        places = self._places
        centre = _centre(place) if place.kind != "country" else None
        boxed = self._region_at(centre) if centre else 0
        # "Hoboken, NJ" is surer than a centre beside the border; "Texas Roadhouse" is not.
        name = place.name[:MAX_CHARS] if place.name and place.kind != "poi" else ""
        named = self._profiles.region(name)
        guesses = (named, boxed) if "," in name or place.kind == "admin" else (boxed, named)
        if place.kind is None and centre and place.box == centre * 2:
            # A bare centre may be that of a whole country.
            guesses, centre = (named, 0), None
        stated = places.numbers.get((place.country or "").upper(), 0)
        country = places.country[stated or boxed or named]
        states = [r for r in guesses if r != country and places.country[r] == country]
        region = self._by_place[states[0] if states and place.kind != "country" else country]
        return region and self._with_custom(region, centre if place.kind != "admin" else None)

    def _from_profile(self, profile: str) -> Region | None:
        written = _LAT_LON.search(profile) if "." in profile else None
        point = (float(written[2]), float(written[1])) if written else None
        number = self._region_at(point) if point else self._profiles.region(profile)
        region = self._by_profile[number]
        if region and self._custom:
            region = self._with_custom(region, point or self._profiles.town(profile, number))
        if len(self._cache) >= CACHED_PROFILES:
            self._cache.clear()
        self._cache[profile] = region
        return region

    def _with_custom(self, region: Region, point: Point | None) -> Region:
        if self._custom and point and (name := self._custom.name_at(point)):
            return replace(region, custom=name)
        return region


def _centre(place: Place) -> Point | None:
    if place.box is None:
        return None
    west, south, east, north = place.box
    if max(abs(east - west), abs(north - south)) > WIDEST_BOX:
        return None
    return (west + east) / 2, (south + north) / 2
