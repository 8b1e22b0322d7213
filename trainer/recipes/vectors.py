"""Word vectors to start from: a GloVe or word2vec file, or else word2vec trained on the lessons."""

from itertools import pairwise
from pathlib import Path

import numpy as np
from gensim.models import KeyedVectors, Word2Vec
from xopen import xopen

from moodwire.models.errors import MoodwireError
from moodwire.models.hashing import positions
from moodwire.models.kernels import Floats, Keys
from moodwire.models.normalization import Normalization
from moodwire.models.tokens import Tokens, tokens_of_words
from moodwire.trainer.recipes.recipe import Material

DIMENSIONS = 200


def word_vectors(
    material: Material, normalization: Normalization, keys: Keys, file: Path | None
) -> Floats:
    """One row for each of the sorted keys, with zeros for a word that has no vector."""
    if file:
        known, table = _by_key(_read(file))
    else:
        if normalization not in material.word2vec:
            learnt = train_word2vec(material.tokens(normalization), material.seed)
            material.word2vec[normalization] = _by_key(learnt)
        known, table = material.word2vec[normalization]
    rows = positions(keys, known)
    if not (rows >= 0).any():
        raise MoodwireError(f"{file or 'word2vec'} has a vector for none of the posts' words.")
    vectors = np.zeros((len(keys), table.shape[1]), np.float32)
    vectors[rows[rows >= 0]] = table[rows >= 0]
    return vectors


def train_word2vec(tokens: Tokens, seed: int) -> KeyedVectors:
    """Skip-gram. A large corpus leaves its rare words out, and a small one gets more passes."""
    words = tokens.strings()
    sentences = [words[a:b] for a, b in pairwise(tokens.offsets.tolist())]
    small = len(words) < 1_000_000
    return Word2Vec(
        sentences,
        vector_size=DIMENSIONS,
        sg=1,
        sample=1e-3 if small else 1e-4,
        min_count=1 if small else 3,
        epochs=10 if small else 5,
        workers=1,
        seed=seed,
    ).wv


def _by_key(vectors: KeyedVectors) -> tuple[Keys, Floats]:
    return tokens_of_words([vectors.index_to_key]).keys, vectors.vectors


def _read(file: Path) -> KeyedVectors:
    """word2vec's files begin with their two sizes, and GloVe's do not. A binary one is *.bin."""
    try:
        with xopen(file, "rb") as opened:
            sizes = opened.readline(100).split()
        sized = len(sizes) == 2 and all(size.isdigit() for size in sizes)
        return KeyedVectors.load_word2vec_format(
            str(file), binary=".bin" in file.suffixes, no_header=not sized, unicode_errors="replace"
        )
    except (ValueError, EOFError, TypeError, NotImplementedError) as error:
        raise MoodwireError(
            f"{file} is not a GloVe or word2vec file, or is binary and not named *.bin: {error}"
        ) from error
