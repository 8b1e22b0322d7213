"""Kim's convolutional network: filters of several widths side by side, each pooled by maximum."""

import numpy as np

from moodwire.models.kernels import Arrays, Floats, Ints, aligned, kernel
from moodwire.models.members.layers import Folded, classify, fold, load_row, rare_rows
from moodwire.models.vocabulary import Encoded, Vocabulary

# The kernel is written out for these.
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

    def probs(self, batch: Encoded) -> Floats:
        return _probs(batch.ids, batch.offsets, *self._model)


@kernel
def _probs(
    ids: Ints, offsets: Ints, folded: Folded, bias: Floats, out_weights: Floats, out_bias: Floats
) -> Floats:
    """One window ends at each token, with zeros before the text's start.

    A row holds a word's product with every tap of every filter. `sums` holds the windows that are
    still open: one of width 2, and two of width 3.
    """
    probs = np.empty((len(offsets) - 1, 3), np.float32)
    rare, row, sums = rare_rows(folded), aligned(_ROW), aligned(3 * FILTERS)
    best = aligned(_FEATURES)
    for text in range(len(probs)):
        sums[:] = 0
        best[:] = 0
        for at in range(offsets[text], offsets[text + 1]):
            load_row(folded, ids, at, rare, row, 0, _ROW)
            for j in range(FILTERS):
                # The taps of width 1, then the two of width 2, then the three of width 3.
                one = row[j]
                two = row[2 * FILTERS + j] + sums[j]
                three = row[5 * FILTERS + j] + sums[2 * FILTERS + j]
                sums[2 * FILTERS + j] = row[4 * FILTERS + j] + sums[FILTERS + j]
                sums[j], sums[FILTERS + j] = row[FILTERS + j], row[3 * FILTERS + j]
                best[j] = max(best[j], one + bias[j])
                best[FILTERS + j] = max(best[FILTERS + j], two + bias[FILTERS + j])
                best[2 * FILTERS + j] = max(best[2 * FILTERS + j], three + bias[2 * FILTERS + j])
        classify(best, out_weights, out_bias, probs, text)
    return probs
