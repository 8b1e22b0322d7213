"""The life of a batch."""

import asyncio
import logging
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from dataclasses import dataclass, field

from aiokafka.errors import KafkaError

from moodwire.models.errors import MoodwireError
from moodwire.stream.connection import Connection
from moodwire.stream.driver import Batch
from moodwire.stream.metrics import Metrics
from moodwire.stream.outputs import Prepared, Preparer
from moodwire.stream.patience import patiently
from moodwire.stream.producer import Producer
from moodwire.stream.rebuild import rebuild
from moodwire.stream.scorer import Scorer
from moodwire.stream.step import Raw
from moodwire.stream.topics import Topics
from moodwire.stream.totals.ledger import Ledger, Mark
from moodwire.stream.workspace import Workspace

log = logging.getLogger(__name__)


@dataclass(kw_only=True)
class Batches:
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
    worked_at: float = 0.0
    _topic_seen_at: float = 0.0
    _marks: dict[int, int] = field(default_factory=dict)
    _turn: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def handle(self, batch: Batch) -> None:
        """The five steps. An error leaves the batch unacknowledged, and ends the worker."""
        partition = batch.partition
        async with self._turn:
            # The mark is known if this worker's own last batch ended here. Otherwise Redis has it.
            mark = self._marks.get(partition)
            if mark != batch.start:
                mark = (await self._restore({partition: batch.start}))[partition]
            await self._explain_jump(batch, mark)
            while mark < batch.end:
                # 1. Drop what Redis has counted already.
                records = [record for record in batch.records if record.offset >= mark]
                # 2. Read, score and place the rest.
                preparing = asyncio.get_running_loop().run_in_executor(
                    self.thread, self._prepare, partition, records
                )
                prepared, _ = await asyncio.gather(preparing, self._confirm_topic(batch))
                # 3. Produce every output, and wait for every acknowledgement.
                await self.producer.send(prepared.outputs)
                # 4. Add to the totals and move the mark, if it is where we left it.
                if await self._add(partition, mark, batch.end, prepared):
                    self.metrics.count(prepared.entry.summary, prepared.results.dead, records)
                    mark = batch.end
                else:
                    # It is higher if another worker got there first, and lower if Redis lost data.
                    mark = (await self._restore({partition: mark}))[partition]
            # 5. Return, so that the driver acknowledges the batch to Faust.
            self._marks[partition] = mark
            self.worked_at = time.monotonic()

    async def audit(self, acknowledged: dict[int, int]) -> None:
        """Notice a loss in Redis on partitions that no batch is passing through."""
        async with self._turn:
            self._marks = {p: mark for p, mark in self._marks.items() if p in acknowledged}
            await self._restore(acknowledged)

    async def check_topic(self) -> None:
        asked_at = time.monotonic()
        if await asyncio.to_thread(self.topics.incarnation) != self.ledger.incarnation:
            raise TopicRecreated(
                f"The topic {self.workspace.topic('raw')} was deleted and made again. "
                "Start the worker again, and it will read the new one from its beginning."
            )
        self._topic_seen_at = max(self._topic_seen_at, asked_at)

    async def _confirm_topic(self, batch: Batch) -> None:
        """Offsets do not show a new topic, but if the old one outlived a fetch, it gave it."""
        while self._topic_seen_at < batch.fetched_at:
            try:
                await self.check_topic()
            except TopicRecreated:
                raise
            except MoodwireError:
                await asyncio.sleep(0.2)  # The worker's audit ends it if Kafka stays silent.

    def _prepare(self, partition: int, records: Sequence[Raw]) -> Prepared:
        return self.preparer.prepare(records, self.scorer.run(records, partition))

    async def _add(self, partition: int, mark: int, end: int, prepared: Prepared) -> bool:
        return await patiently(
            lambda: self.ledger.add(partition, mark, end, prepared.entry), self.patience
        )

    async def _restore(self, wanted: dict[int, int]) -> dict[int, int]:
        """The partitions' marks, after a rebuild of any that lie below their wanted offset."""
        return await patiently(lambda: self._rebuild_until(wanted), self.patience)

    async def _rebuild_until(self, wanted: dict[int, int]) -> dict[int, int]:
        while True:
            stored = await self.ledger.marks()
            marks = {partition: stored.get(partition, Mark()) for partition in wanted}
            lost = {p: (mark, wanted[p]) for p, mark in marks.items() if mark.offset < wanted[p]}
            if not lost:
                return {partition: mark.offset for partition, mark in marks.items()}
            # A rebuild reads the whole topic, so it takes this worker's other partitions along.
            for partition, offset in self._marks.items():
                if (mark := stored.get(partition, Mark())).offset < offset:
                    lost.setdefault(partition, (mark, offset))
            await self._rebuild(lost)

    async def _rebuild(self, lost: dict[int, tuple[Mark, int]]) -> None:
        topic = self.workspace.topic("scored")
        ranges = ", ".join(
            f"{p}: {mark.offset} to {end}" for p, (mark, end) in sorted(lost.items())
        )
        log.warning("Redis has lost totals (partition %s). Rebuilding from %s.", ranges, topic)
        self.metrics.rebuilds.inc()
        try:
            async with aclosing(rebuild(self.connection, topic, self.ledger, lost)) as progress:
                async for _ in progress:
                    self.worked_at = time.monotonic()
        except KafkaError as error:
            raise MoodwireError(f"Cannot read {topic} to rebuild the totals: {error}.") from None
        log.warning("The rebuild is over.")

    async def _explain_jump(self, batch: Batch, mark: int) -> None:
        """Offsets skip after a transaction, but also when records have expired unread."""
        first = batch.records[0].offset if batch.records else batch.end
        if 0 < mark < first - 1:  # A transaction's marker takes one offset.
            oldest = (await asyncio.to_thread(self.topics.first_offsets)).get(batch.partition, 0)
            if (expired := min(oldest, first) - mark) > 0:
                self.metrics.expired.inc(expired)
                log.error(
                    "%d records of partition %d, from offset %d, expired before they were read.",
                    *(expired, batch.partition, mark),
                )


class TopicRecreated(MoodwireError):
    """The marks in hand belong to a raw topic that is gone."""
