"""What auto-labels say about single words, beyond what a bundle knows already."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from moodwire.models.carriers import find_carriers
from moodwire.models.hashing import positions
from moodwire.models.sentiment import NEGATIVE, POSITIVE
from moodwire.models.tokens import PICTURE, RUN, TAG, tokenize
from moodwire.trainer.evaluation import BATCH, Reals

# A word gets a shift once its posts' labels surprise the bundle by this much weight in all.
SURPRISE = 4.0
# Small shifts tell who uses a carrier ("my", "you"), not what a word means, so this much is cut.
HABIT = 0.5
_FREE = 10.0  # A feature this much larger all but escapes the penalty.


class Evidence:
    """A sparse logistic regression of the labels on the words, given the bundle's own leaning.

    A lone label is too noisy to teach. Hundreds that agree on a word are not.
    """

    def __init__(
        self, texts: Sequence[str], positive: NDArray[np.bool_], weights: Reals, probs: Reals
    ) -> None:
        rows, keys = _words(texts)
        known, counts = np.unique(keys, return_counts=True)
        self._keys = known[counts > SURPRISE]
        self._shifts = np.zeros(len(self._keys))
        if len(self._keys) and 0 < positive.sum() < len(texts):
            leaning = np.log((probs[:, POSITIVE] + 1e-4) / (probs[:, NEGATIVE] + 1e-4))
            features = sparse.hstack(
                [self._matrix(rows, keys, len(texts)), _FREE * leaning[:, None]]
            )
            model = LogisticRegression(
                l1_ratio=1, C=1 / SURPRISE, solver="liblinear", tol=1e-3, random_state=0
            )
            found = model.fit(features.tocsr(), positive, weights).coef_[0, :-1]
            self._shifts = np.sign(found) * np.maximum(np.abs(found) - HABIT, 0)

    def shift(self, texts: Sequence[str]) -> Reals:
        """How far each text's words move the log odds of positive against negative."""
        shifts: Reals = self._matrix(*_words(texts), len(texts)) @ self._shifts
        return shifts

    def _matrix(
        self, rows: NDArray[np.intp], keys: NDArray[np.uint64], texts: int
    ) -> sparse.csr_matrix:
        columns = positions(self._keys, keys)
        cells = rows[columns >= 0], columns[columns >= 0]
        counts = sparse.csr_matrix((np.ones(len(cells[0])), cells), (texts, len(self._keys)))
        return counts.sign()


def _words(texts: Sequence[str]) -> tuple[NDArray[np.intp], NDArray[np.uint64]]:
    """The row and key of each word, each emoji that is no carrier, and each pair of characters
    in a script without spaces."""
    rows, keys = [np.empty(0, np.intp)], [np.empty(0, np.uint64)]
    for start in range(0, len(texts), BATCH):
        tokens = tokenize(texts[start : start + BATCH])
        owners = start + np.repeat(np.arange(len(tokens.offsets) - 1), np.diff(tokens.offsets))
        whole = (tokens.kinds <= TAG) | (tokens.kinds == PICTURE) & ~find_carriers(tokens).tokens
        token = np.repeat(np.arange(len(owners)), tokens.ends - tokens.starts)
        pairs = np.flatnonzero((token[:-1] == token[1:]) & (tokens.kinds[token[1:]] == RUN))
        chars = tokens.chars.astype(np.uint64)
        rows += [owners[whole], owners[token[pairs]]]
        keys += [tokens.keys[whole], chars[pairs] << np.uint64(32) | chars[pairs + 1]]
    return np.concatenate(rows), np.concatenate(keys)
