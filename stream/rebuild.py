"""Counts again, from the scored topic, what Redis has lost. It scores and produces nothing."""

import logging
import time
from collections.abc import AsyncGenerator
from typing import Any

import msgspec
from aiokafka import AIOKafkaConsumer, TopicPartition

from moodwire.models.errors import MoodwireError
from moodwire.stream.connection import Connection
from moodwire.stream.records import Origin, Scored
from moodwire.stream.step import AHEAD_SECONDS
from moodwire.stream.topics import INCARNATION_HEADER
from moodwire.stream.totals.layout import Summary
from moodwire.stream.totals.ledger import Entry, Ledger, Mark
from moodwire.stream.totals.tally import tally

# How long before a mark was moved the records after it can have been produced, clock skew included.
MARGIN_SECONDS = 600
SILENCE_SECONDS = 60

log = logging.getLogger(__name__)
_decode = msgspec.json.Decoder(Scored).decode


class _Gap:
    """The offsets of one raw partition that Redis lacks, and the posts found in them so far.

    In each partition of the scored topic, the first copies of this partition's posts lie in the
    order of their offsets. So all posts below the least of `reached` have been seen, and can be
    added with a move of the mark. That keeps memory flat, and lets a rebuild be cut off safely.
    """

    def __init__(self, partition: int, mark: int, end: int) -> None:
        self.partition, self.mark, self.end = partition, mark, end
        self.posts: dict[Origin, Scored] = {}
        self.reached: dict[int, int] = {}

    def see(self, source: int, origin: Origin, post: Scored) -> None:
        self.reached[source] = max(self.reached.get(source, 0), origin.offset)
        if self.mark <= origin.offset < self.end:
            self.posts[origin] = post

    async def add(self, ledger: Ledger, unfinished: set[TopicPartition]) -> bool:
        """False if the mark has been moved by another worker, or lost again."""
        upto = min([self.end, *(self.reached.get(tp.partition, 0) for tp in unfinished)])
        if upto <= self.mark:
            return True
        ready = [self.posts.pop(origin) for origin in list(self.posts) if origin.offset < upto]
        entry = Entry(summary=Summary(scored=len(ready)), minutes=tally(ready), live=False)
        expected, self.mark = self.mark, upto
        return await ledger.add(self.partition, expected, upto, entry)


async def rebuild(
    connection: Connection, topic: str, ledger: Ledger, lost: dict[int, tuple[Mark, int]]
) -> AsyncGenerator[None, None]:
    """Bring each partition's mark up to its wanted offset. Yields whenever it has made progress.

    It gives up a partition whose mark moves under it, so the caller reads the marks again.
    """
    gaps = {p: _Gap(p, mark.offset, wanted) for p, (mark, wanted) in lost.items()}
    since = max(min(mark.time for mark, _ in lost.values()) - MARGIN_SECONDS, 0)
    ours = (INCARNATION_HEADER, ledger.incarnation.encode())
    # The deletions that Redis lost cannot be replayed from here.
    await ledger.forget_examples()
    async with AIOKafkaConsumer(topic, **connection.kafka_options()) as consumer:
        ends = await consumer.end_offsets(list(consumer.assignment()))
        await _declare_expired(consumer, ledger, since)
        for tp, first in (
            await consumer.offsets_for_times(dict.fromkeys(ends, since * 1000))
        ).items():
            consumer.seek(tp, first.offset if first else ends[tp])
        unfinished, heard = set(ends), time.monotonic()
        while True:
            unfinished = {tp for tp in unfinished if await consumer.position(tp) < ends[tp]}
            consumer.pause(*set(ends) - unfinished)
            gaps = {p: gap for p, gap in gaps.items() if await gap.add(ledger, unfinished)}
            if not unfinished or not gaps:
                return
            for tp, records in (await consumer.getmany(timeout_ms=1000)).items():
                heard = time.monotonic()
                await _collect(tp.partition, records, ours, gaps, ledger, since)
            if time.monotonic() - heard > SILENCE_SECONDS:
                raise MoodwireError(f"Kafka stopped sending {topic} during a rebuild.")
            yield


async def _collect(
    source: int,
    records: list[Any],
    ours: tuple[str, bytes],
    gaps: dict[int, _Gap],
    ledger: Ledger,
    since: int,
) -> None:
    foreign_until = 0
    for record in records:
        if ours in record.headers:
            post = _decode(record.value)
            if isinstance(post.origin, Origin) and (gap := gaps.get(post.origin.partition)):
                gap.see(source, post.origin, post)
        elif any(name == INCARNATION_HEADER for name, _ in record.headers):
            foreign_until = record.timestamp // 1000
    if foreign_until and not since:
        # Redis lost everything, and these came from a raw topic that has no marks any more.
        await ledger.declare_incomplete(foreign_until + AHEAD_SECONDS)


async def _declare_expired(consumer: AIOKafkaConsumer, ledger: Ledger, since: int) -> None:
    """Records from after `since` may have expired. Their posts are no newer than what is left."""
    starts = await consumer.beginning_offsets(list(consumer.assignment()))
    if trimmed := [tp for tp, start in starts.items() if start > 0]:
        oldest = await consumer.offsets_for_times(dict.fromkeys(trimmed, 0))
        kept_from = max(
            first.timestamp // 1000 if first else int(time.time()) for first in oldest.values()
        )
        if kept_from > since:
            await ledger.declare_incomplete(kept_from + AHEAD_SECONDS)
            log.error(
                "The scored topic has expired up to %s UTC. Earlier totals stay incomplete.",
                time.strftime("%Y-%m-%d %H:%M", time.gmtime(kept_from)),
            )
