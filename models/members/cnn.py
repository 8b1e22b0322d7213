"""Kim's convolutional network: filters of several widths side by side, each pooled by maximum."""

import numpy as np

from moodwire.models.kernels import Arrays, Floats, Ints, aligned, kernel
from moodwire.models.members.layers import Folded, classify, fold, load_row, rare_rows
from moodwire.models.vocabulary import Batch, Vocabulary

# Constants, so that the compiler unrolls the loops over them.
FILTERS = 64
WIDTHS = (1, 2, 3)
_ROW = FILTERS * sum(WIDTHS)
_FEATURES = FILTERS * len(WIDTHS)


class Cnn:
    """Takes its arrays as torch names and shapes them."""

    def __init__(self, arrays: Arrays, vocabulary: Vocabulary) -> None:
        layers = range(len(WIDTHS))
        taps = [tap for n in layers for tap in arrays[f"filters.{n}.weight"].transpose(2, 1, 0)]
        self._model = (
            fold(vocabulary, np.hstack(taps)),
            np.concatenate([arrays[f"filters.{n}.bias"] for n in layers]),
            arrays["out.weight"],
            arrays["out.bias"],
        )

    def probs(self, batch: Batch) -> Floats:
        return _probs(batch.ids, batch.offsets, *self._model)


@kernel
def _probs(
    ids: Ints, offsets: Ints, folded: Folded, bias: Floats, out_weights: Floats, out_bias: Floats
) -> Floats:
    """One window ends at each token, with zeros before the text's start.

    A row holds a word's product with every tap of every filter. `sums` has the same layout, and
    holds the windows that are filled up to each tap.
    """
    probs = np.empty((len(offsets) - 1, 3), np.float32)
    rare, row, sums = rare_rows(folded), aligned(_ROW), aligned(_ROW)
    best = aligned(_FEATURES)
    for text in range(len(probs)):
        sums[:] = 0
        best[:] = 0
        for at in range(offsets[text], offsets[text + 1]):
            load_row(folded, ids, at, rare, row, 0, _ROW)
            first = 0
            for group in range(len(WIDTHS)):
                last = first + (WIDTHS[group] - 1) * FILTERS
                for j in range(first, last):
                    row[np.uint64(j + FILTERS)] += sums[np.uint64(j)]
                for j in range(FILTERS):
                    feature = np.uint64(group * FILTERS + j)
                    best[feature] = max(best[feature], row[np.uint64(last + j)] + bias[feature])
                first = last + FILTERS
            for j in range(_ROW):
                sums[j] = row[j]
        classify(best, out_weights, out_bias, probs, text)
    return probs
