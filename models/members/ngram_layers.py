"""A linear model on n-grams, or a perceptron with one hidden layer of sigmoids."""

import numpy as np

from moodwire.models.kernels import Arrays, Floats, kernel
from moodwire.models.members.layers import softmax_rows
from moodwire.models.ngrams import Ngrams, Rows
from moodwire.models.vocabulary import Encoded, Vocabulary


class NgramLayers:
    """`weights` has a row an n-gram. With `out.weight` it is the hidden layer, else the logits."""

    def __init__(self, arrays: Arrays, vocabulary: Vocabulary) -> None:
        self._ngrams, self._arrays = Ngrams.load(arrays), arrays

    def probs(self, batch: Encoded) -> Floats:
        arrays = self._arrays
        sums = _sums(self._ngrams.read(batch), arrays["weights"]) + arrays["bias"]
        if "out.weight" in arrays:
            sums = (1 + np.tanh(sums / 2)) / 2 @ arrays["out.weight"].T + arrays["out.bias"]
        return softmax_rows(sums)


@kernel
def _sums(rows: Rows, weights: Floats) -> Floats:
    sums = np.zeros((len(rows.offsets) - 1, weights.shape[1]), np.float32)
    for text in range(len(sums)):
        for at in range(rows.offsets[text], rows.offsets[text + 1]):
            value, row = rows.values[at], weights[rows.columns[at]]
            for j in range(len(row)):
                sums[text, j] += value * row[j]
    return sums
