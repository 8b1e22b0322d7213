"""Lessons: texts, with what a bundle should learn to say about them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from moodwire.models.bundle import Bundle
from moodwire.models.carriers import find_carriers
from moodwire.models.kernels import Flags, Floats
from moodwire.models.sentiment import CLASSES, Class
from moodwire.models.tokens import Tokens, tokenize


@dataclass(frozen=True)
class Lessons:
    texts: Sequence[str]
    targets: Floats
    """The probability of each class, one row a text."""
    weights: Floats
    hidden: Flags
    """Whether a text's carriers are hidden, as they must be when its target came from them."""

    @classmethod
    def of(
        cls,
        texts: Sequence[str],
        targets: ArrayLike,
        weights: ArrayLike = 1.0,
        hidden: ArrayLike = False,
    ) -> "Lessons":
        """Takes one weight and one flag for all texts, or one for each."""
        return cls(
            texts,
            np.asarray(targets, np.float32).reshape(len(texts), len(CLASSES)),
            np.full(len(texts), weights, np.float32),
            np.full(len(texts), hidden, np.bool_),
        )

    @classmethod
    def join(cls, parts: Sequence["Lessons"]) -> "Lessons":
        return cls(
            [text for part in parts for text in part.texts],
            np.concatenate([part.targets for part in parts]),
            np.concatenate([part.weights for part in parts]),
            np.concatenate([part.hidden for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.texts)

    def take(self, rows: NDArray[np.intp]) -> "Lessons":
        texts = [self.texts[row] for row in rows.tolist()]
        return Lessons(texts, self.targets[rows], self.weights[rows], self.hidden[rows])

    def tokens(self) -> Tokens:
        tokens = tokenize(self.texts)
        return tokens.hiding(find_carriers(tokens).tokens, self.hidden)

    def accuracy(self, probs: Floats) -> float:
        """The share of the lessons' weight that the likeliest classes get right."""
        right = self.targets[np.arange(len(self)), probs.argmax(axis=1)]
        return float(np.average(right, weights=self.weights))

    def by_member(self, anchor: Bundle) -> dict[str, Floats]:
        """Each member's own opinion, tilted as far as the targets are from the anchor's vote.

        Taught the vote itself, the members would all drift towards it, even with nothing to learn.
        """
        votes, vote = anchor.member_probs(self.texts, self.hidden), anchor.manifest.vote
        tilt = (self.targets / (vote.combine(votes) + 1e-9)) ** (1 / vote.sharpness)
        tilted = {name: (probs + 1e-6) * tilt for name, probs in votes.items()}
        return {name: odds / odds.sum(axis=1, keepdims=True) for name, odds in tilted.items()}


def certain(labels: Sequence[Class]) -> Floats:
    """Targets that give each label all of the probability."""
    return np.eye(len(CLASSES), dtype=np.float32)[[CLASSES.index(label) for label in labels]]
