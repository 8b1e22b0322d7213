"""Creates a workspace's topics, and asks the brokers about them."""

# confluent-kafka's admin classes are only partly annotated.
# mypy: disable-error-code="attr-defined, no-untyped-call"

import time
from typing import get_args

from confluent_kafka import KafkaError, KafkaException, TopicCollection, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource, OffsetSpec, TopicDescription
from confluent_kafka.cimpl import NewTopic

from moodwire.models.errors import MoodwireError
from moodwire.stream.connection import REPLY_SECONDS, Connection
from moodwire.stream.patience import Unanswered
from moodwire.stream.payloads import MAX_RECORD_BYTES
from moodwire.stream.settings import Retention, TopicSettings
from moodwire.stream.workspace import Topic, Workspace

HOUR_MS = 3_600_000
# Batches wait for some of these answers, so a silent broker is soon left for another.
QUESTION_SECONDS = 5
REGIONS_HOURS = 7 * 24
KAFKA_DEFAULT_BYTES = 1_048_588
# On a scored record: the id of the raw topic that its origin refers to.
INCARNATION_HEADER = "moodwire-raw-topic"
OUTPUTS: tuple[Topic, ...] = ("scored", "regions", "labeled", "deleted", "dead")


def create_topics(
    connection: Connection,
    workspace: Workspace,
    settings: TopicSettings = TopicSettings(),
    retention: Retention = Retention(),
) -> None:
    """Create those that are missing. Topics that exist are left as they are, and need no right."""
    Topics(connection, workspace).create(settings, retention)


class TopicChanged(MoodwireError):
    """A topic is no longer as the worker found it."""


class Topics:
    """Every method waits for the brokers, and raises MoodwireError if they do not answer."""

    def __init__(self, connection: Connection, workspace: Workspace) -> None:
        self._workspace = workspace
        # That cluster has no controller to ask. It makes a topic when it first hears the name.
        self._in_memory = connection.in_memory
        self._options = connection.confluent_options() | {"log_level": 0}
        self._admin = AdminClient(self._options)

    def create(self, settings: TopicSettings, retention: Retention) -> None:
        missing = [kind for kind in get_args(Topic) if self._describe(kind) is None]
        if not missing:
            return
        replication = settings.replication or min(3, self._count_brokers())
        new = [self._plan(kind, settings.partitions, replication, retention) for kind in missing]
        for name, creation in self._admin.create_topics(new, request_timeout=REPLY_SECONDS).items():
            error = creation.exception()
            if error and error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                names = ", ".join(topic.topic for topic in new)
                raise MoodwireError(
                    f"Kafka refused to create the topic {name}: {error.args[0].str().rstrip('.')}. "
                    f"Mend that, or have these topics created for you: {names}."
                )
        # Brokers hear of a new topic a moment after the controller has made it.
        deadline = time.monotonic() + REPLY_SECONDS
        while any(self._describe(kind) is None for kind in missing):
            if time.monotonic() > deadline:
                raise MoodwireError("Kafka accepted the new topics, but does not list them.")
            time.sleep(0.05)

    def incarnation(self, kind: Topic = "raw") -> str:
        """A topic's id, which changes when the topic is deleted and made again."""
        return str(self._existing(kind, QUESTION_SECONDS).topic_id)

    def end_offsets(self) -> dict[int, int]:
        """The end offset of each raw partition that holds records."""
        partitions = [partition.id for partition in self._existing("raw").partitions]
        held = self._held(partitions, REPLY_SECONDS)
        return {partition: offsets.stop for partition, offsets in held.items() if offsets}

    def held(self, partition: int) -> range:
        """The offsets that a raw partition holds."""
        return self._held([partition], QUESTION_SECONDS)[partition]

    def raw_limit(self) -> int:
        """The most bytes that the raw topic takes at once."""
        return self._limit("raw")

    def output_limit(self) -> int:
        """The most bytes that every output topic takes at once."""
        return self._limit(*OUTPUTS)

    def _limit(self, *kinds: Topic) -> int:
        """Without the right to read a topic's settings, Kafka's default is assumed."""
        if self._in_memory:
            return KAFKA_DEFAULT_BYTES
        topics = [ConfigResource("topic", self._workspace.topic(kind)) for kind in kinds]
        answers = self._admin.describe_configs(topics, request_timeout=REPLY_SECONDS).values()
        return min(
            KAFKA_DEFAULT_BYTES
            if answer.exception()
            else int(answer.result()["max.message.bytes"].value)
            for answer in answers
        )

    def _plan(
        self, kind: Topic, partitions: int, replication: int, retention: Retention
    ) -> NewTopic:
        hours = REGIONS_HOURS if kind == "regions" else retention.text_hours
        config = {
            # Compaction would keep a total's last record, which may not be its highest revision.
            "cleanup.policy": "delete",
            "retention.ms": str(round(hours * HOUR_MS)),
            # Kafka expires whole segments, by their newest timestamp.
            "segment.ms": str(HOUR_MS),
            "message.timestamp.type": "LogAppendTime",
            "min.insync.replicas": str(2 if replication >= 3 else 1),
        }
        if kind == "raw":
            config["max.message.bytes"] = str(MAX_RECORD_BYTES + KAFKA_DEFAULT_BYTES)
        count = partitions if kind in ("raw", "scored") else 1
        return NewTopic(self._workspace.topic(kind), count, replication, config=config)

    def _describe(self, kind: Topic, seconds: float = REPLY_SECONDS) -> TopicDescription | None:
        name = self._workspace.topic(kind)
        if self._in_memory:
            cluster = self._admin.list_topics(name, REPLY_SECONDS)
            partitions = list(cluster.topics[name].partitions.values())
            return TopicDescription(name, cluster.cluster_id, False, partitions)  # type: ignore[arg-type]
        admin = self._admin
        answers = admin.describe_topics(TopicCollection([name]), request_timeout=seconds)
        try:
            description: TopicDescription = answers[name].result()
        except KafkaException as error:
            if error.args[0].code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                return None
            raise self._unanswered(name, error) from None
        return description

    def _existing(self, kind: Topic, seconds: float = REPLY_SECONDS) -> TopicDescription:
        if description := self._describe(kind, seconds):
            return description
        raise Unanswered(f"The topic {self._workspace.topic(kind)} does not exist.")

    def _count_brokers(self) -> int:
        try:
            return len(self._admin.describe_cluster(request_timeout=REPLY_SECONDS).result().nodes)
        except KafkaException as error:
            raise self._unanswered("its brokers", error) from None

    def _held(self, partitions: list[int], seconds: float) -> dict[int, range]:
        admin, raw = self._admin, self._workspace.topic("raw")
        places = [TopicPartition(raw, partition) for partition in partitions]
        starts, ends = (
            admin.list_offsets(dict.fromkeys(places, spec), request_timeout=seconds)
            for spec in (OffsetSpec.earliest(), OffsetSpec.latest())
        )
        try:
            return {
                place.partition: range(starts[place].result().offset, ends[place].result().offset)
                for place in places
            }
        except KafkaException as error:
            raise self._unanswered(raw, error) from None

    def _unanswered(self, subject: str, error: KafkaException) -> Unanswered:
        """A client keeps asking one broker for minutes after it has gone, so take a new client.

        A question that another thread has open holds on to the old one, or it would never end.
        """
        self._admin = AdminClient(self._options)
        return Unanswered(f"Cannot ask Kafka about {subject}: {error.args[0].str().rstrip('.')}.")
