"""Numbered raw records, each with the fate that it should meet."""

import gzip
import itertools
import json
import random
import string
from pathlib import Path
from typing import Any, Literal, NamedTuple

Fate = Literal["scored", "deleted", "dead", "ignored"]

POISON = b'{"text": "scoring fails on this one"}'
UNREADABLE = (POISON, b'{"text": "cut', b'{"text": "\xff\xfe"}', b"[" * 100_000, b"\0" * 64)
REAL_POSTS = 3000

_TOPICS = ("the train", "my phone", "this morning", "the match", "dinner", "the new office")
_MOODS = ("is lovely :)", "is awful :(", "is at ten", "qué día tan bonito 😍", "made me cry 😭")
_PROFILES = ("Austin, TX", "London, England", "Paris, France", "Toronto, Canada", "the moon", None)


class Record(NamedTuple):
    """`id` is the record's key too, and the id of its post or deletion."""

    id: str
    fate: Fate
    value: bytes


class Posts:
    """With `data`, posts are real tweets under new ids. Otherwise they are invented."""

    def __init__(self, seed: int, data: Path | None) -> None:
        self._chance, self._numbers = random.Random(seed), itertools.count(1)
        self._real: list[bytes] = []
        if data:
            files = sorted(data.glob("raw/v1-sample-*.jsonl.gz"))
            if not files:
                raise SystemExit(f"{data} has no raw/v1-sample-*.jsonl.gz.")
            with gzip.open(self._chance.choice(files)) as lines:
                tweets = (line for line in lines if b'"text"' in line)
                self._real = list(itertools.islice(tweets, REAL_POSTS))

    def mixed(self, count: int) -> list[Record]:
        kinds = (self.post, self._deletion, self._notice, self._cut)
        return [make() for make in self._chance.choices(kinds, (85, 9, 4, 2), k=count)]

    def post(self) -> Record:
        real = self._real and json.loads(self._chance.choice(self._real))
        return self._numbered(real or self._tweet(), "scored")

    def invented(self) -> Record:
        return self._numbered(self._tweet(), "scored")

    def oversized(self) -> Record:
        text = "".join(self._chance.choices(string.ascii_letters + " " * 9, k=60_000))
        return self._numbered({"text": text}, "dead")

    def unreadable(self, value: bytes) -> Record:
        return Record(self._id(), "dead", value)

    def _tweet(self) -> dict[str, Any]:
        chance = self._chance
        name = "".join(chance.choices(string.ascii_lowercase, k=6))
        minute, second = divmod(chance.randrange(300), 60)
        tweet: dict[str, Any] = {
            "created_at": f"Wed Jul 03 {chance.choice((11, 12))}:0{minute}:{second:02} +0000 2019",
            "text": f"{name} says {chance.choice(_TOPICS)} {chance.choice(_MOODS)}",
            "lang": chance.choice(("en", "es", "und")),
            "user": {"id_str": name, "location": chance.choice(_PROFILES)},
        }
        if chance.random() < 0.3:
            tweet["retweeted_status"] = {"id_str": "0", "text": tweet["text"]}
        return tweet

    def _numbered(self, tweet: dict[str, Any], fate: Fate) -> Record:
        number = self._id()
        return Record(number, fate, json.dumps(tweet | {"id_str": number}).encode())

    def _deletion(self) -> Record:
        number = self._id()
        return Record(number, "deleted", b'{"delete":{"status":{"id_str":"%s"}}}' % number.encode())

    def _notice(self) -> Record:
        return Record(self._id(), "ignored", b'{"limit": {"track": 3}}')

    def _cut(self) -> Record:
        return self.unreadable(self.post().value[:100])

    def _id(self) -> str:
        return str(next(self._numbers))
