"""What a bundle says about itself."""

from datetime import datetime
from typing import Any

import msgspec
import numpy as np

from moodwire.models.kernels import Floats

FORMAT = 1
_TIE_BREAK = np.float32(1e-3)


class Vote(msgspec.Struct, frozen=True):
    """The weighted mean of the members' probabilities, then calibrated: raised to the power
    `sharpness`, multiplied by a prior for each class, and scaled to add up to one.

    In a `majority` vote, a member gives all of its weight to its likeliest class. The members'
    probabilities then only break a tie.
    """

    weights: dict[str, float]
    sharpness: float = 1.0
    priors: tuple[float, float, float] = (1.0, 1.0, 1.0)
    majority: bool = False

    def combine(self, members: dict[str, Floats]) -> Floats:
        if self.majority:
            members = {name: _ballot(probs) for name, probs in members.items()}
        mean = np.add.reduce([weight * members[name] for name, weight in self.weights.items()])
        odds = mean**self.sharpness * np.array(self.priors, mean.dtype)
        probs: Floats = odds / odds.sum(axis=1, keepdims=True)
        return probs


def _ballot(probs: Floats) -> Floats:
    ballot: Floats = np.eye(probs.shape[1], dtype=probs.dtype)[probs.argmax(axis=1)]
    return ballot + _TIE_BREAK * probs


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    v: int = FORMAT
    version: str
    created: datetime
    parent: str | None
    """The version that this bundle was fine-tuned from."""
    posts: int
    """How many posts its last training used."""
    words: int
    vote: Vote
    forms: dict[str, str] = {}
    """The key in `FORMS` that serves each member, where that is not the member's own name."""
    ensemble: dict[str, Any] | None = None
    """The ensemble file that it was trained by, if any. A refit follows it again."""
    strong: tuple[float, float]
    """The scores from which a negative post is graded -2, and a positive one +2."""
    gate: dict[str, Any] | None = None
    """The figures and the verdict of the gate, if the bundle went through it."""
