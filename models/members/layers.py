"""The first and last layers, which the members that read word vectors have in common."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from moodwire.models.kernels import Floats, aligned, inlined, kernel
from moodwire.models.vocabulary import Vocabulary

# These cover nine tokens in ten. Folding all words would take hundreds of megabytes.
COMMON_WORDS = 32_768


class Folded(NamedTuple):
    """Word vectors times a layer's weights, with the product kept in `rows` for common words."""

    rows: Floats
    weights: Floats
    codes: NDArray[np.int8]
    scales: Floats


def fold(vocabulary: Vocabulary, weights: Floats, words: int = COMMON_WORDS) -> Folded:
    rows = _matrix(min(words, len(vocabulary)), weights.shape[1])
    folded = Folded(rows, matrix_of(weights), vocabulary.codes, vocabulary.scales)
    _fill(folded)
    return folded


def matrix_of(values: Floats) -> Floats:
    """A copy, laid out as kernels read it fastest."""
    matrix = _matrix(*values.shape)
    matrix[:] = values
    return matrix


def _matrix(height: int, width: int) -> Floats:
    return aligned(height * width).reshape(height, width)


@inlined
def multiply(vector: Floats, weights: Floats, out: Floats, height: int, width: int) -> None:
    """Add `vector @ weights` to `out`, eight rows a pass so that sums stay in registers."""
    for k in range(0, height, 8):
        a, b, c, d = vector[k], vector[k + 1], vector[k + 2], vector[k + 3]
        e, f, g, h = vector[k + 4], vector[k + 5], vector[k + 6], vector[k + 7]
        for j in range(width):
            out[j] += (
                (a * weights[k, j] + b * weights[k + 1, j])
                + (c * weights[k + 2, j] + d * weights[k + 3, j])
                + (e * weights[k + 4, j] + f * weights[k + 5, j])
                + (g * weights[k + 6, j] + h * weights[k + 7, j])
            )


@inlined
def _work_out(folded: Folded, word: int, vector: Floats, out: Floats, width: int) -> None:
    for k in range(len(vector)):
        vector[k] = folded.codes[word, k] * folded.scales[word]
    for j in range(width):
        out[j] = 0
    multiply(vector, folded.weights, out, len(vector), width)


@inlined
def load_row(folded: Folded, word: int, vector: Floats, out: Floats, width: int) -> None:
    """Put a word's row into `out`. `vector` is scratch space, as long as a word vector."""
    if word < len(folded.rows):
        for j in range(width):
            out[j] = folded.rows[word, j]
    else:
        _work_out(folded, word, vector, out, width)


@inlined
def classify(features: Floats, weights: Floats, bias: Floats, probs: Floats, text: int) -> None:
    """Set a text's row of `probs` to `softmax(weights @ features + bias)`."""
    for label in range(3):
        logit = bias[label]
        for j in range(len(features)):
            logit += weights[label, j] * features[j]
        probs[text, label] = logit
    top, total = max(probs[text, 0], probs[text, 1], probs[text, 2]), np.float32(0)
    for label in range(3):
        probs[text, label] = math.exp(probs[text, label] - top)
        total += probs[text, label]
    for label in range(3):
        probs[text, label] /= total


@kernel
def _fill(folded: Folded) -> None:
    vector = np.empty(len(folded.weights), np.float32)
    for word in range(len(folded.rows)):
        _work_out(folded, word, vector, folded.rows[word], folded.rows.shape[1])
