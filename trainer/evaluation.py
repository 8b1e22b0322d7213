"""Measure a bundle against people's labels. Needs numpy only."""

from collections import defaultdict
from collections.abc import Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from moodwire.models.bundle import Bundle
from moodwire.models.errors import MoodwireError
from moodwire.models.sentiment import CLASSES, NEGATIVE, NEUTRAL, POSITIVE, Class, Label
from moodwire.stream.posts import language_code

UNKNOWN = len(CLASSES)
LABELS: tuple[Label, ...] = (*CLASSES, "unknown")
BATCH = 4096
_RESAMPLES = 2000
_BINS = 10

Indices = NDArray[np.intp]
Reals = NDArray[np.floating]


class Figure(msgspec.Struct, frozen=True):
    """A share from 0 to 1, with its 95% interval."""

    value: float
    low: float
    high: float


class Measures(msgspec.Struct, frozen=True):
    """An `unknown` post counts as a mistake. Macro figures average the classes that people gave."""

    posts: int
    unknown: int
    accuracy: Figure
    macro_recall: Figure
    macro_f1: Figure


class Bin(msgspec.Struct, frozen=True):
    """The posts scored with a confidence from `low` to `high`, and how often they were right."""

    low: float
    high: float
    posts: int
    confidence: float
    accuracy: float


class Calibration(msgspec.Struct, frozen=True):
    """`ece` is the expected calibration error, over the posts that the bundle could read."""

    ece: float
    bins: list[Bin]


class Mistake(msgspec.Struct, frozen=True):
    text: str
    label: Class
    predicted: Label
    confidence: float


class Evaluation(msgspec.Struct, frozen=True):
    """`polar` judges the negative and positive posts alone, by the sign of their score.

    If people gave both of those labels and no neutral, every figure is judged that way.
    """

    model: str
    by_sign: bool
    overall: Measures
    polar: Measures | None
    members: dict[str, Measures]
    languages: dict[str, Measures]
    confusion: dict[Class, dict[Label, int]]
    calibration: Calibration
    mistakes: list[Mistake]


def evaluate(
    bundle: Bundle,
    texts: Sequence[str],
    labels: Sequence[Class],
    languages: Sequence[str | None] = (),
    *,
    mistakes: int = 10,
) -> Evaluation:
    if not texts:
        raise MoodwireError("There are no labelled posts to evaluate on.")
    truth = indices(labels)
    by_sign = is_two_class(truth)
    predicted, probs = predict(bundle, texts, by_sign=by_sign)
    read = predicted != UNKNOWN
    polar = truth != NEUTRAL
    signs = np.where(read, choose(probs, by_sign=True), UNKNOWN)

    rows: dict[str, list[int]] = defaultdict(list)
    for row, language in enumerate(languages):
        if language:
            rows[language_code(language)].append(row)

    confidence = probs[np.arange(len(texts)), np.minimum(predicted, POSITIVE)]
    wrong = np.flatnonzero(read & (predicted != truth))
    worst = wrong[np.argsort(probs[wrong, truth[wrong]], kind="stable")[:mistakes]]
    return Evaluation(
        model=bundle.version,
        by_sign=by_sign,
        overall=measure(truth, predicted),
        polar=measure(truth[polar], signs[polar]) if polar.any() else None,
        members={
            name: measure(truth, np.where(read, choose(vote, by_sign=by_sign), UNKNOWN))
            for name, vote in bundle.member_probs(texts).items()
        },
        languages={
            name: measure(truth[rows[name]], predicted[rows[name]]) for name in sorted(rows)
        },
        confusion={
            label: dict(zip(LABELS, counts.tolist(), strict=True))
            for label, counts in zip(CLASSES, _confusion(truth, predicted), strict=True)
            if counts.any()
        },
        calibration=calibrate(confidence[read], (predicted == truth)[read]),
        mistakes=[
            Mistake(texts[row], labels[row], LABELS[predicted[row]], float(confidence[row]))
            for row in worst
        ],
    )


def indices(labels: Sequence[Label]) -> Indices:
    return np.array([LABELS.index(label) for label in labels], np.intp)


def is_two_class(truth: Indices) -> bool:
    return set(np.unique(truth).tolist()) == {NEGATIVE, POSITIVE}


def choose(probs: Reals, *, by_sign: bool) -> Indices:
    if by_sign:
        return np.where(probs[:, POSITIVE] > probs[:, NEGATIVE], POSITIVE, NEGATIVE)
    chosen: Indices = probs.argmax(axis=1)
    return chosen


def predict(bundle: Bundle, texts: Sequence[str], *, by_sign: bool) -> tuple[Indices, Reals]:
    """Each text's index in LABELS, as a worker would give it, and its probabilities."""
    predicted = np.full(len(texts), UNKNOWN, np.intp)
    probs = np.full((len(texts), len(CLASSES)), 1 / len(CLASSES))
    for start in range(0, len(texts), BATCH):
        for row, said in enumerate(bundle.score(texts[start : start + BATCH]), start):
            if said.probs:
                predicted[row] = LABELS.index(said.label)
                probs[row] = msgspec.structs.astuple(said.probs)
    if by_sign:
        probs[:, NEUTRAL] = 0
        probs /= np.maximum(probs.sum(axis=1, keepdims=True), 1e-12)
        predicted = np.where(predicted == UNKNOWN, UNKNOWN, choose(probs, by_sign=True))
    return predicted, probs


def measure(truth: Indices, predicted: Indices) -> Measures:
    """Intervals come from a bootstrap of the confusion matrix, which equals one of the posts."""
    counts = _confusion(truth, predicted)
    # A little mass in every cell of a row keeps a small, faultless sample from looking certain.
    smoothed = counts + counts.any(axis=1, keepdims=True) * 2 / counts.size
    shares = smoothed.ravel() / smoothed.sum()
    drawn = np.random.default_rng(0).multinomial(len(truth), shares, _RESAMPLES)
    values = _figures(counts[None])[:, 0]
    low, high = np.quantile(_figures(drawn.reshape(-1, *counts.shape)), [0.025, 0.975], axis=1)
    accuracy, recall, f1 = (
        Figure(float(value), float(min(value, least)), float(max(value, most)))
        for value, least, most in zip(values, low, high, strict=True)
    )
    return Measures(len(truth), int(counts[:, UNKNOWN].sum()), accuracy, recall, f1)


def calibrate(confidence: Reals, right: NDArray[np.bool_]) -> Calibration:
    which = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    bins = []
    for index in np.unique(which).tolist():
        inside = which == index
        said, was = float(confidence[inside].mean()), float(right[inside].mean())
        bins.append(Bin(index / _BINS, (index + 1) / _BINS, int(inside.sum()), said, was))
    error = sum(each.posts * abs(each.confidence - each.accuracy) for each in bins)
    return Calibration(error / max(len(right), 1), bins)


def _confusion(truth: Indices, predicted: Indices) -> Indices:
    cells = np.bincount(truth * len(LABELS) + predicted, minlength=len(CLASSES) * len(LABELS))
    return cells.reshape(len(CLASSES), len(LABELS))


def _figures(matrices: NDArray[np.integer]) -> Reals:
    """Accuracy, macro recall and macro F1: one row each, with a column for each matrix."""
    right = np.diagonal(matrices, axis1=1, axis2=2)
    given, said = matrices.sum(axis=2), matrices.sum(axis=1)[:, :UNKNOWN]
    classes = (given > 0).sum(axis=1)
    recall = (right / np.maximum(given, 1)).sum(axis=1) / classes
    f1 = (2 * right / np.maximum(given + said, 1)).sum(axis=1) / classes
    return np.stack([right.sum(axis=1) / given.sum(axis=1), recall, f1])
