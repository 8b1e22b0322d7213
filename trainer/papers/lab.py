"""Trains each model of a reproduction once and keeps it, so that a second run goes on."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from moodwire.models import load
from moodwire.models.bundle import Bundle
from moodwire.models.kernels import Floats
from moodwire.models.normalization import Normalization
from moodwire.models.vocabulary import Vocabulary
from moodwire.trainer.ensemble import Plan
from moodwire.trainer.fit import assemble, fit_member, words_of
from moodwire.trainer.papers.data import Split
from moodwire.trainer.recipes.recipe import Material, members_of
from moodwire.trainer.recipes.vectors import train_word2vec

FORMAT = 1

log = logging.getLogger(__name__)


class Kept(NamedTuple):
    """A trained bundle, its CPU seconds and tuned settings, and what each of its members said."""

    file: Path
    seconds: float
    tuned: str
    validation: dict[str, Floats]
    test: dict[str, Floats]


class Lab:
    """A model's files are named by a hash of its posts and settings, so none is reused wrongly."""

    def __init__(self, method: str, split: Split, folder: Path) -> None:
        self.split, self._method, self._folder = split, method, folder
        self.material = Material(split.train)
        self._members: dict[str, Kept] = {}

    def vectors(self, normalization: Normalization) -> Path:
        """Trained apart, so that no member is charged for what they all use."""
        file = self._file("word2vec", normalization).with_suffix(".bin")
        if not file.exists():
            log.info("Training word2vec on %s posts.", f"{len(self.split.train):,}")
            learnt = train_word2vec(self.material.tokens(normalization), self.material.seed)
            with _replacing(file) as draft:
                learnt.save_word2vec_format(str(draft), binary=True)
        return file

    def member(self, name: str, plan: Plan) -> Kept:
        needed = [self._members[other].file for other in plan.trials[0].needs()]

        def train() -> tuple[Bundle, str]:
            for file in needed:
                self.material.fitted |= members_of(load(file))
            recipe, fitted = fit_member(plan, self.material, self.split.validation)
            posts = min(plan.posts or len(self.split.train), len(self.split.train))
            tuned = [f"{key} = {_json(getattr(recipe, key))}" for key in plan.tuned]
            return assemble({name: fitted}, self._vocabulary, posts), ", ".join(tuned)

        def prepare() -> object:
            return self.material.tokens(plan.trials[0].normalization), self._vocabulary

        settings = (type(plan.trials[0]).__name__, plan, [file.name for file in needed])
        self._members[name] = self.kept(name, settings, train, prepare)
        return self._members[name]

    def kept(
        self,
        name: str,
        settings: object,
        train: Callable[[], tuple[Bundle, str]],
        prepare: Callable[[], object] = tuple,
    ) -> Kept:
        """What `train` gives, from disk if it has run before. `prepare` is not timed."""
        file = self._file(name, settings)
        results = file.with_suffix(".npz")
        if not (results.exists() and file.exists()):
            prepare()
            started = time.process_time()
            bundle, tuned = train()
            arrays: dict[str, Any] = {"seconds": time.process_time() - started, "tuned": tuned}
            for use, lessons in (("validation", self.split.validation), ("test", self.split.test)):
                said = bundle.member_probs(lessons.texts, lessons.hidden)
                arrays[use], arrays["members"] = np.stack(list(said.values())), list(said)
            with _replacing(file) as draft:
                draft.write_bytes(bundle.to_bytes())
            with _replacing(results) as draft, draft.open("wb") as opened:
                np.savez(opened, **arrays)
        with np.load(results) as saved:
            validation, test = (
                dict(zip(saved["members"].tolist(), saved[use], strict=True))
                for use in ("validation", "test")
            )
            return Kept(file, float(saved["seconds"]), str(saved["tuned"]), validation, test)

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return words_of(self.split.train.tokens())

    def _file(self, name: str, settings: object) -> Path:
        key = sha256(_json([FORMAT, self.split.digest, settings]).encode()).hexdigest()[:10]
        return self._folder / f"{self._method}-{name}-{key}.bundle"


def _json(value: object) -> str:
    """A file stands for its name and size."""
    return msgspec.json.encode(value, enc_hook=lambda f: [f.name, f.stat().st_size]).decode()


@contextmanager
def _replacing(file: Path) -> Iterator[Path]:
    draft = file.with_suffix(".part")
    yield draft
    draft.replace(file)
