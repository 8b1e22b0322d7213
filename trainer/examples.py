"""A labelled post as the trainer sees it, and the split that keeps some away from training."""

from collections.abc import Iterable, Sequence
from typing import Literal

import msgspec

from moodwire.models.sentiment import Class
from moodwire.models.tokens import fingerprints

Use = Literal["train", "vote", "gate"]


class Example(msgspec.Struct, frozen=True, gc=False):
    """`new` says that no refit has seen it yet."""

    text: str
    label: Class
    human: bool = False
    new: bool = True


def uses(texts: Sequence[str]) -> list[Use]:
    """A tenth of texts are for the gate, a twentieth to weigh the vote, and the rest to train.

    It follows from the normalized text alone, so a text and its near copies never change sides.
    """
    shares: list[Use] = ["gate", "gate", "vote"]
    shares += ["train"] * 17
    return [shares[key % len(shares)] for key in text_keys(texts)]


def text_keys(texts: Sequence[str]) -> list[int]:
    """Fingerprints, cut to fit SQLite's signed integers."""
    cut: list[int] = (fingerprints(texts) >> 1).tolist()
    return cut


def distinct(texts: Iterable[str]) -> list[str]:
    """The first text with each fingerprint."""
    listed = list(texts)
    first: dict[int, str] = {}
    for key, text in zip(text_keys(listed), listed, strict=True):
        first.setdefault(key, text)
    return list(first.values())


def hold_out(examples: Sequence[Example]) -> tuple[list[Example], list[Example]]:
    """Those that may be learned, and those that are kept for the gate."""
    used = list(zip(examples, uses([example.text for example in examples]), strict=True))
    return [e for e, use in used if use != "gate"], [e for e, use in used if use == "gate"]


def hold_out_texts(texts: Sequence[str]) -> tuple[list[str], list[str]]:
    learned, held = hold_out([Example(text, "neutral") for text in texts])
    return [example.text for example in learned], [example.text for example in held]
