"""An LSTM that reads a text left to right, with its outputs pooled by maximum."""

import numpy as np

from moodwire.models.kernels import Arrays, Floats, Ints, aligned, inlined, kernel
from moodwire.models.members.layers import Folded, classify, fold, load_row, matrix_of, multiply
from moodwire.models.vocabulary import Batch, Vocabulary

# A constant, so that the compiler unrolls the loops over it.
UNITS = 32
_GATES = 4 * UNITS
_HALF = np.float32(0.5)


class Lstm:
    """Takes its arrays as torch names and shapes them. Gates: input, forget, cell, output."""

    def __init__(self, arrays: Arrays, vocabulary: Vocabulary) -> None:
        # sigmoid(x) = (1 + tanh(x / 2)) / 2, so with halved weights all four gates take one tanh.
        halve = np.repeat(np.array([0.5, 0.5, 1, 0.5], np.float32), UNITS)
        self._model = (
            fold(vocabulary, arrays["lstm.weight_ih_l0"].T * halve),
            matrix_of(arrays["lstm.weight_hh_l0"].T * halve),
            (arrays["lstm.bias_ih_l0"] + arrays["lstm.bias_hh_l0"]) * halve,
            arrays["out.weight"],
            arrays["out.bias"],
        )

    def probs(self, batch: Batch) -> Floats:
        return _probs(batch.ids, batch.offsets, *self._model)


@inlined
def _tanh(x: np.float32) -> np.float32:
    """Lambert's continued fraction to seven terms: within 1e-4, and it vectorizes."""
    x = min(max(x, np.float32(-4.97)), np.float32(4.97))
    s = x * x
    above = x * (np.float32(135135) + s * (np.float32(17325) + s * (np.float32(378) + s)))
    below = np.float32(135135) + s * (
        np.float32(62370) + s * (np.float32(3150) + s * np.float32(28))
    )
    return above / below


@kernel
def _probs(
    ids: Ints,
    offsets: Ints,
    folded: Folded,
    recurrent: Floats,
    bias: Floats,
    out_weights: Floats,
    out_bias: Floats,
) -> Floats:
    probs = np.empty((len(offsets) - 1, 3), np.float32)
    vector, gates = np.empty(len(folded.weights), np.float32), aligned(_GATES)
    cell, hidden = aligned(UNITS), aligned(UNITS)
    best = aligned(UNITS)
    for text in range(len(probs)):
        cell[:] = 0
        hidden[:] = 0
        best[:] = 0
        for at in range(offsets[text], offsets[text + 1]):
            load_row(folded, ids, at, vector, gates, _GATES)
            multiply(hidden, recurrent, gates, UNITS, _GATES)
            for j in range(_GATES):
                gates[j] = _tanh(gates[j] + bias[j])
            for j in range(UNITS):
                added = (_HALF + _HALF * gates[j]) * gates[2 * UNITS + j]
                cell[j] = (_HALF + _HALF * gates[UNITS + j]) * cell[j] + added
                hidden[j] = (_HALF + _HALF * gates[3 * UNITS + j]) * _tanh(cell[j])
                best[j] = max(best[j], hidden[j])
        classify(best, out_weights, out_bias, probs, text)
    return probs
