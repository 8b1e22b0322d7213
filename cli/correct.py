"""`moodwire correct`."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

import msgspec
from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError

from moodwire.cli.labelled import LabelledFiles
from moodwire.cli.options import Flat
from moodwire.cli.report import print_json
from moodwire.models.errors import MoodwireError
from moodwire.stream.connection import Connection
from moodwire.stream.files import FileOptions, LabelOptions
from moodwire.stream.records import Labeled
from moodwire.stream.settings import Retention, TopicSettings
from moodwire.stream.topics import create_topics
from moodwire.stream.workspace import Workspace


def correct(
    file: Path,
    /,
    *,
    labels: Flat[LabelOptions] = LabelOptions(),
    options: Flat[FileOptions] = FileOptions(),
    workspace: Flat[Workspace] = Workspace(),
    connection: Flat[Connection] = Connection(),
    topics: Flat[TopicSettings] = TopicSettings(),
    retention: Flat[Retention] = Retention(),
) -> int:
    """Send your own labels to the trainer.

    Parameters
    ----------
    file
        Posts with labels, neutral included, in any format that `score` reads.
    """
    files = LabelledFiles(options, labels)
    corrections = [
        Labeled(id=post.id, time=post.time, text=post.text, lang=post.lang, label=label, by="human")
        for post, label in files.labelled(file)
    ]
    connection = connection.located(workspace.home)
    asyncio.run(connection.check_kafka())
    create_topics(connection, workspace, topics, retention)
    try:
        asyncio.run(_send(corrections, connection, workspace.topic("labeled")))
    except KafkaError as error:
        raise MoodwireError(
            f"Kafka did not take them all: {error}. It is safe to retry."
        ) from error
    print_json({"sent": len(corrections)})
    return files.status()


async def _send(corrections: Sequence[Labeled], connection: Connection, topic: str) -> None:
    async with AIOKafkaProducer(**connection.kafka_options(), enable_idempotence=True) as producer:
        # By text, so that two labels for one text arrive in the order given.
        sent = [
            await producer.send(topic, msgspec.json.encode(each), each.text[:100].encode())
            for each in corrections
        ]
        await asyncio.gather(*sent)
