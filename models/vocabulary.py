"""The words that a bundle knows, their vectors, and tokens as positions among them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from moodwire.models.carriers import find_carriers
from moodwire.models.hashing import SEED, expect, extend, find, table_of_lines
from moodwire.models.kernels import Arrays, Flags, Floats, Ints, Keys, Points, inlined, kernel
from moodwire.models.tokens import NUMBER, RUN, TAG, Tokens, tokenize

# The first words stand for a token of each kind that is not in the vocabulary.
STAND_INS = ["<word>", "<tag>", "<run>", "<number>", "<mark>", "<picture>", "<placeholder>"]
LONGEST_GRAM = 3
READABLE_SHARE = 0.35
_LONGEST_WORD = 20
_SHORTEST_STEM = 4
_UNKNOWN_COST = 40.0


class Encoded(NamedTuple):
    """Texts as members read them. Text `n` has `ids[offsets[n]:offsets[n + 1]]`.

    `letters` counts each text's letters, and `familiar` those of them in familiar words.
    `texts` are as they were written, unless the batch was made from tokens, and `hidden` says
    whose carriers are left out.
    """

    tokens: Tokens
    ids: Ints
    offsets: Ints
    letters: Ints
    familiar: Ints
    texts: Sequence[str] | None = None
    hidden: Flags | bool = False

    def readable(self) -> Flags:
        """Whether each text is in a known language: familiar words hold enough of its letters."""
        return self.familiar > READABLE_SHARE * self.letters

    def with_ids_of(self, texts: Flags) -> "Encoded":
        """The other texts lose their ids, so that the networks spend nothing on them."""
        counts = self.offsets[1:] - self.offsets[:-1]
        offsets = np.zeros_like(self.offsets)
        np.cumsum(counts * texts, out=offsets[1:])
        return self._replace(ids=self.ids[np.repeat(texts, counts)], offsets=offsets)


class Vocabulary:
    """Words, commonest first. Word `i` has the vector `codes[i] * scales[i]`.

    A word is familiar if it was met in training. Any other only has a vector from an encoder,
    and is no sign that the bundle knows the language around it.
    """

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays
        self.codes: NDArray[np.int8] = arrays["codes"]
        self.scales: Floats = arrays["scales"]
        self.familiar: Flags = arrays["familiar"]
        self._lines = arrays["words"].tobytes().decode()
        self._table = table_of_lines(self._lines)

    @classmethod
    def of(cls, words: Sequence[str], familiar: Flags, vectors: Floats) -> "Vocabulary":
        lines = np.frombuffer("".join(f"{word}\n" for word in words).encode(), np.uint8)
        return cls({"words": lines, "familiar": familiar} | in_bytes(vectors))

    @classmethod
    def without_vectors(cls, words: Sequence[str], familiar: Flags) -> "Vocabulary":
        return cls.of(words, familiar, np.zeros((len(words), 1), np.float32))

    def __len__(self) -> int:
        return len(self.codes)

    def words(self) -> list[str]:
        return self._lines.split("\n")[:-1]

    def vectors(self) -> Floats:
        return self.codes * self.scales[:, None]

    def encode(self, tokens: Tokens) -> Encoded:
        return Encoded(tokens, *_encode(tokens, self._table, self.familiar))

    def read(self, texts: Sequence[str], hidden: Flags | bool = False) -> Encoded:
        """`hidden` leaves the carriers out: of all texts, or of those that it flags."""
        tokens = tokenize(texts)
        if hidden is not False:
            tokens = tokens.hiding(find_carriers(tokens).tokens, hidden)
        return Encoded(tokens, *_encode(tokens, self._table, self.familiar), texts, hidden)


def in_bytes(vectors: Floats) -> Arrays:
    """Each vector as one-byte `codes`, and the scale to multiply them by."""
    scales = np.maximum(np.abs(vectors).max(axis=1), 1e-6).astype(np.float32) / 127
    return {"codes": np.rint(vectors / scales[:, None]).astype(np.int8), "scales": scales}


@inlined
def _stem(chars: Points, start: int, end: int, table: Keys) -> int:
    """The longest known word that the token begins with and that is most of it, or -1."""
    key, found = SEED, -1
    for at in range(start, min(end, start + _LONGEST_WORD)):
        key = extend(key, chars[at])
        if at + 1 - start >= max(_SHORTEST_STEM, (end - start) // 2):
            word = find(table, key)
            found = word if word >= 0 else found
    return found


@inlined
def _split(
    chars: Points, start: int, end: int, longest: int, table: Keys, costs: Floats, steps: Ints
) -> None:
    """The likeliest cut into known words, taking a word's frequency as one over its rank.

    From position `p`, the best word is `steps[p, 0]`, or -1 for a character that no word
    covers, and the next position is `steps[p, 1]`.
    """
    for at in range(start, end):
        key = SEED
        for stop in range(at, min(end, at + longest)):
            key = extend(key, chars[stop])
            expect(table, key)
    costs[end - start] = 0
    for at in range(end - start - 1, -1, -1):
        costs[at], steps[at, 0], steps[at, 1] = costs[at + 1] + _UNKNOWN_COST, -1, at + 1
        key = SEED
        for stop in range(at + 1, min(end - start, at + longest) + 1):
            key = extend(key, chars[start + stop - 1])
            word = find(table, key)
            if word >= 0:
                cost = costs[stop] + math.log(np.float32(word + 10)) + 3
                if cost < costs[at]:
                    costs[at], steps[at, 0], steps[at, 1] = cost, word, stop


@kernel
def _encode(tokens: Tokens, table: Keys, is_familiar: Flags) -> tuple[Ints, Ints, Ints, Ints]:
    """Look tokens up: whole, else split into known words, else by stem, else as a stand-in."""
    chars, starts, ends, kinds, keys, bounds = tokens
    total = widest = 0
    for token in range(len(kinds)):
        total += ends[token] - starts[token]
        widest = max(widest, ends[token] - starts[token])
    ids = np.empty(total, np.int32)
    costs, steps = np.empty(widest + 1, np.float32), np.empty((widest, 2), np.int32)
    offsets = np.zeros(len(bounds), np.int32)
    letters, familiar = np.zeros(len(bounds) - 1, np.int32), np.zeros(len(bounds) - 1, np.int32)
    count = 0
    for text in range(len(bounds) - 1):
        for token in range(bounds[text], bounds[text + 1]):
            kind, start, end = kinds[token], starts[token], ends[token]
            expect(table, keys[min(token + 8, len(keys) - 1)])
            word = find(table, keys[token])
            if kind < NUMBER:
                letters[text] += end - start
                familiar[text] += end - start if word >= 0 and is_familiar[word] else 0
            if word < 0 and TAG <= kind <= RUN:
                longest = _LONGEST_WORD if kind == TAG else LONGEST_GRAM
                _split(chars, start, end, longest, table, costs, steps)
                at, first, covered = 0, count, 0
                while at < end - start:
                    piece, stop = steps[at, 0], steps[at, 1]
                    # Any string is made of short pieces, so those say little of its language:
                    # nothing in a hashtag, and a third for a lone character in a run.
                    if piece >= 0 and is_familiar[piece] and (kind == RUN or stop - at > 3):
                        covered += 1 if stop - at == 1 else 3 * (stop - at)
                    ids[count] = piece if piece >= 0 else kind
                    at, count = stop, count + 1
                if kind == RUN or 5 * (count - first) <= 2 * (end - start):
                    familiar[text] += covered // 3
                    continue
                count = first
            if word < 0 and kind <= TAG:
                word = _stem(chars, start, end, table)
            ids[count] = word if word >= 0 else kind
            count += 1
        offsets[text + 1] = count
    return ids[:count], offsets, letters, familiar
