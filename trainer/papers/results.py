"""What a reproduction found, and the statistics behind it."""

from collections.abc import Sequence

import msgspec
import numpy as np
from scipy.stats import binomtest

from moodwire.models.kernels import Flags, Floats
from moodwire.trainer.evaluation import Bin, calibrate, choose, measure
from moodwire.trainer.lessons import Lessons
from moodwire.trainer.papers.corpus import Statistics

SIGNIFICANCE = 0.05
NEAR = 0.015


class Row(msgspec.Struct, frozen=True, kw_only=True):
    """Accuracies are from 0 to 1. `low` and `high` bound the 95% interval."""

    method: str
    model: str
    accuracy: float
    low: float
    high: float
    published: float | None
    posts: int
    training_seconds: float
    scoring_microseconds: float
    tuned: str
    bundle: str | None
    confidence: list[Bin]


class Contest(msgspec.Struct, frozen=True):
    """A vote against its best member: the posts that only one gets right, and McNemar's p."""

    vote: str
    weights: dict[str, float]
    best: str
    only_vote: int
    only_best: int
    p: float


class Section(msgspec.Struct, frozen=True):
    """One method on one test set. `both_right` counts posts for each pair of its rows."""

    method: str
    test_posts: int
    rows: list[Row]
    contests: list[Contest]
    both_right: list[list[int]]


class Results(msgspec.Struct, frozen=True, kw_only=True):
    v: int = 1
    quick: bool
    train_files: list[str]
    test_files: list[str]
    vectors: str | None
    labelling: str
    a: Section
    labellings: Section
    b: Section
    own: Section
    corpus: Statistics

    @property
    def sections(self) -> list[Section]:
        return [self.a, self.labellings, self.b, self.own]


class Scoreboard:
    """Collects one method's answers on its test posts."""

    def __init__(self, method: str, published: dict[str, float]) -> None:
        self._method, self._published = method, published
        self._rows: dict[str, Row] = {}
        self._right: dict[str, Flags] = {}
        self._contests: list[Contest] = []

    def add(
        self,
        model: str,
        probs: Floats,
        test: Lessons,
        *,
        posts: int,
        seconds: float,
        microseconds: float,
        tuned: str = "",
        bundle: str | None = None,
    ) -> Row:
        truth, said = test.targets.argmax(axis=1), choose(probs, by_sign=True)
        accuracy, self._right[model] = measure(truth, said).accuracy, said == truth
        published = self._published.get(model)
        # Rounded, or a majority's tie-break would spread three ballots of five over two bins.
        confidence = probs.max(axis=1).astype(np.float64).round(2)
        self._rows[model] = Row(
            method=self._method,
            model=model,
            accuracy=accuracy.value,
            low=accuracy.low,
            high=accuracy.high,
            published=published and round(published / 100, 4),
            posts=posts,
            training_seconds=seconds,
            scoring_microseconds=microseconds,
            tuned=tuned,
            bundle=bundle,
            confidence=calibrate(confidence, self._right[model]).bins,
        )
        return self._rows[model]

    def rows(self, models: Sequence[str]) -> list[Row]:
        return [self._rows[model] for model in models]

    def contest(self, vote: str, weights: dict[str, float]) -> None:
        """Against the member that is best on the test posts, which is the hardest to beat."""
        best = max(weights, key=lambda member: self._rows[member].accuracy)
        ours, theirs = self._right[vote], self._right[best]
        won, lost = int(np.sum(ours & ~theirs)), int(np.sum(theirs & ~ours))
        p = float(binomtest(won, won + lost).pvalue) if won + lost else 1.0
        self._contests.append(Contest(vote, weights, best, won, lost, p))

    def section(self) -> Section:
        right = np.array(list(self._right.values()), np.int64)
        rows = list(self._rows.values())
        return Section(
            self._method, right.shape[1], rows, self._contests, (right @ right.T).tolist()
        )
