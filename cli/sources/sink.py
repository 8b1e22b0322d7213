"""Writes records to the raw topic."""

import hashlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition

from moodwire.cli.sources.bookmark import Bookmark
from moodwire.cli.sources.record import Position, Records
from moodwire.models.errors import MoodwireError
from moodwire.stream.connection import REPLY_SECONDS, Connection
from moodwire.stream.payloads import MAX_RECORD_BYTES
from moodwire.stream.payloads.envelope import wrap_fault
from moodwire.stream.posts import Unreadable
from moodwire.stream.topics import Topics
from moodwire.stream.workspace import Workspace

# Workers cannot read past an open transaction, so a killed feed holds them up about this long.
TRANSACTION_SECONDS = 20
# Room for what Kafka wraps a record in.
FRAMING_BYTES = 1024


def too_large(raw: bytes, largest: int) -> Unreadable:
    reason = f"The record has {len(raw):,} bytes. The raw topic takes {largest:,}."
    return Unreadable("too_large", reason)


class Sink:
    """Sends each record once, and keeps no note of them. `limit` is the topic's, in bytes."""

    start = Position()

    def __init__(self, connection: Connection, workspace: Workspace, limit: int) -> None:
        self.topic = workspace.topic("raw")
        self.largest = min(limit - FRAMING_BYTES, MAX_RECORD_BYTES)
        self._failures: list[KafkaError] = []
        self._client = connection.confluent_options() | {"log_level": 0}
        self._producer = Producer(self._client | self._options(limit))

    def put(self, records: Records) -> None:
        produce, topic, largest = self._producer.produce, self.topic, self.largest
        for raw in records.raws:
            if len(raw) > largest:
                head = raw[: largest // 8].decode(errors="surrogateescape")
                raw = wrap_fault(too_large(raw, largest), head)
            while True:
                try:
                    produce(topic, raw)
                    break
                except BufferError:
                    self._producer.poll(0.01)

    def commit(self) -> None:
        """Returns once the brokers hold all that was put."""
        while self._producer.flush(0.5) and not self._failures:
            pass
        if self._failures:
            raise KafkaException(self._failures[0])

    def abort(self) -> None:
        """Gives up what was put since the last commit, where that is possible."""

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except KafkaException as error:
            cause: KafkaError = error.args[0]
            if cause.code() == KafkaError._FENCED:
                raise MoodwireError("Another `feed` of the same source has taken over.") from None
            raise MoodwireError(f"Cannot feed {self.topic}: {cause.str().rstrip('.')}.") from None

    def _options(self, limit: int) -> dict[str, Any]:
        failures = self._failures

        def delivered(error: KafkaError | None, _: Message) -> None:
            if error and not failures:
                failures.append(error)

        return {
            "enable.idempotence": True,
            "compression.type": "lz4",
            "linger.ms": 10,
            "batch.size": min(limit - FRAMING_BYTES, 900_000),
            "message.max.bytes": min(limit, MAX_RECORD_BYTES + FRAMING_BYTES),
            "queue.buffering.max.kbytes": 64 * 1024,
            "message.timeout.ms": 60_000,
            "delivery.report.only.error": True,
            "on_delivery": delivered,
        }


class ResumableSink(Sink):
    """Commits records together with the source's position, in one Kafka transaction.

    The position is stored as the offset of a consumer group named after the source. However a feed
    ends, `start` is therefore exactly what workers can read. Once that offset has expired, it is
    what the bookmark says.
    """

    def __init__(
        self, connection: Connection, workspace: Workspace, limit: int, source: bytes
    ) -> None:
        digest = hashlib.blake2b(workspace.topic("raw").encode() + b"/" + source, digest_size=10)
        self._name = f"{workspace.group}-feed-{digest.hexdigest()}"
        incarnation = Topics(connection, workspace).incarnation()
        self._bookmark = Bookmark(workspace.folder / "fed" / digest.hexdigest(), incarnation)
        self._position: Position | None = None
        self._open = False
        super().__init__(connection, workspace, limit)
        with self.explained(), closing(Consumer(self._client | {"group.id": self._name})) as group:
            # This also settles a transaction that a killed feed left open.
            self._producer.init_transactions(REPLY_SECONDS)
            [stored] = group.committed([TopicPartition(self.topic, 0)], REPLY_SECONDS)
            if stored.error:
                raise KafkaException(stored.error)
            self._group = group.consumer_group_metadata()
        if stored.offset > 0:
            self.start = Position(stored.offset, int((stored.metadata or "0").split()[-1]))
            self._bookmark.write(self.start)
        else:
            self.start = self._bookmark.read()

    def put(self, records: Records) -> None:
        if not self._open:
            self._producer.begin_transaction()
            self._open = True
        super().put(records)
        self._position = records.position

    def commit(self) -> None:
        if not self._open:
            return
        if position := self._position:
            stored = TopicPartition(self.topic, 0, position.offset, f"v1 {position.check}")
            self._producer.send_offsets_to_transaction([stored], self._group, REPLY_SECONDS)
        self._producer.commit_transaction(REPLY_SECONDS)
        self._open = False
        if position:
            self._bookmark.write(position)

    def abort(self) -> None:
        if self._open:
            self._open = False
            self._producer.abort_transaction(5)

    def _options(self, limit: int) -> dict[str, Any]:
        return super()._options(limit) | {
            "transactional.id": self._name,
            "transaction.timeout.ms": TRANSACTION_SECONDS * 1000,
            "message.timeout.ms": TRANSACTION_SECONDS * 1000,
            "retry.backoff.ms": 20,
            # Nobody can read a record before its commit, so full batches delay nothing.
            "linger.ms": 100,
            "sticky.partitioning.linger.ms": 10,
        }
