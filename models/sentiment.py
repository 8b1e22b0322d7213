"""What a bundle says about a text."""

from typing import Literal

import msgspec

Class = Literal["negative", "neutral", "positive"]
Label = Literal["negative", "neutral", "positive", "unknown"]
Polarity = Literal["negative", "positive"]

CLASSES: tuple[Class, Class, Class] = ("negative", "neutral", "positive")
NEGATIVE, NEUTRAL, POSITIVE = range(3)


class Probs(msgspec.Struct, frozen=True, gc=False):
    negative: float
    neutral: float
    positive: float


class Sentiment(msgspec.Struct, frozen=True, gc=False):
    """`score`, `grade` and `probs` are None when the label is `unknown`."""

    label: Label
    score: float | None
    grade: int | None
    probs: Probs | None
    auto_label: Polarity | None
