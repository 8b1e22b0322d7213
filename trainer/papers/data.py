"""The posts of a reproduction: found in a folder, and split so that no text is on two sides."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from itertools import islice
from pathlib import Path

import numpy as np

from moodwire.models.carriers import auto_labels
from moodwire.models.errors import MoodwireError
from moodwire.stream.files import LabelledPost
from moodwire.stream.posts import language_code
from moodwire.trainer.examples import Example, text_keys
from moodwire.trainer.lessons import Lessons, certain
from moodwire.trainer.papers.ranking import RANKING, label_by_ranking
from moodwire.trainer.papers.settings import Datasets, Labelling

SENTIMENT140 = ("sentiment140*.train.jsonl*", "training.1600000.processed.noemoticon.csv*")
STS_TEST = ("sts.test.jsonl*", "testdata.manual.2009.06.14.csv*")
FEWEST_POSTS = 100
_CHUNK = 50_000

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sizes:
    """The most posts for each use. Fewer posts are shared out in the same proportions."""

    a_train: int
    a_validation: int
    b_train: int
    b_test: int
    raw_file: int | None


FULL = Sizes(170_000, 10_000, 720_000, 80_000, None)
QUICK = Sizes(6_000, 1_000, 9_000, 3_000, 10_000)


@dataclass(frozen=True)
class Split:
    """Only `train` and `validation` may shape a model."""

    train: Lessons
    validation: Lessons
    test: Lessons

    @cached_property
    def digest(self) -> str:
        digest = sha256()
        for part in (self.train, self.validation, self.test):
            digest.update("\0".join(part.texts).encode(errors="surrogatepass"))
            digest.update(part.targets.tobytes())
        return digest.hexdigest()


class Posts:
    """Reads each file when it is first needed. Neutral posts are left out, as in both papers."""

    def __init__(
        self, datasets: Datasets, sizes: Sizes, read: Callable[[Path], Iterator[LabelledPost]]
    ) -> None:
        datasets.check()
        self._data, self._sizes, self._read = datasets.data, sizes, read
        self.train_files = (
            [datasets.train] if datasets.train else self._find(SENTIMENT140, "--train")
        )
        self.test_files = [datasets.test] if datasets.test else self._find(STS_TEST, "--test")[:1]
        raw = self._data / "raw"
        self._raw_files = [] if datasets.train else sorted(raw.glob("*.json*"))

    def labellings(self) -> list[Labelling]:
        """Those that the folder allows, the default first."""
        if not self._raw_files:
            return ["given"]
        return (
            ["carriers", "ranking", "given"]
            if (self._data / RANKING).exists()
            else ["carriers", "given"]
        )

    def method_a(self, labelling: Labelling) -> Split:
        """As near to half of each class as there are posts for, and weighted to half."""
        if labelling == "given":
            examples = self._given
        elif labelling == "ranking":
            examples = self._distinct(label_by_ranking(self._raw, self._data))
        else:
            found = zip(self._raw, auto_labels(self._raw), strict=True)
            examples = self._distinct([Example(text, auto.label) for text, auto in found if auto])
        sizes = self._sizes
        wanted = sizes.a_train + sizes.a_validation
        positive = np.array([example.label == "positive" for example in examples])
        ranks = np.where(positive, positive.cumsum(), (~positive).cumsum())
        chosen = [examples[row] for row in np.sort(np.argsort(ranks, kind="stable")[:wanted])]
        cut = len(chosen) * sizes.a_validation // wanted
        train, validation = (_lessons(part, balanced=True) for part in (chosen[cut:], chosen[:cut]))
        return Split(train, validation, _lessons(self._test, hidden=False))

    def method_b(self) -> Split:
        sizes = self._sizes
        chosen = self._given[: sizes.b_train + sizes.b_test]
        cut = len(chosen) * sizes.b_test // (sizes.b_train + sizes.b_test)
        train, test = (_lessons(part, hidden=False) for part in (chosen[cut:], chosen[:cut]))
        return Split(train, _lessons([]), test)

    @cached_property
    def _test(self) -> list[Example]:
        return self._polar(self.test_files)

    @cached_property
    def _given(self) -> list[Example]:
        return self._distinct(self._polar(self.train_files))

    @cached_property
    def _raw(self) -> list[str]:
        log.info("Reading %d files of raw posts.", len(self._raw_files))
        files = (islice(self._read(path), self._sizes.raw_file) for path in self._raw_files)
        posts = (row.post for rows in files for row in rows)
        return [post.text for post in posts if language_code(post.lang or "en") == "en"]

    def _find(self, patterns: Iterable[str], flag: str) -> list[Path]:
        for pattern in patterns:
            for depth in ("", "*/"):
                if found := sorted(self._data.glob(depth + pattern)):
                    return found
        names = " or ".join(pattern.removesuffix("*") for pattern in patterns)
        raise MoodwireError(f"{self._data} has no {names}. Add it, or name a file with {flag}.")

    def _polar(self, paths: Sequence[Path]) -> list[Example]:
        examples = []
        for path in paths:
            log.info("Reading %s.", path.name)
            rows = self._read(path)
            examples += [
                Example(r.post.text, r.label) for r in rows if r.label and r.label != "neutral"
            ]
        if len({example.label for example in examples}) < 2:
            raise MoodwireError(f"{paths[0]} needs both positive and negative labels.")
        return examples

    def _distinct(self, examples: Sequence[Example]) -> list[Example]:
        """Without repeats or the test's texts, in an order that the files' own does not affect."""
        texts = [example.text for example in examples]
        keys = [
            k for at in range(0, len(texts), _CHUNK) for k in text_keys(texts[at : at + _CHUNK])
        ]
        distinct, firsts = np.unique(keys, return_index=True)
        unseen = firsts[~np.isin(distinct, text_keys([example.text for example in self._test]))]
        if len(unseen) < FEWEST_POSTS:
            raise MoodwireError(
                f"Only {len(unseen)} distinct posts are positive or negative, and not in the test "
                f"file. A comparison needs {FEWEST_POSTS}."
            )
        return [examples[row] for row in unseen.tolist()]


def _lessons(
    examples: Sequence[Example], *, hidden: bool = True, balanced: bool = False
) -> Lessons:
    targets = certain([example.label for example in examples])
    weights = targets @ (0.5 / np.maximum(targets.mean(axis=0), 1e-9)) if balanced else 1.0
    return Lessons.of([example.text for example in examples], targets, weights, hidden)
