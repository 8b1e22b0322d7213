"""The first and last layers, which the members that read word vectors have in common."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from moodwire.models.kernels import (
    Floats,
    Ints,
    aligned,
    inlined,
    inlined_exactly,
    kernel,
    prefetch,
)
from moodwire.models.vocabulary import Vocabulary

# These cover nine tokens in ten of a stream in all languages. Each takes a kilobyte.
COMMON_WORDS = 65_536
LANES = 4
_AHEAD = 6
_RARE_AHEAD = 64
_Four = tuple[np.float32, np.float32, np.float32, np.float32]


class Folded(NamedTuple):
    """Word vectors times a layer's weights. For common word `i` that is `rows[i] * steps[i]`."""

    rows: NDArray[np.int16]
    steps: Floats
    weights: Floats
    codes: NDArray[np.int8]
    scales: Floats


class RareRows(NamedTuple):
    """Rows of other words, worked out `LANES` at a time. The last `left[0]` are not yet used."""

    vectors: Floats
    rows: Floats
    left: Ints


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


@kernel
def rare_rows(folded: Folded) -> RareRows:
    height, width = folded.weights.shape
    return RareRows(aligned(LANES * height), aligned(LANES * width), np.zeros(1, np.int32))


@inlined
def _four(values: Floats, at: int) -> _Four:
    return values[at], values[at + 1], values[at + 2], values[at + 3]


@inlined_exactly
def _add_products(total: np.float32, a: _Four, b: _Four) -> np.float32:
    return total + a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3]


@inlined
def multiply(vectors: Floats, weights: Floats, out: Floats, height: int, width: int) -> None:
    """Add `vector @ weights` to `out`, for `LANES` vectors that lie end to end.

    Loading a weight costs more than using it, so the lanes share each load.
    """
    for k in range(0, height, 4):
        a, b = _four(vectors, k), _four(vectors, height + k)
        c, d = _four(vectors, 2 * height + k), _four(vectors, 3 * height + k)
        for j in range(width):
            column = weights[k, j], weights[k + 1, j], weights[k + 2, j], weights[k + 3, j]
            out[j] = _add_products(out[j], a, column)
            out[width + j] = _add_products(out[width + j], b, column)
            out[2 * width + j] = _add_products(out[2 * width + j], c, column)
            out[3 * width + j] = _add_products(out[3 * width + j], d, column)


@inlined
def _put_vector(folded: Folded, word: int, rare: RareRows, lane: int) -> None:
    height, scale = len(folded.weights), folded.scales[word]
    for k in range(height):
        rare.vectors[np.uint64(lane * height + k)] = folded.codes[word, k] * scale


@inlined
def _work_out(folded: Folded, rare: RareRows, width: int) -> None:
    for j in range(LANES * width):
        rare.rows[j] = 0
    multiply(rare.vectors, folded.weights, rare.rows, len(folded.weights), width)


@inlined
def _work_out_from(folded: Folded, ids: Ints, at: int, rare: RareRows, width: int) -> None:
    """The rows of the next rare tokens. If too few are left, the last token fills the lanes."""
    for lane in range(LANES):
        while at < len(ids) - 1 and ids[at] < len(folded.rows):
            at += 1
        _put_vector(folded, ids[at], rare, lane)
        at = min(at + 1, len(ids) - 1)
    _work_out(folded, rare, width)
    rare.left[0] = LANES


@inlined
def load_row(
    folded: Folded, ids: Ints, at: int, rare: RareRows, out: Floats, lane: int, width: int
) -> None:
    """Put a token's row into a lane of `out`. Calls with one `rare` must take tokens in order."""
    word, last, common = ids[at], len(ids) - 1, len(folded.rows)
    soon = min(int(ids[min(at + _AHEAD, last)]), common - 1)
    prefetch(folded.steps, soon)
    for line in range(0, width, 32):
        prefetch(folded.rows, width * soon + line)
    later = max(int(ids[min(at + _RARE_AHEAD, last)]), common)
    prefetch(folded.codes, len(folded.weights) * later)
    prefetch(folded.codes, len(folded.weights) * (later + 1) - 1)
    prefetch(folded.scales, later)
    if word < common:
        step = folded.steps[word]
        for j in range(width):
            out[np.uint64(lane * width + j)] = step * np.float32(folded.rows[word, j])
        return
    if not rare.left[0]:
        _work_out_from(folded, ids, at, rare, width)
    first = (LANES - rare.left[0]) * width
    rare.left[0] -= 1
    for j in range(width):
        out[np.uint64(lane * width + j)] = rare.rows[np.uint64(first + j)]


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
    rare, (height, width) = rare_rows(folded), folded.rows.shape
    for word in range(height):
        if word % LANES == 0:
            for lane in range(LANES):
                _put_vector(folded, min(word + lane, height - 1), rare, lane)
            _work_out(folded, rare, width)
        row = rare.rows[word % LANES * width :]
        largest = np.float32(1e-9)
        for j in range(width):
            largest = max(largest, abs(row[j]))
        step = folded.steps[word] = largest / np.float32(32_000)
        for j in range(width):
            folded.rows[word, j] = np.int32(np.rint(row[j] / step))


@kernel
def softmax_rows(logits: Floats) -> Floats:
    """In place, for one row a text."""
    for text in range(len(logits)):
        softmax(logits, text)
    return logits
