"""The pure step from raw records to results, shared by the worker and `moodwire score`."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import repeat
from typing import NamedTuple, Protocol

from msgspec import UNSET, UnsetType

from moodwire.models.bundle import Bundle
from moodwire.stream.payloads import PayloadReader
from moodwire.stream.posts import Deletion, Post, Unreadable
from moodwire.stream.records import Dead, Origin, Scored
from moodwire.stream.regions import Locator
from moodwire.stream.watches import Watches

DEAD_BYTES = 64 * 1024
REASON_CHARS = 500
AHEAD_SECONDS = 5 * 60
_AHEAD = timedelta(seconds=AHEAD_SECONDS)


class Raw(Protocol):
    """A record of the raw topic. `timestamp` is in milliseconds."""

    @property
    def offset(self) -> int: ...
    @property
    def value(self) -> bytes | None: ...
    @property
    def timestamp(self) -> int | None: ...


class Line(NamedTuple):
    """A raw record that did not come from Kafka."""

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
        posts, sources, model = results.posts, results.sources, self.bundle.version
        texts = [post.text for post in posts]
        sentiments, watches = self.bundle.score(texts), self.watches.match(texts)
        regions = list(map(self.locator.locate, posts))
        origins: Sequence[Origin | UnsetType]
        if partition is None:
            origins, times = [UNSET] * len(posts), [post.time for post in posts]
        else:
            offsets = [record.offset for record in sources]
            origins = list(map(Origin, repeat(partition), offsets, indexes))
            times = _believable_times(posts, sources)
        results.scored.extend(
            [
                Scored(
                    id=post.id or _name(partition, sources[at].offset, indexes[at]),
                    time=written,
                    lang=post.lang,
                    text=post.text,
                    repost=post.repost,
                    label=sentiment.label,
                    score=sentiment.score,
                    grade=sentiment.grade,
                    probs=sentiment.probs,
                    auto_label=sentiment.auto_label,
                    region=region,
                    watches=watched,
                    model=model,
                    origin=origin,
                )
                for at, post, written, sentiment, region, watched, origin in zip(
                    range(len(posts)),
                    posts,
                    times,
                    sentiments,
                    regions,
                    watches,
                    origins,
                    strict=True,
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


def _believable_times(posts: Sequence[Post], records: Sequence[Raw]) -> list[datetime | None]:
    """Each post's own time, unless it has none or lies ahead of its arrival."""
    now = time.time()

    # Records arrive in bursts that share a timestamp.
    @cache
    def arrival(timestamp: int | None) -> tuple[datetime, datetime]:
        seconds = (timestamp or -1) / 1000
        at = datetime.fromtimestamp(seconds if 0 <= seconds <= now + AHEAD_SECONDS else now, UTC)
        return at, at + _AHEAD

    arrivals = map(arrival, [record.timestamp for record in records])
    return [
        post.time if post.time and post.time <= latest else at
        for post, (at, latest) in zip(posts, arrivals, strict=True)
    ]
