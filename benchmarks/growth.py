"""Checks that time grows linearly on long runs of one thing, in the model and in the readers.

    python -m benchmarks.growth

Each input is timed at two sizes, ten times apart. Linear growth takes about 10 times as long, and
quadratic 100 times.
"""

import argparse
import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import rig
from moodwire.models import load
from moodwire.stream.files import read_records
from moodwire.stream.payloads import MAX_TEXT_LENGTH, PayloadReader

WORST = 30
RUNS = {
    "one letter": "a",
    "one mark": "!",
    "spaces": " ",
    "one Han character": "好",
    "combining accents": "\u0301",
    "hashtags": "#GoodDay",
    "joined emoji": "👩\u200d",
    "skin tones": "👍🏽",
    "flag letters": "🇺",
    "emoticons": ":)",
    "brackets": ")",
    "mentions": "@a",
    "links": "http://",
    "entities": "&amp;",
    "ampersands": "&",
    "open tags": "<a ",
}
# The start of a file, and what it then repeats.
FILES = {
    "open quotes": ("id,text\n", '1,"a\n'),
    "quotes that reopen": ("id,text\n", 'a","b\n'),
    "commas": ("id,text\n", ","),
    "open brackets": ('[{"a":', "["),
    "open strings": ('[{"a":', '"\\'),
    "array elements": ('[{"text":"a"}', ",1"),
}


def seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def read_file(path: Path) -> int:
    return sum(1 for _ in read_records(path))


def jobs(size: int, folder: Path) -> dict[str, Callable[[], object]]:
    score, read = load().score, PayloadReader().read
    texts = {name: unit * (size // len(unit)) for name, unit in RUNS.items()}
    texts["one hashtag"] = "#" + "goodday" * (size // 7 - 1)
    found: dict[str, Callable[[], object]] = {}
    for name, text in texts.items():
        status = json.dumps({"account": {}, "content": text}).encode()
        found[f"score: {name}"] = partial(score, [text])
        found[f"status: {name}"] = partial(read, status)
    for name, (start, unit) in FILES.items():
        path = folder / f"{name} {size}"
        path.write_text(start + unit * (size // len(unit)))
        found[f"file: {name}"] = partial(read_file, path)
    return found


def measure(_: argparse.Namespace, folder: Path) -> dict[str, Any]:
    small, large = (jobs(MAX_TEXT_LENGTH // part, folder) for part in (10, 1))
    growth = {name: round(seconds(large[name]) / seconds(small[name]), 1) for name in sorted(small)}
    failures = [name for name, times in growth.items() if times > WORST]
    return {"times_as_long": growth, "worst": max(growth.values()), "failures": failures}


if __name__ == "__main__":
    rig.run(rig.parser_for(__doc__), measure)
