"""Reads the free text of a profile's location."""

import re

from moodwire.stream.regions.gazetteer import ALONE, ANYWHERE, Gazetteer, Point
from moodwire.stream.regions.words import HAN, THAI, words

# No platform allows a longer location, so the rest is not one.
MAX_CHARS = 160
MAX_MENTIONS = 8

_UNSPACED = re.compile(f"[{HAN}{THAI}]")
# Words that stand beside a place's name without making a sentence of it.
_FILLERS = frozenset(
    words(
        "north south east west northern southern eastern western central greater downtown upstate "
        "near from in the of and city county area metro based born raised living sunny usually "
        "norte sul sur zona de do da em en ciudad cidade kota kab provincia の 在住 市 県 区 จ"
    )
)


class Profiles:
    def __init__(self, gazetteer: Gazetteer) -> None:
        self._places = gazetteer

    def region(self, text: str) -> int:
        """The region that `text` names; 0 for a joke, or for places in several countries."""
        mentions, trust = self._mentions(text)
        if not mentions:
            return 0
        places = self._places
        if len(mentions) == 1:
            return places.likely[mentions[0]] if places.trust[mentions[0]] >= trust else 0
        return self._reconcile(mentions, trust)

    def town(self, text: str, region: int) -> Point | None:
        """The point of the first town in `region` that `text` names."""
        for name in self._mentions(text)[0]:
            for reading in self._places.readings(name):
                if reading.region == region:
                    if reading.point:
                        return reading.point
                    break
        return None

    def _mentions(self, text: str) -> tuple[list[int], int]:
        """The names in `text`, longest first at each word, and the trust that a lone one needs."""
        names, longest = self._places.names, self._places.longest
        tokens = words(text[:MAX_CHARS])
        if (name := names.get(" ".join(tokens))) is not None:
            return [name], ALONE
        found: list[int] = []
        trust, skip, last = ALONE, 0, -2
        for at, word in enumerate(tokens):
            if at < skip:
                continue
            if word in longest:
                for skip in range(min(at + longest[word], len(tokens)), at, -1):
                    if (name := names.get(" ".join(tokens[at:skip]))) is not None:
                        break
            else:
                name = names.get(word)
            if name is not None and len(word) <= 2 and skip <= at + 1 and word.isascii():
                # "in" and "me" are states only in capitals, or as the end of "Gary, in".
                if word.upper() in text:
                    if at == len(tokens) - 1 and "," in text:
                        trust = ALONE
                elif at != last + 1 or (at < len(tokens) - 1 and word in _FILLERS):
                    name = None
            if name is not None:
                found.append(name)
                last = max(at, skip - 1)
            elif word not in _FILLERS:
                trust = ANYWHERE
                if len(word) > 2 and word > "\u0e00" and _UNSPACED.match(word):
                    found += self._leading(word)
        return found[:MAX_MENTIONS], trust

    def _leading(self, run: str) -> list[int]:
        """The names with which a run of unspaced script starts, as in 東京都渋谷区."""
        for end in range(min(len(run), 16), 1, -1):
            if (name := self._places.names.get(run[:end])) is not None:
                return [name, *self._leading(run[end:])]
        return []

    def _reconcile(self, mentions: list[int], trust: int) -> int:
        places = self._places
        likely = [places.likely[name] for name in mentions]
        trusts = [places.trust[name] for name in mentions]
        most = max(trusts)
        # The usual case: "Houston, TX", where each name says the same when read alone.
        first, second = likely[0], likely[1]
        if most >= trust and first and second in (first, places.country[first]):
            if len(likely) == 2:
                return first
        backed = self._backed(mentions)
        if backed:
            agreeing = backed[1]
            believed = [backed[0]] + [
                region
                for name, region, level in zip(mentions, likely, trusts, strict=True)
                if level == ANYWHERE and name not in agreeing
            ]
        elif most >= trust:
            believed = [r for r, level in zip(likely, trusts, strict=True) if level == most]
        else:
            return 0
        return self._common(believed)

    def _backed(self, mentions: list[int]) -> tuple[int, set[int]] | None:
        """The reading that most other names contain, as TX does one Paris, and those names."""
        places = self._places
        readings = {name: places.readings(name) for name in mentions}
        # A lesser town backs nothing: there is a Paris and a London in Ontario.
        areas = {
            name: {r.region for r in found if r.point is None}
            | ({places.likely[name]} if places.trust[name] else set())
            for name, found in readings.items()
        }
        best: tuple[int, set[int]] | None = None
        best_rank = (1, True, 99.0)
        for name, found in readings.items():
            for region, weight, _ in found:
                country = places.country[region]
                agreeing = {name} | {
                    other for other, held in areas.items() if region in held or country in held
                }
                rank = (len(agreeing), region != country, weight)
                if rank > best_rank:
                    best, best_rank = (region, agreeing), rank
        return best

    def _common(self, regions: list[int]) -> int:
        """The narrowest region that agrees with all of `regions`."""
        country = self._places.country
        countries = {country[region] for region in regions if region}
        if len(countries) != 1:
            return 0
        states = set(regions) - countries - {0}
        return states.pop() if len(states) == 1 else countries.pop()
