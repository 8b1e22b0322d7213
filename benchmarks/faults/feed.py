"""Writes records to the raw topic, and remembers where each one landed."""

import itertools
import threading
from collections.abc import Iterable
from typing import Any

from confluent_kafka import KafkaError, Message, Producer

from benchmarks.faults.audit import RAW, Place
from benchmarks.faults.cluster import Cluster, Failure
from benchmarks.faults.posts import Fate, Posts, Record

BURST = 10
FLUSH_SECONDS = 90


class Feed:
    """While `flowing`, a thread sends `rate` records a second, to each partition in turn."""

    def __init__(self, cluster: Cluster, posts: Posts, rate: float) -> None:
        self.inputs: dict[Place, tuple[str, Fate]] = {}
        self.flowing = False
        self._cluster, self._posts, self._pause = cluster, posts, BURST / rate
        self._refused: list[KafkaError] = []
        self._lock, self._closed = threading.RLock(), threading.Event()
        self.follow_topic()
        threading.Thread(target=self._flow, daemon=True).start()

    def follow_topic(self) -> None:
        """Call it when the raw topic is new, or has new partitions."""
        with self._lock:
            raw = self._cluster.describe(RAW)
            self.topic_id, self.partitions = str(raw.topic_id), range(len(raw.partitions))
            self._producer = self.producer()

    def producer(self, **options: Any) -> Producer:
        settings = {"enable.idempotence": True, "compression.type": "lz4", "linger.ms": 20}
        return Producer(self._cluster.options | settings | options)

    def send(
        self, records: Iterable[Record], partition: int, producer: Producer | None = None
    ) -> list[Place]:
        """The list fills as the brokers take the records."""
        topic_id, places = self.topic_id, []
        with self._lock:
            for record in records:

                def landed(error: KafkaError | None, sent: Message, of: Record = record) -> None:
                    if error:
                        self._refused.append(error)
                    else:
                        places.append(Place(topic_id, partition, sent.offset() or 0))
                        self.inputs[places[-1]] = (of.id, of.fate)

                through = self._producer if producer is None else producer
                through.produce(RAW, record.value, record.id, partition, on_delivery=landed)
        return places

    def flush(self) -> None:
        with self._lock:
            if self._producer.flush(FLUSH_SECONDS) or self._refused:
                raise Failure(f"The brokers did not take the drill's records: {self._refused[:1]}")

    def probe(self) -> dict[int, int]:
        """Sends a post to each partition. Returns the offsets that follow them."""
        sent = [self.send([self._posts.post()], partition) for partition in self.partitions]
        self.flush()
        return {place.partition: place.offset + 1 for (place,) in sent}

    def close(self) -> None:
        self._closed.set()

    def _flow(self) -> None:
        for turn in itertools.count():
            if self._closed.wait(self._pause):
                return
            with self._lock:
                if self.flowing:
                    self.send(self._posts.mixed(BURST), turn % len(self.partitions))
                    self._producer.poll(0)
