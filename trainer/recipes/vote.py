"""The vote's weights and its calibration, fitted on held-out lessons."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from moodwire.models.kernels import Floats
from moodwire.models.manifest import Vote

WEIGHT_RANGE = (1.0, 5.0)
# The pull towards the vote that the search starts from, worth about this many lessons.
_STEADINESS = 20


def fit_vote(members: dict[str, Floats], targets: Floats, weights: Floats, start: Vote) -> Vote:
    """The vote with the least cross-entropy."""
    # Gradients are taken by finite differences, which single precision would drown.
    exact: Any = {name: probs.astype(np.float64) for name, probs in members.items()}
    shares = targets * (weights / weights.mean())[:, None]

    def vote_at(point: NDArray[np.float64]) -> Vote:
        *member_weights, sharpness, negative, positive = np.exp(point).tolist()
        named = dict(zip(start.weights, member_weights, strict=True))
        return Vote(named, sharpness, (negative, 1.0, positive))

    def loss(point: NDArray[np.float64]) -> float:
        logs = np.log(vote_at(point).combine(exact) + 1e-9)
        pull = _STEADINESS * np.square(point - first)[-3:].sum()
        return float(pull - (shares * logs).sum()) / len(shares)

    first = np.log([*start.weights.values(), start.sharpness, *start.priors[::2]])
    bounds = [np.log(WEIGHT_RANGE)] * len(members) + [(-1.0, 1.0)] * 3
    return vote_at(minimize(loss, first, bounds=bounds).x)
