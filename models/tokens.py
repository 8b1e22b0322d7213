"""The one tokenizer, for training and for serving. It has no rules for any single language."""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from moodwire.models import characters as c
from moodwire.models.emoticons import SPELLINGS, match_emoticon
from moodwire.models.hashing import SEED, code_points, extend, key_of, table_of
from moodwire.models.kernels import Flags, Ints, Keys, Points, inlined, kernel

# TAG is a part of a hashtag and RUN a stretch of a script without spaces; a vocabulary splits
# both further. The kinds up to RUN are words. PICTURE is an emoji, a symbol or an emoticon.
WORD, TAG, RUN, NUMBER, MARK, PICTURE, PLACEHOLDER = range(7)

_MENTION, _URL, _REPOST = code_points("@user"), code_points("http"), code_points("rt")
_HTTP, _HTTPS, _WWW = code_points("http://"), code_points("https://"), code_points("www.")
_Classes = NDArray[np.uint8]


class Tokens(NamedTuple):
    """Token `i` is `chars[starts[i]:ends[i]]`; text `n` has tokens `offsets[n]:offsets[n + 1]`."""

    chars: Points
    starts: Ints
    ends: Ints
    kinds: NDArray[np.uint8]
    keys: Keys
    offsets: Ints

    def strings(self) -> list[str]:
        text = self.chars.tobytes().decode("utf-32-le", "surrogatepass")
        return [text[a:b] for a, b in zip(self.starts.tolist(), self.ends.tolist(), strict=True)]

    def take(self, tokens: NDArray[np.intp], offsets: NDArray[np.integer]) -> "Tokens":
        """New texts, put together from these tokens."""
        starts, ends, kinds = self.starts[tokens], self.ends[tokens], self.kinds[tokens]
        return Tokens(self.chars, starts, ends, kinds, self.keys[tokens], offsets.astype(np.int32))

    def without(self, dropped: Flags) -> "Tokens":
        kept = np.flatnonzero(~dropped)
        return self.take(kept, np.searchsorted(kept, self.offsets))

    def hiding(self, marked: Flags, texts: Flags | bool) -> "Tokens":
        """Without the marked tokens of some texts, or of all."""
        counts = np.diff(self.offsets)
        return self.without(marked & np.repeat(np.broadcast_to(texts, len(counts)), counts))

    def joined(self) -> list[str]:
        """Each text's tokens, with spaces between."""
        strings = self.strings()
        return [" ".join(strings[a:b]) for a, b in pairwise(self.offsets.tolist())]


def tokenize(texts: Sequence[str]) -> Tokens:
    return Tokens(*_scan(*c.fold(texts), _emoticons()))


def tokens_of_words(texts: Sequence[Sequence[str]]) -> Tokens:
    """Tokens for texts that are already cut into words."""
    words = [word for text in texts for word in text]
    chars = code_points("".join(words)).copy()
    edges = np.cumsum([0, *map(len, words)], dtype=np.int32)
    kinds = np.full(len(words), WORD, np.uint8)
    offsets = np.cumsum([0, *map(len, texts)], dtype=np.int32)
    return Tokens(chars, edges[:-1], edges[1:], kinds, _keys(chars, edges), offsets)


def fingerprints(texts: Sequence[str]) -> Keys:
    """A key for each text's words and numbers, whatever its emoji, links and punctuation."""
    return _fingerprints(tokenize(texts))


@cache
def _emoticons() -> Keys:
    return table_of(SPELLINGS)


@kernel
def _keys(chars: Points, edges: Ints) -> Keys:
    keys = np.empty(len(edges) - 1, np.uint64)
    for word in range(len(keys)):
        keys[word] = key_of(chars, edges[word], edges[word + 1])
    return keys


@kernel
def _fingerprints(tokens: Tokens) -> Keys:
    keys = np.full(len(tokens.offsets) - 1, SEED, np.uint64)
    for text in range(len(keys)):
        for token in range(tokens.offsets[text], tokens.offsets[text + 1]):
            if tokens.kinds[token] <= NUMBER:
                keys[text] = extend(keys[text], tokens.keys[token])
    return keys


@inlined
def _begins(chars: Points, at: int, prefix: Points) -> bool:
    # Every text ends in a space, which no prefix holds, so this stays inside the array.
    step = 0
    while step < len(prefix) and chars[at + step] == prefix[step]:
        step += 1
    return step == len(prefix)


@inlined
def _alphanumeric(cls: np.uint8) -> bool:
    return bool(c.LETTER <= cls <= c.DIGIT)


@inlined
def _url_begins(chars: Points, at: int) -> bool:
    if chars[at] == ord("h"):
        return _begins(chars, at, _HTTPS) or _begins(chars, at, _HTTP)
    return chars[at] == ord("w") and _begins(chars, at, _WWW) and ord("a") <= chars[at + 4] < 127


@inlined
def _handle_end(chars: Points, classes: _Classes, at: int) -> int:
    """Past a handle such as `ann_1`, `ann.bsky.social` or `ann@example.org`."""
    while True:
        inner = chars[at] == ord(".") or chars[at] == ord("@")
        ahead = at + 1 if inner else at
        if chars[ahead] > 127 or not (_alphanumeric(classes[ahead]) or chars[ahead] == ord("_")):
            return at
        at = ahead + 1


@inlined
def _word_end(chars: Points, classes: _Classes, upper: Flags, at: int, in_tag: bool) -> int:
    while True:
        at += 1
        if chars[at] == ord("'") and classes[at + 1] == c.LETTER:
            # A short ending belongs to the word (don't); a longer one is the next word (l'amour).
            if classes[at + 2] == c.LETTER and classes[at + 3] == c.LETTER:
                return at + 1
        elif not _alphanumeric(classes[at]) or (chars[at] == ord("h") and _url_begins(chars, at)):
            return at
        elif in_tag:
            # Before the D of "bestDay" and of "NBADraft", and between letters and digits.
            lower_next = classes[at + 1] == c.LETTER and not upper[at + 1]
            if classes[at] != classes[at - 1] or (upper[at] and (lower_next or not upper[at - 1])):
                return at


@inlined
def _emoji_end(chars: Points, classes: _Classes, at: int) -> tuple[int, int]:
    """Where a flag or a joined emoji ends, without and with a closing gender sign."""
    if classes[at] == c.FLAG and classes[at + 1] == c.FLAG:
        return at + 2, at + 2
    end = at + 1
    while classes[end] == c.JOINER and classes[end + 1] == c.SYMBOL:
        if chars[end + 1] == ord("♀") or chars[end + 1] == ord("♂"):
            return end, end + 2
        end += 2
    return end, end


@inlined
def _copy(source: Points, start: int, end: int, out: Points, size: int, nose: int) -> int:
    """Append to `out`, with repeats cut to two and without the character at `nose`."""
    for at in range(start, end):
        repeat = at >= start + 2 and source[at] == source[at - 1] and source[at] == source[at - 2]
        if not repeat and at != nose:
            out[size] = source[at]
            size += 1
    return size


@kernel
def _scan(
    chars: Points, classes: _Classes, upper: Flags, bounds: NDArray[np.int64], emoticons: Keys
) -> tuple[Points, Ints, Ints, NDArray[np.uint8], Keys, Ints]:
    """Cut folded characters into tokens: the fields of `Tokens`."""
    out = np.empty(3 * len(chars), np.uint32)  # "@a" grows the most, to "@user"
    starts = np.zeros(len(chars) + 1, np.int32)
    kinds = np.empty(len(chars), np.uint8)
    keys = np.empty(len(chars), np.uint64)
    offsets = np.zeros(len(bounds), np.int32)
    count = 0
    for text in range(len(bounds) - 1):
        at, in_tag = bounds[text], False
        while at < bounds[text + 1]:
            char, cls, size = chars[at], classes[at], starts[count]
            if cls == c.SPACE or cls == c.JOINER or (in_tag and char == ord("_")):
                in_tag = in_tag and cls != c.SPACE
                at += 1
                continue
            end, after, nose = at, at, -1
            if cls == c.PUNCTUATION or (chars[at + 1] == ord("_") and not in_tag):
                end, after = match_emoticon(chars, classes, at, emoticons)
            kind = PLACEHOLDER
            if end > at:
                kind = PICTURE
                if chars[at + 1] == ord("-") and ord(":") <= char <= ord("="):
                    nose = at + 1
            elif _url_begins(chars, at):
                while ord(" ") < chars[after] < 127:
                    after += 1
                size = _copy(_URL, 0, len(_URL), out, size, -1)
            elif _alphanumeric(cls):
                after = _word_end(chars, classes, upper, at, in_tag)
                if after == at + len(_REPOST) and _begins(chars, at, _REPOST):
                    end = after
                else:
                    end, kind = after, NUMBER if cls == c.DIGIT else TAG if in_tag else WORD
            elif cls == c.UNSPACED:
                while classes[after] == c.UNSPACED:
                    after += 1
                end, kind = after, RUN
            elif cls != c.PUNCTUATION:
                end, after = _emoji_end(chars, classes, at)
                kind = PICTURE
            else:
                if char == ord("@") and not _alphanumeric(classes[at - 1]):
                    after = _handle_end(chars, classes, at + 1)
                if after > at + 1:
                    size = _copy(_MENTION, 0, len(_MENTION), out, size, -1)
                else:
                    after = at + 1
                    while chars[after] == char:
                        after += 1
                    end, kind = after, MARK
            size = _copy(chars, at, end, out, size, nose)
            key = key_of(out, starts[count], size)
            in_tag = kind <= NUMBER if in_tag else False
            in_tag = in_tag or (char == ord("#") and not _alphanumeric(classes[at - 1]))
            at = after
            # A row of mentions counts as one, and a row of one emoji as two.
            most = 1 if kind == PLACEHOLDER else 2
            same = kind >= PICTURE and count - most >= offsets[text]
            if not (same and keys[count - 1] == key and keys[count - most] == key):
                kinds[count], keys[count] = kind, key
                count += 1
                starts[count] = size
        offsets[text + 1] = count
    ends = starts[1 : count + 1]
    return out[: starts[count]], starts[:count], ends, kinds[:count], keys[:count], offsets
