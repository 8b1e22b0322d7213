"""Watches: named lists of keywords, read from one TOML file that may change while running."""

import logging
import re
import sys
import tomllib
import unicodedata
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import accumulate
from pathlib import Path

import msgspec
import numpy as np
from ahocorasick_rs import BytesAhoCorasick, Implementation
from numpy.typing import NDArray

from moodwire.models.errors import MoodwireError
from moodwire.models.hashing import code_points

# Each watch is a metric label, with totals for every country.
MAX_WATCHES = 500
MAX_BYTES = 1_000_000

log = logging.getLogger(__name__)

_NAME = re.compile(r"[^\W_](?:[\w .&'+-]{0,62}[\w.+])?")
_TERM = re.compile(r"[^\0]{1,200}")
_IN_LINK = re.compile(r"://[!-~]*\Z")
_LONGEST_LINK = 200
# Thai, Lao, Myanmar, Khmer, kana and Han put no space between words, and Korean joins particles on.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff\uac00-\ud7af]")
_TWINS = {"’": "'", "İ": "i", "ı": "i"}
# No character from here on has a case or a plainer form.
_FOLDED = 0x20000
_SPACE = 1


class _Watch(msgspec.Struct, forbid_unknown_fields=True):
    match: list[str]
    exclude: list[str] = []


class Watches:
    """Finds all terms in one pass over a text, so the cost hardly grows with their number."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._stamp = self._read_stamp()
        self._matcher = _Matcher(_read(path)) if path else None

    @property
    def names(self) -> tuple[str, ...]:
        return self._matcher.names if self._matcher else ()

    def match(self, texts: Sequence[str]) -> list[tuple[str, ...]]:
        """For each text, the watches that it belongs to, in the file's order."""
        return self._matcher.match(texts) if self._matcher else [()] * len(texts)

    def reload(self) -> None:
        """Reads the file again if it has changed. A bad file is logged, and changes nothing."""
        stamp = self._read_stamp()
        if self._path is None or stamp == self._stamp:
            return
        self._stamp = stamp
        # An editor empties the file for a moment as it saves.
        if stamp and stamp[-1] == 0:
            return
        try:
            self._matcher = _Matcher(_read(self._path))
        except MoodwireError as error:
            log.error("%s The watches stay as they were.", error)
        else:
            log.info("Read %d watches from %s.", len(self.names), self._path)

    def _read_stamp(self) -> tuple[int, ...] | None:
        try:
            stat = self._path.stat() if self._path else None
        except OSError:
            return None
        return stat and (stat.st_ino, stat.st_mtime_ns, stat.st_size)


class _Matcher:
    """Spells a whole batch in the terms' own small alphabet, and searches it at once."""

    def __init__(self, watches: dict[str, _Watch]) -> None:
        self.names = tuple(watches)
        # For each term, the watches that it matches and those that it excludes.
        terms: dict[str, tuple[set[int], set[int]]] = {}
        for number, watch in enumerate(watches.values()):
            for side, listed in enumerate((watch.match, watch.exclude)):
                for term in listed:
                    folded = " ".join("".join(map(_fold, _composed(term))).split())
                    terms.setdefault(folded, (set(), set()))[side].add(number)
        self._terms = [(_joins(term[0]), _joins(term[-1]), *sides) for term, sides in terms.items()]
        alphabet = code_points(" " + "".join(sorted(set("".join(terms)) - {" "})))
        letters = np.zeros(sys.maxunicode + 1, np.min_scalar_type(len(alphabet)))
        letters[alphabet] = np.arange(_SPACE, len(alphabet) + _SPACE)
        self._letters = letters.copy()
        self._letters[:_FOLDED] = letters[_folds()]
        spelled = [letters[code_points(term)].tobytes() for term in terms]
        small = sum(map(len, spelled)) < 20_000
        kind = Implementation.DFA if small else Implementation.ContiguousNFA
        self._automaton = BytesAhoCorasick(spelled, implementation=kind)

    def match(self, texts: Sequence[str]) -> list[tuple[str, ...]]:
        # The mark between texts is in no term, so no match reaches from one into the next.
        texts = [text if text.isascii() else _composed(text) for text in texts]
        joined = "\0".join([*texts, ""])
        ends = list(accumulate([len(text) + 1 for text in texts]))
        matched: defaultdict[int, set[int]] = defaultdict(set)
        excluded: defaultdict[int, set[int]] = defaultdict(set)
        for term, start, end in self._find(joined):
            open_start, open_end, matches, excludes = self._terms[term]
            if (open_start and _joins(joined[start - 1])) or (open_end and _joins(joined[end])):
                continue
            # The random letters of a short link would match short terms.
            if not _IN_LINK.search(joined, max(start - _LONGEST_LINK, 0), start):
                index = bisect_right(ends, start)
                matched[index] |= matches
                excluded[index] |= excludes
        found: list[tuple[str, ...]] = [()] * len(texts)
        for index, numbers in matched.items():
            found[index] = tuple([self.names[n] for n in sorted(numbers - excluded[index])])
        return found

    def _find(self, text: str) -> Iterator[tuple[int, int, int]]:
        """Each term that occurs in `text`, with where it starts and ends."""
        letters = self._letters.take(code_points(text))
        spaces = letters == _SPACE
        repeats = np.flatnonzero(spaces[1:] & spaces[:-1])
        # Where each dropped space stood, in the text without them.
        dropped = (repeats - np.arange(len(repeats))).tolist()
        width, data = letters.itemsize, np.delete(letters, repeats).tobytes()
        for term, start, end in self._automaton.find_matches_as_indexes(data, overlapping=True):
            if start % width == 0:
                first, last = start // width, end // width - 1
                yield (
                    term,
                    first + bisect_right(dropped, first),
                    last + bisect_right(dropped, last) + 1,
                )


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text).replace("ß", "ss")


def _fold(char: str) -> str:
    """One character, without case or stylistic form."""
    folded = unicodedata.normalize("NFKC", char).casefold()
    return " " if char.isspace() else _TWINS.get(char, folded if len(folded) == 1 else char)


@cache
def _folds() -> NDArray[np.uint32]:
    return code_points("".join(map(_fold, map(chr, range(_FOLDED)))))


@lru_cache(maxsize=4096)
def _joins(char: str) -> bool:
    """Whether `char` would be part of the same word as a letter beside it."""
    if _UNSPACED.match(char) or "\ufe00" <= char <= "\ufe0f":
        return False
    return char == "_" or unicodedata.category(char)[0] in "LMN"


def _read(path: Path) -> dict[str, _Watch]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is over {MAX_BYTES // 10**6} MB")
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        if len(tables) > MAX_WATCHES:
            raise ValueError(f"it has over {MAX_WATCHES} watches")
        return {name: _checked(name, table) for name, table in tables.items()}
    except (OSError, ValueError) as error:
        raise MoodwireError(
            f"Cannot read watches from {path}: {error}. "
            'It must be TOML in UTF-8, with a [name] and a match = ["term", …] for each watch.'
        ) from error


def _checked(name: str, table: object) -> _Watch:
    if not _NAME.fullmatch(name):
        raise ValueError(f"{name!r} cannot name a watch: use up to 64 letters, digits and spaces")
    try:
        watch = msgspec.convert(table, _Watch)
    except msgspec.ValidationError as error:
        raise ValueError(f"in [{name}], {error}") from error
    if not watch.match or not all(
        map(_TERM.fullmatch, map(str.strip, watch.match + watch.exclude))
    ):
        raise ValueError(f"[{name}] needs a term to match, and terms of 1 to 200 characters")
    return watch
