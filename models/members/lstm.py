"""An LSTM that reads a text left to right, with its outputs pooled by maximum."""

import numpy as np

from moodwire.models.kernels import Arrays, Floats, Ints, aligned, inlined, kernel
from moodwire.models.members.layers import (
    LANES,
    Folded,
    classify,
    fold,
    load_row,
    matrix_of,
    multiply,
    rare_rows,
)
from moodwire.models.vocabulary import Encoded, Vocabulary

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

    def probs(self, batch: Encoded) -> Floats:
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


@inlined
def _step(gates: Floats, bias: Floats, cell: Floats, hidden: Floats, best: Floats) -> None:
    """The next state of every lane."""
    for lane in range(LANES):
        for j in range(_GATES):
            gates[lane * _GATES + j] = _tanh(gates[lane * _GATES + j] + bias[j])
    for lane in range(LANES):
        for j in range(UNITS):
            gate, unit = lane * _GATES + j, lane * UNITS + j
            added = (_HALF + _HALF * gates[gate]) * gates[gate + 2 * UNITS]
            cell[unit] = (_HALF + _HALF * gates[gate + UNITS]) * cell[unit] + added
            hidden[unit] = (_HALF + _HALF * gates[gate + 3 * UNITS]) * _tanh(cell[unit])
            best[unit] = max(best[unit], hidden[unit])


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
    """A step must wait for the one before it, so several texts are read side by side.

    Lane `n` reads the tokens from `edges[n]` to `edges[n + 1]`, and is now in text `texts[n]`.
    """
    probs = np.empty((len(offsets) - 1, 3), np.float32)
    gates, pooled = aligned(LANES * _GATES), aligned(len(probs) * UNITS)
    cell, hidden, best = aligned(LANES * UNITS), aligned(LANES * UNITS), aligned(LANES * UNITS)
    rares = rare_rows(folded), rare_rows(folded), rare_rows(folded), rare_rows(folded)
    texts, edges, steps = np.zeros(LANES + 1, np.int32), np.zeros(LANES + 1, np.int32), 0
    for lane in range(1, LANES + 1):
        while offsets[texts[lane]] < len(ids) * lane // LANES:
            texts[lane] += 1
        edges[lane] = offsets[texts[lane]]
        steps = max(steps, edges[lane] - edges[lane - 1])
    for step in range(steps):
        for lane in range(LANES):
            at = edges[lane] + step
            if at < edges[lane + 1]:
                while offsets[texts[lane] + 1] <= at:
                    texts[lane] += 1
                load_row(folded, ids, at, rares[lane], gates, lane, _GATES)
        multiply(hidden, recurrent, gates, UNITS, _GATES)
        _step(gates, bias, cell, hidden, best)
        for lane in range(LANES):
            text, after = texts[lane], edges[lane] + step + 1
            if after <= edges[lane + 1] and after == offsets[text + 1]:
                for j in range(UNITS):
                    unit = np.uint64(lane * UNITS + j)
                    pooled[np.uint64(text * UNITS + j)] = best[unit]
                    cell[unit] = hidden[unit] = best[unit] = 0
    for text in range(len(probs)):
        classify(pooled[text * UNITS : (text + 1) * UNITS], out_weights, out_bias, probs, text)
    return probs
