"""Which words a new bundle knows, and the vectors that they start from."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from gensim.models import Word2Vec
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge

from moodwire.models.kernels import Flags, Floats
from moodwire.models.tokens import RUN, TAG, Tokens
from moodwire.models.vocabulary import LONGEST_GRAM, STAND_INS, Encoded, Vocabulary

MOST_WORDS = 240_000
LONGEST_WORD = 24
_WORD2VEC_SIZE = 96
_ENCODER_SIZE = 128


@dataclass(frozen=True)
class Encoder:
    """A pre-trained source of word vectors, and words worth knowing though no lesson has them."""

    describe: Callable[[Sequence[str]], Floats]
    words: Sequence[str]


def count_words(tokens: Tokens) -> Counter[str]:
    """How often each token occurs, and each n-gram of the scripts without spaces."""
    counted = np.flatnonzero((tokens.kinds != RUN) & (tokens.kinds != TAG))
    _, firsts, counts = np.unique(tokens.keys[counted], return_index=True, return_counts=True)
    distinct = tokens.take(counted[firsts], np.zeros(1, np.int32)).strings()
    words = Counter(dict(zip(distinct, counts.tolist(), strict=True)))
    runs = tokens.take(np.flatnonzero(tokens.kinds == RUN), np.zeros(1, np.int32)).strings()
    for size in range(1, LONGEST_GRAM + 1):
        grams = Counter(run[at : at + size] for run in runs for at in range(len(run) - size + 1))
        # Most longer n-grams straddle two words, so they need more evidence.
        words.update({gram: count // size for gram, count in grams.items()})
    return words


def choose_words(
    counts: Counter[str], least: int, start: Vocabulary | None, extra: Sequence[str] = ()
) -> tuple[list[str], Flags]:
    """The words in order, and which are familiar.

    A start's words keep their order, and new ones follow. When there are too many, the last of
    the old words that the lessons do not use make room.
    """
    met = [w for w, count in counts.most_common() if count >= least and len(w) <= LONGEST_WORD]
    old = dict(zip(start.words(), start.familiar.tolist(), strict=True)) if start else {}
    words = dict.fromkeys(STAND_INS, False) | old | dict.fromkeys(met, True)
    for word in reversed(list(old)[len(STAND_INS) :]):
        if len(words) > MOST_WORDS and word not in counts:
            del words[word]
    words |= {word: word in counts for word in extra if word not in words}
    return list(words)[:MOST_WORDS], np.array(list(words.values())[:MOST_WORDS])


def word2vec(batch: Encoded, words: int, least: int, seed: int) -> Floats:
    """Skip-gram vectors of unit length, with zeros for words too rare to have one."""
    names = np.array([str(word) for word in range(words)], object)
    sentences = [names[batch.ids[a:b]].tolist() for a, b in pairwise(batch.offsets.tolist())]
    model = Word2Vec(
        vector_size=_WORD2VEC_SIZE,
        sg=1,
        window=4,
        sample=1e-4,
        min_count=least,
        workers=1,
        seed=seed,
    )
    model.build_vocab(sentences)
    vectors = np.zeros((words, _WORD2VEC_SIZE), np.float32)
    if len(model.wv):
        model.train(sentences, total_examples=len(sentences), epochs=3)
        vectors[[int(name) for name in model.wv.index_to_key]] = model.wv.get_normed_vectors()
    return vectors


def first_features(learnt: Floats, words: Sequence[str], encoder: Encoder | None) -> Floats:
    """What a new bundle's vectors are made from: word2vec's, and the encoder's if any."""
    features = np.where(learnt.any(axis=1, keepdims=True), learnt - learnt.mean(axis=0), 0)
    if encoder:
        described = PCA(_ENCODER_SIZE).fit_transform(encoder.describe(words))
        # Halfway to whitened: the leading directions stay ahead without drowning the rest.
        described /= np.sqrt(described.std(axis=0))
        features = np.hstack([features, described / np.linalg.norm(described, axis=1).mean()])
    return features.astype(np.float32)


def carried_over(learnt: Floats, words: Sequence[str], start: Vocabulary) -> Floats:
    """The start's vectors, and for new words their word2vec vectors mapped into the same space."""
    positions = {word: position for position, word in enumerate(start.words())}
    rows = np.array([positions.get(word, -1) for word in words])
    vectors = np.where((rows >= 0)[:, None], start.vectors()[rows], 0).astype(np.float32)
    shared, new = learnt.any(axis=1) & (rows >= 0), learnt.any(axis=1) & (rows < 0)
    if shared.any() and new.any():
        vectors[new] = Ridge().fit(learnt[shared], vectors[shared]).predict(learnt[new])
    return vectors
