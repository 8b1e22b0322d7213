"""Texts as rows of a sparse matrix, with one column for each of a member's n-grams."""

from typing import Literal, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from moodwire.models.hashing import SEED, extend, positions
from moodwire.models.kernels import Arrays, Floats, Ints, Keys, kernel
from moodwire.models.normalization import Normalization, normalize
from moodwire.models.tokens import Tokens
from moodwire.models.vocabulary import Encoded

Values = Literal["presence", "tfidf", "count", "share"]


class Rows(NamedTuple):
    """Text `n` has the `values` and `columns` from `offsets[n]` to `offsets[n + 1]`."""

    values: Floats
    columns: Ints
    offsets: Ints


class Reading(msgspec.Struct, frozen=True):
    normalization: Normalization
    longest: int
    values: Values


class Ngrams(NamedTuple):
    """`keys` are sorted, and `idf` has a number for each."""

    reading: Reading
    keys: Keys
    idf: Floats

    @classmethod
    def load(cls, arrays: Arrays) -> "Ngrams":
        reading = msgspec.json.decode(arrays["reading"].tobytes(), type=Reading)
        return cls(reading, arrays["keys"], arrays["idf"])

    def arrays(self) -> Arrays:
        reading = np.frombuffer(msgspec.json.encode(self.reading), np.uint8)
        return {"reading": reading, "keys": self.keys, "idf": self.idf}

    def read(self, batch: Encoded) -> Rows:
        return self.rows(normalize(batch, self.reading.normalization))

    def rows(self, tokens: Tokens) -> Rows:
        texts, width = len(tokens.offsets) - 1, max(len(self.keys), 1)
        found = positions(self.keys, ngram_keys(tokens, self.reading.longest))
        owners = np.repeat(np.arange(texts), np.diff(tokens.offsets))[:, None]
        cells, counts = np.unique((owners * width + found)[found >= 0], return_counts=True)
        rows, columns = np.divmod(cells, width)
        return Rows(
            self._values(counts, rows, columns).astype(np.float32),
            columns.astype(np.int32),
            np.searchsorted(rows, np.arange(texts + 1)).astype(np.int32),
        )

    def _values(
        self, counts: NDArray[np.intp], rows: NDArray[np.intp], columns: NDArray[np.intp]
    ) -> NDArray[np.number]:
        match self.reading.values:
            case "presence":
                return np.ones(len(counts))
            case "count":
                return counts
            case "share":
                return counts / np.bincount(rows, counts)[rows]
            case "tfidf":
                values: Floats = (1 + np.log(counts)) * self.idf[columns]
                return np.divide(values, np.sqrt(np.bincount(rows, values**2))[rows])


@kernel
def ngram_keys(tokens: Tokens, longest: int) -> Keys:
    """A row a token: the keys of the n-grams that begin there, or 0 past the text's end.

    A unigram's key is its token's.
    """
    keys = np.zeros((len(tokens.keys), longest), np.uint64)
    for text in range(len(tokens.offsets) - 1):
        end = tokens.offsets[text + 1]
        for token in range(tokens.offsets[text], end):
            keys[token, 0] = tokens.keys[token]
            for more in range(1, min(longest, end - token)):
                before = extend(SEED, keys[token, more - 1])
                keys[token, more] = extend(before, tokens.keys[token + more])
    return keys
