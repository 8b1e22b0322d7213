"""A whole reproduction, in order: method A, its labellings, method B, and Moodwire's members."""

import logging
import time
from collections.abc import Sequence
from operator import itemgetter
from pathlib import Path

import numpy as np

from moodwire.models import load
from moodwire.models.bundle import Bundle
from moodwire.models.errors import MoodwireError
from moodwire.trainer.ensemble import Ensemble, Plan
from moodwire.trainer.fit import assemble, fit
from moodwire.trainer.papers.corpus import describe
from moodwire.trainer.papers.data import Posts, Split
from moodwire.trainer.papers.lab import Kept, Lab
from moodwire.trainer.papers.methods import Method, methods
from moodwire.trainer.papers.results import Results, Scoreboard, Section
from moodwire.trainer.papers.settings import Datasets, Labelling
from moodwire.trainer.recipes.recipe import members_of
from moodwire.trainer.recipes.vote import even_vote, fit_vote

# Chosen by cross-entropy on training posts that were held out. There, word2vec made the vote worse.
OWN_ENSEMBLE = {
    "members": {"tfidf": {}, "lstm": {}, "cnn": {}},
    "core": {"epochs": 2, "tfidf": 1.2},
}
# Of method B's training posts, this share weighs the vote of Moodwire's members.
VOTE_SHARE = 1 / 72
LABELLINGS_MODEL = "tfidf-maxent"
TIMED_POSTS = 2000

log = logging.getLogger(__name__)


def reproduce(datasets: Datasets, posts: Posts, folder: Path, *, quick: bool) -> Results:
    """`folder` keeps the trained models."""
    labellings = posts.labellings()
    labelling = datasets.labelling or labellings[0]
    if labelling not in labellings:
        raise MoodwireError(
            f"--labelling {labelling} needs raw posts in {datasets.data / 'raw'} and no --train; "
            "`ranking` also needs the Emoji Sentiment Ranking in lexicons/."
        )
    a, b = itemgetter("a", "b")(methods())
    splits = {each: posts.method_a(each) for each in labellings}
    lab_a, lab_b = Lab("a", splits[labelling], folder), Lab("b", posts.method_b(), folder)

    def plans(method: Method, lab: Lab) -> dict[str, Plan]:
        vectors = datasets.vectors or lab.vectors(method.normalization)
        return method.plans(datasets.data, vectors, quick=quick)

    plans_a = plans(a, lab_a)
    return Results(
        quick=quick,
        train_files=[path.name for path in posts.train_files],
        test_files=[path.name for path in posts.test_files],
        vectors=datasets.vectors.name if datasets.vectors else None,
        labelling=labelling,
        a=_method("A", a, plans_a, lab_a),
        labellings=_labellings(splits, plans_a[LABELLINGS_MODEL], folder),
        b=_method("B", b, plans(b, lab_b), lab_b),
        own=_own(lab_b.split, folder, b.published["majority-of-five"]),
        corpus=describe(lab_b.split.train, lab_b.material.tokens(b.normalization)),
    )


def _method(title: str, method: Method, plans: dict[str, Plan], lab: Lab) -> Section:
    board, split = Scoreboard(title, method.published), lab.split
    by_name: dict[str, Kept] = {}
    for number, (name, plan) in enumerate(plans.items(), 1):
        log.info("Method %s, model %d of %d: %s.", title, number, len(plans), name)
        by_name[name] = lab.member(name, plan)
        _enter(board, name, name, by_name[name], split)

    def on_validation(name: str) -> float:
        return split.validation.accuracy(by_name[name].validation[name])

    voters = [max(some, key=on_validation) if some[1:] else some[0] for some in method.voters]
    bundles = [load(by_name[name].file) for name in voters]
    members = {name: each for bundle in bundles for name, each in members_of(bundle).items()}
    validation = {name: by_name[name].validation[name] for name in voters}
    for name, kind in method.votes.items():
        vote = fit_vote(kind, validation, split.validation, even_vote(voters, kind))
        bundle = assemble(members, bundles[0].vocabulary, len(split.train), vote)
        board.add(
            name,
            vote.combine({voter: by_name[voter].test[voter] for voter in voters}),
            split.test,
            posts=max(row.posts for row in board.rows(voters)),
            seconds=sum(row.training_seconds for row in board.rows(voters)),
            microseconds=_cost(bundle, split.train.texts),
        )
        board.contest(name, vote.weights)
    return board.section()


def _labellings(splits: dict[Labelling, Split], plan: Plan, folder: Path) -> Section:
    board = Scoreboard("A labellings", {})
    for labelling, split in splits.items():
        log.info("Method A, labelled by: %s.", labelling)
        kept = Lab("a", split, folder).member(LABELLINGS_MODEL, plan)
        _enter(board, labelling, LABELLINGS_MODEL, kept, split)
    return board.section()


def _own(split_b: Split, folder: Path, to_beat: float) -> Section:
    log.info("Moodwire's own members, on method B's posts.")
    rows, cut = np.arange(len(split_b.train)), round(len(split_b.train) * VOTE_SHARE)
    split = Split(split_b.train.take(rows[cut:]), split_b.train.take(rows[:cut]), split_b.test)

    def train() -> tuple[Bundle, str]:
        ensemble = Ensemble.of(OWN_ENSEMBLE)
        return fit(split.train, None, ensemble=ensemble, held_out=split.validation), ""

    kept = Lab("moodwire", split, folder).kept("ensemble", OWN_ENSEMBLE, train)
    bundle, board = load(kept.file), Scoreboard("Moodwire", {"ensemble": to_beat})
    vote = bundle.manifest.vote
    for name in vote.weights:
        alone = assemble({name: members_of(bundle)[name]}, bundle.vocabulary, 0)
        cost = _cost(alone, split.train.texts)
        board.add(
            name,
            kept.test[name],
            split.test,
            posts=len(split.train),
            seconds=kept.seconds,
            microseconds=cost,
        )
    board.add(
        "ensemble",
        vote.combine(kept.test),
        split.test,
        posts=len(split_b.train),
        seconds=kept.seconds,
        microseconds=_cost(bundle, split.train.texts),
        bundle=kept.file.name,
    )
    board.contest("ensemble", vote.weights)
    return board.section()


def _enter(board: Scoreboard, title: str, member: str, kept: Kept, split: Split) -> None:
    bundle = load(kept.file)
    row = board.add(
        title,
        kept.test[member],
        split.test,
        posts=bundle.manifest.posts,
        seconds=kept.seconds,
        microseconds=_cost(bundle, split.train.texts),
        tuned=kept.tuned,
        bundle=kept.file.name,
    )
    log.info("  %.2f%% right.", 100 * row.accuracy)


def _cost(bundle: Bundle, texts: Sequence[str]) -> float:
    """CPU microseconds a post, from text to probabilities."""
    texts = texts[:TIMED_POSTS]
    bundle.probs(texts[:10])
    started = time.process_time()
    bundle.probs(texts)
    return 1e6 * (time.process_time() - started) / len(texts)
