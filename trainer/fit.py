"""Lessons in, bundle out: the one way that a bundle is trained."""

import secrets
from dataclasses import dataclass
from datetime import UTC, datetime

import msgspec
import numpy as np

from moodwire.models.bundle import Bundle
from moodwire.models.errors import MoodwireError
from moodwire.models.manifest import Manifest, Vote
from moodwire.models.members import MEMBERS
from moodwire.models.vocabulary import Vocabulary
from moodwire.trainer.lessons import Lessons
from moodwire.trainer.recipes import linear, words
from moodwire.trainer.recipes.networks import NETWORKS, Course, Networks
from moodwire.trainer.recipes.vote import fit_vote


@dataclass(frozen=True)
class Pace:
    """Passes over the lessons, learning rates, and how often a new word must occur."""

    epochs: int
    layers: float
    words: float
    tfidf: float
    least_count: int
    least_seen: int = 20_000
    """Small files get more passes, until about this many lessons have been seen."""


FROM_NOTHING = Pace(epochs=1, layers=3e-3, words=0.1, tfidf=0.25, least_count=3, least_seen=100_000)
FINE_TUNING = Pace(epochs=1, layers=3e-4, words=0.05, tfidf=0.2, least_count=5)
_STRONG = (-0.85, 0.85)
_MOST_EPOCHS = 12


def fit(
    lessons: Lessons,
    start: Bundle | None,
    *,
    held_out: Lessons | None = None,
    anchor: Bundle | None = None,
    pace: Pace | None = None,
    warm_up: Lessons | None = None,
    encoder: words.Encoder | None = None,
    seed: int = 0,
) -> Bundle:
    """Train all four members, from `start` or from nothing.

    The vote is fitted on `held_out`, and stays as it was without it. The networks go once through
    `warm_up` first. An `encoder` adds to the word vectors of a bundle trained from nothing.
    With an `anchor`, each member learns only how the lessons differ from that bundle's vote.
    """
    pace = pace or (FINE_TUNING if start else FROM_NOTHING)
    tokens = lessons.tokens()
    if not len(tokens.keys) or not lessons.weights.any():
        raise MoodwireError("There is nothing to learn from: no post has both words and a label.")
    everything = Lessons.join([warm_up, lessons]).tokens() if warm_up else tokens

    old = start.vocabulary if start else None
    known, familiar = words.choose_words(
        words.count_words(everything), pace.least_count, old, encoder.words if encoder else ()
    )
    lookup = Vocabulary.of(known, familiar, np.zeros((len(known), 1), np.float32))
    learnt = words.word2vec(lookup.encode(everything), len(known), pace.least_count, seed)
    del everything  # Each of these holds a hundred megabytes or so.
    if old:
        features = words.carried_over(learnt, known, old)
    else:
        features = words.first_features(learnt, known, encoder)

    networks = Networks(features, start.parts if start else None, seed)
    del learnt, features
    if warm_up:
        first = lookup.encode(warm_up.tokens())
        networks.train(Course(first, warm_up.targets, warm_up.weights, 1, pace.layers), pace.words)
    batch = lookup.encode(tokens)
    epochs = max(pace.epochs, min(pace.least_seen // len(lessons), _MOST_EPOCHS))
    targets = (
        lessons.by_member(anchor, tokens) if anchor else dict.fromkeys(MEMBERS, lessons.targets)
    )
    stacked = np.stack([targets[name] for name in NETWORKS])
    networks.train(Course(batch, stacked, lessons.weights, epochs, pace.layers), pace.words)
    vocabulary = Vocabulary.of(known, familiar, networks.vectors())
    parts = networks.arrays()
    del networks

    means = linear.mean_vectors(batch, vocabulary.vectors())
    maxent = linear.fit_word2vec(means, targets["word2vec"], lessons.weights, seed)
    before = start.parts["tfidf"] if start else None
    tfidf = linear.fit_tfidf(tokens, targets["tfidf"], lessons.weights, before, pace.tfidf, seed)
    parts |= {
        "vocabulary": vocabulary.arrays,
        "word2vec": linear.word2vec_arrays(maxent),
        "tfidf": linear.tfidf_arrays(*tfidf),
    }

    now = datetime.now(UTC)
    manifest = Manifest(
        version=f"{now:%Y%m%d}-{secrets.token_hex(3)}",
        created=now,
        parent=start.version if start else None,
        posts=len(lessons),
        words=len(known),
        vote=start.manifest.vote if start else Vote(dict.fromkeys(MEMBERS, 2.0)),
        strong=start.manifest.strong if start else _STRONG,
    )
    bundle = Bundle(manifest, parts)
    if not held_out:
        return bundle
    votes = bundle.votes(vocabulary.encode(held_out.tokens()))
    vote = fit_vote(votes, held_out.targets, held_out.weights, manifest.vote)
    return Bundle(msgspec.structs.replace(manifest, vote=vote), parts)
