"""Sends records in whole batches, and waits until the brokers have them all."""

import asyncio
import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError, MessageSizeTooLargeError

from moodwire.models.errors import MoodwireError
from moodwire.stream.connection import Connection
from moodwire.stream.partitioner import by_partition
from moodwire.stream.topics import TopicChanged
from moodwire.stream.workspace import Topic, Workspace

BATCH_BYTES = 512 << 10
# It costs a third of the time of zstd, and aiokafka runs lz4 at its slowest level.
COMPRESSION = "snappy"


class Output(NamedTuple):
    """Records for one topic. They all carry the same headers."""

    topic: Topic
    keys: Sequence[bytes]
    values: Sequence[bytes]
    headers: list[tuple[str, bytes]] = []  # noqa: RUF012


class Producer:
    def __init__(
        self, connection: Connection, workspace: Workspace, limit: int, patience: float
    ) -> None:
        """`limit` is the size of the largest batch that the topics take."""
        self._workspace, self._patience = workspace, patience
        # The rest is room for framing, and for compression that makes a batch longer.
        self.record_limit = limit - limit // 64 - 256
        self._producer = AIOKafkaProducer(
            **connection.kafka_options(),
            client_id="moodwire",
            enable_idempotence=True,
            compression_type=COMPRESSION,
            max_batch_size=min(BATCH_BYTES, self.record_limit),
            metadata_max_age_ms=10_000,
        )

    async def __aenter__(self) -> Self:
        try:
            await self._producer.start()
        except KafkaError as error:
            await self._producer.stop()
            raise MoodwireError(f"Cannot write to Kafka: {error}.") from None
        return self

    async def __aexit__(self, failure: object, *_: object) -> None:
        # Stopping waits for records in flight, which after a failure may never be taken.
        await asyncio.wait([asyncio.create_task(self._producer.stop())], timeout=1)

    async def send(self, outputs: Iterable[Output]) -> None:
        """The client itself retries what can be retried."""
        try:
            async with asyncio.timeout(self._patience):
                sends = []
                for output in outputs:
                    if output.keys:
                        topic = self._workspace.topic(output.topic)
                        count = len(await self._producer.partitions_for(topic))
                        sends += [
                            self._send_in_order(topic, partition, output, indexes)
                            for partition, indexes in enumerate(by_partition(output.keys, count))
                            if indexes
                        ]
                await asyncio.gather(*sends)
        except TimeoutError:
            raise MoodwireError(f"Kafka took no output for {self._patience:g} s.") from None
        except MessageSizeTooLargeError:
            raise TopicChanged(
                f"Kafka refused an output of at most {self.record_limit} bytes as too large. "
                "The worker must be able to read its topics' max.message.bytes."
            ) from None
        except KafkaError as error:
            raise MoodwireError(f"Kafka refused the worker's output: {error}.") from None

    async def _send_in_order(
        self, topic: str, partition: int, output: Output, indexes: Sequence[int]
    ) -> None:
        """A batch goes only when the one before it is in."""
        _, keys, values, headers = output
        now = int(time.time() * 1000)
        batch = self._producer.create_batch()
        for i in indexes:
            while not batch.append(timestamp=now, key=keys[i], value=values[i], headers=headers):
                await (await self._producer.send_batch(batch, topic, partition=partition))
                batch = self._producer.create_batch()
        await (await self._producer.send_batch(batch, topic, partition=partition))
