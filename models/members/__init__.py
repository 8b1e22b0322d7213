"""The models of the ensemble, as they are served. Each has a recipe in `moodwire.trainer`."""

from collections.abc import Callable
from typing import Protocol

from moodwire.models.kernels import Arrays, Floats
from moodwire.models.members.cnn import Cnn
from moodwire.models.members.lstm import Lstm
from moodwire.models.members.tfidf import Tfidf
from moodwire.models.members.word2vec import Word2vec
from moodwire.models.vocabulary import Batch, Vocabulary


class Member(Protocol):
    def probs(self, batch: Batch) -> Floats:
        """The probability of each class, one row a text."""


MEMBERS: dict[str, Callable[[Arrays, Vocabulary], Member]] = {
    "tfidf": Tfidf,
    "word2vec": Word2vec,
    "lstm": Lstm,
    "cnn": Cnn,
}
