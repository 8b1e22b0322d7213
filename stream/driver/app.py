"""The Faust app and its one agent."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import Any, cast

import faust
from aiokafka.errors import KafkaError
from faust.app.base import BootStrategy
from faust.types import Message

from moodwire.models.errors import MoodwireError
from moodwire.stream.batch import Batch
from moodwire.stream.connection import Connection
from moodwire.stream.driver.consumer import (
    FAUST_LOG,
    SESSION_SECONDS,
    BatchConsumer,
    BatchTransport,
)
from moodwire.stream.driver.shortcuts import unpack_quickly
from moodwire.stream.totals.layout import Mark
from moodwire.stream.workspace import Workspace

Handle = Callable[[Batch], Awaitable[dict[int, Mark]]]


class _ConsumerOnly(BootStrategy):
    enable_kafka_producer = False
    enable_web = False


class _App(faust.App):
    logger = FAUST_LOG

    BootStrategy = _ConsumerOnly

    def _create_directories(self) -> None:
        """There are no tables, so nothing is written to the working folder."""

    def _on_rebalance_when_stopped(self) -> None:
        """Faust would close the connections, so that the worker could not leave its group."""


class Driver:
    """A Faust app whose one agent hands each batch to `handle`, and then acknowledges it."""

    def __init__(
        self,
        connection: Connection,
        workspace: Workspace,
        incarnation: str,
        handle: Handle,
    ) -> None:
        unpack_quickly()
        # aiokafka warns of every commit that has waited for a broker.
        logging.getLogger("mode.timers").setLevel(logging.ERROR)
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
        app.transport = transport = BatchTransport(app.conf.broker, app)
        transport.kafka_options, transport.incarnation = connection.kafka_options(), incarnation

        @app.agent(app.topic(workspace.topic("raw"), schema=_AsItIs()), name="score")
        async def score(stream: Any) -> None:
            async for event in stream.noack().events():
                if not self.failure.done():
                    await self._handle(handle, event.value)
                await stream.ack(event)

    async def _handle(self, handle: Handle, batch: Batch) -> None:
        # Faust would restart a failed agent and carry on with the next batch.
        try:
            batch.reached = await handle(batch)
        except Exception as error:
            self.failure.set_result(error)

    @property
    def _consumer(self) -> BatchConsumer:
        assert isinstance(self._app.consumer, BatchConsumer)
        return self._app.consumer

    @property
    def joined(self) -> bool:
        return bool(cast(Any, self._app.tables).recovery.completed.is_set())

    def acknowledged(self) -> dict[int, Mark]:
        """For each partition of this worker, the mark that it may commit."""
        if self._app.rebalancing:
            return {}
        owned = self._consumer.assignment() if self.joined else ()
        return {tp.partition: at for tp, at in self._consumer.acknowledged.items() if tp in owned}

    def lag(self) -> dict[int, int]:
        """For each partition of this worker, the offsets that are still to be counted."""
        done = self._consumer.acknowledged
        return {
            tp.partition: max(state.lso - done[tp].offset, 0)
            for tp, state in self._consumer._thread.positioned()
            if state.lso is not None and tp in done
        }

    def moved_at(self) -> float:
        """Since then, some partition has not been polled, or its leader has not answered."""
        if self.joined and self._app.unassigned and not self._app.rebalancing:
            # There are more workers than partitions, so this one has nothing to poll.
            self._consumer.moved_at = time.monotonic()
        return self._consumer.moved_at

    async def start(self) -> None:
        await self._app.start()

    async def stop(self) -> None:
        """Finish the batch in hand, commit, and leave the group."""
        await self._app.stop()

    def abandon(self) -> None:
        """Make `stop` commit nothing more, and wait for no batch."""
        self._consumer.abandoned = True
        self._consumer.acknowledged, self._consumer.pending = {}, None

    async def check(self) -> None:
        """A fatal error of the consumer or its group would otherwise leave the worker idle."""
        if self._app.crashed:
            raise MoodwireError(f"The Kafka consumer failed: {self._app.crash_reason!r}.")
        if self.joined:
            thread = self._consumer._thread
            try:
                await thread.call_thread(thread._ensure_consumer()._coordinator.check_errors)
            except KafkaError as error:
                raise MoodwireError(f"The consumer group failed: {error}.") from None


class _AsItIs(faust.Schema):  # type: ignore[type-arg]
    def loads_value(self, app: Any, message: Message, **_: Any) -> Any:
        return message.value
