"""A Faust transport that makes one event of each partition's fetched records.

Faust spends hundreds of microseconds on an event, so an event here is a whole batch. Every use of
Faust's and aiokafka's private hooks is in this file, and those two are pinned for its sake.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any, cast

import faust
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.consumer.fetcher import PartitionRecords
from aiokafka.errors import CommitFailedError, IllegalStateError, KafkaError
from faust.app.base import BootStrategy
from faust.transport.drivers import aiokafka as stock
from faust.types import TP, ConsumerMessage, Message

from moodwire.models.errors import MoodwireError
from moodwire.stream.connection import Connection
from moodwire.stream.step import Raw
from moodwire.stream.workspace import Workspace

POLL_RECORDS = 5000
POLL_SECONDS = 0.5
FETCH_BYTES = 8 << 20
PARTITION_FETCH_BYTES = 3 << 20
SESSION_SECONDS = 10

# Faust's services would otherwise tell of each start and stop under Moodwire's name.
_LOG = logging.getLogger("faust")


@dataclass
class Batch:
    """The offsets from `start`, the last one acknowledged, up to `end`.

    There may be no records in them, as when they hold only a transaction's marker.
    """

    partition: int
    start: int
    end: int
    records: list[Raw]
    fetched_at: float
    done: bool = False


class _Thread(stock.AIOKafkaConsumerThread):
    logger = _LOG

    def _create_worker_consumer(self, transport: Any) -> AIOKafkaConsumer:
        return AIOKafkaConsumer(
            **transport.kafka_options,
            client_id="moodwire",
            group_id=self.app.conf.id,
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            max_poll_records=POLL_RECORDS,
            fetch_max_bytes=FETCH_BYTES,
            max_partition_fetch_bytes=PARTITION_FETCH_BYTES,
            fetch_max_wait_ms=100,
            session_timeout_ms=SESSION_SECONDS * 1000,
            heartbeat_interval_ms=1000,
            metadata_max_age_ms=SESSION_SECONDS * 1000,
        )

    async def _fetch_records(self, consumer: Any, active_partitions: Any, **options: Any) -> Any:  # type: ignore[override]
        """Each partition's records, and the position after them."""
        records = await super()._fetch_records(consumer, active_partitions, **options)
        return {tp: (records.get(tp, []), state.position) for tp, state in self.positioned()}

    async def _commit(self, offsets: Mapping[TP, int]) -> bool:
        """Each offset names its raw topic, as a late commit may land on one that was made again."""
        incarnation, owned = cast(_Transport, self.transport).incarnation, self.assignment()
        named = {
            TopicPartition(*tp): (at, incarnation) for tp, at in offsets.items() if tp in owned
        }
        try:
            await self._ensure_consumer().commit(named)
        except (CommitFailedError, IllegalStateError):
            return False  # The partitions have moved on. Their marks keep the totals exact.
        return True

    async def seek_to_committed(self) -> Mapping[TP, int]:
        committed: dict[TP, int] = await self.call_thread(self._seek_to_committed)
        return committed

    async def _seek_to_committed(self) -> dict[TP, int]:
        consumer = self._ensure_consumer()
        ours = ("", cast(_Transport, self.transport).incarnation)
        found = await consumer._coordinator.fetch_committed_offsets(consumer.assignment())
        committed = {tp: offset for tp, (offset, topic) in found.items() if topic in ours}
        for tp in consumer.assignment():
            # Offset 0 may have expired, and the consumer then goes to the oldest one by itself.
            consumer.seek(tp, committed.setdefault(tp, 0))
        return committed

    def positioned(self) -> list[tuple[TP, Any]]:
        """The state of each assigned partition that has a position."""
        subscription = self._consumer and self._consumer._subscription.subscription
        assignment = subscription and subscription.assignment
        states = [(tp, assignment.state_value(tp)) for tp in assignment.tps] if assignment else []
        return [(tp, state) for tp, state in states if state.has_valid_position]

    async def _wakeup_timer_in_thread(self) -> None:
        """Faust logs an error whenever a busy machine makes this late. `Driver.check` watches."""
        await super()._wakeup_timer_in_thread()
        self.last_wakeup_at = 0.0

    async def check_group(self) -> None:
        """A fatal error of the consumer group would otherwise leave the worker idle for ever."""
        await self.call_thread(self._ensure_consumer()._coordinator.check_errors)


class _Consumer(stock.Consumer):
    """Polls only when every batch is acknowledged, which bounds memory and keeps commits simple."""

    logger = _LOG
    _thread: _Thread

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.acknowledged: dict[TP, int] = {}
        self.pending: dict[TP, Batch] = {}
        self.polled_at = time.monotonic()
        self._idle = asyncio.Event()
        self._idle.set()
        # Records must be wholly from before a seek, which forgets them, or wholly from after it.
        self._position = asyncio.Lock()

    def _new_consumer_thread(self) -> _Thread:
        return _Thread(self, loop=self.loop, beacon=self.beacon)

    async def _getmany(self, active_partitions: Any, timeout: float) -> Any:
        await self._idle.wait()
        async with self._position:
            fetched: Any = await super()._getmany(active_partitions, POLL_SECONDS)
            self.polled_at = time.monotonic()
            self.pending = {
                tp: Batch(tp.partition, start, end, records, self.polled_at)
                for tp, (records, end) in fetched.items()
                if end > (start := self.acknowledged.get(tp, 0)) or records
            }
            if self.pending:
                self._idle.clear()
            return {tp: [batch] for tp, batch in self.pending.items()}

    def _to_message(self, tp: TP, record: Batch) -> ConsumerMessage:
        # With no last offset to compare, Faust keeps no tree of gaps and drops no message.
        self._read_offset.pop(tp, None)
        fields = (tp.topic, tp.partition, record.end - 1, 0.0, 0, (), None, record, None, 0, 0, tp)
        return ConsumerMessage(*fields, generation_id=self.app.consumer_generation_id)  # type: ignore[arg-type]

    def ack(self, message: Message) -> bool:
        """Faust also acknowledges events that it skips. Only a finished batch counts here."""
        message.acked = True
        self._unacked_messages.discard(message)
        if self._waiting_for_ack and not self._waiting_for_ack.done():
            self._waiting_for_ack.set_result(None)
        batch = self.pending.get(message.tp)
        if batch is None or batch is not cast(object, message.value) or not batch.done:
            return False
        self.acknowledged[message.tp] = self.pending.pop(message.tp).end
        # Faust keeps its latest message, which would hold on to a whole batch.
        batch.records = []
        if not self.pending:
            self._idle.set()
        return True

    def _filter_tps_with_pending_acks(self, topics: Any = None) -> Any:
        return [tp for tp, offset in self.acknowledged.items() if offset]

    def _new_offset(self, tp: TP) -> int | None:
        return self.acknowledged.get(tp)

    async def seek_to_committed(self) -> Mapping[TP, int]:
        async with self._position:
            committed = await super().seek_to_committed()
            self.acknowledged = dict(committed)
            self.pending = {}
            self.polled_at = time.monotonic()
            self._idle.set()
            return committed

    def on_buffer_full(self, tp: TP) -> None:
        """Pausing a partition can drop records that are already fetched."""

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust warns of every quiet partition. `Driver.check` notices a real stall."""


class _Transport(stock.Transport):
    Consumer = _Consumer
    kafka_options: dict[str, Any]
    incarnation: str


class _ConsumerOnly(BootStrategy):
    enable_kafka_producer = False
    enable_web = False


class _App(faust.App):
    logger = _LOG

    BootStrategy = _ConsumerOnly

    def _create_directories(self) -> None:
        """There are no tables, so nothing is written to the working folder."""


class Driver:
    """A Faust app whose one agent hands each batch to `handle`, and then acknowledges it."""

    def __init__(
        self,
        connection: Connection,
        workspace: Workspace,
        incarnation: str,
        handle: Callable[[Batch], Awaitable[None]],
    ) -> None:
        # aiokafka copies each record into a dataclass, which costs more than decoding it did.
        # The decoded record has the same offset, timestamp, key, value and headers.
        PartitionRecords._consumer_record = lambda _, tp, record: record
        self.failure: asyncio.Future[Exception] = asyncio.Future()
        self._app = app = _App(
            workspace.group,
            loop=asyncio.get_running_loop(),
            topic_allow_declare=False,
            topic_disable_leader=True,
            table_standby_replicas=0,
            broker_commit_interval=1.0,
            broker_session_timeout=SESSION_SECONDS,
        )
        app.transport = transport = _Transport(app.conf.broker, app)
        transport.kafka_options, transport.incarnation = connection.kafka_options(), incarnation

        @app.agent(app.topic(workspace.topic("raw"), schema=_AsItIs()), name="score")
        async def score(stream: Any) -> None:
            async for event in stream.noack().events():
                if not self.failure.done():
                    await self._handle(handle, event.value)
                await stream.ack(event)

    async def _handle(self, handle: Callable[[Batch], Awaitable[None]], batch: Batch) -> None:
        # Faust would restart a failed agent and carry on with the next batch.
        try:
            await handle(batch)
            batch.done = True
        except Exception as error:
            self.failure.set_result(error)

    @property
    def _consumer(self) -> _Consumer:
        assert isinstance(self._app.consumer, _Consumer)
        return self._app.consumer

    @property
    def joined(self) -> bool:
        return bool(cast(Any, self._app.tables).recovery.completed.is_set())

    def acknowledged(self) -> dict[int, int]:
        """For each partition of this worker, the offset that it may commit."""
        if self._app.rebalancing:
            return {}
        owned = self._consumer.assignment() if self.joined else ()
        return {tp.partition: at for tp, at in self._consumer.acknowledged.items() if tp in owned}

    def lag(self) -> dict[int, int]:
        """For each partition of this worker, the offsets that are still to be counted."""
        done = self._consumer.acknowledged
        return {
            tp.partition: max(state.lso - done.get(tp, 0), 0)
            for tp, state in self._consumer._thread.positioned()
            if state.lso is not None
        }

    async def start(self) -> None:
        await self._app.start()

    async def stop(self) -> None:
        """Finish the batch in hand, commit, and leave the group."""
        await self._app.stop()

    def abandon(self) -> None:
        """Make `stop` commit nothing more, and wait for no batch."""
        self._app.conf.stream_wait_empty = False
        self._consumer.acknowledged, self._consumer.pending = {}, {}

    async def check(self, patience: float, worked_at: float) -> None:
        """The watchdog. Raises if the consumer has failed, or if nothing has moved for too long."""
        if self._app.crashed:
            raise MoodwireError(f"The Kafka consumer failed: {self._app.crash_reason!r}.")
        consumer = self._consumer
        if self.joined:
            try:
                await consumer._thread.check_group()
            except KafkaError as error:
                raise MoodwireError(f"The consumer group failed: {error}.") from None
        if self.joined and self._app.unassigned and not self._app.rebalancing:
            # There are more workers than partitions, so this one has nothing to poll.
            consumer.polled_at = time.monotonic()
        if time.monotonic() - max(consumer.polled_at, worked_at) > patience + 3 * SESSION_SECONDS:
            raise MoodwireError("The Kafka consumer has stalled.")


class _AsItIs(faust.Schema):  # type: ignore[type-arg]
    def loads_value(self, app: Any, message: Message, **_: Any) -> Any:
        return message.value
