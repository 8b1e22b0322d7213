"""MaxEnt on the mean of a text's word vectors."""

import numpy as np
from numpy.typing import NDArray

from moodwire.models.kernels import Arrays, Floats, Ints, kernel, prefetch
from moodwire.models.members.layers import softmax
from moodwire.models.vocabulary import Encoded, Vocabulary


class Word2vec:
    """The model is linear, so each word's share of the logits is worked out once, at load."""

    def __init__(self, arrays: Arrays, vocabulary: Vocabulary) -> None:
        self._logits = _fold(vocabulary.codes, vocabulary.scales, arrays["weights"])
        self._bias = arrays["bias"]

    def probs(self, batch: Encoded) -> Floats:
        return _probs(batch.ids, batch.offsets, self._logits, self._bias)


@kernel
def _fold(codes: NDArray[np.int8], scales: Floats, weights: Floats) -> Floats:
    logits = np.empty((len(codes), 3), np.float32)
    for word in range(len(codes)):
        for label in range(3):
            total = np.float32(0)
            for j in range(codes.shape[1]):
                total += weights[label, j] * np.float32(codes[word, j])
            logits[word, label] = total * scales[word]
    return logits


@kernel
def _probs(ids: Ints, offsets: Ints, logits: Floats, bias: Floats) -> Floats:
    probs = np.empty((len(offsets) - 1, 3), np.float32)
    for text in range(len(probs)):
        probs[text, 0], probs[text, 1], probs[text, 2] = bias[0], bias[1], bias[2]
        share = np.float32(1 / max(offsets[text + 1] - offsets[text], 1))
        for at in range(offsets[text], offsets[text + 1]):
            prefetch(logits, 3 * ids[min(at + 32, len(ids) - 1)])
            for label in range(3):
                probs[text, label] += share * logits[ids[at], label]
        softmax(probs, text)
    return probs
