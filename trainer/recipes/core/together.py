"""Training the core members, from a bundle that has them or from nothing."""

import msgspec
import numpy as np

from moodwire.models.bundle import Bundle
from moodwire.models.kernels import Arrays
from moodwire.models.tokens import Tokens
from moodwire.models.vocabulary import Vocabulary
from moodwire.trainer.lessons import Lessons
from moodwire.trainer.recipes.core import linear, words
from moodwire.trainer.recipes.core.networks import NETWORKS, Course, Networks
from moodwire.trainer.recipes.recipe import Amount, Count

CORE = ("tfidf", "word2vec", "lstm", "cnn")
_MOST_EPOCHS = 12


class Pace(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Passes over the lessons, learning rates, and how often a new word must occur."""

    epochs: Count
    layers: Amount
    words: Amount
    tfidf: Amount
    least_count: Count
    least_seen: int = 20_000
    """Small files get more passes, until about this many lessons have been seen."""


FROM_NOTHING = Pace(epochs=1, layers=3e-3, words=0.1, tfidf=0.25, least_count=3, least_seen=100_000)
FINE_TUNING = Pace(epochs=1, layers=3e-4, words=0.05, tfidf=0.2, least_count=5)


def fit_core(
    lessons: Lessons,
    tokens: Tokens,
    start: Bundle | None,
    pace: Pace,
    *,
    anchor: Bundle | None,
    warm_up: Lessons | None,
    encoder: words.Encoder | None,
    seed: int,
) -> tuple[Vocabulary, dict[str, Arrays]]:
    """`tokens` are those of the lessons."""
    everything = Lessons.join([warm_up, lessons]).tokens() if warm_up else tokens
    old = start.vocabulary if start else None
    known, familiar = words.choose_words(
        words.count_words(everything), pace.least_count, old, encoder.words if encoder else ()
    )
    lookup = Vocabulary.without_vectors(known, familiar)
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
    targets = dict.fromkeys(CORE, lessons.targets) | (lessons.by_member(anchor) if anchor else {})
    stacked = np.stack([targets[name] for name in NETWORKS])
    networks.train(Course(batch, stacked, lessons.weights, epochs, pace.layers), pace.words)
    vocabulary = Vocabulary.of(known, familiar, networks.vectors())
    parts = networks.arrays()
    del networks

    means = linear.mean_vectors(batch, vocabulary.vectors())
    maxent = linear.fit_word2vec(means, targets["word2vec"], lessons.weights, seed)
    before = start.parts["tfidf"] if start else None
    tfidf = linear.fit_tfidf(tokens, targets["tfidf"], lessons.weights, before, pace.tfidf, seed)
    parts |= {"word2vec": linear.word2vec_arrays(maxent), "tfidf": linear.tfidf_arrays(*tfidf)}
    return vocabulary, parts
