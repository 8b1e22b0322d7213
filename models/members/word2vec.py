"""MaxEnt on the mean of a text's word vectors."""

import numpy as np
from numpy.typing import NDArray

from moodwire.models.kernels import Arrays, Floats, Ints, kernel, prefetch
from moodwire.models.members.layers import classify
from moodwire.models.vocabulary import Batch, Vocabulary


class Word2vec:
    def __init__(self, arrays: Arrays, vocabulary: Vocabulary) -> None:
        self._model = (vocabulary.codes, vocabulary.scales, arrays["weights"], arrays["bias"])

    def probs(self, batch: Batch) -> Floats:
        return _probs(batch.ids, batch.offsets, *self._model)


@kernel
def _probs(
    ids: Ints, offsets: Ints, codes: NDArray[np.int8], scales: Floats, weights: Floats, bias: Floats
) -> Floats:
    probs = np.empty((len(offsets) - 1, 3), np.float32)
    mean = np.empty(codes.shape[1], np.float32)
    for text in range(len(probs)):
        mean[:] = 0
        for at in range(offsets[text], offsets[text + 1]):
            prefetch(codes, len(mean) * ids[min(at + 16, len(ids) - 1)])
            word = ids[at]
            share = scales[word] / np.float32(offsets[text + 1] - offsets[text])
            for j in range(len(mean)):
                mean[j] += share * np.float32(codes[word, j])
        classify(mean, weights, bias, probs, text)
    return probs
