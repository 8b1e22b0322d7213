"""The base of the recipes that read a text as a bag of n-grams."""

from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from moodwire.models.kernels import Arrays, Keys
from moodwire.models.ngrams import Ngrams, Reading, ngram_keys
from moodwire.models.sentiment import CLASSES
from moodwire.models.tokens import Tokens
from moodwire.trainer.recipes.recipe import Count, Fitted, Material, Recipe

# The logit of a class that no lesson had.
NEVER = -1e4


class NgramRecipe(Recipe, frozen=True, kw_only=True):
    n: Annotated[int, msgspec.Meta(ge=1, le=5)] = 2
    """The longest n-gram."""
    features: Count | tuple[Count, ...] = (15_000, 10_000)
    """How many of the commonest n-grams to keep: in all, or of each length."""
    values: Literal["presence", "tfidf"] = "presence"

    def __post_init__(self) -> None:
        if isinstance(self.features, tuple) and len(self.features) < self.n:
            raise ValueError(f"`features` needs one number, or {self.n} since `n` is {self.n}")

    def fit(self, material: Material) -> Fitted:
        tokens = material.tokens(self.normalization)
        grams = ngram_keys(tokens, self.n)
        if isinstance(self.features, int):
            keys = commonest(grams, self.features)
        else:
            keys = np.unique(np.concatenate(list(map(commonest, grams.T, self.features))))
        reading = Reading(self.normalization, self.n, self.values)
        ngrams = Ngrams(reading, keys, np.ones(len(keys), np.float32))
        matrix = matrix_of(ngrams, tokens)
        if self.values == "tfidf":
            holding = np.bincount(matrix.indices, minlength=len(keys))
            idf = 1 + np.log((1 + matrix.shape[0]) / (1 + holding))
            ngrams = ngrams._replace(idf=idf.astype(np.float32))
            matrix = matrix_of(ngrams, tokens)
        form, arrays = self.learn(matrix, material)
        return Fitted(form, ngrams.arrays() | arrays)

    def learn(self, matrix: sparse.csr_matrix, material: Material) -> Fitted:
        """Takes one row a lesson. The arrays of the n-grams are added to what it returns."""
        raise NotImplementedError


def commonest(keys: Keys, count: int) -> Keys:
    """In sorted order."""
    distinct, counts = np.unique(keys[keys != 0], return_counts=True)
    return np.sort(distinct[np.argsort(-counts, kind="stable")[:count]])


def matrix_of(ngrams: Ngrams, tokens: Tokens) -> sparse.csr_matrix:
    return sparse.csr_matrix(
        tuple(ngrams.rows(tokens)), (len(tokens.offsets) - 1, len(ngrams.keys))
    )


def linear_arrays(coefficients: NDArray[Any], bias: NDArray[Any], classes: NDArray[Any]) -> Arrays:
    """From scikit-learn's layout: a row a class, or one row for the second class of two."""
    weights = np.zeros((coefficients.shape[1], len(CLASSES)), np.float32)
    biases = np.full(len(CLASSES), NEVER, np.float32)
    biases[classes] = 0
    weights[:, classes[-len(bias) :]], biases[classes[-len(bias) :]] = coefficients.T, bias
    return {"weights": weights, "bias": biases}
