"""The forms in which members are served. The recipes of `moodwire.trainer` write their arrays."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Protocol

from moodwire.models.errors import MoodwireError
from moodwire.models.kernels import Arrays, Floats
from moodwire.models.vocabulary import Encoded, Vocabulary


class Member(Protocol):
    def probs(self, batch: Encoded) -> Floats:
        """The probability of each class, one row a text."""


# Imported when a bundle needs them, so that the starter is served without torch.
FORMS = {
    "tfidf": "tfidf:Tfidf",
    "word2vec": "word2vec:Word2vec",
    "lstm": "lstm:Lstm",
    "cnn": "cnn:Cnn",
    "ngram-layers": "ngram_layers:NgramLayers",
    "ngram-trees": "ngram_trees:NgramTrees",
    "deep": "deep:Deep",
}


def load_member(form: str, arrays: Arrays, vocabulary: Vocabulary) -> Member:
    if form not in FORMS:
        raise MoodwireError(f"The bundle has a member of the form {form}. Upgrade Moodwire.")
    try:
        build: Callable[[Arrays, Vocabulary], Member] = resolve_name(f"{__name__}.{FORMS[form]}")
    except ModuleNotFoundError as error:
        raise MoodwireError(
            f"The bundle has a member that needs {error.name}: install Moodwire with its `train` "
            "extra."
        ) from error
    return build(arrays, vocabulary)
