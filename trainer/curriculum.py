"""Turn labelled posts into lessons that teach what the labels know, and nothing more.

An auto-label gives a side. It does not say whether the post is neutral, and it is often wrong.
So the target is the base bundle's own opinion, moved by the evidence of all the labels together.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from moodwire.models.bundle import Bundle
from moodwire.models.carriers import auto_labels, find_carriers
from moodwire.models.kernels import Flags
from moodwire.models.sentiment import NEGATIVE, NEUTRAL, POSITIVE
from moodwire.models.tokens import tokenize
from moodwire.trainer.evaluation import BATCH, Reals
from moodwire.trainer.evidence import Evidence
from moodwire.trainer.examples import Example, uses
from moodwire.trainer.lessons import Lessons, certain

# How much of a readable post's side comes from its own label.
OWN_LABEL = 0.35
# One post in this many is also taught with its carriers, so that they keep their meaning.
SHOWN_EVERY = 6
# For an auto-label whose carriers its producer has removed.
UNSEEN_CARRIER_WEIGHT = 0.5
# A correction is taught this many times, each with this weight. An auto-label's is about 1.
CORRECTION_REPEATS, CORRECTION_WEIGHT = 4, 3.0
# How many posts that an earlier refit has seen are taught again.
REPLAYED = 20_000
_MOST_REPEATED = 40_000
_HEAVIEST = 10
_FEWEST_TO_CENTRE = 200
_SIDES = np.array([-0.5, 0, 0.5])


def from_auto_labels(
    posts: Sequence[Example], unlabelled: Sequence[str], base: Bundle | None
) -> Lessons:
    """`unlabelled` is a sample of the stream's other posts, on which the neutral share is held.

    With no base, or one that knows no neutral, the labels are all that there is to go by.
    """
    texts = [post.text for post in posts]
    positive = np.array([post.label == "positive" for post in posts], np.bool_)
    weights = _weights(texts, positive)
    if base is None or not knows_neutral(base):
        return Lessons.of(texts, certain([post.label for post in posts]), weights, hidden=True)

    bare = base.probs(texts, hide_carriers=True)
    evidence = Evidence(texts, positive, weights, bare)
    rows = _to_teach(posts)
    texts, positive, weights, bare = (
        [texts[r] for r in rows],
        positive[rows],
        weights[rows],
        bare[rows],
    )
    shown = [*unlabelled, *texts[::SHOWN_EVERY]]
    before = base.probs(shown)
    logits = _logits(before, evidence.shift(shown))
    if len(unlabelled) >= _FEWEST_TO_CENTRE:
        readable = np.flatnonzero(_readable(base, unlabelled))
        centre = _centre(before[readable], logits[readable])
    else:
        centre = np.zeros(3)
    moved = softmax(_logits(bare, evidence.shift(texts)) + centre, axis=1)
    trust = np.where(_readable(base, texts), OWN_LABEL, 1)
    return Lessons.join(
        [
            Lessons.of(texts, _lean(moved, positive, trust), weights, hidden=True),
            Lessons.of(shown, softmax(logits + centre, axis=1)),
        ]
    )


def carriers_alone(posts: Sequence[Example]) -> Lessons:
    """Some posts' carriers without their words, for a bundle with no base to learn them from."""
    some = posts[:: 4 * SHOWN_EVERY]
    tokens = tokenize([post.text for post in some])
    found = tokens.without(~find_carriers(tokens).tokens)
    lessons = Lessons.of(found.joined(), certain([post.label for post in some]))
    return lessons.take(np.flatnonzero(np.diff(found.offsets)))


def from_corrections(corrections: Sequence[Example]) -> Lessons:
    repeats = int(np.clip(_MOST_REPEATED // max(len(corrections), 1), 1, CORRECTION_REPEATS))
    texts, labels = [c.text for c in corrections], [c.label for c in corrections]
    return Lessons.of(texts * repeats, certain(labels * repeats), CORRECTION_WEIGHT)


def from_judgements(texts: Sequence[str], probs: Reals, base: Bundle | None) -> Lessons:
    """A teacher's or people's labels. If they never say neutral, the base bundle still does."""
    if base is None or not len(texts) or probs[:, NEUTRAL].any():
        return Lessons.of(texts, probs)
    own = base.probs(texts)
    # Forced to take sides, a judge takes one on plain facts too, where it means nothing.
    trust = np.where(_readable(base, texts), 1 - own[:, NEUTRAL], 1)
    return Lessons.of(texts, _lean(own, probs[:, POSITIVE], trust))


def set_aside(lessons: Lessons) -> tuple[Lessons, Lessons]:
    """The lessons to train on, and those to weigh the vote on."""
    voting = np.array([use == "vote" for use in uses(lessons.texts)], np.bool_)
    return lessons.take(np.flatnonzero(~voting)), lessons.take(np.flatnonzero(voting))


def knows_neutral(bundle: Bundle) -> bool:
    """A bundle that was never shown a neutral post gives that class next to nothing, always."""
    return bool(bundle.probs(["", "1", "@user http"])[:, NEUTRAL].max() > 0.1)


def _to_teach(posts: Sequence[Example]) -> NDArray[np.intp]:
    """Every new post, and a draw of the old ones. All of them have counted as evidence."""
    new = np.array([post.new for post in posts], np.bool_)
    old = np.random.default_rng(len(posts)).permutation(np.flatnonzero(~new))
    return np.concatenate([np.flatnonzero(new), old[:REPLAYED]])


def _weights(texts: Sequence[str], positive: Flags) -> Reals:
    """Each post by its carrier's noise, and then both classes to the same total."""
    found = auto_labels(texts)
    weights: Reals = np.array([own.weight if own else UNSEEN_CARRIER_WEIGHT for own in found])
    for side in (positive, ~positive):
        if side.any():
            weights[side] *= weights.size / 2 / weights[side].sum()
    return weights.clip(max=_HEAVIEST)


def _readable(bundle: Bundle, texts: Sequence[str]) -> Flags:
    """Whether the bundle knows each text's language, which a carrier does not show."""
    known = np.zeros(len(texts), np.bool_)
    for start in range(0, len(texts), BATCH):
        batch = bundle.vocabulary.read(texts[start : start + BATCH])
        known[start : start + BATCH] = batch.readable()
    return known


def _logits(probs: Reals, shifts: Reals) -> Reals:
    logits: Reals = np.log(probs + 1e-6) + shifts[:, None] * _SIDES
    return logits


def _centre(before: Reals, logits: Reals) -> Reals:
    """What to add to the logits so that as many posts come out neutral as before."""
    centre = np.zeros(3)
    if len(before):
        share = np.mean(before.argmax(axis=1) == NEUTRAL)
        lacking = logits[:, [NEGATIVE, POSITIVE]].max(axis=1) - logits[:, NEUTRAL]
        centre[NEUTRAL] = np.clip(np.quantile(lacking, share), -1, 1)
    return centre


def _lean(probs: Reals, positive: Reals | Flags, trust: Reals) -> Reals:
    """Share out anew what is not neutral: `trust` of it as the label says, the rest as it was."""
    polar = (1 - probs[:, NEUTRAL]) * trust
    leaning = probs * (1 - trust[:, None])
    leaning[:, NEUTRAL] = probs[:, NEUTRAL]
    leaning[:, POSITIVE] += polar * positive
    leaning[:, NEGATIVE] += polar * (1 - positive.astype(float))
    return leaning
