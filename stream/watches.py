"""Watches: named lists of keywords, read from one TOML file that may change while running."""

import logging
import re
import tomllib
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import msgspec
from ahocorasick_rs import BytesAhoCorasick, Implementation

from moodwire.models.errors import MoodwireError

# Each watch is a metric label, with totals for every country.
MAX_WATCHES = 500
MAX_BYTES = 1_000_000

log = logging.getLogger(__name__)

_NAME = re.compile(r"[^\W_](?:[\w .&'+-]{0,62}[\w.+])?")
_LINK = re.compile(rb"https?://[!-~]*")
# Thai, Lao, Myanmar, Khmer, kana and Han put no space between words, and Korean joins particles on.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff\uac00-\ud7af]")
_SPACES = bytes.maketrans(b"\t\n\v\f\r", b"     ")
_APOSTROPHE = "’".encode()


class _Watch(msgspec.Struct, forbid_unknown_fields=True):
    match: list[str]
    exclude: list[str] = []


class Watches:
    """Finds all terms in one pass over a text, so the cost hardly grows with their number."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._stamp = self._read_stamp()
        self._matcher = _Matcher(_read(path) if path else {})

    @property
    def names(self) -> tuple[str, ...]:
        return self._matcher.names

    def match(self, texts: Sequence[str]) -> list[tuple[str, ...]]:
        """For each text, the watches that it belongs to, in the file's order."""
        matcher = self._matcher
        return list(map(matcher.match, texts)) if matcher.names else [()] * len(texts)

    def reload(self) -> None:
        """Reads the file again if it has changed. A bad file is logged, and changes nothing."""
        stamp = self._read_stamp()
        if self._path is None or stamp == self._stamp:
            return
        self._stamp = stamp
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
    def __init__(self, watches: dict[str, _Watch]) -> None:
        self.names = tuple(watches)
        # For each term, the watches that it matches and those that it excludes.
        terms: dict[bytes, tuple[set[int], set[int]]] = {}
        for number, watch in enumerate(watches.values()):
            for side, listed in enumerate((watch.match, watch.exclude)):
                for term in listed:
                    terms.setdefault(_fold(term).strip(), (set(), set()))[side].add(number)
        self._terms = [
            (_joins(term.decode()[0]), _joins(term.decode()[-1]), *sides)
            for term, sides in terms.items()
        ]
        small = sum(map(len, terms)) < 50_000
        kind = Implementation.DFA if small else Implementation.ContiguousNFA
        self._find = BytesAhoCorasick(list(terms), implementation=kind).find_matches_as_indexes

    def match(self, text: str) -> tuple[str, ...]:
        data = _fold(text)
        if not (hits := self._find(data, True)):
            return ()
        if b"http" in data:
            # The random letters of a short link would match short terms.
            data = _LINK.sub(b"\0", data)
            hits = self._find(data, True)
        matched: set[int] = set()
        excluded: set[int] = set()
        for term, start, end in hits:
            open_start, open_end, matches, excludes = self._terms[term]
            # A character takes up to four bytes; "ignore" drops the pieces of its neighbours.
            if open_start and _joins(data[max(start - 4, 0) : start].decode(errors="ignore")[-1:]):
                continue
            if open_end and _joins(data[end : end + 4].decode(errors="ignore")[:1]):
                continue
            matched |= matches
            excluded |= excludes
        return tuple([self.names[number] for number in sorted(matched - excluded)])


def _fold(text: str) -> bytes:
    """Without case or stylistic forms, and with one space between words."""
    if text.isascii():
        data = text.lower().encode()
    else:
        data = unicodedata.normalize("NFKC", text).casefold().encode(errors="replace")
        data = data.replace(_APOSTROPHE, b"'")
    data = data.translate(_SPACES)
    return b" ".join(data.split()) if b"  " in data else data


def _joins(char: str) -> bool:
    """Whether `char` would be part of the same word as a letter beside it."""
    if char.isascii():
        return char.isalnum() or char == "_"
    if _UNSPACED.match(char) or "\ufe00" <= char <= "\ufe0f":
        return False
    return unicodedata.category(char)[0] in "LMN"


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
    if not watch.match or not all(_fold(term).strip() for term in watch.match + watch.exclude):
        raise ValueError(f"[{name}] has an empty term, or none to match")
    return watch
