"""Real Kafka brokers, and a plain admin client for them."""

# confluent-kafka's admin classes are only partly annotated.
# mypy: disable-error-code="attr-defined, no-untyped-call"

import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any, TypeVar

from confluent_kafka import (
    Consumer,
    ConsumerGroupTopicPartitions,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewPartitions,
    NewTopic,
)

from benchmarks.faults.audit import GROUP, RAW
from moodwire.cli.local.servers import Kafka

ASK_SECONDS = 3
WAIT_SECONDS = 120

T = TypeVar("T")


class Failure(Exception):
    """Something that the drill expected did not happen."""


def until(what: str, probe: Callable[[], T | None], seconds: float = WAIT_SECONDS) -> T:
    """Waits for something true. Kafka's errors count as false, since faults bring many."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(KafkaException):
            if found := probe():
                return found
        time.sleep(0.4)
    raise Failure(f"Waited {seconds:g} s in vain for {what}.")


class Cluster:
    """The first of its brokers is the controller too."""

    def __init__(self, stack: ExitStack, folder: Path, size: int) -> None:
        self.brokers = {node: Kafka(folder / f"kafka-{node}") for node in range(1, size + 1)}
        first = self.brokers[1]
        for node, broker in self.brokers.items():
            broker.cluster = first.cluster
            broker.settings = {
                "node.id": str(node),
                "controller.quorum.voters": f"1@127.0.0.1:{first.spare_port}",
                "offsets.topic.replication.factor": str(size),
                "transaction.state.log.replication.factor": str(size),
                # So that compaction, and a returning broker's leadership, take seconds.
                "log.cleaner.backoff.ms": "1000",
                "leader.imbalance.check.interval.seconds": "5",
            }
            if broker is not first:
                alone = {"process.roles": "broker", "listeners": f"PLAINTEXT://{broker.address}"}
                broker.settings |= alone
            broker.start()
            stack.callback(lambda each=broker: each.child.stop(grace=0))  # type: ignore[misc]
        for broker in self.brokers.values():
            broker.wait()
        self.address = ",".join(broker.address for broker in self.brokers.values())
        # The drill's own clients must get over a fault sooner than the workers that it times.
        self._patient: dict[str, Any] = {
            "bootstrap.servers": self.address,
            "reconnect.backoff.max.ms": 1000,
            "topic.metadata.refresh.interval.ms": 5000,
            "log_level": 0,
        }
        self.options = self._patient | {"socket.timeout.ms": ASK_SECONDS * 1000}
        self._admin = AdminClient(self._patient)
        until("all brokers", lambda: len(self._metadata().brokers) == size)

    def _metadata(self) -> Any:
        """From the first broker, by a new client, since an old one may wait for a lost broker."""
        client = AdminClient(self.options | {"bootstrap.servers": self.brokers[1].address})
        return client.list_topics(timeout=ASK_SECONDS)

    def describe(self, topic: str) -> Any:
        asked = TopicCollection([topic])
        return until(topic, lambda: self._admin.describe_topics(asked)[topic].result())

    def leaders(self) -> set[int]:
        """Of the raw topic. -1 stands for none."""
        return {each.leader for each in self._metadata().topics[RAW].partitions.values()}

    def in_sync(self) -> bool:
        topics = self._metadata().topics.values()
        partitions = [each for topic in topics for each in topic.partitions.values()]
        return all(len(each.isrs) == len(self.brokers) for each in partitions)

    def _ask_group(self, question: str, about: object) -> Any:
        """By a client of its own: one that has asked can crash when the group's broker restarts."""
        client = AdminClient(self._patient)
        return getattr(client, question)([about])[GROUP].result()

    def committed(self) -> dict[int, int]:
        """By a consumer: an admin client crashes if the group has just moved (librdkafka 5040)."""
        places = [TopicPartition(RAW, each.id) for each in self.describe(RAW).partitions]
        with closing(Consumer(self.options | {"group.id": GROUP})) as client:
            found = client.committed(places, ASK_SECONDS)
        return {place.partition: place.offset for place in found if place.offset >= 0}

    def members(self) -> int:
        return len(self._ask_group("describe_consumer_groups", GROUP).members)

    def reset_offsets(self, offsets: dict[int, int]) -> None:
        places = [TopicPartition(RAW, *each) for each in offsets.items()]
        asked = ConsumerGroupTopicPartitions(GROUP, places)
        answer = self._ask_group("alter_consumer_group_offsets", asked)
        if errors := [place.error for place in answer.topic_partitions if place.error]:
            raise Failure(f"Kafka did not reset the group's offsets: {errors[0]}")

    def configure(self, topic: str, settings: dict[str, str]) -> None:
        entries = [
            ConfigEntry(*each, incremental_operation=AlterConfigOpType.SET)
            for each in settings.items()
        ]
        resource = ConfigResource("topic", topic, incremental_configs=entries)
        self._admin.incremental_alter_configs([resource])[resource].result()

        def applied() -> bool:
            (answer,) = self._admin.describe_configs([ConfigResource("topic", topic)]).values()
            return all(answer.result()[name].value == value for name, value in settings.items())

        until("a broker to show the new settings", applied)

    def add_partition(self, topic: str) -> None:
        count = len(self.describe(topic).partitions) + 1
        self._admin.create_partitions([NewPartitions(topic, count)])[topic].result()
        until("the new partition", lambda: len(self.describe(topic).partitions) == count)

    def expire(self, partition: int, before: int) -> None:
        (done,) = self._admin.delete_records([TopicPartition(RAW, partition, before)]).values()
        done.result()

    def recreate_raw(self, partitions: int) -> None:
        old = str(self.describe(RAW).topic_id)
        self._admin.delete_topics([RAW])[RAW].result()
        self._admin.create_topics([NewTopic(RAW, partitions, len(self.brokers))])[RAW].result()
        until("the new raw topic", lambda: str(self.describe(RAW).topic_id) != old)
