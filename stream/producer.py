"""Sends records in whole batches, and waits until the brokers have them all."""

import asyncio
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from aiokafka import AIOKafkaProducer
from aiokafka.errors import (
    KafkaError,
    KafkaTimeoutError,
    MessageSizeTooLargeError,
    OutOfOrderSequenceNumber,
    UnknownProducerId,
)

from moodwire.models.errors import MoodwireError
from moodwire.stream.connection import Connection
from moodwire.stream.driver.shortcuts import Headers, fill
from moodwire.stream.partitioner import by_partition
from moodwire.stream.patience import Unanswered, patiently
from moodwire.stream.topics import TopicChanged
from moodwire.stream.workspace import Topic, Workspace

BATCH_BYTES = 512 << 10
# It costs a third of the time of zstd, and aiokafka runs lz4 at its slowest level.
COMPRESSION = "snappy"
# The client does not retry these, but a new client gets past them.
_PASSING = (KafkaTimeoutError, OutOfOrderSequenceNumber, UnknownProducerId)


class Output(NamedTuple):
    """Records for one topic. They all carry the same headers."""

    topic: Topic
    keys: list[bytes]
    values: list[bytes]
    headers: Headers = []  # noqa: RUF012

    def extend(self, keys: Iterable[bytes], values: Iterable[bytes]) -> None:
        self.keys.extend(keys)
        self.values.extend(values)


class Producer:
    def __init__(
        self, connection: Connection, workspace: Workspace, limit: int, patience: float
    ) -> None:
        """`limit` is the size of the largest batch that the topics take."""
        self._workspace, self._patience = workspace, patience
        # The rest is room for framing, and for compression that makes a batch longer.
        self.record_limit = limit - limit // 64 - 256
        self._connection = connection
        self._client: AIOKafkaProducer | None = None
        self._connecting = asyncio.Lock()

    async def __aenter__(self) -> Self:
        await self.send([])
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._disconnect()

    async def send(self, outputs: Sequence[Output]) -> None:
        try:
            async with asyncio.timeout(self._patience):
                await patiently(lambda: self._attempt(outputs), self._patience)
        except TimeoutError:
            raise MoodwireError(f"Kafka took no output for {self._patience:g} s.") from None

    async def _attempt(self, outputs: Sequence[Output]) -> None:
        """The client retries much by itself. Where it gives up, its sequence numbers are spoilt."""
        client = None
        try:
            client, sends = await self._connect(), []
            for output in outputs:
                if output.keys:
                    topic = self._workspace.topic(output.topic)
                    count = len(await client.partitions_for(topic))
                    sends += [
                        (topic, partition, output, indexes)
                        for partition, indexes in enumerate(by_partition(output.keys, count))
                        if indexes
                    ]
            await asyncio.gather(*(_send_in_order(client, *each) for each in sends))
        except MessageSizeTooLargeError:
            raise TopicChanged(
                f"Kafka refused an output of at most {self.record_limit} bytes as too large. "
                "The worker must be able to read its topics' max.message.bytes."
            ) from None
        except KafkaError as error:
            if client is self._client:
                if not (error.retriable or error.invalid_metadata or isinstance(error, _PASSING)):
                    raise MoodwireError(f"Kafka refused the worker's output: {error}.") from None
                await self._disconnect()
            raise Unanswered(f"Cannot write the worker's output: {error}.") from None

    async def _connect(self) -> AIOKafkaProducer:
        async with self._connecting:
            if not self._client:
                client = AIOKafkaProducer(
                    **self._connection.kafka_options(),
                    client_id="moodwire",
                    enable_idempotence=True,
                    compression_type=COMPRESSION,
                    max_batch_size=min(BATCH_BYTES, self.record_limit),
                    metadata_max_age_ms=10_000,
                )
                try:
                    await client.start()
                except BaseException:
                    await _stop(client)
                    raise
                self._client = client
            return self._client

    async def _disconnect(self) -> None:
        client, self._client = self._client, None
        if client:
            await _stop(client)


async def _stop(client: AIOKafkaProducer) -> None:
    """Stopping waits for records in flight, which after a failure may never be taken."""
    await asyncio.wait([asyncio.create_task(client.stop())], timeout=1)


async def _send_in_order(
    client: AIOKafkaProducer, topic: str, partition: int, output: Output, indexes: Sequence[int]
) -> None:
    """A batch goes only when the one before it is in."""
    _, keys, values, headers = output
    records, sent = [(keys[i], values[i]) for i in indexes], 0
    while sent < len(records):
        batch = client.create_batch()
        sent = fill(batch, records, sent, headers)
        await (await client.send_batch(batch, topic, partition=partition))
