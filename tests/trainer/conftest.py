import random

import pytest

from moodwire.models import load
from moodwire.trainer.examples import Example

WHO = [
    "my sister",
    "the coach",
    "our neighbour",
    "the driver",
    "a friend",
    "the teacher",
    "we",
    "they",
]
DID = ["said", "thinks", "wrote that", "told me", "heard", "found"]
WHAT = [
    "the bus",
    "lunch",
    "the film",
    "this song",
    "the hotel",
    "the match",
    "the office",
    "the shop",
]
WHEN = [
    "today",
    "on monday",
    "this morning",
    "last night",
    "in town",
    "at noon",
    "in june",
    "on friday",
]
MOODS = {
    "positive": ["great", "lovely", "wonderful", "amazing", "brilliant", "so good"],
    "negative": ["awful", "terrible", "horrible", "sad", "disgusting", "so bad"],
    "neutral": ["there", "open", "listed", "nearby", "on the schedule", "on the left"],
}
CARRIERS = {"positive": " :)", "negative": " :(", "neutral": ""}


class Writer:
    """Invented posts, no two alike."""

    def __init__(self):
        self._random, self._written = random.Random(0), set()

    def text(self, words):
        pick = self._random.choice
        while (
            text := f"{pick(WHO)} {pick(DID)} {pick(WHAT)} was {pick(words)} {pick(WHEN)}"
        ) in self._written:
            pass
        self._written.add(text)
        return text

    def texts(self, mood, count):
        return [self.text(MOODS[mood]) for _ in range(count)]

    def posts(self, label, count, words=None):
        """With the label's carrier, and words of its mood unless others are given."""
        words = MOODS[words] if isinstance(words, str) else words or MOODS[label]
        return [Example(self.text(words) + CARRIERS[label], label) for _ in range(count)]

    def honest(self, each):
        return self.posts("positive", each) + self.posts("negative", each)

    def slang(self, each=400):
        return self.posts("positive", each, ["zorbly"]) + self.posts("negative", each, ["grexish"])


@pytest.fixture
def write():
    return Writer()


@pytest.fixture(scope="session")
def starter():
    return load()


@pytest.fixture(scope="session", autouse=True)
def _one_torch_thread():
    import torch

    torch.set_num_threads(1)
