"""Carriers, the emoticons and emoji that carry sentiment, and the auto-labels that they give."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from moodwire.models.hashing import find, table_of
from moodwire.models.kernels import Flags, Floats, Keys, kernel
from moodwire.models.sentiment import Polarity
from moodwire.models.tokens import PICTURE, RUN, Tokens, tokenize

TABLE = Path(__file__).with_name("carriers.tsv")


class Carrier(NamedTuple):
    """`side` is 1 or -1. A weight of 0 gives no label, but still blocks one from the other side."""

    token: str
    side: int
    weight: float


class AutoLabel(msgspec.Struct, frozen=True, gc=False):
    """`weight`, from 0 to 1, is how far the post's best carrier can be trusted."""

    label: Polarity
    weight: float


class Carried(NamedTuple):
    """For each text, its auto-label's weight with its side as the sign (0 for no label) and
    whether it has a carrier; and for each token, whether it is one."""

    votes: Floats
    texts: Flags
    tokens: Flags


@cache
def carriers() -> list[Carrier]:
    rows = [line.split("\t") for line in TABLE.read_text("utf-8").splitlines() if line[0] != "#"]
    return [Carrier(token, int(side), float(weight)) for token, side, weight in rows]


def find_carriers(tokens: Tokens) -> Carried:
    return Carried(*_find(tokens, *_arrays()))


def auto_labels(texts: Sequence[str]) -> list[AutoLabel | None]:
    """A post gets a label when it has words, and carriers that are all on one side."""
    return [
        AutoLabel("positive" if vote > 0 else "negative", abs(vote)) if vote else None
        for vote in find_carriers(tokenize(texts)).votes.tolist()
    ]


@cache
def _arrays() -> tuple[Keys, NDArray[np.int8], Floats]:
    tokens, sides, weights = zip(*carriers(), strict=True)
    return table_of(tokens), np.array(sides, np.int8), np.array(weights, np.float32)


@kernel
def _find(
    tokens: Tokens, table: Keys, sides: NDArray[np.int8], weights: Floats
) -> tuple[Floats, Flags, Flags]:
    votes = np.zeros(len(tokens.offsets) - 1, np.float32)
    has_carrier, is_carrier = np.zeros(len(votes), np.bool_), np.zeros(len(tokens.keys), np.bool_)
    for text in range(len(votes)):
        side, weight, mixed, has_words = 0, 0.0, False, False
        for token in range(tokens.offsets[text], tokens.offsets[text + 1]):
            has_words = has_words or tokens.kinds[token] <= RUN
            row = find(table, tokens.keys[token]) if tokens.kinds[token] == PICTURE else -1
            if row >= 0:
                has_carrier[text] = is_carrier[token] = True
                mixed = mixed or side == -sides[row]
                side, weight = sides[row], max(weight, weights[row])
        if has_words and not mixed:
            votes[text] = side * weight
    return votes, has_carrier, is_carrier
