"""Counts again, from the scored topic, what Redis has lost. It scores and produces nothing."""

import logging
import time
from collections.abc import Callable, Iterable
from typing import Any

import msgspec
from aiokafka import TopicPartition
from aiokafka.errors import KafkaError

from moodwire.stream.connection import SILENT_SECONDS, Connection
from moodwire.stream.driver.client import Client
from moodwire.stream.driver.poll import POLL_RECORDS
from moodwire.stream.patience import Unanswered
from moodwire.stream.records import Origin, Scored
from moodwire.stream.step import AHEAD_SECONDS
from moodwire.stream.topics import INCARNATION_HEADER
from moodwire.stream.totals.layout import Mark, Summary
from moodwire.stream.totals.ledger import Entry, Ledger, Move
from moodwire.stream.totals.tally import tally

# How long before a mark was moved the records after it can have been produced, clock skew included.
MARGIN_SECONDS = 600

log = logging.getLogger(__name__)
_decode = msgspec.json.Decoder(Scored).decode


class _Gap:
    """The offsets of one raw partition that Redis lacks, and the posts found in them so far.

    `goal` is the mark to get back to. A raw topic that is gone has none: all its posts are wanted.
    """

    def __init__(self, ledger: Ledger, partition: int, mark: Mark, goal: Mark | None) -> None:
        self.ledger, self.partition, self.mark, self.goal = ledger, partition, mark, goal
        self.abandoned = False
        self._posts: dict[Origin, Scored] = {}
        self._reached: dict[int, int] = {}

    def see(self, source: int, origin: Origin, post: Scored) -> None:
        self._reached[source] = max(self._reached.get(source, 0), origin.offset)
        beyond = self.goal and origin.offset >= self.goal.offset
        if origin.offset >= self.mark.offset and not beyond and not self.abandoned:
            self._posts[origin] = post

    def missing(self) -> int:
        """Posts that were counted once, and have not been found."""
        if not self.goal or self.abandoned:
            return 0
        return max(self.goal.summary.scored - self.mark.summary.scored - len(self._posts), 0)

    async def advance(self, unfinished: Iterable[int]) -> None:
        """Add what is known to be whole. That keeps memory flat, and lets a rebuild be cut off.

        A batch is produced only after all earlier ones. So once every partition of the scored
        topic has shown an offset, all posts more than a batch before it have been seen.
        """
        least = min(self._reached.get(source, 0) for source in unfinished)
        offsets = sorted({origin.offset for origin in self._posts if origin.offset < least})
        if len(offsets) > POLL_RECORDS:
            await self._add(offsets[-POLL_RECORDS], None)

    async def finish(self) -> None:
        if self.goal:
            await self._add(self.goal.offset, self.goal.summary - self.mark.summary)
        elif self._posts:
            log.error(
                "Posts of partition %d of an earlier raw topic are counted again, but not its "
                "records that were read, deleted, ignored or dead.",
                self.partition,
            )
            await self._add(max(self._posts, key=lambda origin: origin.offset).offset + 1, None)

    async def _add(self, upto: int, summary: Summary | None) -> None:
        """Gives up if another worker has moved the mark, or Redis has lost it again."""
        if self.abandoned:
            return
        ready = [self._posts.pop(origin) for origin in list(self._posts) if origin.offset < upto]
        summary = summary or Summary(
            scored=len(ready), labeled=sum(bool(p.auto_label and not p.repost) for p in ready)
        )
        move = Move(self.partition, self.mark.offset, upto, summary)
        entry = Entry(moves=[move], minutes=tally(ready), live=False)
        self.abandoned = not await self.ledger.add(entry)
        self.mark = Mark(upto, self.mark.summary + summary)


class Rebuild:
    """Brings marks up to their goals. It may abandon some, so the caller reads them again."""

    def __init__(self, topic: str, ledger: Ledger, lost: dict[int, tuple[Mark, Mark]]) -> None:
        self._topic, self._ledger = topic, ledger
        self._gaps = {(ledger.incarnation, p): _Gap(ledger, p, *both) for p, both in lost.items()}
        self._since = max(min(mark.time for mark, _ in lost.values()) - MARGIN_SECONDS, 0)

    async def run(self, connection: Connection, progress: Callable[[], None]) -> None:
        ranges = ", ".join(
            f"{gap.partition}: {gap.mark.offset} to {gap.goal.offset}"
            for gap in self._gaps.values()
            if gap.goal
        )
        log.warning(
            "Redis has lost totals (partition %s). Rebuilding from %s.", ranges, self._topic
        )
        await self._ledger.secret()
        # The deletions that Redis lost cannot be replayed from here.
        await self._ledger.forget_examples()
        # A partition that is added, or a segment that expires, moves the reader back and never on.
        consumer = Client(self._topic, auto_offset_reset="earliest", **connection.kafka_options())
        try:
            await consumer.start()
            await self._read(consumer, progress)
            await self._declare_losses(consumer)
        except KafkaError as error:
            raise Unanswered(f"Cannot read {self._topic} to rebuild the totals: {error}.") from None
        finally:
            await consumer.stop()
        # Those with no goal go first: nothing would start another rebuild for their sake.
        for gap in reversed(self._gaps.values()):
            await gap.finish()
        log.warning("The rebuild is over.")

    async def _read(self, consumer: Client, progress: Callable[[], None]) -> None:
        ends: dict[TopicPartition, int] = await consumer.end_offsets(list(consumer.assignment()))
        if not ends:
            raise Unanswered(f"The topic {self._topic} does not exist.")
        firsts = await consumer.offsets_for_times(dict.fromkeys(ends, self._since * 1000))
        for tp, first in firsts.items():
            consumer.seek(tp, first.offset if first else ends[tp])
        heard = time.monotonic()
        while unfinished := [tp for tp in ends if await consumer.position(tp) < ends[tp]]:
            consumer.pause(*ends.keys() - unfinished)
            for gap in self._gaps.values():
                await gap.advance([tp.partition for tp in unfinished])
            if all(gap.abandoned for gap in self._gaps.values()):
                return
            for tp, records in (await consumer.getmany(timeout_ms=1000)).items():
                await self._collect(tp.partition, records)
                heard = time.monotonic()
                progress()
            if time.monotonic() - heard > SILENT_SECONDS:
                raise Unanswered(f"Kafka stopped sending {self._topic} during a rebuild.")

    async def _collect(self, source: int, records: list[Any]) -> None:
        for record in records:
            if not (header := dict(record.headers).get(INCARNATION_HEADER)):
                continue
            post, incarnation = _decode(record.value), header.decode()
            assert isinstance(post.origin, Origin)
            partition = post.origin.partition
            gap = self._gaps.get((incarnation, partition))
            # A loss that reaches back to this raw topic's start may reach into an earlier one.
            if not gap and not self._since and incarnation != self._ledger.incarnation:
                ledger = self._ledger.of(incarnation)
                mark = (await ledger.marks()).get(partition, Mark())
                gap = self._gaps[incarnation, partition] = _Gap(ledger, partition, mark, None)
            if gap:
                gap.see(source, post.origin, post)

    async def _declare_losses(self, consumer: Client) -> None:
        """Posts that have expired are no newer than those that are left. Others may be any age."""
        now, kept_from = int(time.time()), 0
        starts = await consumer.beginning_offsets(list(consumer.assignment()))
        if trimmed := [tp for tp, start in starts.items() if start > 0]:
            oldest = await consumer.offsets_for_times(dict.fromkeys(trimmed, 0))
            kept_from = max(first.timestamp // 1000 if first else now for first in oldest.values())
        missing = sum(gap.missing() for gap in self._gaps.values())
        if missing or kept_from > self._since:
            until = (kept_from if kept_from > self._since else now) + AHEAD_SECONDS
            await self._ledger.declare_incomplete(until)
            log.error(
                "%s no longer holds all its posts: at least %d are missing. "
                "Totals before %s UTC stay incomplete.",
                *(self._topic, missing, time.strftime("%Y-%m-%d %H:%M", time.gmtime(until))),
            )
