"""The vote's weights and its calibration, fitted on held-out lessons."""

from collections.abc import Sequence
from itertools import product
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from moodwire.models.kernels import Floats
from moodwire.models.manifest import Vote
from moodwire.trainer.lessons import Lessons

Kind = Literal["calibrated", "searched", "majority"]

WEIGHT_RANGE = (1, 5)
MOST_SEARCHED = 6
# The pull towards the vote that the search starts from, worth about this many lessons.
_STEADINESS = 20


def even_vote(names: Sequence[str], kind: Kind) -> Vote:
    return Vote(dict.fromkeys(names, 2.0), majority=kind == "majority")


def fit_vote(kind: Kind, members: dict[str, Floats], held_out: Lessons, start: Vote) -> Vote:
    if kind == "calibrated":
        return _calibrated(members, held_out.targets, held_out.weights, start)
    return _searched(members, held_out) if kind == "searched" else start


def _searched(members: dict[str, Floats], held_out: Lessons) -> Vote:
    """Of all whole weights in the range, those that are right most often."""
    choices = map(float, range(WEIGHT_RANGE[0], WEIGHT_RANGE[1] + 1))
    weights = product(choices, repeat=len(members))
    votes = (Vote(dict(zip(members, each, strict=True))) for each in weights)
    return max(votes, key=lambda vote: held_out.accuracy(vote.combine(members)))


def _calibrated(members: dict[str, Floats], targets: Floats, weights: Floats, start: Vote) -> Vote:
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
