"""A Faust transport that makes one event of each poll, and commits only what is done."""

import asyncio
import logging
import time
from collections.abc import Mapping
from typing import Any, Literal, cast

import msgspec
from aiokafka import TopicPartition
from aiokafka.errors import CommitFailedError, IllegalStateError
from faust.transport.drivers import aiokafka as stock
from faust.types import TP, ConsumerMessage, Message

from moodwire.stream.batch import Batch, Stretch
from moodwire.stream.driver.client import Client
from moodwire.stream.driver.poll import Fetched, Room, join
from moodwire.stream.step import Raw
from moodwire.stream.totals.layout import Mark, Summary

POLL_SECONDS = 0.5
TOP_UP_SECONDS = 0.01
FETCH_BYTES = 4 << 20
PARTITION_FETCH_BYTES = 2 << 20
SESSION_SECONDS = 10
# aiokafka would try for ever, even on a partition that is gone, and hold up a stop or a rebalance.
COMMIT_SECONDS = 2

# Faust's services would otherwise tell of each start and stop under Moodwire's name.
FAUST_LOG = logging.getLogger("faust")
log = logging.getLogger(__name__)
_encode = msgspec.json.Encoder().encode


class _Receipt(msgspec.Struct, frozen=True):
    """Committed with an offset. It vouches that all before it was produced, and counted so.

    It names the raw topic, as a late commit may land on one that was made again.
    """

    topic: str
    summary: Summary
    v: Literal[1] = 1


class FetchThread(stock.AIOKafkaConsumerThread):
    logger = FAUST_LOG
    consumer: "BatchConsumer"
    transport: "BatchTransport"

    def _create_worker_consumer(self, transport: Any) -> Client:
        return Client(
            **transport.kafka_options,
            client_id="moodwire",
            group_id=self.app.conf.id,
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            fetch_max_bytes=FETCH_BYTES,
            max_partition_fetch_bytes=PARTITION_FETCH_BYTES,
            fetch_max_wait_ms=100,
            session_timeout_ms=SESSION_SECONDS * 1000,
            heartbeat_interval_ms=1000,
            # Faust does not poll without partitions, and aiokafka would leave the group for good.
            # The worker itself exits if it is stuck.
            max_poll_interval_ms=2**31 - 1,
            metadata_max_age_ms=SESSION_SECONDS * 1000,
        )

    async def _fetch_records(self, consumer: Any, partitions: Any, **_: Any) -> Any:  # type: ignore[override]
        """For each partition whose leader answers: its records, and the position after them."""
        for tp, state in self.positioned():
            if state.position < (counted := self.consumer.acknowledged.get(tp, Mark()).offset):
                consumer.seek(tp, counted)
        assignment, room, early = self._assignment(), Room(), bool(consumer._fetcher._records)
        found = await self._take(consumer, partitions, 0 if early else POLL_SECONDS, room)
        if early and room.wanted > 0:
            # What was fetched during the last batch is old by now, so one more fetch is awaited.
            later = await self._take(consumer, partitions, TOP_UP_SECONDS, room)
            if self._assignment() is not assignment:
                return {}  # A seek follows every new assignment.
            for tp, position in join(found, later).items():
                consumer.seek(tp, position)
        return found

    async def _take(self, consumer: Any, partitions: Any, wait: float, room: Room) -> Fetched:
        """Nothing else runs once it has a record, so no position can be reset under it."""
        records: dict[TP, list[Raw]] = {}
        while room.wanted > 0 and (
            found := await super()._fetch_records(consumer, partitions, wait, room.wanted)
        ):
            wait = 0
            for tp, more in cast(dict[TP, list[Raw]], found).items():
                records.setdefault(tp, []).extend(more)
                room.add(more)
        lately, waiting = (time.time() - 1) * 1000, consumer._fetcher._records
        return {
            tp: (records.get(tp, []), state.position)
            for tp, state in self.positioned()
            if tp in records or tp in waiting or (state.timestamp or 0) > lately
        }

    async def _commit(self, offsets: Mapping[TP, int]) -> bool:
        topic, marks = self.transport.incarnation, self.consumer.acknowledged
        receipts = {
            TopicPartition(*tp): (mark.offset, _encode(_Receipt(topic, mark.summary)).decode())
            for tp in offsets.keys() & self.assignment()
            if (mark := marks.get(tp))
        }
        try:
            async with asyncio.timeout(COMMIT_SECONDS):
                await self._ensure_consumer().commit(receipts)
        except (CommitFailedError, IllegalStateError, TimeoutError):
            return False  # The marks keep the totals exact.
        return True

    async def seek_to_receipts(self) -> dict[TP, Mark]:
        """An offset without a receipt says nothing of what is done, so reading starts anew."""
        consumer = self._ensure_consumer()
        found = await consumer._coordinator.fetch_committed_offsets(consumer.assignment())
        marks = dict.fromkeys(consumer.assignment(), Mark())
        for tp in marks.keys() & found.keys():
            offset, note = found[tp]
            try:
                receipt = msgspec.json.decode(note or "", type=_Receipt)
                if receipt.topic == self.transport.incarnation:
                    marks[tp] = Mark(offset, receipt.summary)
            except msgspec.DecodeError:
                log.warning(
                    "Partition %d was reset to offset %d, but goes on from what Redis has counted.",
                    *(tp.partition, offset),
                )
        for tp, mark in marks.items():
            # Offset 0 may have expired, and the consumer then goes to the oldest one by itself.
            consumer.seek(tp, mark.offset)
        return marks

    def positioned(self) -> list[tuple[TP, Any]]:
        """The state of each assigned partition that has a position."""
        assignment = self._assignment()
        states = [(tp, assignment.state_value(tp)) for tp in assignment.tps] if assignment else []
        return [(tp, state) for tp, state in states if state.has_valid_position]

    def _assignment(self) -> Any:
        subscription = self._consumer and self._consumer._subscription.subscription
        return subscription and subscription.assignment

    async def _wakeup_timer_in_thread(self) -> None:
        """Faust logs an error whenever a busy machine makes this late. The worker watches."""
        await super()._wakeup_timer_in_thread()
        self.last_wakeup_at = 0.0


class BatchConsumer(stock.Consumer):
    """Polls only when the batch is acknowledged, which bounds memory and keeps commits simple."""

    logger = FAUST_LOG
    _thread: FetchThread

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.acknowledged: dict[TP, Mark] = {}
        self.pending: Batch | None = None
        # When each partition was last polled with its leader answering, and the least of those.
        self._heard: dict[TP, float] = {}
        self.moved_at = time.monotonic()
        self.abandoned = False
        self._idle = asyncio.Event()
        self._idle.set()
        # Records must be wholly from before a seek, which forgets them, or wholly from after it.
        self._position = asyncio.Lock()

    def _new_consumer_thread(self) -> FetchThread:
        return FetchThread(self, loop=self.loop, beacon=self.beacon)

    async def _getmany(self, active_partitions: Any, timeout: float) -> Any:
        await self._idle.wait()
        async with self._position:
            fetched: Any = await super()._getmany(active_partitions, POLL_SECONDS)
            now = time.monotonic()
            self._heard = {
                tp: now if tp in fetched else self._heard.get(tp, self.moved_at)
                for tp in self.acknowledged
            }
            self.moved_at = min(self._heard.values(), default=self.moved_at)
            stretches = {
                tp: Stretch(tp.partition, start, end, records)
                for tp, (records, end) in fetched.items()
                if (start := self.acknowledged.get(tp)) and (end > start.offset or records)
            }
            if not stretches:
                return {}
            self.pending = Batch(list(stretches.values()), now)
            self._idle.clear()
            # Faust wants a message to come from one partition, and any of them will do.
            return {min(stretches): [self.pending]}

    def _to_message(self, tp: TP, record: Batch) -> ConsumerMessage:
        # With no last offset to compare, Faust keeps no tree of gaps and drops no message.
        self._read_offset.pop(tp, None)
        fields = (tp.topic, tp.partition, 0, 0.0, 0, (), None, record, None, 0, 0, tp)
        return ConsumerMessage(*fields, generation_id=self.app.consumer_generation_id)  # type: ignore[arg-type]

    def ack(self, message: Message) -> bool:
        """Faust also acknowledges events that it skips. Only a finished batch counts here."""
        message.acked = True
        self._unacked_messages.discard(message)
        if self._waiting_for_ack and not self._waiting_for_ack.done():
            self._waiting_for_ack.set_result(None)
        batch = self.pending
        if batch is None or batch is not cast(object, message.value) or not batch.reached:
            return False
        self.acknowledged |= {TP(message.topic, p): mark for p, mark in batch.reached.items()}
        # Faust keeps its latest message, which would hold on to all the records.
        batch.stretches, self.pending = [], None
        self._idle.set()
        return True

    def _filter_tps_with_pending_acks(self, topics: Any = None) -> Any:
        return [tp for tp, mark in self.acknowledged.items() if mark.offset]

    def _new_offset(self, tp: TP) -> int | None:
        return self.acknowledged[tp].offset

    async def _commit_offsets(self, offsets: Mapping[TP, int], *_: Any, **__: Any) -> bool:
        """Faust would take a failed commit for done, and not try it again."""
        if done := await self._commit(offsets):
            self._committed_offset.update(offsets)
        return done

    async def on_partitions_assigned(self, assigned: set[TP], generation_id: int = 0) -> None:
        """Until the seek that follows, nothing that is fetched makes a batch."""
        self.acknowledged, self.pending = {}, None
        await super().on_partitions_assigned(assigned, generation_id)

    async def seek_to_committed(self) -> Mapping[TP, int]:
        async with self._position:
            self.acknowledged = await self._thread.call_thread(self._thread.seek_to_receipts)
            self.pending = None
            self._idle.set()
            return {tp: mark.offset for tp, mark in self.acknowledged.items()}

    async def wait_empty(self) -> None:
        if not self.abandoned:
            await super().wait_empty()

    def on_buffer_full(self, tp: TP) -> None:
        """Pausing a partition can drop records that are already fetched."""

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust warns of every quiet partition. `moved_at` shows a real stall."""


class BatchTransport(stock.Transport):
    Consumer = BatchConsumer
    kafka_options: dict[str, Any]
    incarnation: str
