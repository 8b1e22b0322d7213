"""Keeps the starter from taking a language that it was not taught for one that it was."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from moodwire.models.kernels import Flags
from moodwire.models.tokens import tokenize
from moodwire.models.vocabulary import Vocabulary
from moodwire.trainer.starter.data import read_posts
from moodwire.trainer.starter.pools import LANGUAGES, STREAMS
from moodwire.trainer.starter.syllabus import opinion_words

# The share of `unknown` by language is measured on this one.
_HELD_OUT = "v1-sample-2019"
# No language; Mastodon's code for Indonesian; and two that Twitter gives to short English posts.
_UNSURE = (None, "und", "id", "ht", "et")
_TIMES_COMMONER = 3


def familiar_words(vocabulary: Vocabulary, data: Path) -> Flags:
    """The familiar words, less those much commoner in an untaught language than in any taught one.

    Stray posts bring words such as "het" and "ako" into the lessons, too few to learn from.
    """
    by_language = defaultdict(list)
    for post in read_posts(data, [name for name in STREAMS if name != _HELD_OUT]):
        if post.lang not in _UNSURE:
            by_language[post.lang].append(post.text)
    # By Zipf's law, so that a word that is common in the lessons is safe from a small sample.
    taught, untaught = 0.2 / np.arange(1, len(vocabulary) + 1), np.zeros(len(vocabulary))
    for lang, texts in by_language.items():
        ids = vocabulary.encode(tokenize(list(set(texts)))).ids
        # Discounted, so that a language with few posts does not make too much of each word.
        shares = (np.bincount(ids, minlength=len(vocabulary)) - 0.8) / (len(ids) + 2_000)
        highest = taught if lang == "en" or lang in LANGUAGES else untaught
        np.maximum(highest, shares, out=highest)
    opinions = vocabulary.encode(opinion_words(data).tokens()).ids
    untaught[opinions] = 0
    return vocabulary.familiar & (untaught <= _TIMES_COMMONER * taught)
