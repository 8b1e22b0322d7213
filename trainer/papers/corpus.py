"""Statistics of method B's training posts, after its normalization."""

import msgspec
import numpy as np

from moodwire.models.kernels import Flags
from moodwire.models.ngrams import ngram_keys
from moodwire.models.sentiment import POSITIVE
from moodwire.models.tokens import Tokens, tokens_of_words
from moodwire.trainer.lessons import Lessons

TOP = 20
ZIPF_RANKS = 100
_PLACEHOLDERS = {
    "Mentions": ["USER_MENTION"],
    "Emoticons": ["EMO_POS", "EMO_NEG"],
    "Links": ["URL"],
}
_PLOTTED = 300


class Tally(msgspec.Struct, frozen=True):
    total: int
    distinct: int
    most_in_a_post: int


class Statistics(msgspec.Struct, frozen=True):
    """`zipf` samples (rank, count). The line is fitted to their logarithms, on the first ranks."""

    posts: int
    positive: int
    tallies: dict[str, Tally]
    unigrams: list[tuple[str, int]]
    bigrams: list[tuple[str, int]]
    zipf: list[tuple[int, int]]
    slope: float
    intercept: float


def describe(lessons: Lessons, tokens: Tokens) -> Statistics:
    words, pairs = ngram_keys(tokens, 2).T
    owners = np.repeat(np.arange(len(lessons)), np.diff(tokens.offsets))

    def tally(counted: Flags, size: int = 1) -> Tally:
        distinct = len(np.unique((words if size == 1 else pairs)[counted]))
        return Tally(int(counted.sum()), distinct, int(np.bincount(owners[counted]).max(initial=0)))

    tallies = {
        name: tally(np.isin(words, tokens_of_words([spellings]).keys))
        for name, spellings in _PLACEHOLDERS.items()
    }
    tallies |= {"Unigrams": tally(words != 0), "Bigrams": tally(pairs != 0, 2)}
    counts = np.sort(np.unique(words, return_counts=True)[1])[::-1]
    first = counts[:ZIPF_RANKS]
    slope, intercept = np.polyfit(np.log(np.arange(len(first)) + 1), np.log(first), 1).tolist()
    ranks = np.unique(np.geomspace(1, len(counts), _PLOTTED).astype(int))
    return Statistics(
        len(lessons),
        int(lessons.targets[:, POSITIVE].sum()),
        tallies,
        _top(tokens, 1),
        _top(tokens, 2),
        list(zip(ranks.tolist(), counts[ranks - 1].tolist(), strict=True)),
        slope,
        intercept,
    )


def _top(tokens: Tokens, size: int) -> list[tuple[str, int]]:
    keys, firsts, counts = np.unique(
        ngram_keys(tokens, size)[:, -1], return_index=True, return_counts=True
    )
    top = np.flatnonzero(keys)[np.argsort(-counts[keys != 0], kind="stable")[:TOP]]
    places = (firsts[top, None] + np.arange(size)).ravel()
    grams = tokens.take(places, size * np.arange(len(top) + 1)).joined()
    return list(zip(grams, counts[top].tolist(), strict=True))
