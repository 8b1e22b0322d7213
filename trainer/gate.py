"""The gate: a candidate may serve only after a real gain with no real loss."""

import csv
from collections.abc import Sequence
from importlib.resources import files
from typing import cast

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from moodwire.models.bundle import Bundle
from moodwire.models.sentiment import NEGATIVE, NEUTRAL, POSITIVE, Class
from moodwire.trainer.evaluation import (
    UNKNOWN,
    Reals,
    choose,
    indices,
    is_two_class,
    predict,
)
from moodwire.trainer.examples import Example
from moodwire.trainer.verdict import Change, Check, Comparison

# A change is real if it passes both a floor and two standard errors. A large fall needs no proof.
MIN_GAIN = 0.002
MIN_LOSS = 0.005
LARGE_LOSS = 0.03
NEUTRAL_SHIFT = 0.05
# Chance moves sentences near a border. It does not turn three round that had a score this clear.
CLEAR_SCORE, REVERSALS = 0.4, 3


class Exam(msgspec.Struct, frozen=True, kw_only=True):
    """What the gate judges on. Of these, a candidate has learned only the corrections."""

    held_out: Sequence[Example] = ()
    unlabelled: Sequence[str] = ()
    corrections: Sequence[Example] = ()
    gate_file: Sequence[Example] = ()
    labels: Sequence[Example] = ()


def behaviour_checks() -> list[Example]:
    """Invented, model-labelled sentences whose mood is plain. Nothing is ever trained on them."""
    lines = (files("moodwire.trainer") / "checks.tsv").read_text(encoding="utf-8").splitlines()
    rows = csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE)
    return [Example(row["text"], cast(Class, row["label"]), human=True) for row in rows]


def compare(candidate: Bundle, serving: Bundle, base: Bundle, exam: Exam) -> list[Comparison]:
    bundles, checks = (candidate, serving, base), behaviour_checks()
    sets: dict[Check, Sequence[Example]] = {
        "labels": exam.labels,
        "agreement": exam.held_out,
        "checks": checks,
        "corrections": exam.corrections,
        "gate_file": exam.gate_file,
    }
    comparisons = [
        _paired(check, [credit(bundle, examples) for bundle in bundles])
        for check, examples in sets.items()
        if examples
    ]
    everyday = [*exam.unlabelled, *(check.text for check in checks)]
    return [*comparisons, _sides(bundles, checks), _neutral_share(bundles, everyday)]


def against_chance(candidate: Bundle, exam: Exam) -> list[Comparison]:
    """For a first bundle from nothing, which has no bundle to beat."""
    sets: dict[Check, Sequence[Example]] = {
        "labels": exam.labels,
        "agreement": exam.held_out,
        "gate_file": exam.gate_file,
    }
    comparisons = []
    for check, examples in sets.items():
        if examples:
            chance = _balance(examples) / max(len({example.label for example in examples}), 2)
            comparisons.append(_paired(check, [credit(candidate, examples), chance, chance]))
    return comparisons


def judge(comparisons: Sequence[Comparison], *, need_gain: bool = True) -> tuple[bool, str]:
    """Whether the candidate may serve, and why."""
    if losses := [str(each) for each in comparisons if each.change == "loss"]:
        return False, f"A real loss: {'; '.join(losses)}."
    if gains := [str(each) for each in comparisons if each.change == "gain"]:
        return True, f"A real gain with no real loss: {'; '.join(gains)}."
    if not need_gain:
        return True, "No real gain or loss on the posts held out."
    if not comparisons:
        return False, "No real gain: no posts were held out to show one."
    return False, f"No real gain: {comparisons[0]}, on {comparisons[0].posts:,} posts."


def credit(bundle: Bundle, examples: Sequence[Example]) -> Reals:
    """Marks for each example, whose mean is the bundle's recall averaged over the classes.

    Auto-labels are judged by the sign of the score, with the carriers that gave them hidden.
    """
    texts = [example.text for example in examples]
    truth = indices([example.label for example in examples])
    if examples[0].human:
        predicted, _ = predict(bundle, texts, by_sign=is_two_class(truth))
    else:
        predicted = choose(bundle.probs(texts, hide_carriers=True), by_sign=True)
    credits: Reals = (predicted == truth) * _balance(examples)
    return credits


def _balance(examples: Sequence[Example]) -> Reals:
    truth = indices([example.label for example in examples])
    counts = np.bincount(truth)
    return cast(Reals, len(truth) / np.count_nonzero(counts) / counts[truth])


def _paired(check: Check, credits: Sequence[Reals]) -> Comparison:
    ours, serving, base = credits
    found = Comparison(
        check,
        len(ours),
        float(ours.mean()),
        float(serving.mean()),
        float(base.mean()),
        _change(ours - serving),
    )
    if found.change != "loss" and _change(ours - base) == "loss":
        return replace(found, change="loss", against="base")
    # The checks are few and never change, so a gain there could be had by luck, given enough tries.
    return replace(found, change="level") if (check, found.change) == ("checks", "gain") else found


def _change(differences: Reals) -> Change:
    mean = differences.mean()
    noise = 2 * np.sqrt(np.square(differences).sum()) / len(differences)
    if -mean > min(max(noise, MIN_LOSS), LARGE_LOSS):
        return "loss"
    return "gain" if mean > max(noise, MIN_GAIN) else "level"


def _sides(bundles: Sequence[Bundle], checks: Sequence[Example]) -> Comparison:
    """A few common words turned round hardly move an average, so they are counted."""
    polar = [check for check in checks if check.label != "neutral"]
    signs = indices([check.label for check in polar]) - NEUTRAL
    probs = np.stack([bundle.probs([check.text for check in polar]) for bundle in bundles])
    ours, serving, base = (probs[..., POSITIVE] - probs[..., NEGATIVE]) * signs
    shares = [float(np.mean(scores > 0)) for scores in (ours, serving, base)]
    found = Comparison("sides", len(polar), shares[0], shares[1], shares[2], "level")
    for against, theirs in (("serving", serving), ("base", base)):
        lost = np.sum((theirs > CLEAR_SCORE) & (ours < 0))
        if lost - np.sum((ours > CLEAR_SCORE) & (theirs < 0)) >= REVERSALS:
            return replace(found, change="loss", against=against)
    return found


def _neutral_share(bundles: Sequence[Bundle], texts: Sequence[str]) -> Comparison:
    """Among the posts that all can read, so that learning a language is no shift."""
    said: NDArray[np.intp] = np.stack([predict(b, texts, by_sign=False)[0] for b in bundles])
    said = said[:, (said != UNKNOWN).all(axis=0)]
    posts = said.shape[1]
    ours, serving, base = ((said == NEUTRAL).sum(axis=1) / max(posts, 1)).tolist()
    if abs(ours - base) > NEUTRAL_SHIFT:
        return Comparison("neutral_share", posts, ours, serving, base, "loss", "base")
    change: Change = "loss" if abs(ours - serving) > NEUTRAL_SHIFT else "level"
    return Comparison("neutral_share", posts, ours, serving, base, change)
