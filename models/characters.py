"""Texts as one array of folded, classified characters."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from moodwire.models.entities import unescape
from moodwire.models.hashing import code_points
from moodwire.models.kernels import Flags, Points, kernel

DROPPED, SPACE, LETTER, DIGIT, UNSPACED, PUNCTUATION, SYMBOL, JOINER, FLAG = range(1, 10)

# Thai, Lao, Tibetan, Burmese, Khmer, kana and Han have no spaces between words. Hangul has, but
# joins particles to its words, so it too is better read as n-grams.
_UNSPACED = re.compile(
    r"[\u0e00-\u11ff\u1780-\u17ff\u3005-\u9fff\uac00-\ud7ff\U00020000-\U000323af]"
)
# Optional Arabic vowel signs and the stretching stroke, keycaps, variation selectors, skin tones.
_DROPPED = re.compile(r"[\u0640\u064b-\u0652\u20e3\ufe00-\ufe0f\U0001f3fb-\U0001f3ff]")
_LOOKALIKES = {"İ": "i"} | dict.fromkeys("‘’‛ʼ`´′", "'") | dict.fromkeys("“”„«»", '"')
_WIDTH = 4
_CLASS_SHIFT = 24
_UPPER = 1 << 23
_POINT = _UPPER - 1

# What each code point folds to, filled in as code points are first met: working out all of them
# takes seconds. An entry holds a class, a flag for upper case, and a code point.
_FOLDS = np.zeros((0x110000, _WIDTH), np.uint32)
# Han and Hangul syllables fold to themselves, and a stream brings thousands of them in a minute.
_OWN_FOLDS = np.r_[0x4E00:0xA000, 0xAC00:0xD7A4]
_FOLDS[_OWN_FOLDS, 0] = UNSPACED << _CLASS_SHIFT | _OWN_FOLDS


class Characters(NamedTuple):
    """Text `n` lies from `offsets[n]` to `offsets[n + 1]`, with a space on either side."""

    chars: Points
    classes: NDArray[np.uint8]
    upper: Flags
    offsets: NDArray[np.int64]


def fold(texts: Sequence[str]) -> Characters:
    """Decode HTML entities, and even out case, Unicode forms, styled letters and quotes."""
    plain = [
        unicodedata.normalize("NFC", unescape(text) if "&" in text else text) for text in texts
    ]
    points = code_points("".join(plain))
    lengths = np.fromiter(map(len, plain), np.int64, len(plain))
    size, new = _survey(points, _FOLDS)
    for point in set(new.tolist()):
        first, *rest = _fold_one(chr(point))
        # The first entry goes in last, because other threads take it to mean "known".
        if rest:
            _FOLDS[point, 1 : 1 + len(rest)] = rest
        _FOLDS[point, 0] = first
    return Characters(*_apply(points, lengths, _FOLDS, size))


def _fold_one(char: str) -> list[int]:
    folded = _LOOKALIKES.get(char) or unicodedata.normalize("NFKC", char)
    upper = _UPPER if folded.isupper() else 0
    folded = unicodedata.normalize("NFC", folded.casefold())
    if len(folded) > (1 if unicodedata.category(char) == "So" else _WIDTH):
        folded = char
    return [_class_of(part) << _CLASS_SHIFT | upper | ord(part) for part in folded]


def _class_of(char: str) -> int:
    point, category = ord(char), unicodedata.category(char)
    if point == 0x200D:
        return JOINER
    if char.isspace() or point == 0x200B or category in ("Cc", "Cs"):
        return SPACE
    if category == "Cf" or _DROPPED.match(char):
        return DROPPED
    if 0x1F1E6 <= point <= 0x1F1FF:
        return FLAG
    # By block as well, since emoji arrive faster than Python's Unicode tables do.
    if category in ("So", "Co") or 0x1F000 <= point <= 0x1FAFF:
        return SYMBOL
    if category[0] in "PS":
        return PUNCTUATION
    if category[0] == "N":
        return DIGIT
    return UNSPACED if _UNSPACED.match(char) else LETTER


@kernel
def _survey(points: Points, folds: Points) -> tuple[int, Points]:
    """At most how many characters the points fold to, and those that are not in the table yet."""
    new, count, size = np.empty(len(points), np.uint32), 0, 0
    for point in points:
        known = folds[point, 0] != 0
        size += 1 if known and not folds[point, 1] else _WIDTH
        if not known:
            new[count] = point
            count += 1
    return size, new[:count]


@kernel
def _apply(
    points: Points, lengths: NDArray[np.int64], folds: Points, size: int
) -> tuple[Points, NDArray[np.uint8], Flags, NDArray[np.int64]]:
    size += len(lengths) + 1
    chars = np.full(size, ord(" "), np.uint32)
    classes = np.full(size, SPACE, np.uint8)
    upper = np.zeros(size, np.bool_)
    offsets = np.ones(len(lengths) + 1, np.int64)
    start, out = 0, 1
    for text, length in enumerate(lengths):
        for at in range(start, start + length):
            for part in range(_WIDTH):
                entry = folds[points[at], part]
                if not entry:
                    break
                if entry >> _CLASS_SHIFT != DROPPED:
                    chars[out] = entry & _POINT
                    classes[out] = entry >> _CLASS_SHIFT
                    upper[out] = entry & _UPPER
                    out += 1
        start += length
        out += 1
        offsets[text + 1] = out
    return chars, classes, upper, offsets
