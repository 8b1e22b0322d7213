"""The starter's two teachers, fine-tuned on the human-labelled train splits."""

import random
from collections.abc import Callable, Sequence
from pathlib import Path

import emoji
import msgspec
import numpy as np
from rich.progress import track

from moodwire.models.kernels import Floats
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
_SAVE_EVERY = 5_000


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


def remembered(
    path: Path, texts: Sequence[str], work_out: Callable[[Sequence[str]], Floats]
) -> Floats:
    """A row for each text. Rows are saved under `path` as they come, so a build can resume."""
    path.mkdir(exist_ok=True)
    rows: dict[str, Floats] = {}
    for file in path.glob("*.npz"):
        with np.load(file) as saved:
            rows.update(
                zip(msgspec.json.decode(saved["texts"].tobytes()), saved["rows"], strict=True)
            )
    missing = [text for text in dict.fromkeys(texts) if text not in rows]
    for start in track(range(0, len(missing), _SAVE_EVERY), path.name):
        chunk = missing[start : start + _SAVE_EVERY]
        found = work_out(chunk)
        with (path / "partial").open("wb") as partial:
            np.savez(partial, texts=np.frombuffer(msgspec.json.encode(chunk), np.uint8), rows=found)
        (path / "partial").rename(path / f"{len(rows)}.npz")
        rows.update(zip(chunk, found, strict=True))
    return np.stack([rows[text] for text in texts])
