"""Read Kafka for the trainer: labelled posts and deletions, and a sample of the plain stream."""

import logging
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

import msgspec
from confluent_kafka import Message

from moodwire.stream.connection import Connection
from moodwire.stream.records import Deleted, Labeled, Scored
from moodwire.stream.tail import Tail
from moodwire.stream.topics import Topics
from moodwire.stream.workspace import Workspace
from moodwire.trainer.corpus import Corpus
from moodwire.trainer.examples import distinct
from moodwire.trainer.settings import Selection

SAMPLE_RECORDS = 40_000
_BATCH = 5000
_BATCHES_BETWEEN_TRIMS = 10

Record = TypeVar("Record", Labeled, Deleted, Scored)
log = logging.getLogger(__name__)


def catch_up(connection: Connection, workspace: Workspace, corpus: Corpus) -> None:
    """Bring the corpus level with the labelled and deleted topics, as they stand now.

    The offsets live in the corpus, not in a consumer group, so every trainer reads everything.
    """
    topics = Topics(connection, workspace)
    for kind in ("labeled", "deleted"):
        with Tail(connection, workspace, kind) as tail:
            # By the topic's id too, since one that is made anew counts from zero again.
            topic = f"{tail.topic}/{topics.incarnation(kind)}"
            messages = tail.between(corpus.offsets(topic), tail.ends())
            for count, batch in enumerate(_batches(messages), 1):
                with corpus.changing():
                    if kind == "labeled":
                        corpus.add(_decode(batch, Labeled))
                    else:
                        corpus.delete(gone.id for gone, _ in _decode(batch, Deleted))
                    corpus.move(topic, {m.partition() or 0: (m.offset() or 0) + 1 for m in batch})
                if count % _BATCHES_BETWEEN_TRIMS == 0:
                    corpus.trim()


def sample_stream(
    connection: Connection, workspace: Workspace, corpus: Corpus, selection: Selection
) -> list[str]:
    """Recent original posts that have no auto-label. They are held in memory for one refit."""
    with Tail(connection, workspace, "scored") as tail:
        ends = tail.ends()
        starts = {part: max(end - SAMPLE_RECORDS // len(ends), 0) for part, end in ends.items()}
        return distinct(
            post.text
            for batch in _batches(tail.between(starts, ends))
            for post, _ in _decode(batch, Scored)
            if not (post.repost or post.auto_label or corpus.is_deleted(post.id))
            and selection.takes(post.region.country if post.region else None, post.lang)
        )


def _batches(messages: Iterator[Message]) -> Iterator[list[Message]]:
    while batch := list(islice(messages, _BATCH)):
        yield batch


def _decode(messages: Iterable[Message], kind: type[Record]) -> list[tuple[Record, float]]:
    """Each readable record, with its arrival time in seconds."""
    decoder = msgspec.json.Decoder(kind)
    decoded, faults = [], []
    for message in messages:
        try:
            decoded.append((decoder.decode(message.value() or b""), message.timestamp()[1] / 1000))
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            faults.append(f"offset {message.offset()} of {message.topic()}: {error!s:.200}")
    if faults:
        log.warning("Unreadable records skipped: %d. The first is at %r", len(faults), faults[0])
    return decoded
