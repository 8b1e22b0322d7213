"""What every recipe is given, and what it gives back."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from moodwire.models.bundle import Bundle
from moodwire.models.errors import MoodwireError
from moodwire.models.kernels import Arrays, Flags, Floats, Keys
from moodwire.models.normalization import Normalization, normalize
from moodwire.models.tokens import Tokens
from moodwire.models.vocabulary import STAND_INS, Vocabulary
from moodwire.trainer.lessons import Lessons

Count = Annotated[int, msgspec.Meta(gt=0)]
Amount = Annotated[float, msgspec.Meta(gt=0)]
Share = Annotated[float, msgspec.Meta(ge=0, lt=1)]


class Fitted(NamedTuple):
    """A trained member: its form, a key of `moodwire.models.members.FORMS`, and its arrays."""

    form: str
    arrays: Arrays


@dataclass
class Material:
    """The lessons, and what the members of one ensemble work out from them only once."""

    lessons: Lessons
    seed: int = 0
    fitted: dict[str, Fitted] = field(default_factory=dict)
    """The members that are trained already, by name."""
    word2vec: dict[Normalization, tuple[Keys, Floats]] = field(default_factory=dict)
    _tokens: dict[Normalization, Tokens] = field(default_factory=dict)

    @cached_property
    def labels(self) -> NDArray[np.intp]:
        """Each lesson's likeliest class, for libraries that take no probabilities."""
        labels: NDArray[np.intp] = self.lessons.targets.argmax(axis=1)
        if len(np.unique(labels)) < 2:
            raise MoodwireError("There is nothing to learn from: the posts are all of one class.")
        return labels

    @property
    def weights(self) -> Floats:
        weights: Floats = self.lessons.weights / self.lessons.weights.mean()
        return weights

    def tokens(self, normalization: Normalization) -> Tokens:
        if normalization not in self._tokens:
            batch = no_words().read(self.lessons.texts, self.lessons.hidden)
            self._tokens[normalization] = normalize(batch, normalization)
        if not len(self._tokens[normalization].keys):
            raise MoodwireError(
                f"There is nothing to learn from: the {normalization} normalization finds no words."
            )
        return self._tokens[normalization]

    def at_most(self, posts: int | None) -> "Material":
        """A draw of the lessons. Word vectors need no labels, and so stay as they are."""
        if posts is None or posts >= len(self.lessons):
            return self
        rows = np.random.default_rng(self.seed).permutation(len(self.lessons))[:posts]
        return Material(self.lessons.take(rows), self.seed, self.fitted, dict(self.word2vec))


class Recipe(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Its fields are the settings that an ensemble file may give."""

    normalization: Normalization = "moodwire"

    def needs(self) -> list[str]:
        """The members that must be trained before this one."""
        return []

    def fit(self, material: Material) -> Fitted:
        raise NotImplementedError


def members_of(bundle: Bundle) -> dict[str, Fitted]:
    forms, names = bundle.manifest.forms, bundle.manifest.vote.weights
    return {name: Fitted(forms.get(name, name), bundle.parts[name]) for name in names}


def no_words() -> Vocabulary:
    """For members that keep words of their own, and need only tokens."""
    familiar: Flags = np.zeros(len(STAND_INS), np.bool_)
    return Vocabulary.without_vectors(STAND_INS, familiar)
