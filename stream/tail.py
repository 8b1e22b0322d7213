"""Reads one of a workspace's topics, without joining a group."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Self

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    TopicPartition,
)

from moodwire.models.errors import MoodwireError
from moodwire.stream.connection import REPLY_SECONDS, Connection
from moodwire.stream.workspace import Topic, Workspace

_LEADERLESS = (
    KafkaError.NOT_LEADER_FOR_PARTITION,
    KafkaError.LEADER_NOT_AVAILABLE,
    KafkaError.UNKNOWN_TOPIC_OR_PART,
)


class Tail:
    def __init__(self, connection: Connection, workspace: Workspace, kind: Topic) -> None:
        self.topic = workspace.topic(kind)
        self._consumer = Consumer(
            connection.confluent_options()
            | {
                "group.id": f"{workspace.group}-reader",
                "enable.auto.commit": False,
                "enable.partition.eof": True,
                "auto.offset.reset": "earliest",
                "fetch.wait.max.ms": 20,
                "fetch.queue.backoff.ms": 10,
                "log_level": 0,
            }
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._consumer.close()

    def ends(self) -> dict[int, int]:
        """Each partition's next offset."""
        with self._explained():
            topic = self._consumer.list_topics(self.topic, REPLY_SECONDS).topics[self.topic]
            if topic.error:
                raise KafkaException(topic.error)
            return {partition: self._end(partition) for partition in topic.partitions}

    def between(self, starts: Mapping[int, int], ends: Mapping[int, int]) -> Iterator[Message]:
        """The records from `starts`, or else from the oldest, up to but not including `ends`."""
        unread = {part: end for part, end in ends.items() if end > starts.get(part, 0)}
        with self._explained():
            self._consumer.assign(
                [
                    TopicPartition(self.topic, part, starts.get(part, OFFSET_BEGINNING))
                    for part in unread
                ]
            )
            heard = time.monotonic()
            while unread:
                if messages := self._consumer.consume(1000, 0.05):
                    yield from self._sift(messages, unread)
                    heard = time.monotonic()
                elif time.monotonic() - heard > REPLY_SECONDS:
                    raise MoodwireError(f"Cannot read {self.topic}: Kafka has stopped answering.")
            self._consumer.unassign()

    def _end(self, partition: int) -> int:
        """A partition that is new, or changing hands, has no leader for a moment."""
        deadline = time.monotonic() + REPLY_SECONDS
        while True:
            try:
                place = TopicPartition(self.topic, partition)
                return self._consumer.get_watermark_offsets(place, REPLY_SECONDS)[1]
            except KafkaException as error:
                if error.args[0].code() not in _LEADERLESS or time.monotonic() > deadline:
                    raise
            time.sleep(0.1)

    @staticmethod
    def _sift(messages: list[Message], unread: dict[int, int]) -> Iterator[Message]:
        for message in messages:
            error, partition = message.error(), message.partition() or 0
            if error and error.code() != KafkaError._PARTITION_EOF:
                raise KafkaException(error)
            if not error and (message.offset() or 0) < unread.get(partition, 0):
                yield message
            else:
                unread.pop(partition, None)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except KafkaException as error:
            cause = error.args[0].str().rstrip(".")
            raise MoodwireError(f"Cannot read {self.topic}: {cause}.") from None
