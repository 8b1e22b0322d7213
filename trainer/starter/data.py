"""The public data sets, as the folder given with `--data` holds them."""

import gzip
from pathlib import Path

import msgspec

from moodwire.models.errors import MoodwireError
from moodwire.models.sentiment import Class


class Row(msgspec.Struct, frozen=True, gc=False):
    text: str
    label: Class
    lang: str
    score: int | None = None


def read_split(data: Path, name: str) -> list[Row]:
    path = data / "labelled" / f"{name}.jsonl.gz"
    if not path.exists():
        raise MoodwireError(f"{path} is missing. docs/model-card.md lists the files and sources.")
    return msgspec.json.Decoder(Row).decode_lines(gzip.decompress(path.read_bytes()))
