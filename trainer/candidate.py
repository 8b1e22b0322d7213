"""Fit a candidate on posts, and set the exam that it has not seen."""

from collections.abc import Sequence

from msgspec.structs import replace

from moodwire.models.bundle import Bundle
from moodwire.trainer import curriculum
from moodwire.trainer.ensemble import Ensemble
from moodwire.trainer.examples import Example, hold_out, hold_out_texts
from moodwire.trainer.fit import fit
from moodwire.trainer.gate import Exam
from moodwire.trainer.lessons import Lessons

NEWEST_HELD_OUT = 10_000
# Fewer lessons than this say less about the vote than the vote that the start has already.
_FEWEST_FOR_VOTE = 50


def fit_candidate(
    start: Bundle | None,
    base: Bundle | None,
    auto: Sequence[Example],
    unlabelled: Sequence[str],
    *,
    corrections: Sequence[Example] = (),
    judged: Lessons | None = None,
    ensemble: Ensemble | None = None,
) -> tuple[Bundle, Exam]:
    """`auto` comes newest first. `judged` is further lessons, none of them the gate's."""
    ensemble = ensemble or Ensemble.of_bundle(start)
    if ensemble.plans:
        # Members that are trained afresh have seen none of the posts.
        auto = [replace(example, new=True) for example in auto]
    learned, held_out = hold_out(auto)
    taught, unseen = hold_out_texts(unlabelled)
    parts = [curriculum.from_auto_labels(learned, taught, base), *([judged] if judged else [])]
    training, voting = curriculum.set_aside(Lessons.join(parts))
    parts = [training, curriculum.from_corrections(corrections)]
    anchor = base if base and curriculum.knows_neutral(base) else None
    if not anchor:
        parts.append(curriculum.carriers_alone(learned))
    vote_on = voting if len(voting) >= _FEWEST_FOR_VOTE else None
    candidate = fit(Lessons.join(parts), start, ensemble=ensemble, held_out=vote_on, anchor=anchor)
    newest = held_out[:NEWEST_HELD_OUT]
    return candidate, Exam(held_out=newest, unlabelled=unseen, corrections=corrections)
