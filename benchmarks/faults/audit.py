"""Checks the topics and Redis against what was sent. It uses none of the product's code."""

import json
import re
import time
from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition
from redis import Redis

from benchmarks.faults.posts import Fate

RAW, SCORED, GROUP, KEYS = "tweets.raw", "tweets.scored", "moodwire-tweets", "moodwire:{tweets}:v1:"
OUTPUTS = ("scored", "labeled", "deleted", "dead", "regions")
SPANS = {"minute": 60, "hour": 3600, "day": 86400}
LABELS = ("negative", "neutral", "positive", "unknown")
ASK_SECONDS = 10

_GAP = re.compile(r"(\d+) records of partition (\d+), from offset (\d+), expired")
_EARLIER_TOPIC = "of an earlier raw topic are counted again"

Cell = tuple[str, int, str]


class Place(NamedTuple):
    topic_id: str
    partition: int
    offset: int


class Findings(NamedTuple):
    """A line for each input that is lost, and for each figure or record that is wrong."""

    lost: list[str]
    miscounted: list[str]


class Audit:
    """`expired` is for the drill to fill, with the inputs that it has had Kafka drop."""

    def __init__(self, kafka: dict[str, Any], redis: Redis) -> None:
        self.expired: set[Place] = set()
        self.repeats = 0
        self._kafka, self._redis = kafka, redis
        self._positions: dict[tuple[str, int], int] = {}
        self._reported: set[Place] = set()
        self._topic_ids: list[str] = []
        self._forgotten: set[str] = set()
        self._scored: dict[Place, Any] = {}
        self._unlike: list[str] = []
        self._dead: set[tuple[int, ...]] = set()
        self._ids: dict[str, set[str]] = {"labeled": set(), "deleted": set()}
        self._recount: dict[Cell, list[int]] = defaultdict(lambda: [0] * 12)
        self._regions: dict[Cell, tuple[int, list[int]]] = {}

    def hear(self, topic_id: str, logs: str) -> None:
        """Takes note of what the workers have reported as lost, while this was the raw topic."""
        if topic_id not in self._topic_ids:
            self._topic_ids.append(topic_id)
        for count, partition, first in (map(int, gap) for gap in _GAP.findall(logs)):
            self._reported |= {Place(topic_id, partition, first + n) for n in range(count)}
        if _EARLIER_TOPIC in logs:
            self._forgotten.update(self._topic_ids[:-1])

    def check(self, inputs: Mapping[Place, tuple[str, Fate]]) -> Findings:
        self._read_topics()
        excused = self.expired & self._reported
        due = {at: sent for at, sent in inputs.items() if at not in excused}
        lost = [f"{at}, to be {sent[1]}" for at, sent in due.items() if not self._met(at, *sent)]
        wrong = [
            *self._unlike,
            *(f"{at} was reported as expired" for at in self._reported - self.expired),
            *(f"{at} is scored" for at in self._scored if "scored" not in due.get(at, ())),
            *_differences("Redis", self._totals(), self._recount),
            *_differences("regions", {c: n for c, (_, n) in self._regions.items()}, self._placed()),
            *_differences("summary", self._summary(), self._expected_summary(due)),
        ]
        if self._redis.exists(KEYS + "whole-from") and not self.expired:
            wrong.append("Totals are flagged as incomplete.")
        return Findings(lost, wrong)

    def _met(self, place: Place, record_id: str, fate: Fate) -> bool:
        """An ignored record leaves no trace but its count."""
        if fate == "scored":
            post = self._scored.get(place, {"id": None})
            return post["id"] == record_id and (
                not _teaches(post) or record_id in self._ids["labeled"]
            )
        if fate == "dead":
            return (self._topic_ids.index(place.topic_id), *place[1:]) in self._dead
        return fate == "ignored" or record_id in self._ids["deleted"]

    def _expected_summary(self, due: Mapping[Place, tuple[str, Fate]]) -> dict[str, int]:
        counts = Counter({"labeled": sum(map(_teaches, self._scored.values()))})
        for place, (_, fate) in due.items():
            if place.topic_id not in self._forgotten:
                counts.update(("read", fate))
            elif fate == "scored":
                counts[fate] += 1
        return +counts

    def _summary(self) -> dict[str, int]:
        stored: Any = self._redis.hgetall(KEYS + "summary")
        return {name: int(count) for name, count in stored.items()}

    def _totals(self) -> dict[Cell, list[int]]:
        redis: Any = self._redis
        return {
            (span, int(name.rpartition(":")[2]), series): json.loads(cell)[:12]
            for span in SPANS
            for name in redis.keys(f"{KEYS}{span}:*")
            for series, cell in redis.hgetall(name).items()
        }

    def _placed(self) -> dict[Cell, list[int]]:
        return {
            cell: numbers
            for cell, numbers in self._recount.items()
            if cell[0] == "minute" and re.fullmatch(r"[^|]+\|\|", cell[2])
        }

    def _read_topics(self) -> None:
        options = {"group.id": "audit", "enable.auto.commit": False, "enable.partition.eof": True}
        consumer = Consumer(self._kafka | options | {"fetch.wait.max.ms": 50})
        try:
            topics = consumer.list_topics(timeout=ASK_SECONDS).topics
            names = [f"tweets.{kind}" for kind in OUTPUTS]
            unread = {(name, number) for name in names for number in topics[name].partitions}
            consumer.assign([TopicPartition(*at, self._positions.get(at, 0)) for at in unread])
            deadline = time.monotonic() + ASK_SECONDS
            while unread:
                if time.monotonic() > deadline:
                    raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
                messages: list[Any] = consumer.consume(1000, 0.1)
                for message in messages:
                    at = (message.topic(), message.partition())
                    if not message.error():
                        self._take(at[0].removeprefix("tweets."), message)
                        self._positions[at] = message.offset() + 1
                    elif message.error().code() == KafkaError._PARTITION_EOF:
                        unread.discard(at)
        finally:
            consumer.close()

    def _take(self, kind: str, message: Any) -> None:
        record = json.loads(message.value())
        origin = tuple(record.get("origin", {}).get(name) for name in ("partition", "offset"))
        if kind == "scored":
            topic_id = dict(message.headers())["moodwire-raw-topic"].decode()
            self._take_post(Place(topic_id, *origin), record)
        elif kind == "dead":
            self._dead.add((len(self._topic_ids) - 1, *origin))
        elif kind == "regions":
            cell = ("minute", _seconds(record["start"]), f"{record['region']}||")
            numbers = [*record["originals"].values(), *record["reposts"].values()]
            if record["revision"] > self._regions.get(cell, (0,))[0]:
                self._regions[cell] = (record["revision"], numbers)
        else:
            self._ids[kind].add(record["id"])

    def _take_post(self, place: Place, post: Any) -> None:
        if place in self._scored:
            self.repeats += 1
            if post != self._scored[place]:
                self._unlike.append(f"{place} has copies that differ")
            return
        self._scored[place] = post
        half, score = 6 * post["repost"], post["score"] or 0
        for span, seconds in SPANS.items():
            for series in _series(post):
                numbers = self._recount[span, _seconds(post["time"]) // seconds * seconds, series]
                numbers[half + LABELS.index(post["label"])] += 1
                numbers[half + 4] += round(score * 10_000)
                numbers[half + 5] += round(score * score * 10_000)


def _series(post: Any) -> list[str]:
    region = post["region"] or {"country": "unplaced", "state": None}
    lang = (post["lang"] or "und").lower().partition("-")[0]
    return [
        "||",
        f"|{lang if len(lang) == 2 or lang == 'und' else 'other'}|",
        *(f"{name}||" for name in (region["country"], region["state"]) if name),
        *(f"{name}||{watch}" for watch in post["watches"] for name in ("", region["country"])),
    ]


def _teaches(post: Any) -> bool:
    return bool(post["auto_label"] and not post["repost"])


def _seconds(moment: str) -> int:
    return int(datetime.fromisoformat(moment).timestamp())


def _differences(where: str, found: Mapping[Any, Any], expected: Mapping[Any, Any]) -> list[str]:
    return [
        f"{where} has {found.get(name)} for {name}, not {expected.get(name)}"
        for name in found.keys() | expected.keys()
        if found.get(name) != expected.get(name)
    ]
