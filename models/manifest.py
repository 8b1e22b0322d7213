"""What a bundle says about itself."""

from datetime import datetime
from typing import Any

import msgspec
import numpy as np

from moodwire.models.kernels import Floats

FORMAT = 1


class Vote(msgspec.Struct, frozen=True):
    """The weighted mean of the members' probabilities, then calibrated: raised to the power
    `sharpness`, multiplied by a prior for each class, and scaled to add up to one."""

    weights: dict[str, float]
    sharpness: float = 1.0
    priors: tuple[float, float, float] = (1.0, 1.0, 1.0)

    def combine(self, members: dict[str, Floats]) -> Floats:
        mean = np.add.reduce([weight * members[name] for name, weight in self.weights.items()])
        odds = mean**self.sharpness * np.array(self.priors, mean.dtype)
        probs: Floats = odds / odds.sum(axis=1, keepdims=True)
        return probs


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
    strong: tuple[float, float]
    """The scores from which a negative post is graded -2, and a positive one +2."""
    gate: dict[str, Any] | None = None
    """The figures and the verdict of the gate, if the bundle went through it."""
