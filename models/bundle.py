"""A bundle: one immutable version of the ensemble. Text in, sentiment out."""

from collections.abc import Sequence
from copy import copy
from typing import Any

import msgspec
import numpy as np

from moodwire.models import archive
from moodwire.models.carriers import find_carriers
from moodwire.models.kernels import Arrays, Flags, Floats
from moodwire.models.manifest import Manifest
from moodwire.models.members import load_member
from moodwire.models.sentiment import CLASSES, NEGATIVE, POSITIVE, Probs, Sentiment
from moodwire.models.tokens import WORD, tokenize
from moodwire.models.vocabulary import Encoded, Vocabulary

_CHUNK = 1024
_EXPLAINED_TOKENS = 200
_LABELS = np.array(CLASSES, object)
_POLARITIES = np.array([None, "positive", "negative"], object)
_UNKNOWN = Sentiment("unknown", None, None, None, None)


class Explanation(msgspec.Struct, frozen=True):
    """Each member's vote, and how far the score falls without each word, largest move first."""

    members: dict[str, Probs]
    words: list[tuple[str, float]]


class Drift(msgspec.Struct, frozen=True):
    """`agreed` counts the auto-labelled posts whose side the bundle finds with carriers hidden."""

    words: int
    unknown_words: int
    auto_labelled: int
    agreed: int


class Bundle:
    """`parts` holds the arrays of the vocabulary and of each member, by name."""

    def __init__(self, manifest: Manifest, parts: dict[str, Arrays]) -> None:
        self.manifest = manifest
        self.parts = parts
        self.vocabulary = Vocabulary(parts["vocabulary"])
        self._members = {
            name: load_member(manifest.forms.get(name, name), parts[name], self.vocabulary)
            for name in manifest.vote.weights
        }

    @classmethod
    def from_bytes(cls, data: bytes) -> "Bundle":
        return cls(*archive.unpack(data))

    def to_bytes(self) -> bytes:
        return archive.pack(self.manifest, self.parts)

    def changed(self, **manifest: Any) -> "Bundle":
        """The same members, with other values in some fields of the manifest."""
        changed = copy(self)
        changed.manifest = msgspec.structs.replace(self.manifest, **manifest)
        return changed

    @property
    def version(self) -> str:
        return self.manifest.version

    def score(self, texts: Sequence[str]) -> list[Sentiment]:
        """One result a text. A text's result does not depend on the others."""
        return [result for chunk in _chunks(texts) for result in self._score(texts[chunk])]

    def probs(self, texts: Sequence[str], hide_carriers: Flags | bool = False) -> Floats:
        """The vote on each text, readable or not, in the order of `CLASSES`."""
        return self.manifest.vote.combine(self.member_probs(texts, hide_carriers))

    def member_probs(
        self, texts: Sequence[str], hide_carriers: Flags | bool = False
    ) -> dict[str, Floats]:
        hidden = np.broadcast_to(hide_carriers, len(texts))
        votes = [self._votes(self.vocabulary.read(texts[c], hidden[c])) for c in _chunks(texts)]
        return {name: np.concatenate([vote[name] for vote in votes]) for name in self._members}

    def explain(self, text: str) -> Explanation:
        """Scores the text again without each of its first 200 distinct tokens."""
        tokens = tokenize([text])
        firsts = np.sort(np.unique(tokens.keys, return_index=True)[1])[:_EXPLAINED_TOKENS]
        versions = [np.arange(len(tokens.keys))]
        versions += [np.flatnonzero(tokens.keys != key) for key in tokens.keys[firsts]]
        offsets = np.cumsum([0, *map(len, versions)])
        batch = self.vocabulary.encode(tokens.take(np.concatenate(versions), offsets))
        scores = _scores(self.manifest.vote.combine(self._votes(batch)))
        strings, moves = tokens.strings(), _rounded(scores[0] - scores[1:])
        words = [(strings[first], move) for first, move in zip(firsts, moves, strict=True)]
        return Explanation(
            {name: Probs(*_rounded(vote[0])) for name, vote in self.member_probs([text]).items()},
            sorted(words, key=lambda word: -abs(word[1])),
        )

    def drift(self, texts: Sequence[str]) -> Drift:
        tokens = tokenize(texts)
        carried = find_carriers(tokens)
        scores = _scores(self.probs(texts, hide_carriers=True))
        # Each word as a text of its own, which is familiar as a whole or not at all.
        words = np.flatnonzero(tokens.kinds == WORD)
        alone = self.vocabulary.encode(tokens.take(words, np.arange(len(words) + 1)))
        return Drift(
            words=len(words),
            unknown_words=int(np.sum(alone.familiar == 0)),
            auto_labelled=int(np.count_nonzero(carried.votes)),
            agreed=int(np.sum(carried.votes * scores > 0)),
        )

    def _votes(self, batch: Encoded) -> dict[str, Floats]:
        return {name: member.probs(batch) for name, member in self._members.items()}

    def _score(self, texts: Sequence[str]) -> list[Sentiment]:
        batch = self.vocabulary.read(texts)
        carried = find_carriers(batch.tokens)
        readable = carried.texts | batch.readable()
        unknown = np.flatnonzero(~readable).tolist()
        votes = self._votes(batch.with_ids_of(readable) if unknown else batch)
        probs = self.manifest.vote.combine(votes)
        scores, classes = _scores(probs), probs.argmax(axis=1)
        low, high = self.manifest.strong
        grades = (classes - 1) * (1 + ((scores <= low) | (scores >= high)))
        results = list(
            map(
                Sentiment,
                _LABELS[classes].tolist(),
                _rounded(scores),
                grades.tolist(),
                map(Probs, *_rounded(probs.T)),
                _POLARITIES[np.sign(carried.votes).astype(np.intp)].tolist(),
            )
        )
        for text in unknown:
            results[text] = _UNKNOWN
        return results


def _chunks(texts: Sequence[str]) -> list[slice]:
    """Small enough for their arrays to stay in the processor's cache; at least one."""
    if isinstance(texts, str):
        raise TypeError("Give a list of texts, not one string.")
    return [slice(start, start + _CHUNK) for start in range(0, max(len(texts), 1), _CHUNK)]


def _scores(probs: Floats) -> Floats:
    return probs[:, POSITIVE] - probs[:, NEGATIVE]


def _rounded(values: Floats) -> Any:
    return values.astype(np.float64).round(4).tolist()
