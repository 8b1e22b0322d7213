"""Decision trees on n-grams: one tree, a forest, or boosted trees."""

import numpy as np

from moodwire.models.kernels import Arrays, Floats, Ints, kernel
from moodwire.models.members.layers import softmax_rows
from moodwire.models.ngrams import Ngrams, Rows
from moodwire.models.vocabulary import Encoded, Vocabulary


class NgramTrees:
    """Adds up the leaves that a text reaches: as logits if there is a `bias`, else as shares.

    A row of `nodes` is a column, or -1 for a leaf, and the next node for a text whose value there
    is absent, up to the node's threshold, or above it.
    """

    def __init__(self, arrays: Arrays, vocabulary: Vocabulary) -> None:
        self._ngrams, self._bias = Ngrams.load(arrays), arrays.get("bias")
        self._trees = (arrays["roots"], arrays["nodes"], arrays["thresholds"], arrays["leaves"])

    def probs(self, batch: Encoded) -> Floats:
        sums = _sums(self._ngrams.read(batch), len(self._ngrams.keys), *self._trees)
        if self._bias is not None:
            return softmax_rows(sums + self._bias)
        shares: Floats = sums / sums.sum(axis=1, keepdims=True)
        return shares


@kernel
def _sums(
    rows: Rows, width: int, roots: Ints, nodes: Ints, thresholds: Floats, leaves: Floats
) -> Floats:
    sums = np.zeros((len(rows.offsets) - 1, 3), np.float32)
    values = np.zeros(width, np.float32)
    for text in range(len(sums)):
        cells = range(rows.offsets[text], rows.offsets[text + 1])
        for at in cells:
            values[rows.columns[at]] = rows.values[at]
        for node in roots:
            while nodes[node, 0] >= 0:
                value = values[nodes[node, 0]]
                node = nodes[node, 1 if value == 0 else 2 if value <= thresholds[node] else 3]
            for label in range(3):
                sums[text, label] += leaves[node, label]
        for at in cells:
            values[rows.columns[at]] = 0
    return sums
