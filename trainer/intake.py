"""Read Kafka for the trainer: labelled posts and deletions, and a sample of the plain stream."""

import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, TypeVar

import msgspec
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaError

from moodwire.models.errors import MoodwireError
from moodwire.stream.connection import Connection
from moodwire.stream.records import Deleted, Labeled, Scored
from moodwire.stream.workspace import Workspace
from moodwire.trainer.corpus import Corpus
from moodwire.trainer.examples import distinct
from moodwire.trainer.settings import Selection

SAMPLE_RECORDS = 60_000
_TRIM_EVERY = 50_000
_SILENCE_SECONDS = 60

Record = TypeVar("Record", Labeled, Deleted, Scored)
log = logging.getLogger(__name__)


async def catch_up(connection: Connection, workspace: Workspace, corpus: Corpus) -> None:
    """Bring the corpus level with the labelled and deleted topics, as they stand now."""
    labeled, untrimmed = workspace.topic("labeled"), 0
    async with _consumer(connection) as consumer:
        for topic in (labeled, workspace.topic("deleted")):
            for partition, (first, end) in (await _spans(consumer, topic)).items():
                start = corpus.offset(*partition)
                # Past the end, the topic has been made anew.
                start = start if first <= start <= end else first
                async for records, after in _read(consumer, partition, start, end):
                    with corpus.changing():
                        if topic == labeled:
                            corpus.add(_decode(records, Labeled))
                        else:
                            corpus.delete(gone.id for gone, _ in _decode(records, Deleted))
                        corpus.move(topic, partition.partition, after)
                    untrimmed += len(records) if topic == labeled else 0
                    if untrimmed > _TRIM_EVERY:
                        corpus.trim()
                        untrimmed = 0


async def sample_stream(
    connection: Connection, workspace: Workspace, corpus: Corpus, selection: Selection
) -> list[str]:
    """Recent original posts that have no auto-label. They are held in memory for one refit."""
    texts: list[str] = []
    async with _consumer(connection) as consumer:
        spans = await _spans(consumer, workspace.topic("scored"))
        for partition, (first, end) in spans.items():
            start = max(first, end - SAMPLE_RECORDS // len(spans))
            async for records, _ in _read(consumer, partition, start, end):
                texts += [
                    post.text
                    for post, _ in _decode(records, Scored)
                    if not (post.repost or post.auto_label or corpus.is_deleted(post.id))
                    and selection.takes(post.region.country if post.region else None, post.lang)
                ]
    return distinct(texts)


@asynccontextmanager
async def _consumer(connection: Connection) -> AsyncIterator[AIOKafkaConsumer]:
    """With no group: the offsets live in the corpus, and every trainer reads everything."""
    consumer = AIOKafkaConsumer(
        **connection.kafka_options(),
        enable_auto_commit=False,
        auto_offset_reset="earliest",
        isolation_level="read_committed",
        fetch_max_wait_ms=50,
    )
    try:
        await consumer.start()
        yield consumer
    except KafkaError as error:
        raise MoodwireError(f"Cannot read from Kafka at {connection.kafka}: {error}") from error
    finally:
        await consumer.stop()


async def _spans(consumer: AIOKafkaConsumer, topic: str) -> dict[TopicPartition, tuple[int, int]]:
    """The first offset and the end of each partition. A topic that no worker has made has none."""
    if topic not in await consumer.topics():
        return {}
    # The consumer knows the partitions only of a topic that it is assigned to.
    consumer.assign([TopicPartition(topic, 0)])
    await consumer.end_offsets([TopicPartition(topic, 0)])
    partitions = [TopicPartition(topic, n) for n in sorted(consumer.partitions_for_topic(topic))]
    firsts = await consumer.beginning_offsets(partitions)
    ends = await consumer.end_offsets(partitions)
    return {partition: (firsts[partition], ends[partition]) for partition in partitions}


async def _read(
    consumer: AIOKafkaConsumer, partition: TopicPartition, start: int, end: int
) -> AsyncIterator[tuple[list[Any], int]]:
    """Batches of records, each with the offset that follows it."""
    if start < end:
        consumer.assign([partition])
        consumer.seek(partition, start)
    heard = time.monotonic()
    while start < end:
        batches = await consumer.getmany(partition, timeout_ms=500, max_records=5000)
        if (position := await consumer.position(partition)) != start:
            yield batches.get(partition, []), position
            start, heard = position, time.monotonic()
        elif time.monotonic() - heard > _SILENCE_SECONDS:
            raise MoodwireError(f"Kafka has sent nothing from {partition.topic} for a minute.")


def _decode(records: list[Any], kind: type[Record]) -> list[tuple[Record, float]]:
    """Each readable record, with its arrival time in seconds."""
    decoder = msgspec.json.Decoder(kind)
    decoded, faults = [], []
    for record in records:
        try:
            decoded.append((decoder.decode(record.value or b""), record.timestamp / 1000))
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            faults.append(
                f"{record.topic}[{record.partition}] offset {record.offset}: {error!s:.200}"
            )
    if faults:
        log.warning("Skipped %d unreadable records. The first: %r", len(faults), faults[0])
    return decoded
