"""Everything that the starter learns from, as lessons."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import regex

from moodwire.models.carriers import auto_labels, carriers
from moodwire.models.sentiment import NEUTRAL
from moodwire.models.tokens import WORD, fingerprints, tokenize
from moodwire.trainer.lessons import Lessons, certain
from moodwire.trainer.recipes.core.words import LONGEST_WORD
from moodwire.trainer.starter.data import (
    TRAIN_SPLITS,
    VALIDATION_SPLITS,
    read_posts,
    read_split,
    reserved,
    unseen,
)

LESSONS_A_CARRIER = 80
# How many times a carrier multiplies the odds of its own side.
CARRIER_ODDS = 20
ENCODER_WORDS = 60_000
_LATIN_OR_ARABIC = regex.compile(r"[\p{Latin}\p{Arabic}]{3,}")


def labelled(data: Path, splits: tuple[str, ...]) -> Lessons:
    rows = [row for split in splits for row in read_split(data, split)]
    return Lessons.of([row.text for row in rows], certain([row.label for row in rows]))


def without_reserved(lessons: Lessons, data: Path) -> Lessons:
    """The lessons whose words are not those of a validation or test post."""
    taken = np.array(list(reserved(data)), np.uint64)
    return lessons.take(np.flatnonzero(~np.isin(fingerprints(lessons.texts), taken)))


def warm_up(data: Path) -> Lessons:
    """Posts labelled by their emoticons and emoji: many, noisy, and without a neutral class."""
    recent = unseen([post.text for post in read_posts(data, ["text-emoji-2023"])], set())
    found = [(text, auto) for text, auto in zip(recent, auto_labels(recent), strict=True) if auto]
    texts, labels = [text for text, _ in found], [auto.label for _, auto in found]
    both = Lessons.join(
        [
            labelled(data, ("sentiment140-part1.train", "sentiment140-part2.train")),
            Lessons.of(texts, certain(labels), hidden=True),
        ]
    )
    # Some weight on neutral keeps that output alive for the lessons that follow.
    targets = 0.8 * both.targets
    targets[:, NEUTRAL] = 0.2
    return without_reserved(Lessons(both.texts, targets, both.weights, both.hidden), data)


def held_out(data: Path) -> Lessons:
    """The validation splits, with each class given the same weight."""
    lessons = labelled(data, VALIDATION_SPLITS)
    return Lessons.of(
        lessons.texts, lessons.targets, lessons.targets @ (1 / lessons.targets.sum(0))
    )


def opinion_words(data: Path) -> Lessons:
    """Hu and Liu's lexicon, each word a text of its own."""
    parts = []
    for side in ("negative", "positive"):
        lines = (data / "lexicons" / f"{side}-words.txt").read_text("utf-8").splitlines()
        words = [line for line in lines if line and not line.startswith(";")]
        targets = 0.75 * certain([side] * len(words))
        targets[:, NEUTRAL] = 0.25
        parts.append(Lessons.of(words, targets))
    return Lessons.join(parts)


def with_carriers(taught: Lessons) -> Lessons:
    """Taught texts with a carrier added, since most carriers are rare in the labelled splits."""
    table = [carrier for carrier in carriers() if carrier.weight] * LESSONS_A_CARRIER
    plain = np.flatnonzero([label is None for label in auto_labels(taught.texts)])
    some = taught.take(np.random.default_rng(0).choice(plain, len(table)))
    odds = some.targets + 0.05
    odds[np.arange(len(table)), [NEUTRAL + carrier.side for carrier in table]] *= CARRIER_ODDS
    texts = [f"{text} {carrier.token}" for text, carrier in zip(some.texts, table, strict=True)]
    return Lessons.of(texts, odds / odds.sum(axis=1, keepdims=True))


def extra_words(data: Path, foreign: Sequence[str], pieces: list[str]) -> list[str]:
    """Words too rare to learn from the lessons, which the encoder can still give a vector."""
    pieces = [piece for piece in pieces if _LATIN_OR_ARABIC.fullmatch(piece)]
    groups = (
        [*opinion_words(data).texts, *labelled(data, TRAIN_SPLITS[-1:]).texts],
        pieces[:ENCODER_WORDS],
        foreign,
    )
    words: Counter[str] = Counter()
    for texts in groups:
        tokens = tokenize(texts)
        words.update(tokens.without(tokens.kinds != WORD).strings())
    return [word for word in words if len(word) <= LONGEST_WORD]
