import json

import pytest
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition


@pytest.fixture
def read_topic(servers):
    """Every committed value of a topic, by a plain consumer. None are there if the topic is not."""

    def read(topic, connection=servers):
        options = {"group.id": "audit", "enable.partition.eof": True, "fetch.wait.max.ms": 10}
        consumer = Consumer(connection.confluent_options() | options)
        unread = set(consumer.list_topics(topic, 60).topics[topic].partitions)
        consumer.assign([TopicPartition(topic, part, OFFSET_BEGINNING) for part in unread])
        values = []
        while unread:
            message = consumer.poll(60)
            if message.error():
                unread.discard(message.partition())
            else:
                values.append(message.value())
        consumer.close()
        return values

    return read


@pytest.fixture
def write_posts(tmp_path):
    """Appends numbered posts to a JSON Lines file. Post n was written at second n."""

    def write(numbers, name="posts.jsonl"):
        with (tmp_path / name).open("a") as file:
            for n in numbers:
                post = {"id": str(n), "text": f"what a lovely day {n}", "time": 1_700_000_000 + n}
                print(json.dumps(post | {"location": "Paris, France"}), file=file)
        return tmp_path / name

    return write
