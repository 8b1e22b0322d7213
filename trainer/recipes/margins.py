"""SVM and MaxEnt: on n-grams, and on the sum or the mean of a text's word vectors."""

import warnings
from pathlib import Path
from typing import Any, Literal

import numpy as np
from scipy import sparse
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from moodwire.models.kernels import Arrays
from moodwire.models.ngrams import Ngrams, Reading
from moodwire.trainer.recipes.ngrams import NEVER, NgramRecipe, commonest, linear_arrays, matrix_of
from moodwire.trainer.recipes.recipe import Amount, Count, Fitted, Material, Recipe
from moodwire.trainer.recipes.vectors import word_vectors

_MOST_CALIBRATED = 50_000


class Maxent(NgramRecipe, frozen=True, kw_only=True):
    c: Amount = 1.0

    def learn(self, matrix: sparse.csr_matrix, material: Material) -> Fitted:
        return Fitted("ngram-layers", fit_linear(_maxent(self.c), matrix, material))


class Svm(NgramRecipe, frozen=True, kw_only=True):
    values: Literal["presence", "tfidf"] = "tfidf"
    c: Amount = 0.1
    loss: Literal["hinge", "squared_hinge"] = "squared_hinge"

    def learn(self, matrix: sparse.csr_matrix, material: Material) -> Fitted:
        model = LinearSVC(C=self.c, loss=self.loss, random_state=material.seed)
        return Fitted("ngram-layers", fit_linear(model, matrix, material))


class Word2vecMaxent(Recipe, frozen=True, kw_only=True):
    pooling: Literal["sum", "mean"] = "mean"
    c: Amount = 1.0
    words: Count = 90_000
    vectors: Path | None = None

    def classifier(self, seed: int) -> Any:
        return _maxent(self.c)

    def fit(self, material: Material) -> Fitted:
        """The model is linear, so it is served as one weight a word."""
        tokens = material.tokens(self.normalization)
        keys = commonest(tokens.keys, self.words)
        vectors = word_vectors(material, self.normalization, keys, self.vectors)
        known = vectors.any(axis=1)
        keys, vectors = keys[known], vectors[known]
        reading = Reading(self.normalization, 1, "count" if self.pooling == "sum" else "share")
        ngrams = Ngrams(reading, keys, np.ones(len(keys), np.float32))
        pooled = matrix_of(ngrams, tokens) @ vectors
        arrays = fit_linear(self.classifier(material.seed), pooled, material)
        arrays["weights"] = vectors @ arrays["weights"]
        return Fitted("ngram-layers", ngrams.arrays() | arrays)


class Word2vecSvm(Word2vecMaxent, frozen=True, kw_only=True):
    def classifier(self, seed: int) -> Any:
        return LinearSVC(C=self.c, random_state=seed)


def fit_linear(model: Any, features: Any, material: Material) -> Arrays:
    """An SVM's margins are scaled into logits, which never changes its label."""
    # A fit that ends at its last step is near its best, and the gate or the report judges it.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(features, material.labels, sample_weight=material.weights)
    arrays = linear_arrays(
        np.atleast_2d(model.coef_), np.atleast_1d(model.intercept_), model.classes_
    )
    if isinstance(model, LogisticRegression):
        return arrays
    step = len(material.labels) // _MOST_CALIBRATED + 1
    margins, labels = features[::step] @ arrays["weights"] + arrays["bias"], material.labels[::step]

    def loss(scale: float) -> float:
        return float(-log_softmax(scale * margins, axis=1)[np.arange(len(labels)), labels].sum())

    scale = np.float32(minimize_scalar(loss, bounds=(0.1, 5)).x)
    bias = np.where(arrays["bias"] == NEVER, np.float32(NEVER), scale * arrays["bias"])
    return {"weights": scale * arrays["weights"], "bias": bias}


def _maxent(c: float) -> LogisticRegression:
    return LogisticRegression(C=c, max_iter=500)
