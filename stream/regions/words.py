"""Folds a place's name into words, alike for the gazetteer and for a profile."""

import re
import unicodedata

HAN = "\u3005\u3400-\u9fff"
THAI = "\u0e01-\u0e4e"

# Accents, Arabic vowel marks, and letters that people swap for their plainer twin.
_TWINS = dict(zip("ıøłđةىیک", "ioldهييك", strict=True))
_MARKS = re.compile(f"[\u0300-\u036f\u0640\u064b-\u065f{''.join(_TWINS)}]")
_ASCII = bytes(ord(chr(c).lower()) if chr(c).isalnum() else 32 for c in range(128)).ljust(256)
# A change of script ends a word, which is all the segmenting that Japanese place names need.
_WORD = re.compile(
    "[a-z0-9\u00df-\u00f6\u00f8-\u024f]+"
    f"|[{HAN}]+|[\u3041-\u309a]+|[\u30a1-\u30fa\u30fc\u3099\u309a]+|[{THAI}]+"
    "|[\u0370-\u05f2\u0620-\u065f\u066e-\u06d3\u06d5\u0900-\u0dff\u0e80-\u137f\u1780-\u17ff]+"
    "|[\U0001f1e6-\U0001f1ff]{2}|\U0001f3f4[\U000e0061-\U000e007a]+"
)


def words(text: str) -> list[str]:
    """The runs of letters and digits in `text`, without case or accents. A flag is a word too."""
    if text.isascii():
        return text.encode().translate(_ASCII).decode().split()
    folded = unicodedata.normalize("NFKD", text).casefold()
    return _WORD.findall(_MARKS.sub(_twin, folded))


def _twin(mark: re.Match[str]) -> str:
    return _TWINS.get(mark[0], "")
