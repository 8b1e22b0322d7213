"""Decides what a name means when it stands alone, and how far it can be believed."""

import math
from collections import defaultdict

import babel.languages
import wordfreq

from moodwire.stream.regions.builder.names import EXTRA, Meanings, Names
from moodwire.stream.regions.gazetteer import ALONE, ANYWHERE, BACKED
from moodwire.stream.regions.words import words

LANGUAGES = "en ar de es fil fr id it ja ko nl pt ru tr"
# The share of a name's weight that one country, or one state, needs against its rivals.
CLEAR_SHARE = 0.7


def likely(meanings: Meanings) -> str:
    """The region that outweighs the other meanings, or "" if none does."""
    heaviest: defaultdict[str, float] = defaultdict(float)
    for (region, _), weight in meanings.items():
        heaviest[region] = max(heaviest[region], weight)
    countries: defaultdict[str, float] = defaultdict(float)
    for region, weight in heaviest.items():
        countries[region[:2]] = max(countries[region[:2]], weight)
    country = max(countries, key=countries.__getitem__)
    if countries[country] < CLEAR_SHARE * sum(sorted(countries.values())[-2:]):
        return ""
    inside = {region: weight for region, weight in heaviest.items() if region[:2] == country}
    region = max(inside, key=inside.__getitem__)
    return region if inside[region] >= CLEAR_SHARE * sum(inside.values()) else country


class Trust:
    """Compares a place's size with how common its name is as a word: Leeds passes, Earth not."""

    def __init__(self, names: Names) -> None:
        self._names = names
        self._jokes = {" ".join(words(joke)) for joke in EXTRA["jokes"]}
        self._zipf: defaultdict[str, dict[str, float]] = defaultdict(dict)
        for language in LANGUAGES.split():
            for word, share in wordfreq.get_frequency_dict(language, "small").items():
                self._zipf[" ".join(words(word))].setdefault(language, math.log10(share) + 9)

    def of(self, name: str) -> int:
        meanings = self._names.meanings[name]
        region, point = max(meanings, key=meanings.__getitem__)
        size = math.log10(meanings[region, point])
        if not name or name in self._jokes:
            return BACKED
        if name in self._names.countries:
            brief = len(name.replace(" ", "")) <= 2 and name.isascii()
            return ALONE if brief and name != "uk" else ANYWHERE
        if name[0] > "\U0001f000":
            return ALONE
        margin = size - self._commonness(name, region[:2])
        if name in self._names.codes and len(name.replace(" ", "")) <= 3:
            return ALONE if margin >= 0.7 and "-" in region else BACKED
        if name in self._names.provinces:
            margin += 0.5
        short = len(name) < (2 if name > "\u3400" else 4)
        if margin >= 1.0 and size >= 4.4 and not short:
            return ANYWHERE
        return (
            ALONE if margin >= (1.0 if short else 0.2) and size >= (5 if short else 0) else BACKED
        )

    def _commonness(self, name: str, country: str) -> float:
        """On the Zipf scale. A town's name is bound to be common in its own language."""
        local = set(babel.languages.get_official_languages(country, de_facto=True)) - {"en"}
        tokens = name.split()
        rarest = min(
            max(
                (zipf - (0.7 if language in local else 0) for language, zipf in uses.items()),
                default=0,
            )
            for uses in (self._zipf.get(token, {}) for token in tokens)
        )
        return rarest - (len(tokens) - 1)
