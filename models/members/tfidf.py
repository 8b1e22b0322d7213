"""A linear model on tf-idf of tokens, token pairs and the character n-grams of words.

The n-grams let it judge a word that it has never seen. Features are hashed into a fixed table, so
new words need no new rows.
"""

import math

import numpy as np
from numpy.typing import NDArray

from moodwire.models.hashing import SEED, extend
from moodwire.models.kernels import Arrays, Floats, Ints, inlined, kernel, prefetch
from moodwire.models.tokens import RUN, Tokens
from moodwire.models.vocabulary import Encoded, Vocabulary

# A row of the table is three class weights and the idf, one byte each. The first half of the rows
# is for tokens and pairs and the second for n-grams, and each half is normalized on its own.
HALF_ROWS = 1 << 19
IDF = 3
_MASK = np.uint64(HALF_ROWS - 1)
_GRAM = 4
_RUN_GRAM = 2
_EDGE = 32


class Tfidf:
    def __init__(self, arrays: Arrays, vocabulary: Vocabulary) -> None:
        self._model = (arrays["table"], arrays["scale"], arrays["bias"])

    def probs(self, batch: Encoded) -> Floats:
        return _probs(*features(batch.tokens), *self._model)


@inlined
def _row(key: np.uint64, half: int) -> int:
    return half * HALF_ROWS + int(np.int64(key & _MASK))


@kernel
def features(tokens: Tokens) -> tuple[Ints, Ints]:
    """The table row of every feature, and offsets: two stretches a text, one for each half."""
    chars, starts, ends, kinds, keys, bounds = tokens
    most = 0
    for token in range(len(keys)):
        most += ends[token] - starts[token] + 3
    rows = np.empty(most, np.int32)
    offsets = np.zeros(2 * len(bounds) - 1, np.int32)
    count = 0
    for text in range(len(bounds) - 1):
        previous = SEED
        for token in range(bounds[text], bounds[text + 1]):
            rows[count] = _row(keys[token], 0)
            rows[count + 1] = _row(extend(extend(SEED, previous), keys[token]), 0)
            previous, count = keys[token], count + 2
        offsets[2 * text + 1] = count
        for token in range(bounds[text], bounds[text + 1]):
            if kinds[token] > RUN:
                continue
            # The last few characters, 16 bits each, with a space at either edge of the word.
            size = _RUN_GRAM if kinds[token] == RUN else _GRAM
            window, unused = np.uint64(_EDGE), np.uint64(64 - 16 * size)
            for at in range(starts[token], ends[token] + 1):
                char = chars[at] & 0xFFFF if at < ends[token] else _EDGE
                window = (window << np.uint64(16)) | np.uint64(char)
                if at - starts[token] >= size - 3:
                    rows[count] = _row(extend(SEED, extend(SEED, window << unused)), 1)
                    count += 1
        offsets[2 * text + 2] = count
    return rows[:count], offsets


@kernel
def _probs(
    rows: Ints, offsets: Ints, table: NDArray[np.int8], scale: Floats, bias: Floats
) -> Floats:
    """Each class against the rest, with the three sigmoids scaled to add up to one."""
    probs = np.empty((len(offsets) // 2, 3), np.float32)
    logits = np.empty(3, np.float32)
    for text in range(len(probs)):
        logits[0], logits[1], logits[2] = bias[0], bias[1], bias[2]
        for half in range(2 * text, 2 * text + 2):
            negative = neutral = positive = squares = 0
            for at in range(offsets[half], offsets[half + 1]):
                prefetch(table, 4 * rows[min(at + 48, len(rows) - 1)])
                row = np.uint64(rows[at])
                idf = table[row, IDF]
                negative += idf * table[row, 0]
                neutral += idf * table[row, 1]
                positive += idf * table[row, 2]
                squares += idf * idf
            share = scale[0] / math.sqrt(max(squares, 1))
            logits[0] += share * negative
            logits[1] += share * neutral
            logits[2] += share * positive
        total = 0.0
        for label in range(3):
            probs[text, label] = 1 / (1 + math.exp(-min(max(logits[label], -30), 30)))
            total += probs[text, label]
        for label in range(3):
            probs[text, label] /= total
    return probs
