"""The first and last layers, which the members that read word vectors have in common."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from moodwire.models.kernels import Floats, Ints, aligned, inlined, kernel, prefetch
from moodwire.models.vocabulary import Vocabulary

# These cover nine tokens in ten of a stream in all languages. Each takes a kilobyte.
COMMON_WORDS = 65_536
_AHEAD = 6


class Folded(NamedTuple):
    """Word vectors times a layer's weights. For common word `i` that is `rows[i] * steps[i]`."""

    rows: NDArray[np.int16]
    steps: Floats
    weights: Floats
    codes: NDArray[np.int8]
    scales: Floats


def fold(vocabulary: Vocabulary, weights: Floats) -> Folded:
    height, width = min(COMMON_WORDS, len(vocabulary)), weights.shape[1]
    # NumPy asks for huge pages, and a row that starts on a cache line spans one fewer.
    buffer = np.empty(height * width + 32, np.int16)
    rows = buffer[-buffer.ctypes.data % 64 // 2 :][: height * width].reshape(height, width)
    steps = np.empty(height, np.float32)
    folded = Folded(rows, steps, matrix_of(weights), vocabulary.codes, vocabulary.scales)
    _fill(folded)
    return folded


def matrix_of(values: Floats) -> Floats:
    """A copy, laid out as kernels read it fastest."""
    matrix = aligned(values.size).reshape(values.shape)
    matrix[:] = values
    return matrix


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
def load_row(folded: Folded, ids: Ints, at: int, vector: Floats, out: Floats, width: int) -> None:
    """Put a token's row into `out`. `vector` is scratch space, as long as a word vector."""
    word, later = ids[at], np.int64(ids[min(at + _AHEAD, len(ids) - 1)])
    if later < len(folded.rows):
        prefetch(folded.steps, later)
        for line in range(0, width, 32):
            prefetch(folded.rows, width * later + line)
    else:
        prefetch(folded.codes, len(vector) * later)
        prefetch(folded.codes, len(vector) * later + len(vector) - 1)
        prefetch(folded.scales, later)
    if word < len(folded.rows):
        step = folded.steps[word]
        for j in range(width):
            out[j] = step * np.float32(folded.rows[word, j])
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
    softmax(probs, text)


@inlined
def softmax(probs: Floats, text: int) -> None:
    """Turn a text's row from logits into probabilities."""
    top, total = max(probs[text, 0], probs[text, 1], probs[text, 2]), np.float32(0)
    for label in range(3):
        probs[text, label] = math.exp(probs[text, label] - top)
        total += probs[text, label]
    for label in range(3):
        probs[text, label] /= total


@kernel
def _fill(folded: Folded) -> None:
    vector = np.empty(len(folded.weights), np.float32)
    row = aligned(folded.rows.shape[1])
    for word in range(len(folded.rows)):
        _work_out(folded, word, vector, row, len(row))
        largest = np.float32(1e-9)
        for j in range(len(row)):
            largest = max(largest, abs(row[j]))
        step = folded.steps[word] = largest / np.float32(32_000)
        for j in range(len(row)):
            folded.rows[word, j] = np.int32(np.rint(row[j] / step))


@kernel
def softmax_rows(logits: Floats) -> Floats:
    """In place, for one row a text."""
    for text in range(len(logits)):
        softmax(logits, text)
    return logits
