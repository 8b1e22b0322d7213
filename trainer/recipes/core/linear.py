"""The two linear members, on scikit-learn."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.preprocessing import normalize

from moodwire.models.kernels import Arrays, Floats
from moodwire.models.members.tfidf import HALF_ROWS, IDF, features
from moodwire.models.sentiment import CLASSES
from moodwire.models.tokens import Tokens
from moodwire.models.vocabulary import Encoded

_LABELS = np.arange(len(CLASSES))
_CHUNK = 10_000
_IDF_STEPS = 8
_MOST_MEANS = 100_000


def _soft(targets: Floats, weights: Floats) -> tuple[NDArray[np.intp], NDArray[np.intp], Floats]:
    """scikit-learn takes hard labels, so a text comes once a class, weighted by its share."""
    rows, labels = np.indices(targets.shape).reshape(2, -1)
    return rows, labels, (targets * weights[:, None]).ravel()


def _some(tokens: Tokens, texts: NDArray[np.intp]) -> Tokens:
    lengths = np.diff(tokens.offsets)[texts]
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    shifts = np.repeat(tokens.offsets[texts] - offsets[:-1], lengths)
    return tokens.take(np.arange(offsets[-1]) + shifts, offsets)


def _halves(tokens: Tokens, values: Floats) -> sparse.csr_matrix:
    rows, offsets = features(tokens)
    return sparse.csr_matrix((values[rows], rows, offsets), (len(offsets) - 1, 2 * HALF_ROWS))


def tfidf_matrix(tokens: Tokens, idf: Floats) -> sparse.csr_matrix:
    """A repeated feature stays two entries, as the kernel reads it."""
    halves = normalize(_halves(tokens, idf), copy=False)
    shape = (halves.shape[0] // 2, halves.shape[1])
    return sparse.csr_matrix((halves.data, halves.indices, halves.indptr[::2].copy()), shape)


def _idf(tokens: Tokens) -> Floats:
    texts = len(tokens.offsets) - 1
    counts = np.zeros(2 * HALF_ROWS, np.int64)
    for first in range(0, texts, _CHUNK):
        rows, _ = features(_some(tokens, np.arange(first, min(first + _CHUNK, texts))))
        counts += np.bincount(rows, minlength=len(counts))
    idf = 1 + np.log((texts + 1) / (np.minimum(counts, texts) + 1))
    return np.asarray(np.minimum(np.rint(_IDF_STEPS * idf), 127), np.float32)


def fit_tfidf(
    tokens: Tokens, targets: Floats, weights: Floats, start: Arrays | None, rate: float, seed: int
) -> tuple[SGDClassifier, Floats]:
    """Logistic regression by SGD, in chunks. A start keeps its idf, which its weights rest on."""
    model = SGDClassifier("log_loss", alpha=1e-7, learning_rate="constant", random_state=seed)
    idf = start["table"][:, IDF].astype(np.float32) if start else _idf(tokens)
    if start:
        model.coef_ = np.ascontiguousarray(start["table"][:, :IDF].T * start["scale"])
        model.intercept_ = start["bias"].copy()
    random = np.random.default_rng(seed)
    passes = [random.permutation(len(targets)) for _ in range(3)]
    pieces = -(-len(targets) // _CHUNK)
    chunks = [chunk for order in passes for chunk in np.array_split(order, pieces)]
    for step, texts in enumerate(chunks):
        rows, labels, shares = _soft(targets[texts], weights[texts] / weights.mean())
        matrix = tfidf_matrix(_some(tokens, texts), idf)[rows]
        model.set_params(eta0=rate * (1 - step / len(chunks)))
        model.partial_fit(matrix, labels, _LABELS, sample_weight=shares)
    return model, idf


def tfidf_arrays(model: SGDClassifier, idf: Floats) -> Arrays:
    scale = max(np.abs(model.coef_).max(), 1e-6) / 127
    return {
        "table": np.ascontiguousarray(np.rint(np.vstack([model.coef_ / scale, idf]).T), np.int8),
        "scale": np.array([scale], np.float32),
        "bias": model.intercept_.astype(np.float32),
    }


def mean_vectors(batch: Encoded, vectors: Floats) -> Floats:
    lengths = np.diff(batch.offsets)
    shares = np.repeat(1 / np.maximum(lengths, 1), lengths).astype(np.float32)
    texts = sparse.csr_matrix((shares, batch.ids, batch.offsets), (len(lengths), len(vectors)))
    means: Floats = texts @ vectors
    return means


def fit_word2vec(means: Floats, targets: Floats, weights: Floats, seed: int) -> LogisticRegression:
    texts = np.random.default_rng(seed).permutation(len(means))[:_MOST_MEANS]
    rows, labels, shares = _soft(targets[texts], weights[texts] / weights.mean())
    return LogisticRegression(max_iter=500).fit(means[texts][rows], labels, sample_weight=shares)


def word2vec_arrays(model: LogisticRegression) -> Arrays:
    return {
        "weights": np.ascontiguousarray(model.coef_, np.float32),
        "bias": model.intercept_.astype(np.float32),
    }
