"""Mutates real records, files and texts, and feeds them to the readers and to the model.

    python -m benchmarks.fuzz --data DIR --seed 1 --seconds 30

Each of the three gets `--seconds` of CPU. The kernels are compiled afresh, with bounds checks on,
into a cache of their own. A finding is printed with its input, and makes the exit status 1.
"""

import argparse
import json
import os
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

import msgspec

from moodwire.models import load
from moodwire.models.errors import MoodwireError
from moodwire.stream.files import read_labelled
from moodwire.stream.payloads import Fields, PayloadReader
from moodwire.stream.payloads.fields import COMMON_NAMES
from moodwire.stream.posts import Post

PIECES = (
    *"\0\r\n\t \"'\\,;[]{}<>&#@:()-+./0aZ_é好ก\u0301\u200d\ufe0f\u20e3\ufeff🏽🇺😀\U0010ffffİßﬃ²٣",
    *("\ud83d", "\\ud83d", "&amp;", "&#", "&#x", "http://", "www.", "RT @a: ", ":)", "<3", "<p>"),
    *("1e999", "NaN", "null", "2019-07-03", "10:30", "+99:99", "Jul", "GMT", "PM", "9" * 20),
)
ATOMS: tuple[Any, ...] = (None, True, 0, -1, 10**30, 1e308, 0.5, "", [], {}, [[]], [{}], [1, 2])
TIMES = (
    "Wed Jul 03 10:30:00 +0000 2019",
    "2019-07-03T10:30:00.5Z",
    "3/17/19 1:30 PM",
    "1562149800",
)
READERS = (PayloadReader(), PayloadReader(Fields(text_field="data.text", date_order="day-first")))


def mutated(text: str, rng: Random) -> str:
    for _ in range(rng.randint(1, 6)):
        at = rng.choice((0, len(text), rng.randint(0, len(text)), rng.randint(0, len(text))))
        piece = rng.choice(("", chr(rng.randrange(0x20000)), *rng.choices(PIECES, k=4)))
        rest = text[at + rng.choice((0, 0, 1, 5, len(text))) :]
        text = text[:at] + piece * rng.choice((1, 1, 1, 2, 3, 70)) + rest
    return text


def damaged(text: str, rng: Random) -> bytes:
    return mutated(text, rng).encode(errors="surrogatepass")


def reshaped(value: Any, rng: Random) -> Any:
    """Valid JSON still, with some values of another type or content."""
    if rng.random() < 0.05:
        return rng.choice(ATOMS)
    if isinstance(value, dict):
        return {key: reshaped(each, rng) for key, each in value.items() if rng.random() < 0.95}
    if isinstance(value, list):
        return [reshaped(each, rng) for each in value]
    return mutated(value, rng) if isinstance(value, str) and rng.random() < 0.1 else value


def payload(lines: list[list[str]], rng: Random) -> bytes:
    line, kind = rng.choice(rng.choice(lines)), rng.random()
    if kind < 0.3:
        return damaged(line, rng)
    if kind < 0.6:
        flat = {names[0]: mutated(rng.choice(TIMES), rng) for names in COMMON_NAMES.values()}
        kept = {name: value for name, value in flat.items() if rng.random() < 0.3}
        return json.dumps(reshaped({"text": "hi"} | kept, rng)).encode()
    with suppress(ValueError):
        line = json.dumps(reshaped(json.loads(line), rng))
    return line.encode()


def check_payload(raw: bytes) -> None:
    for reader in READERS:
        msgspec.json.encode(reader.read(raw))


def check_file(path: Path, content: bytes) -> None:
    path.write_bytes(content)
    with suppress(MoodwireError):
        list(read_labelled(path))


def check_texts(score: Callable[[list[str]], list[Any]], texts: list[str]) -> None:
    results = score(texts)
    assert len(results) == len(texts)
    assert all(result.score is None or -1 <= result.score <= 1 for result in results)
    assert score(texts[-1:])[0].label == results[-1].label, "a text's neighbours changed its label"


def fuzz(name: str, make: Callable[[], Any], check: Callable[[Any], None], seconds: float) -> int:
    """Returns the number of distinct findings."""
    found, runs, end = set(), 0, time.process_time() + seconds
    while time.process_time() < end:
        given, runs = make(), runs + 1
        try:
            check(given)
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            if (key := (type(error), place.filename, place.lineno)) not in found:
                found.add(key)
                print(f"{name}: {given!a:.2000}\n{traceback.format_exc(limit=-3)}")
    print(f"{name}: {runs:,} inputs, {len(found)} findings")
    return len(found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=30)
    arguments = parser.parse_args()
    rng, seconds = Random(arguments.seed), arguments.seconds
    paths = sorted((arguments.data / "formats").iterdir())
    lines = [path.read_text("utf-8").split("\n") for path in paths]
    records = [each for path, each in zip(paths, lines, strict=True) if path.suffix == ".jsonl"]
    rows = [row for path in paths for row in read_labelled(path)]
    posts = [post for row in rows if isinstance(post := getattr(row, "post", None), Post)]
    objects = [{"id": post.id, "text": post.text, "label": 1} for post in posts[::300]]
    files = ["\n".join(each[:3]) for each in lines if len(each[0]) < 1000]
    files += [json.dumps(objects, indent=1), 'id;text;label\n1;"a\nb";pos\n2;c;0\n', "text\na\nb"]

    with TemporaryDirectory() as folder:
        # Numba reads these when it is imported, which `load` is the first to do.
        assert "numba" not in sys.modules
        os.environ |= {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": folder}
        findings = fuzz("payloads", partial(payload, records, rng), check_payload, seconds)
        findings += fuzz(
            "files",
            lambda: damaged(rng.choice(files), rng),
            partial(check_file, Path(folder) / "file"),
            seconds,
        )
        score = load().score
        score(["Compile :)"])
        findings += fuzz(
            "batches of texts",
            lambda: [mutated(rng.choice(posts).text, rng) for _ in range(rng.randint(1, 8))],
            partial(check_texts, score),
            seconds,
        )
    sys.exit(findings > 0)


if __name__ == "__main__":
    main()
