"""The life of a batch."""

import asyncio
import logging
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

from moodwire.models.errors import MoodwireError
from moodwire.stream.batch import Batch, Stretch
from moodwire.stream.connection import Connection
from moodwire.stream.metrics import Metrics
from moodwire.stream.outputs import Prepared, Preparer
from moodwire.stream.patience import patiently
from moodwire.stream.producer import Producer
from moodwire.stream.rebuild import Rebuild
from moodwire.stream.scorer import Scorer
from moodwire.stream.step import AHEAD_SECONDS
from moodwire.stream.topics import TopicChanged, Topics
from moodwire.stream.totals.layout import Mark
from moodwire.stream.totals.ledger import Ledger
from moodwire.stream.workspace import Workspace

log = logging.getLogger(__name__)


@dataclass(kw_only=True)
class Handler:
    connection: Connection
    workspace: Workspace
    topics: Topics
    scorer: Scorer
    preparer: Preparer
    producer: Producer
    ledger: Ledger
    metrics: Metrics
    patience: float
    # Scoring has one thread of its own, so that the event loop stays free for Kafka and the web.
    thread: ThreadPoolExecutor
    # A rebuild holds up the batches, but is progress too.
    rebuilt_at: float = 0.0
    # A stop waits for a batch, but not for a rebuild, which the next worker can take up.
    stopping: bool = False
    _topic_seen_at: float = 0.0
    _marks: dict[int, Mark] = field(default_factory=dict)
    _turn: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def handle(self, batch: Batch) -> dict[int, Mark]:
        """The five steps. An error leaves the batch unacknowledged, and ends the worker."""
        stretches = batch.stretches
        async with self._turn:
            marks = {stretch.partition: stretch.start for stretch in stretches}
            if not all(map(self._follows_on, stretches)):
                marks = await self._restore(marks)
            for stretch in stretches:
                await self._explain_jump(batch, stretch, marks[stretch.partition].offset)
            # 1. Drop what Redis has counted already.
            while todo := [
                stretch.after(mark)
                for stretch in stretches
                if (mark := marks[stretch.partition]).offset < stretch.end
            ]:
                # 2. Read, score and place the rest.
                loop = asyncio.get_running_loop()
                preparing = loop.run_in_executor(self.thread, self._prepare, todo)
                prepared, _ = await asyncio.gather(preparing, self._confirm_topic(batch))
                # 3. Produce every output, and wait for every acknowledgement.
                await self.producer.send(prepared.outputs)
                # 4. Add to the totals and move the marks, if all are where we left them.
                if await patiently(partial(self.ledger.add, prepared.entry), self.patience):
                    moves = prepared.entry.moves
                    self.metrics.count(moves, prepared.dead, todo)
                    for move in moves:
                        summary = marks[move.partition].summary + move.summary
                        marks[move.partition] = Mark(move.end, summary)
                else:
                    # One is higher if another worker got there first, and lower if Redis lost data.
                    marks = await self._restore(marks)
            # 5. Return, so that the driver acknowledges the batch to Faust.
            self._marks |= marks
            return marks

    async def audit(self, acknowledged: dict[int, Mark]) -> None:
        """Notice a loss in Redis on partitions that no batch is passing through."""
        async with self._turn:
            self._marks = {p: mark for p, mark in self._marks.items() if p in acknowledged}
            await patiently(lambda: self._rebuild_until(acknowledged), self.patience)

    async def check_topic(self) -> None:
        asked_at = time.monotonic()
        if await asyncio.to_thread(self.topics.incarnation) != self.ledger.incarnation:
            raise TopicChanged(
                f"The topic {self.workspace.topic('raw')} was deleted and made again. "
                "Whatever the old one held unread is lost."
            )
        self._topic_seen_at = max(self._topic_seen_at, asked_at)

    async def _confirm_topic(self, batch: Batch) -> None:
        """Offsets do not show a new topic, but if the old one outlived a fetch, it gave it."""
        if self._topic_seen_at < batch.fetched_at:
            await patiently(self.check_topic, self.patience)

    def _follows_on(self, stretch: Stretch) -> bool:
        """Whether this worker's own last batch ended here. If not, only Redis knows the mark."""
        start = stretch.start
        return self._marks.get(stretch.partition) == start and start.offset == stretch.first

    def _prepare(self, stretches: Sequence[Stretch]) -> Prepared:
        return self.preparer.prepare(stretches, self.scorer.run(stretches))

    async def _restore(self, wanted: dict[int, Mark]) -> dict[int, Mark]:
        """These partitions' marks in Redis, after a rebuild if any lies below the wanted one."""
        marks = await patiently(lambda: self._rebuild_until(wanted), self.patience)
        return {partition: marks.get(partition, Mark()) for partition in wanted}

    async def _rebuild_until(self, wanted: dict[int, Mark]) -> dict[int, Mark]:
        while True:
            stored = await self.ledger.marks()
            # A rebuild reads the whole topic, so it takes this worker's other partitions along.
            lost = {
                partition: (mark, goal)
                for partition, goal in (self._marks | wanted).items()
                if (mark := stored.get(partition, Mark())).offset < goal.offset
            }
            if not lost:
                return stored
            self.metrics.rebuilds.inc()
            rebuild = Rebuild(self.workspace.topic("scored"), self.ledger, lost)
            await rebuild.run(self.connection, self._note_progress)

    def _note_progress(self) -> None:
        if self.stopping:
            raise MoodwireError("The rebuild was cut off by a stop.")
        self.rebuilt_at = time.monotonic()

    async def _explain_jump(self, batch: Batch, stretch: Stretch, mark: int) -> None:
        """Transactions and compaction leave gaps in the offsets, but so does a loss in Kafka."""
        partition, first = stretch.partition, stretch.first
        if first <= mark <= stretch.end:
            return
        held = await patiently(
            lambda: asyncio.to_thread(self.topics.held, partition), self.patience
        )
        await self._confirm_topic(batch)
        if held.stop < mark:
            raise MoodwireError(
                f"Kafka has lost records: partition {partition} of {self.workspace.topic('raw')} "
                f"ends at offset {held.stop}, but is counted up to {mark}. New records below that "
                "would be skipped. Delete the topic, and a worker will make it again."
            )
        if (expired := min(held.start, first) - mark) > 0:
            self.metrics.expired.inc(expired)
            log.error(
                "%d records of partition %d, from offset %d, expired before they were read.",
                *(expired, partition, mark),
            )
            arrival = stretch.records[0].timestamp if stretch.records else None
            until = int(arrival / 1000 if arrival else time.time()) + AHEAD_SECONDS
            await patiently(lambda: self.ledger.declare_incomplete(until), self.patience)
