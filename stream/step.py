"""The pure step from raw records to results, shared by the worker and `moodwire score`."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple, Protocol

from msgspec import UNSET

from moodwire.models.bundle import Bundle
from moodwire.stream.payloads import PayloadReader
from moodwire.stream.posts import Deletion, Post, Unreadable
from moodwire.stream.records import Dead, Origin, Scored
from moodwire.stream.regions import Locator
from moodwire.stream.watches import Watches

DEAD_BYTES = 64 * 1024
REASON_CHARS = 500
AHEAD_SECONDS = 5 * 60


class Raw(Protocol):
    """A record of the raw topic. `timestamp` is in milliseconds."""

    @property
    def offset(self) -> int: ...
    @property
    def value(self) -> bytes | None: ...
    @property
    def timestamp(self) -> int | None: ...


class Line(NamedTuple):
    """A record from a file. `offset` is its line number."""

    offset: int
    value: bytes
    timestamp: int | None = None


@dataclass(frozen=True)
class Results:
    """What became of some records, in their order. The first three lists run in parallel."""

    scored: list[Scored] = field(default_factory=list)
    posts: list[Post] = field(default_factory=list)
    sources: list[Raw] = field(default_factory=list)
    deleted: list[str] = field(default_factory=list)
    dead: list[Dead] = field(default_factory=list)
    ignored: list[Raw] = field(default_factory=list)


def dead_letter(record: Raw, origin: Origin, problem: Unreadable) -> Dead:
    value = record.value or b""
    return Dead(
        cause=problem.cause,
        reason=problem.reason[:REASON_CHARS],
        origin=origin,
        size=len(value),
        raw=value[:DEAD_BYTES],
    )


@dataclass(frozen=True, kw_only=True)
class Step:
    reader: PayloadReader
    bundle: Bundle
    locator: Locator
    watches: Watches

    def run(self, records: Sequence[Raw], partition: int | None = None) -> Results:
        """Read, score and place the records of one partition, or with None, those of a file.

        A file's scored records have no origin, and their times are left as they are.
        """
        results = Results()
        indexes = self._read(records, partition or 0, results)
        if not indexes:
            return results
        texts = [post.text for post in results.posts]
        sentiments, watches = self.bundle.score(texts), self.watches.match(texts)
        locate, model, now = self.locator.locate, self.bundle.version, time.time()
        in_file = partition is None
        results.scored.extend(
            [
                Scored(
                    id=post.id or _name(partition, record.offset, index),
                    time=post.time if in_file else _believable_time(post, record, now),
                    lang=post.lang,
                    text=post.text,
                    repost=post.repost,
                    label=sentiment.label,
                    score=sentiment.score,
                    grade=sentiment.grade,
                    probs=sentiment.probs,
                    auto_label=sentiment.auto_label,
                    region=locate(post),
                    watches=watched,
                    model=model,
                    origin=UNSET if partition is None else Origin(partition, record.offset, index),
                )
                for post, record, index, sentiment, watched in zip(
                    results.posts, results.sources, indexes, sentiments, watches, strict=True
                )
            ]
        )
        return results

    def _read(self, records: Sequence[Raw], partition: int, results: Results) -> list[int]:
        """Sort the records' items into `results`. Returns each post's index in its record."""
        read, posts, sources = self.reader.read, results.posts, results.sources
        indexes = []
        for record in records:
            items = read(record.value)
            if not items:
                results.ignored.append(record)
            index = 0
            for item in items:
                if isinstance(item, Post):
                    posts.append(item)
                    sources.append(record)
                    indexes.append(index)
                elif isinstance(item, Deletion):
                    results.deleted.append(item.id)
                else:
                    origin = Origin(partition, record.offset, index)
                    results.dead.append(dead_letter(record, origin, item))
                index += 1  # noqa: SIM113 (nearly all records hold one item: enumerate costs more)
        return indexes


def _name(partition: int | None, offset: int, index: int) -> str:
    if partition is None:
        return f"{offset}-{index}" if index else str(offset)
    return f"{partition}-{offset}-{index}"


def _believable_time(post: Post, record: Raw, now: float) -> datetime:
    """The post's own time, unless it has none or lies ahead of its arrival."""
    arrival = (record.timestamp or -1) / 1000
    if not 0 <= arrival <= now + AHEAD_SECONDS:
        arrival = now
    if post.time is not None and post.time.timestamp() <= arrival + AHEAD_SECONDS:
        return post.time
    return datetime.fromtimestamp(arrival, UTC)
