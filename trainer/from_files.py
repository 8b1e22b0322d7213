"""Fit a bundle on a user's posts: by their own labels, a teacher's, or their auto-labels."""

import math
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path

import msgspec
from msgspec.structs import replace

from moodwire.models.bundle import Bundle
from moodwire.models.carriers import auto_labels
from moodwire.models.errors import MoodwireError
from moodwire.stream.files import LabelledPost
from moodwire.stream.records import Labeled
from moodwire.trainer import curriculum, gate
from moodwire.trainer.candidate import fit_candidate
from moodwire.trainer.corpus import Corpus
from moodwire.trainer.ensemble import Ensemble
from moodwire.trainer.evaluation import BATCH, LABELS, Reals
from moodwire.trainer.examples import Example, hold_out, text_keys
from moodwire.trainer.lessons import Lessons, certain
from moodwire.trainer.settings import Selection, TrainerSettings
from moodwire.trainer.verdict import Comparison

MOST_POSTS = 2_000_000
MOST_UNLABELLED = 40_000
FEWEST_POSTS = 10


class Trained(msgspec.Struct, frozen=True):
    """The counts are of distinct posts, those held out included."""

    bundle: Bundle
    labelled: int
    taught: int
    auto_labelled: int
    figures: list[Comparison]


def train(
    posts: Iterable[LabelledPost],
    start: Bundle | None,
    selection: Selection = Selection(),
    teacher: Callable[[Sequence[str]], Reals] | None = None,
) -> Trained:
    """A post without a label gets the teacher's probabilities, or else its auto-label."""
    ensemble = Ensemble.read(selection.ensemble) if selection.ensemble else None
    examples, others = _gather(_selected(posts, selection), everything=teacher is not None)
    human = [example for example in examples if example.human]
    auto = [example for example in examples if not example.human]
    probs = teacher(others) if teacher and others else certain([])
    taught = {text: row for row, text in enumerate(others)} if teacher else {}
    _require_enough(human + auto, len(taught), selection)

    learned, held_out = hold_out(human)
    texts = [example.text for example in learned]
    parts = [curriculum.from_judgements(texts, certain([e.label for e in learned]), start)]
    if auto or taught:
        parts = [Lessons.of(texts, parts[0].targets, curriculum.CORRECTION_WEIGHT)]
    if taught:
        said = [
            Example(text, LABELS[probs[row].argmax()], human=True) for text, row in taught.items()
        ]
        learned, unseen = hold_out(said)
        texts = [example.text for example in learned]
        parts.append(curriculum.from_judgements(texts, probs[[taught[t] for t in texts]], start))
        held_out, others = held_out + unseen, []

    bundle, exam = fit_candidate(
        start, start, auto, others if auto else [], judged=Lessons.join(parts), ensemble=ensemble
    )
    exam = replace(exam, labels=held_out)
    figures = (
        gate.compare(bundle, start, start, exam) if start else gate.against_chance(bundle, exam)
    )
    if any(example.label == "neutral" for example in held_out):
        # These labels know about neutral, so they have the right to move its share.
        figures = [figure for figure in figures if figure.check != "neutral_share"]
    return Trained(bundle, len(human), len(taught), len(auto), figures)


def _selected(posts: Iterable[LabelledPost], selection: Selection) -> Iterator[LabelledPost]:
    locate = None
    if selection.country:
        # The gazetteer takes a moment to load, and only a choice of country needs it.
        from moodwire.stream.regions import Locator

        locate = Locator().locate
    for row in posts:
        region = locate(row.post) if locate else None
        fresh = row.label or not row.post.repost
        if fresh and selection.takes(region.country if region else None, row.post.lang):
            yield row


def _gather(posts: Iterator[LabelledPost], *, everything: bool) -> tuple[list[Example], list[str]]:
    """Examples, sifted as the trainer's are, and the distinct texts that have no label.

    With `everything`, no post is auto-labelled, and all those without a label are kept.
    """
    others: dict[int, str] = {}
    labelled = 0
    settings, most = (
        TrainerSettings(corpus_size=MOST_POSTS),
        MOST_POSTS if everything else MOST_UNLABELLED,
    )
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Corpus(Path(folder, "corpus"), settings, Selection(), math.inf)) as corpus,
    ):
        with corpus.changing():
            while rows := list(islice(posts, BATCH)):
                texts, records = [row.post.text for row in rows], []
                for row, auto, key in zip(rows, auto_labels(texts), text_keys(texts), strict=True):
                    text, author = row.post.text, row.post.author
                    if row.label:
                        records.append(Labeled(text=text, label=row.label, by="human"))
                    elif auto and not everything:
                        records.append(
                            Labeled(text=text, label=auto.label, by="auto", author=author)
                        )
                    elif len(others) < most:
                        others.setdefault(key, text)
                corpus.add([(record, time.time()) for record in records])
                labelled += len(records)
                if labelled + len(others) >= MOST_POSTS:
                    raise MoodwireError(f"Training takes fewer than {MOST_POSTS:,} usable posts.")
        return corpus.examples(), list(others.values())


def _require_enough(examples: Sequence[Example], taught: int, selection: Selection) -> None:
    found = len(examples) + taught
    if found < FEWEST_POSTS:
        among = " in that country or language" if selection.country or selection.language else ""
        raise MoodwireError(
            f"Only {found} distinct posts{among} have a label or an auto-label, and training needs "
            f"{FEWEST_POSTS}. Name a column of labels with --label-field, or give a --teacher."
        )
    classes = {example.label for example in examples}
    if len(classes) == 1 and not taught:
        raise MoodwireError(f"Every label is {classes.pop()}. Training needs two classes at least.")
