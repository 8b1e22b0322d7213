"""Lessons in, bundle out: the one way that a bundle is trained."""

import logging
import secrets
from datetime import UTC, datetime

import numpy as np
from msgspec.structs import replace

from moodwire.models.bundle import Bundle
from moodwire.models.errors import MoodwireError
from moodwire.models.manifest import Manifest, Vote
from moodwire.models.tokens import Tokens
from moodwire.models.vocabulary import Vocabulary
from moodwire.trainer.ensemble import Ensemble, Plan
from moodwire.trainer.lessons import Lessons
from moodwire.trainer.recipes.core import words
from moodwire.trainer.recipes.core.together import CORE, FINE_TUNING, FROM_NOTHING, Pace, fit_core
from moodwire.trainer.recipes.recipe import Fitted, Material, Recipe, no_words
from moodwire.trainer.recipes.vote import even_vote, fit_vote

_STRONG = (-0.85, 0.85)

log = logging.getLogger(__name__)


def fit(
    lessons: Lessons,
    start: Bundle | None,
    *,
    ensemble: Ensemble = Ensemble(),
    held_out: Lessons | None = None,
    anchor: Bundle | None = None,
    pace: Pace | None = None,
    warm_up: Lessons | None = None,
    encoder: words.Encoder | None = None,
    seed: int = 0,
) -> Bundle:
    """The core members go on from `start` if it has them. All others are trained afresh.

    Settings are tuned and the vote is fitted on `held_out`. The rest is for the core members. Their
    networks go once through `warm_up` first. An `encoder` adds to the word vectors of a bundle
    trained from nothing. With an `anchor`, each learns only how the lessons differ from its vote.
    """
    tokens = lessons.tokens()
    if not len(tokens.keys) or not lessons.weights.any():
        raise MoodwireError("There is nothing to learn from: no post has both words and a label.")
    material = Material(lessons, seed)
    for name, plan in ensemble.plans.items():
        log.info("Training %s.", name)
        _, material.fitted[name] = fit_member(plan, material, held_out)
    members = material.fitted
    del material
    if ensemble.has_core:
        tuned = start if start and start.parts.keys() >= set(CORE) else None
        pace = replace(pace or (FINE_TUNING if tuned else FROM_NOTHING), **ensemble.pace)
        vocabulary, parts = fit_core(
            lessons, tokens, tuned, pace, anchor=anchor, warm_up=warm_up, encoder=encoder, seed=seed
        )
        # All four are kept, whichever of them vote, since they are fine-tuned together.
        members |= {name: Fitted(name, arrays) for name, arrays in parts.items()}
    else:
        vocabulary = words_of(tokens)

    vote = even_vote(ensemble.names, ensemble.vote)
    same = start and start.manifest.vote.weights.keys() == vote.weights.keys()
    alike = start if start and same and start.manifest.ensemble == ensemble.written else None
    bundle = assemble(members, vocabulary, len(lessons), alike.manifest.vote if alike else vote)
    bundle = bundle.changed(
        parent=start.version if start else None,
        strong=alike.manifest.strong if alike else _STRONG,
        ensemble=ensemble.written,
    )
    if not held_out:
        return bundle
    votes = bundle.member_probs(held_out.texts, held_out.hidden)
    return bundle.changed(vote=fit_vote(ensemble.vote, votes, held_out, bundle.manifest.vote))


def fit_member(plan: Plan, material: Material, held_out: Lessons | None) -> tuple[Recipe, Fitted]:
    """The trial that is right most often on `held_out`, trained on all the posts it may use."""
    material, best = material.at_most(plan.posts), plan.trials[0]
    if len(plan.trials) > 1:
        if not held_out:
            raise MoodwireError("Too few posts to tune on. Leave `tune` out, or add more.")
        some = material.at_most(plan.tune_posts)

        def accuracy(recipe: Recipe) -> float:
            bundle = assemble({"trial": recipe.fit(some)}, no_words(), len(some.lessons))
            return held_out.accuracy(bundle.probs(held_out.texts, held_out.hidden))

        best = plan.trials[int(np.argmax([accuracy(recipe) for recipe in plan.trials]))]
    return best, best.fit(material)


def words_of(tokens: Tokens) -> Vocabulary:
    """For a bundle with no core members, which needs one only to tell what it can read."""
    counts = words.count_words(tokens)
    return Vocabulary.without_vectors(*words.choose_words(counts, least=1, start=None))


def assemble(
    members: dict[str, Fitted], vocabulary: Vocabulary, posts: int, vote: Vote | None = None
) -> Bundle:
    now = datetime.now(UTC)
    manifest = Manifest(
        version=f"{now:%Y%m%d}-{secrets.token_hex(3)}",
        created=now,
        parent=None,
        posts=posts,
        words=len(vocabulary),
        vote=vote or even_vote(list(members), "calibrated"),
        forms={name: member.form for name, member in members.items() if member.form != name},
        strong=_STRONG,
    )
    parts = {name: member.arrays for name, member in members.items()}
    return Bundle(manifest, parts | {"vocabulary": vocabulary.arrays})
