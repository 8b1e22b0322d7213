"""Reads the free text of a profile's location."""

import re

from moodwire.stream.regions.gazetteer import ALONE, ANYWHERE, Gazetteer, Point
from moodwire.stream.regions.words import HAN, THAI, words

MAX_MENTIONS = 8

# A town too small for the gazetteer, with its state: "Runnells, IA".
_ADDRESS = re.compile(r"\s*(?:[A-Z][a-z.'-]+ ?){1,3}, ?([A-Z]{2})[\s.]*")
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
        places = self._places
        tokens = words(text)
        if name := places.names.get(" ".join(tokens)):
            # "la" and "us" are only words, unless in capitals.
            word = len(text) <= 3 and text.strip().lower() in ("la", "us") and not text.isupper()
            return places.likely[name] if places.trust[name] and not word else 0
        mentions, trust = self._mentions(text, tokens)
        if len(mentions) == 1:
            region = places.likely[mentions[0]] if places.trust[mentions[0]] >= trust else 0
        else:
            region = self._reconcile(mentions, trust) if mentions else 0
        if not region and mentions and "," in text and (address := _ADDRESS.fullmatch(text)):
            return places.likely[places.names.get(address[1].lower(), 0)]
        return region

    def town(self, text: str, region: int) -> Point | None:
        """The point of the first town in `region` that `text` names."""
        points = (self._places.point(name, region) for name in self._mentions(text, words(text))[0])
        return next(filter(None, points), None)

    def _mentions(self, text: str, tokens: list[str]) -> tuple[list[int], int]:
        """The names in `text`, longest first at each word, and the trust that a lone one needs."""
        lookup, longest = self._places.names.get, self._places.longest
        found: list[int] = []
        trust, end = ALONE, -1
        for at, word in enumerate(tokens):
            if at < end:
                continue
            name, stop = None, at + 1
            if word in longest:
                stop = min(at + longest[word], len(tokens))
                while stop > at + 1 and not (name := lookup(" ".join(tokens[at:stop]))):
                    stop -= 1
            # "in" and "me" are states only in capitals, or as the end of "gary, in".
            if not name and (name := lookup(word)) and len(word) == 2 and word < "zz":
                closes = at == end and (stop == len(tokens) or word not in _FILLERS)
                if not (closes or word in ("uk", "ny") or word.upper() in text):
                    name = None
            if name:
                found.append(name)
                end = stop
            elif word not in _FILLERS and not word.isdigit():
                trust = ANYWHERE
                if word > "\u0e00" and len(word) > 2 and _UNSPACED.match(word):
                    found += self._leading(word)
        return found[:MAX_MENTIONS], trust

    def _leading(self, run: str) -> list[int]:
        """The names with which a run of unspaced script starts, as in 東京都渋谷区."""
        for end in range(min(len(run), 8 if run > "\u3000" else 20), 1, -1):
            if name := self._places.names.get(run[:end]):
                return [name, *self._leading(run[end:])]
        return []

    def _reconcile(self, mentions: list[int], trust: int) -> int:
        likely, trusts = self._places.likely, self._places.trust
        most = max(map(trusts.__getitem__, mentions))
        # The usual case: "Houston, TX", where each name says the same when read alone.
        first, second = likely[mentions[0]], likely[mentions[1]]
        agree = first and second in (first, self._places.country[first])
        if agree and len(mentions) == 2 and most >= trust:
            return first
        region, agreeing = self._backed(mentions)
        if region:
            rivals = [likely[n] for n in mentions if trusts[n] == ANYWHERE and n not in agreeing]
            return self._common([region, *rivals]) if rivals else region
        if most < trust:
            return 0
        return self._common([likely[name] for name in mentions if trusts[name] == most])

    def _backed(self, mentions: list[int]) -> tuple[int, set[int]]:
        """The reading that most other names contain, as TX does one Paris, and those names."""
        places = self._places
        holders: dict[int, set[int]] = {}
        for name in mentions:
            for region in places.areas(name):
                holders.setdefault(region, set()).add(name)
        agreeing: set[int] = set()
        best, best_rank = 0, (1, True)
        for name in mentions if holders else ():
            for region in places.readings(name):
                country = places.country[region]
                if region in holders or country in holders:
                    names = {name, *holders.get(region, ()), *holders.get(country, ())}
                    if (rank := (len(names), region != country)) > best_rank:
                        best, agreeing, best_rank = region, names, rank
        return best, agreeing

    def _common(self, regions: list[int]) -> int:
        """The narrowest region that agrees with all of `regions`."""
        country = self._places.country
        countries = {country[region] for region in regions if region}
        if len(countries) != 1:
            return 0
        states = set(regions) - countries - {0}
        return states.pop() if len(states) == 1 else countries.pop()
