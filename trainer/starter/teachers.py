"""The starter's two teachers, fine-tuned on the human-labelled train splits."""

import random
from pathlib import Path

import emoji

from moodwire.models.sentiment import CLASSES
from moodwire.trainer.starter.data import read_split
from moodwire.trainer.teacher import Teacher

# For each teacher: its encoder, its learning rate, and how many rows it takes from each split.
# The rows are what two cores can afford, and more than a split holds repeats it.
TEACHERS = {
    "english": (
        "FacebookAI/roberta-base",
        4e-5,
        {"semeval": 22_000, "kaggle-tse": 7_000, "semeval2018-valence": 1_181},
    ),
    "multilingual": (
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        1e-4,
        {"umsab": 25_642, "semeval": 6_000, "kaggle-tse": 3_000},
    ),
}


def spell_out(text: str) -> str:
    """Emoji as their names: these encoders saw few emoji in pre-training."""
    return emoji.replace_emoji(
        text, lambda _, about: f" ({about['en'].strip(':').replace('_', ' ')}) "
    )


def teacher(name: str, data: Path, work: Path) -> Teacher:
    """The named teacher, fine-tuned now unless `work` already holds it."""
    folder = work / f"teacher-{name}"
    if not folder.exists():
        encoder, rate, sizes = TEACHERS[name]
        rows = []
        for split, size in sizes.items():
            found = read_split(data, f"{split}.train")
            random.Random(0).shuffle(found)
            rows += [found[index % len(found)] for index in range(size)]
        student = Teacher(encoder, untrained=True)
        texts = [spell_out(row.text) for row in rows]
        student.fine_tune(texts, [CLASSES.index(row.label) for row in rows], rate=rate)
        student.save(work / "partial")
        (work / "partial").rename(folder)
    return Teacher(str(folder))
