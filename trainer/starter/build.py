"""The starter's build, from public data to a bundle."""

from pathlib import Path

import msgspec

from moodwire.models.bundle import Bundle
from moodwire.trainer.fit import fit
from moodwire.trainer.lessons import Lessons
from moodwire.trainer.recipes.core.together import Pace
from moodwire.trainer.recipes.core.words import Encoder
from moodwire.trainer.starter import syllabus
from moodwire.trainer.starter.grades import fit_strong
from moodwire.trainer.starter.languages import familiar_words
from moodwire.trainer.starter.pools import pools
from moodwire.trainer.starter.teachers import remembered, spell_out, teacher

PACE = Pace(epochs=2, layers=3e-3, words=0.07, tfidf=0.5, least_count=5)
# The smaller splits come twice, so that the teachers' lessons do not drown them.
HUMAN_SPLITS = (
    *("semeval.train", "semeval2018-valence.train"),
    *("kaggle-tse.train", "umsab.train") * 2,
)


def build(data: Path, work: Path) -> Bundle:
    """`work` keeps the teachers and all that they said, so that a second build skips them."""
    work.mkdir(parents=True, exist_ok=True)
    taught = {name: _taught(name, texts, data, work) for name, texts in pools(data).items()}
    lessons = Lessons.join(
        [
            syllabus.labelled(data, HUMAN_SPLITS),
            syllabus.opinion_words(data),
            syllabus.with_carriers(taught["english"]),
            *taught.values(),
        ]
    )
    multilingual = teacher("multilingual", data, work)
    encoder = Encoder(
        lambda words: remembered(work / "word-vectors", words, multilingual.describe),
        syllabus.extra_words(data, taught["multilingual"].texts, multilingual.whole_words()),
    )
    bundle = fit(
        syllabus.without_reserved(lessons, data),
        None,
        held_out=syllabus.held_out(data),
        pace=PACE,
        warm_up=syllabus.warm_up(data),
        encoder=encoder,
    )
    manifest = msgspec.structs.replace(bundle.manifest, strong=fit_strong(bundle, data))
    vocabulary = bundle.vocabulary.arrays | {"familiar": familiar_words(bundle.vocabulary, data)}
    return Bundle(manifest, bundle.parts | {"vocabulary": vocabulary})


def _taught(name: str, texts: list[str], data: Path, work: Path) -> Lessons:
    model = teacher(name, data, work)
    probs = remembered(
        work / f"labels-{name}", texts, lambda some: model.label([spell_out(t) for t in some])
    )
    return Lessons.of(texts, probs)
