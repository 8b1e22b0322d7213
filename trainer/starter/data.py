"""The public data sets, as the folder given with `--data` holds them."""

import gzip
from collections.abc import Iterable
from pathlib import Path

import msgspec

from moodwire.models.errors import MoodwireError
from moodwire.models.sentiment import Class
from moodwire.models.tokens import fingerprints
from moodwire.stream.payloads import PayloadReader
from moodwire.stream.posts import Post

TRAIN_SPLITS = ("semeval.train", "kaggle-tse.train", "semeval2018-valence.train", "umsab.train")
VALIDATION_SPLITS = ("tweeteval.val", "semeval2018-valence.val", "umsab.val")
TEST_SPLITS = (
    *("tweeteval.test", "sts.test", "kaggle-tse.test", "umsab.test"),
    *("semeval-5point.test", "semeval2018-valence.test"),
)


class Row(msgspec.Struct, frozen=True, gc=False):
    text: str
    label: Class
    lang: str
    score: int | None = None


def read_split(data: Path, name: str) -> list[Row]:
    return msgspec.json.Decoder(Row).decode_lines(_read(data / "labelled", name))


def read_posts(data: Path, names: Iterable[str]) -> list[Post]:
    reader = PayloadReader()
    lines = (line for name in names for line in _read(data / "raw", name).splitlines())
    return [item for line in lines for item in reader.read(line) if isinstance(item, Post)]


def reserved(data: Path) -> set[int]:
    """The fingerprints of all validation and test posts, which training must leave out."""
    splits = (*VALIDATION_SPLITS, *TEST_SPLITS)
    texts = [row.text for split in splits for row in read_split(data, split)]
    return set(fingerprints(texts).tolist())


def unseen(texts: list[str], taken: set[int]) -> list[str]:
    """The texts whose fingerprints are not taken, each once; theirs are then taken too."""
    fresh = []
    for text, key in zip(texts, fingerprints(texts).tolist(), strict=True):
        if key not in taken:
            taken.add(key)
            fresh.append(text)
    return fresh


def _read(folder: Path, name: str) -> bytes:
    path = folder / f"{name}.jsonl.gz"
    if not path.exists():
        raise MoodwireError(f"{path} is missing. docs/model-card.md lists the files and sources.")
    return gzip.decompress(path.read_bytes())
